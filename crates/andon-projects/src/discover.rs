//! Finds the manifests of a snapshot. A workspace file is taken at its word: no other project of
//! its ecosystem is looked for below it, and nothing is looked for inside its members.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use andon_core::snapshot::{Child, Diff, Snapshot};
use anyhow::Result;
use rayon::prelude::*;

use crate::document::{self, Parsed, Unreadable};
use crate::location::{ancestors, child, is_aside, parent};
use crate::manifest::{Ecosystem, Format, Manifest, Origin, Role};
use crate::members::members;

/// How many folders deep a search goes.
pub const DEPTH_LIMIT: usize = 32;

/// A snapshot to search. The head of a diff takes from the base whatever did not change.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    files: &'a dyn Snapshot,
    base: Option<(Diff<'a>, &'a Manifests)>,
}

impl<'a> Side<'a> {
    pub fn alone(files: &'a dyn Snapshot) -> Self {
        Self { files, base: None }
    }

    pub fn head(diff: Diff<'a>, base: &'a Manifests) -> Self {
        Self { files: diff.head, base: Some((diff, base)) }
    }

    pub fn children(&self, folder: &str) -> Result<Vec<Child>> {
        match self.base {
            Some((diff, _)) if !changes(diff, &child(folder, "")) => diff.base.children(folder),
            _ => self.files.children(folder),
        }
    }

    fn manifest(&self, path: &str, format: Format) -> Result<Option<Parsed<Arc<Manifest>>>> {
        if let Some((diff, base)) = self.base
            && let Some(known) = base.files.get(path)
            && !changes(diff, path)
        {
            return Ok(Some(Ok(Arc::clone(&known.manifest))));
        }
        let text = document::load(self.files, path)?;
        Ok(text.map(|text| (format.parse)(path, &text?).map(Arc::new)))
    }
}

/// Whether a changed path starts with `prefix`.
fn changes(diff: Diff<'_>, prefix: &str) -> bool {
    diff.paths.iter().any(|path| path.starts_with(prefix))
}

pub struct Found {
    pub format: Format,
    pub manifest: Arc<Manifest>,
}

/// A workspace file and the manifests that it lists.
pub struct Listing {
    pub path: String,
    pub ecosystem: Ecosystem,
    pub members: Vec<String>,
}

#[derive(Default)]
pub struct Manifests {
    pub files: BTreeMap<String, Found>,
    pub unreadable: BTreeMap<String, Unreadable>,
    /// By folder.
    pub workspaces: HashMap<String, Vec<Listing>>,
    /// The manifests that a workspace lists.
    listed: HashSet<String>,
    tried: HashSet<String>,
}

impl Manifests {
    pub fn find(side: Side<'_>) -> Result<Self> {
        let mut found = Self::default();
        let mut level = vec![String::new()];
        for _ in 0..=DEPTH_LIMIT {
            let folders = level.par_iter().map(|folder| Ok((folder, side.children(folder)?)));
            let folders: Vec<(&String, Vec<Child>)> = folders.collect::<Result<_>>()?;
            let mut wanted = Vec::new();
            for (folder, children) in &folders {
                for file in children.iter().filter(|file| !file.is_folder) {
                    let Some(format) = Format::of(&file.name) else { continue };
                    let path = child(folder, &file.name);
                    if format.role != Role::Project
                        || found.workspaces_over(&path, format.ecosystem).next().is_none()
                    {
                        wanted.push((path, format));
                    }
                }
            }
            found.load(side, wanted)?;
            level = folders.iter().flat_map(|(at, children)| found.below(at, children)).collect();
            if level.is_empty() {
                break;
            }
        }
        Ok(found)
    }

    /// The workspaces whose folder holds `path`, from the innermost.
    pub fn workspaces_over<'a>(
        &'a self,
        path: &'a str,
        ecosystem: Ecosystem,
    ) -> impl Iterator<Item = &'a Listing> {
        let listings = ancestors(path).filter_map(|folder| self.workspaces.get(folder)).flatten();
        listings.filter(move |listing| listing.ecosystem == ecosystem)
    }

    /// Whether a file at `path` would have been read as a manifest.
    pub fn has_tried(&self, path: &str) -> bool {
        self.tried.contains(path)
    }

    /// The name of the project that the manifest at `path` describes.
    pub fn project(&self, path: &str) -> Option<&str> {
        let Found { format, manifest } = self.files.get(path)?;
        let is_listed = self.listed.contains(path);
        if format.ecosystem != Ecosystem::Node || format.role != Role::Project {
            return manifest.name.as_deref();
        }
        // The package at the root of a Node workspace only holds the workspace's tools.
        let innermost = self.workspaces_over(path, Ecosystem::Node).next();
        if !is_listed && innermost.is_some_and(|listing| parent(&listing.path) == parent(path)) {
            return None;
        }
        let (path, _) = self.files.get_key_value(path)?;
        let by_folder = parent(path).rsplit('/').next().filter(|name| !name.is_empty());
        manifest.name.as_deref().or(by_folder.filter(|_| is_listed))
    }

    /// The folders directly in `folder` that are worth a look.
    fn below(&self, folder: &str, children: &[Child]) -> Vec<String> {
        let is_member = |file: &Child| self.listed.contains(&child(folder, &file.name));
        if !self.workspaces.contains_key(folder) && children.iter().any(is_member) {
            return Vec::new();
        }
        let folders = children.iter().filter(|entry| entry.is_folder && !is_aside(&entry.name));
        folders.map(|entry| child(folder, &entry.name)).collect()
    }

    /// Reads these manifests, and those that they list or reach by path.
    fn load(&mut self, side: Side<'_>, mut wanted: Vec<(String, Format)>) -> Result<()> {
        while !wanted.is_empty() {
            wanted.retain(|(path, _)| self.tried.insert(path.clone()));
            let read = wanted.par_iter().map(|(path, format)| side.manifest(path, *format));
            let read: Vec<_> = read.collect::<Result<_>>()?;
            for ((path, format), manifest) in std::mem::take(&mut wanted).into_iter().zip(read) {
                match manifest {
                    None => {}
                    Some(Err(why)) => drop(self.unreadable.insert(path, why)),
                    Some(Ok(manifest)) => {
                        wanted.extend(self.add(side, path, Found { format, manifest })?);
                    }
                }
            }
        }
        Ok(())
    }

    /// Keeps a manifest, and gives the others that it leads to.
    fn add(&mut self, side: Side<'_>, path: String, found: Found) -> Result<Vec<(String, Format)>> {
        let ecosystem = found.format.ecosystem;
        let mut others = BTreeSet::new();
        for dependency in found.manifest.mentions() {
            if let Origin::Path(place) = &dependency.origin {
                others.insert(ecosystem.manifest_at(place));
            }
        }
        if let Some(workspace) = &found.manifest.workspace {
            let members = members(side, parent(&path), workspace)?.unwrap_or_else(|why| {
                self.unreadable.insert(path.clone(), why);
                Vec::new()
            });
            others.extend(members.iter().cloned());
            self.listed.extend(members.iter().cloned());
            let listing = Listing { path: path.clone(), ecosystem, members };
            self.workspaces.entry(parent(&path).to_owned()).or_default().push(listing);
        }
        // Only Maven lets a member's file have any name.
        let any_name = Some(found.format).filter(|_| ecosystem == Ecosystem::Maven);
        self.files.insert(path, found);
        let with_format = |path: String| Format::of(&path).or(any_name).map(|it| (path, it));
        Ok(others.into_iter().filter_map(with_format).collect())
    }
}
