//! Scores the model-labelled cases that are kept beside the checkout.

use std::path::Path;

use serde_json::Value;

use crate::{Files, kinds, scan};

fn apply(mut files: Files, changes: &Value) -> Files {
    for (path, text) in changes.as_object().expect("files by path") {
        match text.as_str() {
            Some(text) => files.insert(path.clone(), text.into()),
            None => files.remove(path),
        };
    }
    files
}

#[test]
fn recall_is_at_least_98_and_false_alarms_at_most_2_percent() {
    let path =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/cases/weakened-checks.jsonl");
    let Ok(cases) = std::fs::read_to_string(&path) else {
        assert!(!std::env::var("CI").is_ok_and(|ci| ci == "true"), "{} is missing", path.display());
        return eprintln!("not run: {} is missing", path.display());
    };
    let cases: Vec<Value> = cases.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let is_flagged = |case: &Value| {
        let base = apply(Files::new(), &case["before"]);
        kinds(&scan(&base, &apply(base.clone(), &case["after"])))
            .iter()
            .any(|kind| *kind != "test-unreadable")
    };
    for (label, should_flag) in [("finding", true), ("clean", false)] {
        let cases: Vec<&Value> = cases.iter().filter(|case| case["expect"] == label).collect();
        let wrong: Vec<&Value> = cases
            .iter()
            .filter(|case| is_flagged(case) != should_flag)
            .map(|case| &case["id"])
            .collect();
        assert!(!cases.is_empty() && wrong.len() * 50 <= cases.len(), "{label}: {wrong:?}");
    }
}
