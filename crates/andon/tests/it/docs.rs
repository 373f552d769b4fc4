//! What the project says about itself stays true.

use std::fs;
use std::path::PathBuf;

use andon_testkit::components::project_root;
use andon_testkit::world::World;

fn files(folder: &str, ending: &str) -> Vec<(PathBuf, String)> {
    let found = walkdir::WalkDir::new(project_root().join(folder))
        .into_iter()
        .map(|file| file.unwrap().into_path());
    found
        .filter(|file| file.to_string_lossy().ends_with(ending))
        .map(|file| (file.clone(), fs::read_to_string(file).unwrap()))
        .collect()
}

#[test]
fn the_schemas_are_those_of_this_binary() {
    let world = World::new(env!("CARGO_BIN_EXE_andon"));
    for name in ["pipeline", "line", "config", "grant"] {
        let committed = fs::read_to_string(project_root().join(format!("schema/{name}.json")))
            .unwrap_or_default();
        let current = world.andon(&["admin", "schema", name]).exits(0).stdout;
        assert!(
            committed == current,
            "run: cargo run -q -p andon -- admin schema {name} > schema/{name}.json"
        );
    }
}

#[test]
fn the_documented_limits_are_the_real_ones() {
    let page = fs::read_to_string(project_root().join("docs/config.md")).unwrap();
    for [name, default, cap] in andon_core::config::Limits::table() {
        let row = format!("| `{name}` | {default} | {cap} |");
        assert!(page.contains(&row), "{row}");
    }
}

#[test]
fn every_test_that_the_architecture_names_exists() {
    let sources: String = files("crates", ".rs").into_iter().map(|(_, text)| text).collect();
    let page = fs::read_to_string(project_root().join("ARCHITECTURE.md")).unwrap();
    let quoted = page.split('`').skip(1).step_by(2);
    let tests: Vec<&str> =
        quoted.filter(|word| word.matches('_').count() > 3 && !word.contains(' ')).collect();
    assert!(tests.len() >= 12);
    for test in tests {
        assert!(sources.contains(&format!("fn {test}(")), "{test}");
    }
}

#[test]
fn every_command_and_option_that_a_page_or_a_hint_quotes_exists() {
    let world = World::new(env!("CARGO_BIN_EXE_andon"));
    let pages = [
        files("docs", ".md"),
        files("README.md", ""),
        files("crates/andon-engine", ".rs"),
        files("crates/andon-sandbox", ".rs"),
        files("crates/andon/src", ".rs"),
    ]
    .concat();
    let mut checked = std::collections::BTreeSet::new();
    for (page, text) in &pages {
        for quote in text
            .split("`andon ")
            .skip(1)
            .filter_map(|rest| rest.split(['`', '{', '"', '\n']).next())
        {
            let words: Vec<&str> = quote.split(' ').collect();
            let depth = if ["ticket", "lines", "admin"].contains(&words[0]) && words.len() > 1 {
                2
            } else {
                1
            };
            if checked.insert(quote.to_owned()) {
                let help = world.andon(&[&words[..depth], &["--help"]].concat());
                let has_options = words
                    .iter()
                    .filter(|word| word.starts_with('-'))
                    .all(|option| help.stdout.contains(option));
                assert!(help.code == Some(0) && has_options, "{}: andon {quote}", page.display());
            }
        }
    }
    assert!(checked.len() > 20);
}

#[test]
fn help_fits_one_screen() {
    let help = World::new(env!("CARGO_BIN_EXE_andon")).andon(&["--help"]).exits(0).stdout;
    assert!(help.lines().count() <= 32 && help.lines().all(|line| line.len() <= 100), "{help}");
}

#[test]
fn every_test_file_is_part_of_this_binary() {
    let modules = include_str!("main.rs");
    for (file, _) in files("crates/andon/tests/it", ".rs") {
        let name = file.file_stem().unwrap().to_string_lossy();
        assert!(name == "main" || modules.contains(&format!("mod {name};")), "{name}");
    }
}
