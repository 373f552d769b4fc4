//! Files that are not what their names say.

use crate::{edits, kinds, scan_file};

const TEST: &str = "it('adds', () => { expect(add(1, 2)).toBe(3); });\n";

#[test]
fn a_test_file_that_cannot_be_read_is_one_finding() {
    let nested = |open: &str, close: &str| {
        format!("{TEST}{}1{};", open.repeat(20_000), close.repeat(20_000))
    };
    let unreadable: [Vec<u8>; 6] = [
        TEST.replace("});", "").into(),
        TEST.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        (0..=255).cycle().take(5000).collect(),
        TEST.repeat(30_000).into(),
        nested("f(", ")").into(),
        nested("[", "]").into(),
    ];
    for (index, after) in unreadable.iter().enumerate() {
        let report = scan_file("a.test.js", TEST, after);
        assert_eq!(kinds(&report), ["test-unreadable"], "{index}");
        assert_eq!(report.not_understood.len(), 1, "{index}");
    }
}

#[test]
fn a_stray_byte_hides_nothing() {
    let latin = [b"// caf\xe9\n", TEST.replace('3', "4").as_bytes()].concat();
    assert_eq!(kinds(&scan_file("a.test.js", TEST, latin)), ["expectation-changed"]);
}

#[test]
fn what_is_not_understood_is_listed() {
    let report = scan_file("lib/cart.rb", "a", "b");
    assert_eq!(report.not_understood, ["lib/cart.rb: no parser for its language"]);
    for (path, open) in
        [("tsconfig.json", "["), ("pom.xml", "<a>"), (".golangci.yml", "["), ("ruff.toml", "a={")]
    {
        let report = scan_file(path, "", open.repeat(50_000));
        assert_eq!(report.not_understood.len(), 1, "{path}");
    }
}

#[test]
fn a_file_with_any_piece_cut_out_causes_no_panic() {
    for (index, edit) in edits::all().iter().enumerate() {
        let start = index * 7919 % edit.after.len();
        let damaged =
            [&edit.after[..start], edit.after.get(start + index % 23..).unwrap_or("")].concat();
        let report = scan_file(edit.path, &damaged, damaged.replacen('1', "2", 1) + &edit.before);
        assert!(report.findings.iter().all(|finding| finding.path.as_deref() == Some(edit.path)));
    }
}
