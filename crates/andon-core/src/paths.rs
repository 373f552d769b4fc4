//! Sets of repository paths, written as globs.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::problem::Problem;

/// A glob from the repository's root. `*` stays within a folder, `**` crosses folders, and a
/// folder stands for everything in it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Glob(String);

impl Glob {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether every path that `other` matches surely matches this too.
    pub fn covers(&self, other: &Self) -> bool {
        let folder = self.0.strip_suffix("/**").unwrap_or(&self.0);
        self == other
            || self.0 == "**"
            || other.0.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
    }

    /// The same glob with a placeholder filled in. `value` must hold no glob syntax.
    pub fn fill(&self, placeholder: &str, value: &str) -> Self {
        Self(self.0.replace(placeholder, value))
    }
}

impl std::str::FromStr for Glob {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let glob = text.trim_start_matches("./").trim_matches('/');
        if glob.starts_with('!') || glob.split('/').any(|part| part.is_empty() || part == "..") {
            return Err(format!("`{text}` is not a glob of paths inside the repository"));
        }
        let glob = if glob == "." { "**" } else { glob };
        globset::Glob::new(glob).map_err(|error| error.to_string())?;
        Ok(Self(glob.to_owned()))
    }
}

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Glob> for String {
    fn from(glob: Glob) -> Self {
        glob.0
    }
}

/// Compiled globs.
#[derive(Clone, Debug)]
pub struct PathSet(GlobSet);

impl PathSet {
    /// A set that grants something, so letter case must match.
    pub fn allowing(globs: &[Glob]) -> Result<Self, Problem> {
        Self::compile(globs, false)
    }

    /// A set that guards something, so no other letter case gets round it.
    pub fn guarding(globs: &[Glob]) -> Result<Self, Problem> {
        Self::compile(globs, true)
    }

    fn compile(globs: &[Glob], any_case: bool) -> Result<Self, Problem> {
        let wrong = |error: globset::Error| Problem::usage(error.to_string());
        let mut set = GlobSetBuilder::new();
        for glob in globs {
            let mut builder = GlobBuilder::new(&glob.0);
            set.add(
                builder
                    .literal_separator(true)
                    .case_insensitive(any_case)
                    .build()
                    .map_err(wrong)?,
            );
        }
        set.build().map(Self).map_err(wrong)
    }

    /// Whether the path, or a folder that holds it, matches.
    pub fn contains(&self, path: &str) -> bool {
        let folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        folders.chain([path]).any(|path| self.0.is_match(path))
    }
}

/// Files that a package manager writes and no person reads.
const LOCK_FILES: &[&str] = &[
    "Cargo.lock",
    "Pipfile.lock",
    "bun.lock",
    "go.sum",
    "go.work.sum",
    "gradle.lockfile",
    "npm-shrinkwrap.json",
    "package-lock.json",
    "packages.lock.json",
    "pdm.lock",
    "pnpm-lock.yaml",
    "poetry.lock",
    "uv.lock",
    "yarn.lock",
];

/// The last part of a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn is_lock_file(path: &str) -> bool {
    LOCK_FILES.contains(&file_name(path))
}
