//! How much of a change a person must read.

use std::collections::HashMap;

use andon_core::config::Limits;
use andon_core::finding::Finding;
use andon_core::text::count;

use crate::lines::{File, Origin};

pub(crate) fn findings(files: &[File<'_>], limits: &Limits) -> Vec<Finding> {
    let to_read = || files.iter().filter(|file| file.origin == Origin::Written);
    let mut gone: HashMap<u64, Vec<u64>> = HashMap::new();
    for (content, lines) in to_read().filter_map(|file| Some((file.removed?, file.lines))) {
        gone.entry(content).or_default().push(lines);
    }
    // A file that only moved has nothing to read on either side, and counts once.
    let moves: Vec<u64> = to_read()
        .filter_map(|file| Some(gone.get_mut(&file.added?)?.pop()? + file.lines))
        .collect();
    let lines = to_read().map(|file| file.lines).sum::<u64>() - moves.iter().sum::<u64>();

    let mut findings = Vec::new();
    for (size, noun, limit, key) in [
        (lines, "line", limits.changed_lines, "changed_lines"),
        ((to_read().count() - moves.len()) as u64, "file", limits.changed_files, "changed_files"),
    ] {
        if size > limit {
            let message = format!(
                "the change touches {}, and `limits.{key}` allows {limit}",
                count(size, noun)
            );
            findings.push(Finding::about("size", key, message));
        }
    }
    for file in files {
        if file.conflict_at.is_some() {
            let finding =
                Finding::at("conflict-marker", file.path, "a merge conflict is not resolved");
            findings.push(Finding { line: file.conflict_at, ..finding });
        }
        if file.rewrites_line_ends {
            findings.push(
                Finding::at("line-endings", file.path, "some lines differ only in their line ends")
                    .noted(),
            );
        }
        if file.origin == Origin::Claimed {
            let message = format!(
                "this new file calls itself generated, so its {} went uncounted",
                count(file.lines, "line")
            );
            findings.push(Finding::at("generated-file", file.path, message).noted());
        }
    }
    findings
}
