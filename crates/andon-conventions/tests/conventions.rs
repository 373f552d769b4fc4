//! Rules against diffs in memory.

use std::collections::{BTreeMap, BTreeSet};

use andon_conventions::Rules;
use andon_core::finding::{Finding, Level};
use andon_core::problem::Cause;
use andon_core::snapshot::Diff;

type Files<'a> = &'a [(&'a str, &'a str)];

const NO_LOG: &str = "id: no-log
language: TypeScript
message: do not log $$$A
note: Use the logger.
rule: { pattern: console.log($$$A) }
";

fn snapshot(files: Files) -> BTreeMap<String, Vec<u8>> {
    files.iter().map(|(path, text)| ((*path).to_owned(), text.as_bytes().to_vec())).collect()
}

fn findings(rule: &str, base: Files, head: Files) -> Vec<Finding> {
    let rules = Rules::read(&snapshot(&[("factory/rules/team.yaml", rule)])).expect("a valid rule");
    let paths = base.iter().chain(head).map(|(path, _)| (*path).to_owned());
    let paths: Vec<String> = paths.collect::<BTreeSet<_>>().into_iter().collect();
    let diff = Diff { paths: &paths, base: &snapshot(base), head: &snapshot(head) };
    rules.violations(diff).expect("files in memory")
}

fn lines(rule: &str, base: Files, head: Files) -> Vec<u32> {
    findings(rule, base, head).iter().filter_map(|finding| finding.line).collect()
}

#[test]
fn a_new_violation_has_its_place_its_reason_and_its_code() {
    let found = findings(NO_LOG, &[], &[("a.ts", "let a;\nconsole.log(a);\n")]);
    let [finding] = &found[..] else { panic!("{found:?}") };
    assert_eq!(finding.to_string(), "convention: a.ts:2: no-log: do not log a Use the logger.");
    assert_eq!(finding.after.as_deref(), Some("console.log(a)"));
}

#[test]
fn only_new_violations_count() {
    let base: Files = &[("a.ts", "if (a) console.log('a', b);\n")];
    let cases: &[(&str, Files, &[u32])] = &[
        ("shifted", &[("a.ts", "let c;\n\nif (a) console.log('a', b);\n")], &[]),
        ("reformatted", &[("a.ts", "if (a)\n  console.log(\n  \"a\", // why\n  b,\n)\n")], &[]),
        ("renamed file", &[("b.ts", "if (a) console.log('a', b);\n")], &[]),
        ("moved", &[("a.ts", "f();"), ("b.ts", "function f() { console.log('a', b) }")], &[]),
        ("saved on Windows", &[("a.ts", "\u{feff}if (a) console.log('a', b);\r\n")], &[]),
        ("in a string", &[("a.ts", "let s = 'console.log(1)'")], &[]),
        ("another language", &[("a.js", "console.log(1)")], &[]),
        ("swapped for another", &[("a.ts", "if (a) console.log(token);\n")], &[1]),
        ("copied above", &[("a.ts", "console.log('a', b);\nif (a) console.log('a', b);\n")], &[1]),
        ("silenced", &[("a.ts", "// ast-grep-ignore\nconsole.log(1) // ast-grep-ignore\n")], &[2]),
    ];
    for (name, head, expected) in cases {
        assert_eq!(lines(NO_LOG, base, head), *expected, "{name}");
    }
}

#[test]
fn an_old_function_that_breaks_a_rule_may_be_edited() {
    let rule = "language: Go\nnote: Wire things up in main.\nrule:\n  kind: function_declaration
  has: { field: name, regex: ^init }";
    let base: Files = &[("a.go", "func init() { a() }")];
    assert_eq!(lines(rule, base, &[("a.go", "func init() { b() }\nfunc init2() { a() }")]), [2]);
}

#[test]
fn ids_survive_a_shift_and_differ_between_equal_violations() {
    let ids = |text| -> Vec<String> {
        findings(NO_LOG, &[], &[("a.ts", text)]).into_iter().map(|finding| finding.id).collect()
    };
    let first = ids("console.log(1);\nconsole.log(1);\n");
    assert_ne!(first[0], first[1]);
    assert_eq!(first, ids("\u{feff}let a;\r\nconsole.log(1);\r\n\r\nconsole.log(1);\r\n"));
}

