//! Files that describe no project, but say where packages come from or run during an install.

use andon_core::paths::file_name;
use configparser::ini::{Ini, IniDefault};
use serde_json::Value;

use crate::document::{self, Parsed, Shape, Unreadable};
use crate::location::parent;
use crate::manifest::{Ecosystem, Hook, Manifest, python};

type Reader = fn(&str, &str) -> Parsed<Manifest>;

pub fn reader(path: &str) -> Option<(Ecosystem, Reader)> {
    let (folder, name) = (file_name(parent(path)), file_name(path));
    let is_requirements =
        name.strip_suffix(".txt").or(name.strip_suffix(".in")).is_some_and(|it| {
            folder == "requirements" || it.contains("requirements") || it.starts_with("constraints")
        });
    Some(match name {
        ".npmrc" => (Ecosystem::Node, npmrc),
        ".yarnrc.yml" => (Ecosystem::Node, yarnrc),
        ".pnpmfile.cjs" | "binding.gyp" => (Ecosystem::Node, |path, _| Ok(script(path))),
        "build.rs" => (Ecosystem::Cargo, |path, _| Ok(script(path))),
        "config.toml" | "config" if folder == ".cargo" => (Ecosystem::Cargo, cargo_config),
        "setup.py" => (Ecosystem::Python, |path, text| Ok(setup_py(path, text))),
        "Pipfile" => (Ecosystem::Python, pipfile),
        _ if is_requirements => (Ecosystem::Python, |path, text| Ok(requirements(path, text))),
        _ if name.eq_ignore_ascii_case("nuget.config") => (Ecosystem::DotNet, nuget_config),
        _ => return None,
    })
}

/// Whether a tool only runs this file when it lies beside a manifest.
pub fn needs_manifest(path: &str) -> bool {
    matches!(file_name(path), "build.rs" | "binding.gyp")
}

fn script(path: &str) -> Manifest {
    Manifest { hooks: vec![Hook::new(file_name(path), "")], ..Manifest::default() }
}

fn registries<'a>(urls: impl IntoIterator<Item = &'a str>) -> Manifest {
    Manifest { registries: urls.into_iter().map(str::to_owned).collect(), ..Manifest::default() }
}

fn setup_py(path: &str, text: &str) -> Manifest {
    // Any module may have this name.
    if !text.contains("setuptools") && !text.contains("distutils") {
        return Manifest::default();
    }
    let mut manifest = script(path);
    let mut code = text.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    if code.any(|line| line.contains("cmdclass")) {
        manifest.hooks.push(Hook::new("cmdclass", ""));
    }
    manifest
}

fn npmrc(_: &str, text: &str) -> Parsed<Manifest> {
    let mut dialect = IniDefault::default();
    dialect.delimiters = vec!['='];
    let file = Ini::new_from_defaults(dialect).read(text.to_owned());
    let file = file.map_err(|_| Unreadable("cannot be read as npm's settings"))?;
    let settings = file.values().flatten();
    let urls = settings.filter(|(key, _)| key.rsplit(':').next() == Some("registry"));
    let mut urls: Vec<&str> = urls.filter_map(|(_, url)| url.as_deref()).collect();
    urls.sort_unstable();
    Ok(registries(urls.into_iter().map(|url| url.trim_matches(['"', '\'']))))
}

fn yarnrc(_: &str, text: &str) -> Parsed<Manifest> {
    let file = document::yaml(text)?.pop().unwrap_or_default();
    let scopes = file["npmScopes"].pairs().map(|(_, scope)| scope).chain([&file]);
    Ok(registries(scopes.filter_map(|scope| scope["npmRegistryServer"].as_str())))
}

fn cargo_config(_: &str, text: &str) -> Parsed<Manifest> {
    let file = document::toml(text)?;
    let patches = file["patch"].pairs().flat_map(|(_, table)| table.pairs());
    let entries = file["source"].pairs().chain(file["registries"].pairs()).chain(patches);
    let urls = entries.flat_map(|(_, entry)| ["registry", "index", "git"].map(|key| &entry[key]));
    Ok(registries(urls.filter_map(Value::as_str)))
}

fn nuget_config(_: &str, text: &str) -> Parsed<Manifest> {
    let file = document::xml(text)?;
    let lists = file.descendants().filter(|node| node.has_tag_name("packageSources"));
    Ok(registries(lists.flat_map(|list| list.children()).filter_map(|it| it.attribute("value"))))
}

fn pipfile(path: &str, text: &str) -> Parsed<Manifest> {
    let file = document::toml(text)?;
    let tables = [&file["packages"], &file["dev-packages"]];
    Ok(Manifest {
        dependencies: tables.iter().flat_map(|table| python::entries(path, table)).collect(),
        ..registries(file["source"].items().filter_map(|index| index["url"].as_str()))
    })
}

fn requirements(path: &str, text: &str) -> Manifest {
    const INDEXES: [&str; 5] = ["--index-url", "--extra-index-url", "--find-links", "-i", "-f"];
    const INCLUDES: [&str; 4] = ["--requirement", "--constraint", "-r", "-c"];
    let mut manifest = Manifest::default();
    for line in text.replace("\\\n", "").lines() {
        let line = line.split(" #").next().unwrap_or(line).trim();
        let value = |options: &[&str]| {
            let rest = options.iter().find_map(|option| line.strip_prefix(option))?;
            rest.trim_start_matches('=').split_whitespace().next()
        };
        if let Some(url) = value(&INDEXES).or(value(&INCLUDES).filter(|it| it.contains("://"))) {
            manifest.registries.push(url.to_owned());
        } else if let Some(line) = value(&["--editable", "-e"]) {
            manifest.dependencies.extend(python::requirement(path, line));
        } else if !line.starts_with(['-', '#']) {
            manifest.dependencies.extend(python::requirement(path, line));
        }
    }
    manifest
}
