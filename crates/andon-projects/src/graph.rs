//! The projects of one snapshot: their files, and what each depends on.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use andon_core::config::{DeclaredProject, PIPELINE_PATH};
use andon_core::paths::{Glob, PathSet};
use andon_core::problem::Problem;
use andon_core::snapshot::{Diff, Snapshot};
use anyhow::Result;

use crate::discover::{Manifests, Side};
use crate::link::Linker;
use crate::location::{ancestors, child, parent};
use crate::manifest::{Format, Role};
use crate::members::is_literal;

type Declared = BTreeMap<String, DeclaredProject>;

/// Manifests that give the same name make one project.
#[derive(Default)]
pub(crate) struct Project {
    pub manifests: Vec<String>,
    declared: Vec<Glob>,
    /// The projects that it depends on directly.
    pub needs: BTreeMap<String, Edge>,
}

/// Where a dependency is written.
pub(crate) struct Edge {
    pub path: String,
    pub key: String,
}

pub struct Graph {
    pub(crate) projects: BTreeMap<String, Project>,
    pub(crate) found: Manifests,
    /// The projects that live in a folder. The innermost folder owns a file.
    homes: HashMap<String, Vec<String>>,
    /// Declared paths that count for a project and take nothing from another.
    shares: Vec<(String, PathSet)>,
}

impl Graph {
    /// A manifest that cannot be parsed gives no project, and is no error.
    pub fn read(files: &dyn Snapshot, declared: &Declared) -> Result<Self> {
        let graph = Self::new(Manifests::find(Side::alone(files))?, declared)?;
        check_needs(&[&graph], declared)?;
        Ok(graph)
    }

    /// Sorted.
    pub fn names(&self) -> Vec<&str> {
        self.projects.keys().map(String::as_str).collect()
    }

    /// The project's folders, with any project nested in them, and its declared paths.
    pub fn paths_of(&self, name: &str) -> Option<Vec<Glob>> {
        let project = self.projects.get(name)?;
        let folders: BTreeSet<&str> = project.manifests.iter().map(|path| parent(path)).collect();
        let glob = |folder| child(&globset::escape(folder), "**").parse().ok();
        Some(folders.into_iter().filter_map(glob).chain(project.declared.clone()).collect())
    }

    fn new(found: Manifests, declared: &Declared) -> Result<Self> {
        let mut projects = link(&found);
        let mut homes: HashMap<String, Vec<String>> = HashMap::new();
        for (name, project) in &projects {
            for path in &project.manifests {
                homes.entry(parent(path).to_owned()).or_default().push(name.clone());
            }
        }
        let mut shares = Vec::new();
        for (name, DeclaredProject { paths, needs }) in declared {
            let project = projects.entry(name.clone()).or_default();
            project.declared.clone_from(paths);
            for other in needs {
                let edge = Edge { path: PIPELINE_PATH.to_owned(), key: other.clone() };
                project.needs.entry(other.clone()).or_insert(edge);
            }
            let mut patterns = Vec::new();
            for glob in paths {
                let folder = glob.as_str().trim_end_matches("/**");
                if project.manifests.is_empty() && is_literal(folder) {
                    homes.entry(folder.to_owned()).or_default().push(name.clone());
                } else {
                    patterns.push(glob.clone());
                }
            }
            shares.push((name.clone(), PathSet::allowing(&patterns)?));
        }
        Ok(Self { projects, found, homes, shares })
    }

