//! Go modules. `./...` stops at a nested module, so each module gets a check of its own.

use std::collections::BTreeSet;

use andon_core::paths::file_name;

use super::{Ecosystem, Plan};
use crate::files::{Folder, extension, folder_of};
use crate::machine::Machine;

pub(super) const GO: Ecosystem = Ecosystem {
    folders: |root| root.holders(|name| name == "go.mod"),
    plan,
    sources,
    covers_nested: false,
};

fn plan(folder: &Folder, _: &Machine) -> Plan {
    let is_root = folder.name().is_empty();
    let has_tests = folder.paths().any(is_test);
    Plan {
        kind: "Go",
        // Downloads and compiles all that the tests need, and runs none of them.
        setup: vec!["go test -run '^$' ./...".to_owned()],
        check: (is_root || has_tests).then(|| "go test ./...".to_owned()),
        // By default the module cache is read-only, which gets in the way of removing a layer.
        env: vec![("GOFLAGS", "-modcacherw".to_owned())],
        programs: vec!["go"],
    }
}

fn is_test(path: &str) -> bool {
    path.ends_with("_test.go")
}

/// Files of tested packages come first. A name with an underscore may be for another platform.
fn sources<'a>(folder: &Folder<'a>) -> Vec<&'a str> {
    let tested: BTreeSet<_> = folder.paths().filter(|path| is_test(path)).map(folder_of).collect();
    let mut paths = folder.own_paths();
    paths.retain(|path| extension(path) == "go" && !is_test(path));
    paths.sort_by_key(|path| (file_name(path).contains('_'), !tested.contains(folder_of(path))));
    paths
}
