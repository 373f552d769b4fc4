//! Sensors: gates that read a diff and execute nothing. `andon scan` and the line share them.

mod kinds;
mod lines;
mod scope;
mod secrets;
mod size;

use std::collections::HashMap;
use std::path::Path;

use andon_core::config::{Limits, Pipeline};
use andon_core::finding::Finding;
use andon_core::id::{TreeId, digest};
use andon_core::paths::Glob;
use andon_core::snapshot::{Diff, Snapshot};
use andon_git::{Filters, LineDiff, Repo};
use anyhow::Result;
use rayon::prelude::*;

pub use kinds::{Sensor, kinds, why};
pub use scope::Scope;
pub use secrets::mask;

/// What a diff is held to. All of it comes from the base.
pub struct Policy<'a> {
    /// Where the conventions are.
    pub files: &'a dyn Snapshot,
    /// Where the attributes are.
    pub tree: &'a TreeId,
    pub pipeline: &'a Pipeline,
    pub limits: &'a Limits,
    pub scope: &'a Scope,
}

#[derive(Debug)]
pub struct Report {
    /// By place. No text in them holds a secret that was found.
    pub findings: Vec<Finding>,
    /// What was not read as code, and why.
    pub not_understood: Vec<String>,
}

/// Runs every sensor.
pub fn scan(repo: &Repo, diff: Diff<'_>, policy: &Policy<'_>) -> Result<Report> {
    let pipeline = policy.pipeline;
    let (inventory, files) = rayon::join(
        || andon_inventory::compare(diff),
        || diff.paths.par_iter().map(|path| lines::read(diff, path)).collect::<Result<Vec<_>>>(),
    );
    let (andon_inventory::Report { mut findings, mut not_understood }, mut files) =
        (inventory?, files?);
    let mut attributes = Filters::new(repo, policy.tree)?;
    for file in &mut files {
        if attributes.is_generated(Path::new(file.path))? {
            file.origin = lines::Origin::Generated;
        }
    }
    not_understood.extend(files.iter().filter_map(lines::File::not_understood));

    findings.extend(diff.paths.iter().filter_map(|path| policy.scope.judge(path)));
    findings.extend(size::findings(&files, policy.limits));
    findings.extend(andon_conventions::Rules::read(policy.files)?.violations(diff)?);
    findings.extend(andon_projects::supply_chain(diff, &pipeline.licences)?);
    findings.extend(andon_projects::boundaries(diff, &pipeline.projects, &pipeline.boundaries)?);
    secrets::report(&files, &mut findings);
    findings.sort_by(|a, b| (!a.stops(), &a.path, a.line).cmp(&(!b.stops(), &b.path, b.line)));
    Ok(Report { findings, not_understood })
}

/// Ties each finding that can be waived to the lines that its file lost and gained. An excerpt
/// would not do: it is cut short, and the change could be altered behind the cut.
pub fn bind(diff: Diff<'_>, findings: &mut [Finding]) -> Result<()> {
    let mut edits: HashMap<String, String> = HashMap::new();
    for finding in findings.iter_mut().filter(|finding| Sensor::can_waive(&finding.kind)) {
        let Some(path) = &finding.path else { continue };
        if !edits.contains_key(path) {
            let [before, after] =
                [diff.base.read(path)?, diff.head.read(path)?].map(Option::unwrap_or_default);
            let LineDiff { removed, added } = LineDiff::new(&before, &after);
            let lines = removed.into_iter().chain([(0, &[][..])]).chain(added);
            edits.insert(path.clone(), digest(lines.map(|(_, line)| line)));
        }
        finding.edit = edits.get(path).cloned();
    }
    Ok(())
}

/// Turns what a person gave as a write set into globs. A word that is no path of the base, and
/// is the name of a project, stands for that project's paths.
pub fn write_set(words: &[Glob], base: &dyn Snapshot, pipeline: &Pipeline) -> Result<Vec<Glob>> {
    let (mut graph, mut globs) = (None, Vec::new());
    for word in words {
        let name = word.as_str();
        let is_path = name.contains(['*', '?', '[', '{'])
            || base.size(name)?.is_some()
            || !base.children(name)?.is_empty();
        if !is_path && graph.is_none() {
            graph = Some(andon_projects::Graph::read(base, &pipeline.projects)?);
        }
        let project = graph.as_ref().filter(|_| !is_path).and_then(|graph| graph.paths_of(name));
        globs.extend(project.unwrap_or_else(|| vec![word.clone()]));
    }
    Ok(globs)
}
