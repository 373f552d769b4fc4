//! Finds the folders of end-to-end tests, which no agent may change.

use std::collections::BTreeSet;

use super::slug;
use crate::files::{Folder, folders, is_in_tests};

/// A glob for each outermost such folder.
pub(super) fn globs(root: &Folder) -> Vec<String> {
    let found: BTreeSet<&str> = root.own_paths().into_iter().filter_map(folder_of_tests).collect();
    // `?` also matches the character that it stands in for.
    let is_syntax = |c| "*?[]{}!\\".contains(c);
    found.into_iter().map(|folder| format!("{}**", folder.replace(is_syntax, "?"))).collect()
}

fn folder_of_tests(path: &str) -> Option<&str> {
    let mut end = 0;
    for name in folders(path) {
        let above = &path[..end];
        end += name.len() + 1;
        if names_tests(&slug(name), is_in_tests(above), above.contains("src/")) {
            return Some(&path[..end]);
        }
    }
    None
}

fn names_tests(name: &str, in_tests: bool, in_source: bool) -> bool {
    let joined = name.replace('-', "");
    let stem = joined.trim_end_matches("tests").trim_end_matches("test");
    let ends_in = |words: &[&str]| words.iter().any(|word| stem.ends_with(word));
    let says_tests = in_tests || stem.len() < joined.len();
    ends_in(&["e2e", "end2end", "endtoend"])
        || (says_tests && (ends_in(&["acceptance"]) || stem == "system"))
        || (matches!(stem, "cypress" | "playwright") && (says_tests || !in_source))
}
