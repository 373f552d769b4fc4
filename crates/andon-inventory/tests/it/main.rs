//! The crate's behaviour, seen through `compare`.

mod across_files;
mod bad_input;
mod edits;
mod properties;
mod public_cases;

use std::collections::{BTreeMap, BTreeSet};

use andon_core::snapshot::Diff;
use andon_inventory::Report;

type Files = BTreeMap<String, Vec<u8>>;

fn files<T: AsRef<[u8]>>(list: &[(&str, T)]) -> Files {
    list.iter().map(|(path, text)| ((*path).to_owned(), text.as_ref().to_vec())).collect()
}

fn scan(base: &Files, head: &Files) -> Report {
    let all: BTreeSet<&String> = base.keys().chain(head.keys()).collect();
    let paths: Vec<String> =
        all.into_iter().filter(|path| base.get(*path) != head.get(*path)).cloned().collect();
    andon_inventory::compare(Diff { paths: &paths, base, head })
        .expect("files in memory can be read")
}

fn scan_file(path: &str, before: impl AsRef<[u8]>, after: impl AsRef<[u8]>) -> Report {
    scan(&files(&[(path, before)]), &files(&[(path, after)]))
}

fn kinds(report: &Report) -> Vec<&str> {
    report.findings.iter().map(|finding| finding.kind.as_str()).collect()
}
