//! Tells which of the repository's own projects a dependency stands for.

use std::collections::HashMap;

use crate::discover::Manifests;
use crate::location::{ancestors, parent};
use crate::manifest::{Dependency, Ecosystem, Manifest, Origin};

pub struct Linker<'a> {
    found: &'a Manifests,
    by_name: HashMap<(Ecosystem, String), Vec<(&'a str, &'a Manifest)>>,
    by_folder: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Linker<'a> {
    pub fn new(found: &'a Manifests) -> Self {
        let mut linker = Self { found, by_name: HashMap::new(), by_folder: HashMap::new() };
        for (path, file) in &found.files {
            let Some(name) = found.project(path) else { continue };
            let key = (file.format.ecosystem, file.format.ecosystem.canonical(name));
            linker.by_name.entry(key).or_default().push((name, &file.manifest));
            linker.by_folder.entry(parent(path)).or_default().push(name);
        }
        linker
    }

    /// The projects that meet `wanted`, a dependency of the manifest at `path`.
    pub fn projects(&self, path: &str, ecosystem: Ecosystem, wanted: &Dependency) -> Vec<&'a str> {
        let workspaces = self.found.workspaces_over(path, ecosystem).map(|it| it.path.as_str());
        let scopes = [path].into_iter().chain(workspaces).filter_map(|at| self.found.files.get(at));
        let scopes: Vec<&Manifest> = scopes.map(|file| file.manifest.as_ref()).collect();
        let mut wanted = wanted;
        if wanted.origin == Origin::Inherited {
            let mut catalog = scopes.iter().flat_map(|scope| &scope.catalog);
            wanted = catalog.find(|entry| entry.key == wanted.key).unwrap_or(wanted);
        }
        // An override may hold for some versions or platforms only, so it adds and never replaces.
        let overrides = scopes.iter().flat_map(|scope| &scope.overrides);
        let overrides = overrides.filter(|entry| entry.name == wanted.name);
        overrides.chain([wanted]).flat_map(|entry| self.at_origin(ecosystem, entry)).collect()
    }

    fn at_origin(&self, ecosystem: Ecosystem, wanted: &Dependency) -> Vec<&'a str> {
        let namesakes = self.by_name.get(&(ecosystem, ecosystem.canonical(&wanted.name)));
        let namesakes = namesakes.into_iter().flatten();
        match &wanted.origin {
            Origin::Remote(_) => Vec::new(),
            Origin::Registry => namesakes
                .filter(|(_, project)| ecosystem.accepts(wanted, project))
                .map(|(name, _)| *name)
                .collect(),
            Origin::Path(place) => match self.found.project(&ecosystem.manifest_at(place)) {
                Some(name) => vec![name],
                // The path is in another letter case, or leads to files inside a project.
                None => namesakes.map(|(name, _)| *name).chain(self.holders(place)).collect(),
            },
            Origin::Sibling | Origin::Inherited => namesakes.map(|(name, _)| *name).collect(),
        }
    }

    fn holders(&self, place: &str) -> Vec<&'a str> {
        let mut folders = [place].into_iter().chain(ancestors(place));
        folders.find_map(|folder| self.by_folder.get(folder)).cloned().unwrap_or_default()
    }
}