#[test]
fn severity_files_and_ignores_are_honoured() {
    for (setting, expected) in [
        ("", Some(Level::Error)),
        ("severity: error", Some(Level::Error)),
        ("severity: warning", Some(Level::Note)),
        ("severity: info", Some(Level::Note)),
        ("severity: hint", Some(Level::Note)),
        ("severity: off", None),
        ("files: ['src/**']", Some(Level::Error)),
        ("files: ['lib/**']", None),
        ("ignores: ['**/a.ts']", None),
    ] {
        let found = findings(&format!("{NO_LOG}{setting}"), &[], &[("src/a.ts", "console.log()")]);
        assert_eq!(found.first().map(|finding| finding.level), expected, "{setting}");
    }
}

#[test]
fn a_file_that_cannot_be_checked_is_a_finding() {
    let deep = format!("let a = {}1{};", "[".repeat(20_000), "]".repeat(20_000));
    for (text, why) in [(&*deep, "nests"), (&" ".repeat(2 << 20), "larger"), ("a\0", "not UTF-8")] {
        let found = findings(NO_LOG, &[], &[("a.ts", text)]);
        assert!(found[0].stops() && found[0].message.contains(why), "{found:?}");
    }
}

#[test]
fn a_search_through_the_deepest_allowed_tree_finds_its_match() {
    let rule = "language: TypeScript\nnote: No.\nrule:\n  kind: program
  has: { kind: number, stopBy: { kind: string } }";
    let deep = format!("let a = {}1{};", "[".repeat(490), "]".repeat(490));
    assert_eq!(lines(rule, &[], &[("a.ts", &deep)]), [1]);
}

#[test]
fn a_wrong_rule_is_a_usage_error_with_file_and_line() {
    let second = |rest: &str| format!("{NO_LOG}---\nid: other\n{rest}");
    for (text, expected) in [
        (format!("{NO_LOG}sevrity: error\n"), ":6: unknown field `sevrity`"),
        (format!("{NO_LOG}files: ['a[']\n"), ":6: error parsing glob"),
        (format!("{NO_LOG}severity: loud\n"), ":6: unknown variant `loud`"),
        (format!("{NO_LOG}files: a: b\n"), ":6: "),
        (format!("{NO_LOG}---\n{NO_LOG}"), ":1: rule `no-log`: another rule has the same id"),
        (second("language: Go\nrule: { kind: comment }"), ":7: rule `other`: it gives no reason"),
        (second("language: Ruby\nnote: a\nrule: { pattern: a }"), ":7: rule `other`: andon has no"),
        (second("language: Go\nnote: a\nrule: { kind: nope }"), ":7: rule `other`: "),
    ] {
        let error = Rules::read(&snapshot(&[("factory/rules/a.yml", &text)])).err().unwrap();
        assert_eq!(Cause::of(&error), Cause::Usage);
        let message = error.to_string();
        assert!(message.starts_with(&format!("factory/rules/a.yml{expected}")), "{message}");
    }
}

/// In each sample, exactly the lines that end in `bad` break the rule.
#[test]
fn every_example_tells_bad_code_from_good() {
    let samples = BTreeMap::from([
        (
            "no-project-wide-usings.yml",
            (
                "A.cs",
                "global using System; // bad\nglobal using static A.B; // bad\nusing Globals;\nusing global::A;",
            ),
        ),
        (
            "no-swallowed-exceptions.yml",
            (
                "a.py",
                "try: a()\nexcept A: pass # bad\nexcept B: log()\nexcept: ... # bad\nexcept C: raise",
            ),
        ),
        (
            "no-unwrap.yml",
            (
                "src/a.rs",
                "fn a() {\nb().unwrap(); // bad\nb().unwrap_or(1);\n}\n#[cfg(test)]\nmod tests { fn c() { b().unwrap(); } }",
            ),
        ),
        (
            "no-sleep-in-tests.yml",
            ("a_test.go", "func TestA() {\ntime.Sleep(time.Second) // bad\nclock.Sleep(1)\n}"),
        ),
        (
            "environment-in-one-place.yml",
            (
                "src/a.ts",
                "f(process.env.KEY) // bad\nconst { A } = process.env // bad\nf(config.env)",
            ),
        ),
    ]);
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/rules");
    let examples: Vec<_> = std::fs::read_dir(folder).unwrap().map(Result::unwrap).collect();
    assert_eq!(examples.len(), samples.len());
    for example in examples {
        let (path, code) = samples[example.file_name().to_str().unwrap()];
        let bad = (1..).zip(code.lines()).filter(|(_, line)| line.ends_with("bad"));
        let rule = std::fs::read_to_string(example.path()).unwrap();
        let bad: Vec<u32> = bad.map(|(number, _)| number).collect();
        assert_eq!(lines(&rule, &[], &[(path, code)]), bad, "{path}");
    }
}
