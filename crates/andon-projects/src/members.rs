//! Expands a workspace's globs, opening only the folders that a glob can match.

use std::collections::BTreeSet;

use anyhow::Result;
use globset::{GlobBuilder, GlobMatcher};

use crate::discover::{DEPTH_LIMIT, Side};
use crate::document::{Parsed, Unreadable};
use crate::location::{child, follow};
use crate::manifest::Workspace;

const BAD_GLOB: Unreadable = Unreadable("has a glob that cannot be read");

/// The paths at which the workspace in `folder` may have a member's manifest.
pub fn members(side: Side<'_>, folder: &str, workspace: &Workspace) -> Result<Parsed<Vec<String>>> {
    let from_root = |glob: &String| follow(&globset::escape(folder), glob);
    let excluded = workspace.excluded.iter().filter_map(from_root).map(|glob| compile(&glob));
    let Some(excluded) = excluded.collect::<Option<Vec<_>>>() else { return Ok(Err(BAD_GLOB)) };
    let mut members = Vec::new();
    for glob in workspace.members.iter().filter_map(from_root) {
        let Some(paths) = expand(side, &glob)? else { return Ok(Err(BAD_GLOB)) };
        // A member that is spelled out stays one, whatever is excluded around it.
        let stays = |path: &String| *path == glob || !excluded.iter().any(|no| no.is_match(path));
        members.extend(paths.into_iter().filter(stays));
    }
    Ok(Ok(members))
}

pub fn is_literal(glob: &str) -> bool {
    !glob.contains(['*', '?', '[', '{', '\\'])
}

fn compile(glob: &str) -> Option<GlobMatcher> {
    Some(GlobBuilder::new(glob).literal_separator(true).build().ok()?.compile_matcher())
}

fn expand(side: Side<'_>, glob: &str) -> Result<Option<BTreeSet<String>>> {
    let mut paths = BTreeSet::from([String::new()]);
    let mut parts = glob.split('/').peekable();
    while let Some(part) = parts.next() {
        let wants_folder = parts.peek().is_some();
        paths = match part {
            "**" => {
                let mut level = paths.clone();
                for _ in 0..DEPTH_LIMIT {
                    level = step(side, &level, true, |name| !name.starts_with('.'))?;
                    paths.extend(level.iter().cloned());
                }
                paths
            }
            "*" => step(side, &paths, wants_folder, |name| !name.starts_with('.'))?,
            _ if is_literal(part) => paths.iter().map(|folder| child(folder, part)).collect(),
            _ => {
                let Some(part) = compile(part) else { return Ok(None) };
                step(side, &paths, wants_folder, |name| part.is_match(name))?
            }
        };
    }
    Ok(Some(paths))
}

/// The folders or the files directly in `folders` whose name matches.
fn step(
    side: Side<'_>,
    folders: &BTreeSet<String>,
    wants_folder: bool,
    matches: impl Fn(&str) -> bool,
) -> Result<BTreeSet<String>> {
    let mut found = BTreeSet::new();
    for folder in folders {
        for entry in side.children(folder)? {
            let is_installed = matches!(entry.name.as_str(), "node_modules" | "bower_components");
            if entry.is_folder == wants_folder && !is_installed && matches(&entry.name) {
                found.insert(child(folder, &entry.name));
            }
        }
    }
    Ok(found)
}
