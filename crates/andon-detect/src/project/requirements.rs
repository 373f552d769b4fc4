//! Finds what a Python project's tests need, wherever it is declared.

use serde_json::Value;

use super::add;
use crate::files::Folder;
use crate::formats::{self, entries, strings};

/// The usual names of an extra, a group or a file of test dependencies.
const TEST_NAMES: [&str; 3] = ["test", "tests", "testing"];
/// The names that are used when the project has none of the above.
const DEVELOPMENT_NAMES: [&str; 3] = ["dev", "develop", "development"];

#[derive(Default)]
pub(super) struct Requirements {
    pub extras: Vec<String>,
    /// Entries of `[dependency-groups]`.
    pub groups: Vec<String>,
    pub poetry_groups: Vec<String>,
    pub files: Vec<String>,
    /// Requirements that only tox lists.
    pub packages: Vec<String>,
    /// The text of all of the above, in lower case.
    declared: String,
}

impl Requirements {
    pub fn of(folder: &Folder, pyproject: &Value) -> Self {
        let mut found = Self::default();
        found.add_named(folder, pyproject, &TEST_NAMES);
        found.add_tox(folder, pyproject);
        if !found.include("pytest") {
            found.add_named(folder, pyproject, &DEVELOPMENT_NAMES);
        }
        for path in ["requirements.txt", "requirements/base.txt"] {
            found.add_file(folder, path);
        }
        found
    }

    /// Whether the name of this package appears in the test dependencies.
    pub fn include(&self, package: &str) -> bool {
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '-';
        self.declared.split(|c| !is_in_name(c)).any(|name| name == package)
    }

    fn declare(&mut self, text: &str) {
        let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        self.declared.extend(lines.map(|line| line.to_lowercase().replace('_', "-") + "\n"));
    }

    fn add_named(&mut self, folder: &Folder, pyproject: &Value, names: &[&str]) {
        let setup_py = folder.text("setup.py");
        let extras_in_code = setup_py.split_once("extras_require").map_or("", |(_, rest)| rest);
        for name in names {
            self.add_extra(folder, pyproject, name);
            // `setup.py` is a program, so this is a guess. pip only warns of an unknown extra.
            if extras_in_code.split(['"', '\'']).any(|quoted| quoted == *name) {
                add(&mut self.extras, name);
            }
            self.add_group(pyproject, name);
            let poetry_group = &pyproject["tool"]["poetry"]["group"][name];
            if !poetry_group.is_null() && add(&mut self.poetry_groups, name) {
                self.declare(&poetry_group.to_string());
            }
            for path in [
                format!("requirements-{name}.txt"),
                format!("requirements_{name}.txt"),
                format!("requirements/{name}.txt"),
                format!("{name}-requirements.txt"),
                format!("{name}_requirements.txt"),
                format!("{name}/requirements.txt"),
            ] {
                self.add_file(folder, &path);
            }
        }
    }

    fn add_extra(&mut self, folder: &Folder, pyproject: &Value, name: &str) {
        let setup_cfg = formats::ini(&folder.text("setup.cfg"));
        for list in [
            &pyproject["project"]["optional-dependencies"][name],
            &pyproject["tool"]["poetry"]["extras"][name],
            &setup_cfg["options.extras_require"][name],
        ] {
            if !list.is_null() && add(&mut self.extras, name) {
                self.declare(&strings(list).join("\n"));
            }
        }
    }

    fn add_group(&mut self, pyproject: &Value, name: &str) {
        let list = &pyproject["dependency-groups"][name];
        if !list.is_null() && add(&mut self.groups, name) {
            self.declare(&strings(list).join("\n"));
        }
    }

    fn add_file(&mut self, folder: &Folder, path: &str) {
        if folder.has(path) && add(&mut self.files, path) {
            self.declare(&folder.text(path));
        }
    }

    /// What tox installs in every test environment.
    fn add_tox(&mut self, folder: &Folder, pyproject: &Value) {
        let ini = formats::ini(&folder.text("tox.ini").replace("{toxinidir}/", ""));
        let toml = formats::toml(&folder.text("tox.toml"));
        let in_pyproject = &pyproject["tool"]["tox"]["env_run_base"];
        let settings = [&ini["testenv"], &toml["env_run_base"], in_pyproject];
        for (key, value) in settings.into_iter().flat_map(entries) {
            for line in strings(value).into_iter().filter_map(unconditional) {
                let names = line.split(',').map(str::trim);
                match (key, line.strip_prefix("-r").map(str::trim)) {
                    ("extras", _) => names.for_each(|name| self.add_extra(folder, pyproject, name)),
                    ("dependency_groups", _) => {
                        names.for_each(|name| self.add_group(pyproject, name));
                    }
                    ("deps", Some(path)) => self.add_file(folder, path),
                    ("deps", None) if line.starts_with(char::is_alphanumeric) => {
                        add(&mut self.packages, line);
                        self.declare(line);
                    }
                    _ => {}
                }
            }
        }
    }
}

/// A line of tox's settings without its comment, unless it is for some environments only or needs
/// tox to fill it in.
fn unconditional(line: &str) -> Option<&str> {
    let line = line.split(" #").next()?.trim();
    (!line.contains(": ") && !line.contains('{')).then_some(line)
}
