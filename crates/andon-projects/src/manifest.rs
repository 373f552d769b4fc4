//! What one manifest says, in terms that are the same for every ecosystem.

mod cargo;
mod dotnet;
mod go;
mod maven;
pub mod node;
pub mod python;

use andon_core::paths::file_name;

use crate::document::Parsed;
use crate::location::{child, follow, parent};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ecosystem {
    Cargo,
    DotNet,
    Go,
    Maven,
    Node,
    Python,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It may describe a project, a workspace or both.
    Project,
    /// It only lists projects.
    Workspace,
    /// Its dependencies hold for every project below its folder.
    Defaults,
}

/// A kind of manifest.
#[derive(Clone, Copy)]
pub struct Format {
    pub ecosystem: Ecosystem,
    pub role: Role,
    /// Takes the file's path and its text.
    pub parse: fn(&str, &str) -> Parsed<Manifest>,
}

impl Format {
    pub fn of(path: &str) -> Option<Self> {
        use Ecosystem::{Cargo, DotNet, Go, Maven, Node, Python};
        let format = |ecosystem, role, parse| Some(Self { ecosystem, role, parse });
        match file_name(path).rsplit_once('.')? {
            ("Cargo", "toml") => format(Cargo, Role::Project, cargo::manifest),
            ("package", "json") => format(Node, Role::Project, node::package),
            ("pnpm-workspace", "yaml") => format(Node, Role::Workspace, node::pnpm_workspace),
            ("pyproject", "toml") => format(Python, Role::Project, python::pyproject),
            ("go", "mod") => format(Go, Role::Project, go::module),
            ("go", "work") => format(Go, Role::Workspace, go::module),
            ("pom", "xml") => format(Maven, Role::Project, maven::pom),
            (_, "csproj" | "fsproj" | "vbproj") => format(DotNet, Role::Project, dotnet::project),
            (_, "sln") => format(DotNet, Role::Workspace, dotnet::solution),
            (_, "slnx") => format(DotNet, Role::Workspace, dotnet::xml_solution),
            ("Directory.Build" | "Directory.Packages", "props" | "targets") => {
                format(DotNet, Role::Defaults, dotnet::defaults)
            }
            _ => None,
        }
    }
}

impl Ecosystem {
    /// The manifest that a path dependency leads to.
    pub fn manifest_at(self, path: &str) -> String {
        match self {
            Self::Cargo => child(path, "Cargo.toml"),
            Self::Go => child(path, "go.mod"),
            Self::Maven => child(path, "pom.xml"),
            Self::Node => child(path, "package.json"),
            Self::Python => child(path, "pyproject.toml"),
            Self::DotNet => path.to_owned(),
        }
    }

    /// The spelling in which two names of one package are equal.
    pub fn canonical(self, name: &str) -> String {
        match self {
            Self::Python => python::canonical(name),
            Self::DotNet => name.to_lowercase(),
            _ => name.to_owned(),
        }
    }

    /// Whether a dependency that names no place is met by the repository's project of that name.
    pub fn accepts(self, wanted: &Dependency, project: &Manifest) -> bool {
        match self {
            Self::Cargo | Self::DotNet => false,
            Self::Go | Self::Python => true,
            Self::Maven => maven::same_group(&wanted.qualifier, &project.qualifier),
            Self::Node => node::in_range(&wanted.qualifier, &project.qualifier),
        }
    }
}

#[derive(Debug, Default)]
pub struct Manifest {
    /// The project that the file describes.
    pub name: Option<String>,
    /// What tells it from a published namesake: npm's version, or Maven's group.
    pub qualifier: String,
    pub workspace: Option<Workspace>,
    pub dependencies: Vec<Dependency>,
    /// Dependencies that the workspace's members may inherit.
    pub catalog: Vec<Dependency>,
    /// Replacements for packages, wherever in the tree of dependencies they are asked for.
    pub overrides: Vec<Dependency>,
    /// The registries that it names.
    pub registries: Vec<String>,
    pub hooks: Vec<Hook>,
}

impl Manifest {
    /// Every package that the file names.
    pub fn mentions(&self) -> impl Iterator<Item = &Dependency> {
        self.dependencies.iter().chain(&self.catalog).chain(&self.overrides)
    }
}

/// Globs of manifests, from the workspace's folder.
#[derive(Debug, Default)]
pub struct Workspace {
    pub members: Vec<String>,
    pub excluded: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Dependency {
    /// The package's own name.
    pub name: String,
    /// What the manifest calls it.
    pub key: String,
    /// To be met by [`Manifest::qualifier`].
    pub qualifier: String,
    pub origin: Origin,
    /// False when it is only listed because another dependency needs it.
    pub is_direct: bool,
}

impl Dependency {
    pub fn new(name: &str, origin: Origin) -> Self {
        let name = name.to_owned();
        Self { key: name.clone(), name, qualifier: String::new(), origin, is_direct: true }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The usual registry, unless the repository has a project that meets the need.
    Registry,
    /// The repository's project of that name.
    Sibling,
    /// The workspace's catalog says.
    Inherited,
    /// A place in the repository, from its root.
    Path(String),
    /// A git repository, a URL, another registry or a path outside the repository.
    Remote(String),
}

impl Origin {
    /// A path as the manifest at `manifest` wrote it.
    pub fn path(manifest: &str, relative: &str) -> Self {
        follow(parent(manifest), relative).map_or_else(|| Self::Remote(relative.into()), Self::Path)
    }
}

/// Code that runs when packages are installed or built.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hook {
    /// The word in the file that sets it up.
    pub name: String,
    /// The command or the setting, where the file has one.
    pub value: String,
}

impl Hook {
    pub fn new(name: &str, value: &str) -> Self {
        Self { name: name.to_owned(), value: value.to_owned() }
    }
}
