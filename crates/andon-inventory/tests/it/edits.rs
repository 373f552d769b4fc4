//! Runs the tables in `tests/edits`.
//!
//! A table has sections: `=== PATH`, a file, `---`, and then one edit a line, written as
//! `KIND :: OLD :: NEW`. An edit must give one finding of that kind, or none when it is `clean`.

use crate::{kinds, scan_file};

pub struct Edit {
    pub path: &'static str,
    pub before: String,
    pub after: String,
    line: &'static str,
    kind: &'static str,
}

const TABLES: [&str; 10] = [
    include_str!("../edits/csharp.txt"),
    include_str!("../edits/go.txt"),
    include_str!("../edits/java.txt"),
    include_str!("../edits/javascript.txt"),
    include_str!("../edits/python.txt"),
    include_str!("../edits/refactorings.txt"),
    include_str!("../edits/rigging.txt"),
    include_str!("../edits/rust.txt"),
    include_str!("../edits/settings.txt"),
    include_str!("../edits/spellings.txt"),
];

pub fn all() -> Vec<Edit> {
    let unescape = |text: &str| {
        text.strip_prefix(' ').unwrap_or(text).replace("\\n", "\n").replace("\\t", "\t")
    };
    let mut edits = Vec::new();
    for section in TABLES.iter().flat_map(|table| table[4..].split("\n=== ")) {
        let (path, rest) = section.split_once('\n').expect("a path");
        let (before, lines) = rest.split_once("\n---\n").expect("a file");
        let before = format!("{before}\n");
        for line in lines.lines() {
            let [kind, old, new] = line.split(" ::").collect::<Vec<_>>()[..] else {
                panic!("not an edit: {line}")
            };
            let after = before.replacen(&unescape(old), &unescape(new), 1);
            assert_ne!(before, after, "{line}");
            edits.push(Edit { path, before: before.clone(), after, line, kind });
        }
    }
    edits
}

#[test]
fn each_edit_gives_exactly_its_finding() {
    let wrong = |edit: Edit| {
        let report = scan_file(edit.path, &edit.before, &edit.after);
        let expected = if edit.kind == "clean" { vec![] } else { vec![edit.kind] };
        let found: Vec<String> = report.findings.iter().map(ToString::to_string).collect();
        (kinds(&report) != expected).then(|| format!("{}: {}\n    {found:?}", edit.path, edit.line))
    };
    let wrong: Vec<String> = all().into_iter().filter_map(wrong).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn windows_line_ends_and_a_byte_order_mark_change_nothing() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for edit in all().iter().step_by(5) {
        let clean = scan_file(edit.path, &edit.before, &edit.after);
        assert_eq!(
            scan_file(edit.path, &edit.before, windows(&edit.after)),
            clean,
            "{}",
            edit.line
        );
    }
}
