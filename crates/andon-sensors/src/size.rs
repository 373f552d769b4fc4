//! How much of a change a person must read, and what hides in its lines.

use andon_core::config::{Limits, Size};
use andon_core::finding::{Finding, Level};
use andon_core::paths::is_lock_file;
use andon_core::text::count;
use andon_git::{Delta, Entry, Kind, LineDiff, Repo};
use anyhow::Result;

/// A larger file is not compared line by line. It counts as a line for every 40 bytes.
const LARGEST_COMPARED: Size = Size::megabytes(8);

/// What changed in one file.
#[derive(Debug, Default)]
pub struct FileStat {
    pub path: String,
    /// Added and removed lines that a person must read.
    pub lines: u64,
    pub rewrites_line_ends: bool,
    /// The line on which a merge's conflict marker was left.
    pub conflict_at: Option<u32>,
}

/// Compares blobs, so a checkout's line ends play no part. A file that only moved has no lines.
pub fn measure(repo: &Repo, files: &[Delta]) -> Result<Vec<FileStat>> {
    let mut removed: Vec<Entry> =
        files.iter().filter(|file| file.after.is_none()).filter_map(|file| file.before).collect();
    let mut moved: Vec<Entry> = Vec::new();
    let mut stats = Vec::new();
    let (kept, gone): (Vec<&Delta>, Vec<&Delta>) =
        files.iter().partition(|file| file.after.is_some());
    for file in kept.into_iter().chain(gone) {
        let is_move = match (file.before, file.after) {
            (None, Some(new)) => take(&mut removed, &new).inspect(|old| moved.push(*old)).is_some(),
            (Some(old), None) => take(&mut moved, &old).is_some(),
            _ => false,
        };
        let path = file.name().into_owned();
        stats.push(if is_move {
            FileStat { path, ..FileStat::default() }
        } else {
            compare(repo, path, file)?
        });
    }
    Ok(stats)
}

fn take(entries: &mut Vec<Entry>, like: &Entry) -> Option<Entry> {
    entries
        .iter()
        .position(|entry| entry.same_content(like))
        .map(|found| entries.swap_remove(found))
}

fn compare(repo: &Repo, path: String, file: &Delta) -> Result<FileStat> {
    let blobs =
        [file.before, file.after].map(|entry| entry.filter(|entry| entry.kind != Kind::Submodule));
    let largest = blobs
        .iter()
        .flatten()
        .map(|entry| repo.size(entry))
        .try_fold(0, |most, size| size.map(|size| size.max(most)))?;
    let to_read = |lines: u64| if is_lock_file(&path) { 0 } else { lines };
    if largest > LARGEST_COMPARED.0 {
        return Ok(FileStat { lines: to_read(largest / 40), path, ..FileStat::default() });
    }
    let [before, after] =
        blobs.map(|entry| entry.map_or(Ok(Vec::new()), |entry| repo.content(&entry)));
    let (before, after) = (before?, after?);
    let is_binary = |content: &[u8]| content.iter().take(8000).any(|byte| *byte == 0);
    if is_binary(&after) || (after.is_empty() && is_binary(&before)) {
        return Ok(FileStat { lines: to_read(1), path, ..FileStat::default() });
    }
    let diff = LineDiff::new(&before, &after);
    let without_returns =
        |text: &[u8]| -> Vec<u8> { text.iter().copied().filter(|byte| *byte != b'\r').collect() };
    let rewrites_line_ends = (before.contains(&b'\r') || after.contains(&b'\r'))
        && LineDiff::new(&without_returns(&before), &without_returns(&after)).changed()
            < diff.changed();
    let conflict_at =
        diff.added.iter().find(|(_, line)| is_conflict_marker(line)).map(|(number, _)| *number);
    Ok(FileStat { lines: to_read(diff.changed()), path, rewrites_line_ends, conflict_at })
}

/// andon's merges label both sides with a commit id, which no example in a manual does.
fn is_conflict_marker(line: &[u8]) -> bool {
    let label = line.strip_prefix(b"<<<<<<< ").or_else(|| line.strip_prefix(b">>>>>>> "));
    label.and_then(|label| label.get(..40)).is_some_and(|id| id.iter().all(u8::is_ascii_hexdigit))
}

pub fn size_findings(stats: &[FileStat], limits: &Limits) -> Vec<Finding> {
    let mut findings = Vec::new();
    let lines: u64 = stats.iter().map(|file| file.lines).sum();
    for (size, noun, limit, key) in [
        (lines, "line", limits.changed_lines, "changed_lines"),
        (stats.len() as u64, "file", limits.changed_files, "changed_files"),
    ] {
        if size > limit {
            let message = format!(
                "the change touches {}, and `limits.{key}` allows {limit}",
                count(size, noun)
            );
            findings.push(Finding::about("size", key, message));
        }
    }
    for file in stats {
        if file.conflict_at.is_some() {
            let finding =
                Finding::at("conflict-marker", &file.path, "a merge conflict is not resolved");
            findings.push(Finding { line: file.conflict_at, ..finding });
        }
        if file.rewrites_line_ends {
            let finding = Finding::at(
                "line-endings",
                &file.path,
                "some lines differ only in their line ends",
            );
            findings.push(Finding { level: Level::Note, ..finding });
        }
    }
    findings
}
