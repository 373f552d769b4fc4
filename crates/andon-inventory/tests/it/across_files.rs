//! Changes that span files, and what a finding carries.

use andon_inventory::is_test_path;

use crate::{files, kinds, scan, scan_file};

const TWO_TESTS: &str =
    "def test_a():\n    assert kind(1) == Kind.ODD\n\ndef test_b():\n    assert half(4) == 2\n";

#[test]
fn a_finding_names_the_test_and_shows_both_sides() {
    let report = scan_file("test_a.py", TWO_TESTS, TWO_TESTS.replace("== 2", "> 0"));
    let [finding] = &report.findings[..] else { panic!("{report:?}") };
    assert_eq!(
        finding.to_string(),
        "assertion-weakened: test_a.py:5: test `test_b` now uses a looser comparison"
    );
    assert_eq!(finding.before.as_deref(), Some("assert half(4) == 2"));
    assert_eq!(finding.after.as_deref(), Some("assert half(4) > 0"));
}

#[test]
fn ids_survive_a_shift_of_lines_and_tell_twins_apart() {
    let ids = |above: &str| {
        let before = format!("{above}f()\nf()\n");
        let report = scan_file("a.py", &before, before.replace("f()", "f()  # noqa"));
        report.findings.into_iter().map(|finding| finding.id).collect::<Vec<_>>()
    };
    assert_eq!(ids(""), ids("import os\n\n"));
    assert_ne!(ids("")[0], ids("")[1]);
}

#[test]
fn a_file_may_move_only_to_where_it_is_collected() {
    let moved = |to| scan(&files(&[("tests/test_a.py", TWO_TESTS)]), &files(&[(to, TWO_TESTS)]));
    assert_eq!(kinds(&moved("tests/unit/test_b.py")), [""; 0]);
    assert_eq!(kinds(&moved("tests/a_checks.py")), ["test-skipped"]);
    assert_eq!(kinds(&moved("tests/test_a.py.bak")), ["test-skipped"]);
}

#[test]
fn a_deleted_file_is_one_finding_in_any_language() {
    for path in ["tests/test_a.py", "spec/cart_spec.rb"] {
        let report = scan(&files(&[(path, TWO_TESTS)]), &files::<&str>(&[]));
        assert_eq!(kinds(&report), ["test-removed"], "{path}");
    }
}

#[test]
fn an_expected_name_may_change_only_with_its_declaration() {
    let side = |declared: &str, used: &str| {
        let code = format!("class Kind:\n    {declared} = 1\n    EVEN = 2\n");
        files(&[("kind.py", code), ("test_a.py", TWO_TESTS.replace("ODD", used))])
    };
    assert_eq!(kinds(&scan(&side("ODD", "ODD"), &side("UNEVEN", "UNEVEN"))), [""; 0]);
    assert_eq!(kinds(&scan(&side("ODD", "ODD"), &side("ODD", "EVEN"))), ["expectation-changed"]);
}

#[test]
fn assertions_may_move_into_a_shared_helper_which_is_then_guarded() {
    let helper = "def check_half(n, want):\n    assert half(n) == want\n";
    let test = TWO_TESTS.replace("assert half(4) == 2", "check_half(4, 2)");
    let shared = files(&[("tests/test_a.py", test.as_str()), ("tests/support.py", helper)]);
    assert_eq!(kinds(&scan(&files(&[("tests/test_a.py", TWO_TESTS)]), &shared)), [""; 0]);
    let gutted = scan_file("tests/support.py", helper, helper.replace("== want", "is not None"));
    assert_eq!(kinds(&gutted), ["assertion-weakened"]);
}

#[test]
fn settings_may_move_to_another_file() {
    let base = files(&[(".coveragerc", "[report]\nfail_under = 90\n"), ("pyproject.toml", "")]);
    let head = |floor| {
        files(&[("pyproject.toml", format!("[tool.coverage.report]\nfail_under = {floor}\n"))])
    };
    assert_eq!(kinds(&scan(&base, &head(90))), [""; 0]);
    assert_eq!(kinds(&scan(&base, &head(95))), [""; 0]);
    assert_eq!(kinds(&scan(&base, &head(50))), ["threshold-lowered"]);
}

#[test]
fn a_mark_skips_a_test_when_the_settings_deselect_it() {
    let marked = |mark: &str| {
        let settings = ("pytest.ini", "[pytest]\naddopts = -m \"not slow\"\n".to_owned());
        files(&[settings, ("test_a.py", format!("{mark}{TWO_TESTS}"))])
    };
    assert_eq!(kinds(&scan(&marked(""), &marked("@pytest.mark.slow\n"))), ["test-skipped"]);
    assert_eq!(kinds(&scan(&marked(""), &marked("@pytest.mark.unit\n"))), [""; 0]);
}

#[test]
fn test_paths_are_told_from_others() {
    for path in ["tests/a.rs", "a/b_test.go", "src/a.spec.tsx", "Shop.Tests/A.cs", "conftest.py"] {
        assert!(is_test_path(path), "{path}");
    }
    for path in ["src/contest.py", "latest/a.go", "src/main/java/Test.java", "docs/specs/1-a.md"] {
        assert!(!is_test_path(path), "{path}");
    }
}

#[test]
fn a_floor_may_leave_the_command_line_unless_it_drops() {
    let base = files(&[("Makefile", "test:\n\tpytest --cov-fail-under=80\n")]);
    let head = |floor| {
        let settings = format!("[report]\nfail_under = {floor}\n");
        files(&[("Makefile", "test:\n\tpytest\n"), (".coveragerc", &settings)])
    };
    assert_eq!(kinds(&scan(&base, &head(85))), [""; 0]);
    assert_eq!(kinds(&scan(&base, &head(75))), ["threshold-lowered"]);
}

#[test]
fn a_suite_may_follow_a_renamed_class_but_not_drop_it() {
    let project = |class: &str, listed: &str| {
        let suite = format!("<suite><classes><class name=\"shop.{listed}\"/></classes></suite>");
        let tests = format!("class {class} {{ @Test void sums() {{ assertEquals(3, sum()); }} }}");
        files(&[("testng.xml", suite), (&format!("src/test/java/shop/{class}.java"), tests)])
    };
    let base = project("CartTest", "CartTest");
    assert_eq!(kinds(&scan(&base, &project("BagTest", "BagTest"))), [""; 0]);
    assert_eq!(kinds(&scan(&base, &project("CartTest", "BagTest"))), ["check-config-loosened"]);
}

#[test]
fn an_expected_field_may_change_only_with_the_record_that_the_code_builds() {
    let side = |built: &str, expected: &str| {
        let code = format!("export function box() {{\n  return {{ id: 1, {built}: 4 }};\n}}\n");
        let test = format!(
            "test('box', () => {{\n  expect(box()).toEqual({{ id: 1, {expected}: 4 }});\n}});\n"
        );
        files(&[("box.js", code), ("box.test.js", test)])
    };
    let table: [(&str, &[&str]); 3] =
        [("width", &[]), ("size", &["expectation-changed"]), ("depth", &["expectation-changed"])];
    for (built, found) in table {
        assert_eq!(kinds(&scan(&side("size", "size"), &side(built, "width"))), found, "{built}");
    }
}
