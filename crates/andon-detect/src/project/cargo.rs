//! Cargo packages and workspaces.

use andon_core::job::HOME;
use andon_core::paths::file_name;

use super::{Ecosystem, Plan};
use crate::files::{Folder, folder_of, is_in_tests};
use crate::machine::Machine;

pub(super) const CARGO: Ecosystem = Ecosystem {
    folders: |root| root.holders(|name| name == "Cargo.toml"),
    plan,
    sources,
    covers_nested: true,
};

fn plan(folder: &Folder, _: &Machine) -> Plan {
    let fetch = if folder.has("Cargo.lock") { "cargo fetch --locked" } else { "cargo fetch" };
    // Build output that git does not ignore would become part of every change.
    let target = (!folder.ignores("target")).then(|| format!("{HOME}/target"));
    Plan {
        kind: "Cargo",
        setup: vec![fetch.to_owned(), "cargo test --workspace --no-run".to_owned()],
        check: Some("cargo test --workspace --no-fail-fast".to_owned()),
        env: target.map(|target| ("CARGO_TARGET_DIR", target)).into_iter().collect(),
        programs: vec!["cargo"],
    }
}

/// The root files of crates.
fn sources<'a>(folder: &Folder<'a>) -> Vec<&'a str> {
    let mut paths = folder.own_paths();
    paths.retain(|path| {
        let package = folder_of(path).trim_end_matches("src/");
        matches!(file_name(path), "lib.rs" | "main.rs")
            && !is_in_tests(path)
            && folder.has(&format!("{package}Cargo.toml"))
    });
    paths
}
