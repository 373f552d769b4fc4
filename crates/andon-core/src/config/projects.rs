//! What a repository says about its projects: those that no manifest tells, and their boundaries.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::paths::Glob;

/// A project declared by hand. A name that a manifest also gives adds to that project.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DeclaredProject {
    /// The files and folders that belong to the project.
    pub paths: Vec<Glob>,
    /// The names of the projects that it depends on.
    pub needs: Vec<String>,
}

/// Dependencies that no change may add, directly or through other projects.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Boundary {
    /// The project that the rule binds: a name, or a glob of names.
    pub from: String,
    /// The projects that it may not depend on: names, or globs of names.
    pub not_on: Vec<String>,
    /// Why not. It is shown with each finding.
    pub reason: Option<String>,
}
