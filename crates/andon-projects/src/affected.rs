//! What a diff touches, and everything that depends on it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use andon_core::config::DeclaredProject;
use andon_core::paths::is_lock_file;
use andon_core::snapshot::Diff;
use anyhow::Result;

use crate::graph::{Graph, Graphs};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Affected {
    /// Sorted. A project that the diff removes is not listed, but those that needed it are.
    pub projects: Vec<String>,
    /// Why it could not tell, when `projects` is all of them for that reason.
    pub everything: Option<String>,
}

pub fn affected(diff: Diff<'_>, declared: &BTreeMap<String, DeclaredProject>) -> Result<Affected> {
    let graphs = Graphs::read(diff, declared)?;
    let mut projects = graphs.head().names();
    let everything = match touched(diff, &graphs)? {
        Ok(touched) => {
            let reached = with_dependents(&graphs, touched);
            projects.retain(|name| reached.contains(name));
            None
        }
        Err(why) => Some(why),
    };
    Ok(Affected { projects: projects.into_iter().map(str::to_owned).collect(), everything })
}

/// The projects that own a changed file, or why they cannot be told.
fn touched<'a>(diff: Diff<'_>, graphs: &'a Graphs) -> Result<Result<BTreeSet<&'a str>, String>> {
    let unreadable =
        graphs.sides().into_iter().find_map(|side| side.found.unreadable.iter().next());
    if let Some((path, why)) = unreadable.filter(|_| !diff.paths.is_empty()) {
        return Ok(Err(format!("`{path}` {}", why.0)));
    }
    let mut touched = BTreeSet::new();
    for path in diff.paths {
        if is_lock_file(path) {
            return Ok(Err(format!("`{path}` is a lock file")));
        }
        for side in sides_with(diff, graphs, path)? {
            match side.owners(path) {
                Ok(owners) => touched.extend(owners),
                Err(why) => return Ok(Err(format!("`{path}` {why}"))),
            }
        }
    }
    Ok(Ok(touched))
}

/// The files of a new project are in no project of the base, and the base has no say about them.
fn sides_with<'a>(diff: Diff<'_>, graphs: &'a Graphs, path: &str) -> Result<Vec<&'a Graph>> {
    let Some(head) = &graphs.changed else { return Ok(graphs.sides()) };
    Ok(match (diff.base.size(path)?, diff.head.size(path)?) {
        (Some(_), None) => vec![&graphs.base],
        (None, Some(_)) => vec![head],
        _ => graphs.sides(),
    })
}

fn with_dependents<'a>(graphs: &'a Graphs, mut reached: BTreeSet<&'a str>) -> BTreeSet<&'a str> {
    let mut dependents: HashMap<&str, Vec<&str>> = HashMap::new();
    for (name, project) in graphs.sides().into_iter().flat_map(|side| &side.projects) {
        for need in project.needs.keys() {
            dependents.entry(need).or_default().push(name);
        }
    }
    let mut pending: Vec<&str> = reached.iter().copied().collect();
    while let Some(name) = pending.pop() {
        let next = dependents.remove(name).unwrap_or_default();
        pending.extend(next.into_iter().filter(|name| reached.insert(name)));
    }
    reached
}