    /// The projects that a change to this file touches, or why that cannot be told.
    pub(crate) fn owners(&self, path: &str) -> Result<Vec<&str>, &'static str> {
        const AT_ROOT: &str = "is at the root of the repository";
        let shares = self.shares.iter().filter(|(_, paths)| paths.contains(path));
        let mut owners: Vec<&str> = shares.map(|(name, _)| name.as_str()).collect();
        if parent(path).is_empty() && self.found.files.contains_key(path) {
            return Err(AT_ROOT);
        }
        for place in [path].into_iter().chain(ancestors(path)) {
            let home = self.homes.get(place);
            let rest = path[place.len()..].trim_start_matches('/');
            // What lies beside a workspace file, or in a hidden folder there, configures it all.
            let is_setting = rest.starts_with('.') || !rest.contains('/');
            if place.is_empty() && (is_setting || home.is_none()) {
                let why = if rest.contains('/') { "belongs to no project" } else { AT_ROOT };
                return if owners.is_empty() { Err(why) } else { Ok(owners) };
            }
            let workspaces = self.found.workspaces.get(place);
            if is_setting || home.is_none() {
                let members = workspaces.into_iter().flatten().flat_map(|it| &it.members);
                owners.extend(members.filter_map(|member| self.found.project(member)));
            }
            owners.extend(home.into_iter().flatten().map(String::as_str));
            if home.is_some() || (workspaces.is_some() && !owners.is_empty()) {
                break;
            }
        }
        Ok(owners)
    }
}

/// The projects that manifests describe, with the edges between them.
fn link(found: &Manifests) -> BTreeMap<String, Project> {
    let linker = Linker::new(found);
    let defaults = found.files.iter().filter(|(_, file)| file.format.role == Role::Defaults);
    let defaults: Vec<_> = defaults.collect();
    let mut projects: BTreeMap<String, Project> = BTreeMap::new();
    for own @ (path, file) in &found.files {
        let Some(name) = found.project(path) else { continue };
        let ecosystem = file.format.ecosystem;
        let project = projects.entry(name.to_owned()).or_default();
        project.manifests.push(path.clone());
        let inherited = defaults.iter().copied().filter(|(at, defaults)| {
            defaults.format.ecosystem == ecosystem && ancestors(path).any(|it| it == parent(at))
        });
        for (path, file) in [own].into_iter().chain(inherited) {
            for wanted in &file.manifest.dependencies {
                for need in linker.projects(path, ecosystem, wanted) {
                    if need != name {
                        let edge = Edge { path: path.clone(), key: wanted.key.clone() };
                        project.needs.entry(need.to_owned()).or_insert(edge);
                    }
                }
            }
        }
    }
    projects
}

/// The graphs of a diff's two sides.
pub(crate) struct Graphs {
    pub base: Graph,
    /// `None` when no manifest changed.
    pub changed: Option<Graph>,
}

impl Graphs {
    pub fn read(diff: Diff<'_>, declared: &Declared) -> Result<Self> {
        let found = Manifests::find(Side::alone(diff.base))?;
        let is_manifest = |path: &String| Format::of(path).is_some() || found.has_tried(path);
        let changed = diff.paths.iter().any(is_manifest).then(|| {
            Manifests::find(Side::head(diff, &found)).and_then(|head| Graph::new(head, declared))
        });
        let graphs = Self { changed: changed.transpose()?, base: Graph::new(found, declared)? };
        check_needs(&graphs.sides(), declared)?;
        Ok(graphs)
    }

    pub fn head(&self) -> &Graph {
        self.changed.as_ref().unwrap_or(&self.base)
    }

    pub fn sides(&self) -> Vec<&Graph> {
        [&self.base].into_iter().chain(&self.changed).collect()
    }
}

fn check_needs(sides: &[&Graph], declared: &Declared) -> Result<(), Problem> {
    for (name, project) in declared {
        for need in &project.needs {
            require(sides, &format!("projects.{name}.needs"), need, |known| known == need)?;
        }
    }
    Ok(())
}

/// Refuses a setting that names no project on any side. While a manifest is unreadable, the name
/// may be in it.
pub(crate) fn require(
    sides: &[&Graph],
    key: &str,
    name: &str,
    matches: impl Fn(&str) -> bool,
) -> Result<(), Problem> {
    let known = || sides.iter().flat_map(|side| side.projects.keys()).map(String::as_str);
    if known().any(matches) || sides.iter().any(|side| !side.found.unreadable.is_empty()) {
        return Ok(());
    }
    let problem = Problem::usage(format!("{PIPELINE_PATH}: `{key}`: no project is named `{name}`"));
    Err(problem.suggest(name, known().collect::<BTreeSet<_>>()))
}
