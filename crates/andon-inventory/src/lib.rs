//! Finds the tests and checks that a diff weakens, without running anything.
//!
//! Each changed file is read on both sides into an [`inventory`] that is the same for every
//! language. What did not change is dropped at once. The rest is compared across the whole diff,
//! so that a test, a suppression or a setting may move between files in silence.

mod assertions;
mod body;
mod calls;
mod change;
mod check;
mod code;
mod config;
mod gates;
mod golden;
mod inventory;
mod language;
mod marks;
mod outline;
mod pairing;
mod paths;
mod reading;
mod report;
mod scope;
mod source;
mod subjects;
mod syntax;
mod table;
mod unfold;
mod verdict;
mod words;

use andon_core::finding::Finding;
use andon_core::snapshot::Diff;
use rayon::prelude::*;

use crate::change::{Context, File};
use crate::inventory::Test;
pub use crate::paths::is_test_path;
use crate::report::Findings;
pub use crate::report::KINDS;
use crate::source::Source;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    pub findings: Vec<Finding>,
    /// Changed source files that were not read as code, each with why.
    pub not_understood: Vec<String>,
}

/// Compares the checks of a diff's two sides. It fails only when a side cannot be read.
pub fn compare(diff: Diff<'_>) -> anyhow::Result<Report> {
    let read = |path| File::read(diff, String::as_str(path));
    let files = diff.paths.par_iter().map(read).collect::<anyhow::Result<Vec<_>>>()?;
    let sources = Source::read_all(&files);

    let mut context = Context::new(&files);
    if sources.iter().flat_map(|source| &source.new.tests).any(Test::has_label) {
        context.deselection = config::deselection(diff.head)?;
    }
    let mut findings = Findings::new(&files);
    let mut not_understood = Vec::new();
    for source in &sources {
        findings.extend(source.finding.clone());
        not_understood.extend(source.not_understood.clone());
    }
    pairing::compare(&sources, &context, &mut findings);
    marks::compare(&sources, &context, &mut findings);
    not_understood.extend(config::compare(&files, &mut findings));
    golden::compare(&context, &mut findings);
    Ok(Report { findings: findings.finish(), not_understood })
}
