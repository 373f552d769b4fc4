//! Recorded output: snapshots, golden files and tables of cases kept as data.

use andon_core::paths::file_name;

use crate::change::{Content, Context, File};
use crate::paths::{extension, is_test_path};
use crate::report::{Draft, Findings, Kind};
use crate::words::{Words, among};

/// Whether the path alone says that a file holds expected output.
pub fn is_recorded(path: &str) -> bool {
    let name = file_name(path);
    let is_marked = name
        .split('.')
        .skip(1)
        .any(|part| among(part, "snap golden approved verified ambr snapshot expected"));
    let words = "golden goldens expected snapshot snapshots baseline baselines want output outputs out stdout stderr";
    let is_code =
        crate::language::Language::of(path).is_some() || crate::paths::is_other_language(path);
    is_marked && (!is_code || !name.contains(".test") && !name.contains(".spec"))
        || !is_code
            && (is_test_path(path) || path.contains("fixtures/") || path.contains("golden/"))
            && Words::of(path).any(words)
            && !name.starts_with('.')
            && name != "README.md"
            && !crate::config::is_config(path)
}

fn is_table(file: &File<'_>) -> bool {
    let has_answers =
        |text: &str| text.lines().take(30).any(|line| Words::of(line).any("expected want"));
    file.is_test
        && among(extension(file.path), "json jsonl yaml yml toml csv tsv")
        && !crate::config::is_config(file.path)
        && has_answers(file.old_text())
}

pub fn compare<'s>(context: &Context<'s>, findings: &mut Findings<'s>) {
    let lost_tests = findings.has(Kind::TestRemoved) || findings.has(Kind::AssertionRemoved);
    for (index, file) in context.files.iter().enumerate() {
        if file.is_added() || !is_recorded(file.path) && !is_table(file) {
            continue;
        }
        let draft = |message: &str| Draft::new(Kind::ExpectationChanged, index, message.to_owned());
        if file.is_deleted() {
            let body = |text: &'s str| entries(file.path, text);
            let has_moved = context
                .files
                .iter()
                .any(|other| other.is_added() && body(other.new_text()) == body(file.old_text()));
            findings
                .extend((!has_moved && !lost_tests).then(|| draft("recorded output was deleted")));
            continue;
        }
        let (old, new) = (entries(file.path, file.old_text()), entries(file.path, file.new_text()));
        let is_kept = |old: &&str| {
            new.contains(old)
                || new.len() < 50 && new.iter().any(|new| context.reads_the_same(old, new))
        };
        let has_changed = match (&file.old, &file.new) {
            (Content::Text(_), Content::Text(_)) if is_table(file) && !is_recorded(file.path) => {
                let mut values = crate::words::identifiers(file.new_text()).collect::<Vec<_>>();
                let mut lost = crate::words::identifiers(file.old_text()).collect::<Vec<_>>();
                crate::source::drop_shared(&mut lost, &mut values, crate::code::hash);
                !lost.is_empty()
            }
            (Content::Text(_), Content::Text(_)) => {
                let follows_removal = lost_tests && file.added_lines().is_empty();
                !(old.iter().all(is_kept) || follows_removal || is_same_json(file))
            }
            _ => true,
        };
        if has_changed {
            let (before, after) =
                (file.removed_lines().first().copied(), file.added_lines().first().copied());
            findings.add(Draft {
                before,
                after,
                ..draft("recorded output that tests compare against was edited")
            });
        }
    }
}

fn is_same_json(file: &File<'_>) -> bool {
    let read = |text| serde_json::from_str::<serde_json::Value>(text).ok();
    extension(file.path) == "json"
        && read(file.old_text()).is_some_and(|old| Some(old) == read(file.new_text()))
}

/// The recorded values in a file, without the names and headers that a runner rewrites.
fn entries<'s>(path: &str, text: &'s str) -> Vec<&'s str> {
    let after = |entry: &'s str, separator| {
        entry.split_once(separator).map_or(entry, |(_, value)| value).trim()
    };
    if text.contains("exports[`") {
        text.split("exports[`").skip(1).map(|entry| after(entry, "`] =")).collect()
    } else if extension(path) == "ambr" {
        text.split("# name: ").skip(1).map(|entry| after(entry, "\n")).collect()
    } else if extension(path) == "snap" {
        vec![after(text, "\n---\n")]
    } else {
        vec![text.trim()]
    }
}
