//! Looks through the shims of pyenv and its kin, asdf, mise and Volta.
//!
//! A shim would need its whole manager in the sandbox, with every version and the manager's
//! settings. The version that it would pick needs none of that.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use super::{Machine, children, name_of, runs, text};
use crate::formats::{self, entries, strings};

/// For each language: the names that managers give it, and the variable and files that pin it.
const LANGUAGES: [(&[&str], &str, &[&str]); 4] = [
    (&["python", "pyenv"], "PYENV_VERSION", &[".python-version"]),
    (&["node", "nodejs", "nodenv"], "NODENV_VERSION", &[".node-version", ".nvmrc"]),
    (&["go", "golang", "goenv"], "GOENV_VERSION", &[".go-version"]),
    (&["java", "jenv"], "JENV_VERSION", &[".java-version"]),
];

/// The program that `file` would start: itself, unless it is a shim. `None` if the shim would
/// hand over to the next program on the `PATH`.
pub(super) fn resolve(machine: &Machine, file: PathBuf) -> Option<PathBuf> {
    let folder = file.parent()?;
    let root = folder.parent().unwrap_or(folder);
    let program = name_of(&file);
    let is_shims = name_of(folder) == "shims";
    if is_shims && root.join("versions").is_dir() {
        let manager = name_of(root).trim_start_matches('.');
        let mut pins = pins(machine, if manager.ends_with("env") { manager } else { "pyenv" });
        if pins.is_empty() {
            pins = words(&text(&root.join("version")));
        }
        return pinned(&installed(&root.join("versions"), program), &pins);
    }
    let (tools, defaults) = if is_shims && root.join("installs").is_dir() {
        (root.join("installs"), serde_json::Value::Null)
    } else if folder.join("volta-shim").exists() {
        (root.join("tools/image"), formats::json(&text(&root.join("tools/user/platform.json"))))
    } else {
        return Some(file);
    };
    let mut newest = None;
    for tool in children(&tools) {
        let name = name_of(&tool);
        let versions = installed(&tool, program);
        if versions.is_empty() {
            continue;
        }
        let mut pins = pins(machine, name);
        let default = defaults[name].as_str().or(defaults[name]["runtime"].as_str());
        pins.extend(default.map(str::to_owned));
        if let Some(file) = pinned(&versions, &pins) {
            return Some(file);
        }
        if pins.first().is_none_or(|pin| pin != "system") {
            newest = newest.or(versions.into_iter().next().map(|(_, file)| file));
        }
    }
    newest
}

/// The versions in `folder` that have `program`, newest first, each with the program's file.
fn installed(folder: &Path, program: &str) -> Vec<(String, PathBuf)> {
    let find = |version: PathBuf| {
        // Some archives unpack into one more folder.
        let nested = children(&version).into_iter().flat_map(|inner| [inner.join("bin"), inner]);
        let folders = [version.join("bin"), version.clone()].into_iter().chain(nested);
        let file = folders.map(|folder| folder.join(program)).find(|file| runs(file))?;
        Some((name_of(&version).to_owned(), file))
    };
    let mut versions: Vec<_> = children(folder).into_iter().filter_map(find).collect();
    versions.sort_by_cached_key(|(version, _)| {
        let numbers = version.split(|c: char| !c.is_ascii_digit());
        Reverse(numbers.filter_map(|number| number.parse().ok()).collect::<Vec<u64>>())
    });
    versions
}

/// The newest version that the first satisfiable pin allows. `3.12` allows `3.12.4`.
fn pinned(versions: &[(String, PathBuf)], pins: &[String]) -> Option<PathBuf> {
    pins.iter().take_while(|pin| *pin != "system").find_map(|pin| {
        let pin =
            pin.strip_prefix('v').filter(|rest| rest.starts_with(char::is_numeric)).unwrap_or(pin);
        let allows = |version: &str| version == pin || version.starts_with(&format!("{pin}."));
        versions.iter().find(|(version, _)| allows(version)).map(|(_, file)| file.clone())
    })
}

/// The versions asked for: by a variable, then from the working folder upwards, then by the user's
/// own settings.
fn pins(machine: &Machine, tool: &str) -> Vec<String> {
    let alone = [tool];
    let language = LANGUAGES.into_iter().find(|(names, ..)| names.contains(&tool));
    let (names, variable, files) = language.unwrap_or((&alone, "", &[]));
    let mut pins = words(&machine.variable(variable).unwrap_or_default().replace(':', " "));
    let here = machine.path_in("PWD").unwrap_or_default();
    let above = here.ancestors().filter(|folder| folder.is_absolute()).map(Path::to_path_buf);
    for folder in above.chain(machine.path_in("HOME")).chain(machine.in_config("mise")) {
        let read = |file: &str| text(&folder.join(file));
        pins.extend(files.iter().flat_map(|file| words(&read(file))));
        // pyenv and its kin read none of the files below.
        if tool.ends_with("env") {
            continue;
        }
        for line in read(".tool-versions").lines().map(words) {
            if line.first().is_some_and(|name| names.contains(&name.as_str())) {
                pins.extend(line.into_iter().skip(1));
            }
        }
        let mise =
            ["mise.toml", ".mise.toml", "config.toml"].map(|file| formats::toml(&read(file)));
        let package = formats::json(&read("package.json"));
        let tables = mise.iter().map(|config| &config["tools"]).chain([&package["volta"]]);
        for (_, pin) in tables.flat_map(entries).filter(|(name, _)| names.contains(name)) {
            pins.extend(strings(pin.get("version").unwrap_or(pin)).into_iter().map(str::to_owned));
        }
    }
    pins
}

/// The words of a text, without its comments.
fn words(text: &str) -> Vec<String> {
    let lines = text.lines().filter_map(|line| line.split('#').next());
    lines.flat_map(str::split_whitespace).map(str::to_owned).collect()
}
