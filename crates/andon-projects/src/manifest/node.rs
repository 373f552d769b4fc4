//! `package.json` and `pnpm-workspace.yaml`.

use andon_core::paths::file_name;
use nodejs_semver::{Range, Version};
use serde_json::Value;

use super::{Dependency, Hook, Manifest, Origin, Workspace};
use crate::document::{self, Parsed, Shape};
use crate::location::parent;

const TABLES: [&str; 4] =
    ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"];

/// The scripts that an install runs.
const INSTALL_SCRIPTS: [&str; 9] = [
    "preinstall",
    "install",
    "postinstall",
    "prepublish",
    "preprepare",
    "prepare",
    "postprepare",
    "dependencies",
    "pnpm:devPreinstall",
];

pub fn package(path: &str, text: &str) -> Parsed<Manifest> {
    let file = document::json(text)?;
    let tables = TABLES.iter().flat_map(|table| file[table].pairs());
    let dependencies = dependencies(path, tables);
    // A file with neither a name nor a dependency only sets the module type of its folder.
    let folder = Some(file_name(parent(path))).filter(|name| !name.is_empty());
    let by_folder = (!dependencies.is_empty()).then(|| folder.unwrap_or("root"));
    let mut manifest = Manifest {
        name: file["name"].as_str().or(by_folder).map(str::to_owned),
        qualifier: file["version"].text(),
        workspace: workspace(file["workspaces"].get("packages").unwrap_or(&file["workspaces"])),
        dependencies,
        ..Manifest::default()
    };
    for name in INSTALL_SCRIPTS {
        manifest.hooks.extend(file["scripts"][name].as_str().map(|run| Hook::new(name, run)));
    }
    for settings in [&file, &file["pnpm"], &file["workspaces"]] {
        add_settings(&mut manifest, path, settings);
    }
    Ok(manifest)
}

pub fn pnpm_workspace(path: &str, text: &str) -> Parsed<Manifest> {
    let file = document::yaml(text)?.pop().unwrap_or_default();
    let mut manifest = Manifest { workspace: workspace(&file["packages"]), ..Manifest::default() };
    add_settings(&mut manifest, path, &file);
    let registries = file["registries"].pairs().map(|(_, url)| url).chain([&file["registry"]]);
    manifest.registries.extend(registries.filter_map(Value::as_str).map(str::to_owned));
    Ok(manifest)
}

fn workspace(globs: &Value) -> Option<Workspace> {
    let mut workspace = Workspace::default();
    for glob in globs.as_array()?.iter().filter_map(Value::as_str) {
        let (list, glob) = match glob.strip_prefix('!') {
            Some(glob) => (&mut workspace.excluded, glob),
            None => (&mut workspace.members, glob),
        };
        list.push(format!("{glob}/package.json"));
    }
    Some(workspace)
}

/// Catalogs, overrides, and the lists of packages whose install scripts may run.
fn add_settings(manifest: &mut Manifest, path: &str, settings: &Value) {
    let catalogs = settings["catalogs"].pairs().map(|(_, named)| named);
    let catalogs = catalogs.chain([&settings["catalog"]]);
    manifest.catalog.extend(dependencies(path, catalogs.flat_map(Shape::pairs)));

    let mut tables = vec![&settings["overrides"], &settings["resolutions"]];
    while let Some(table) = tables.pop() {
        manifest.overrides.extend(dependencies(path, table.pairs()));
        tables.extend(table.pairs().map(|(_, nested)| nested));
    }

    for list in ["onlyBuiltDependencies", "trustedDependencies", "allowBuilds"] {
        let switched_on = settings[list].pairs().filter(|(_, on)| **on == true);
        let names = settings[list].texts().chain(switched_on.map(|(name, _)| name));
        manifest.hooks.extend(names.map(|name| Hook::new(list, name)));
    }
    if settings["dangerouslyAllowAllBuilds"] == true {
        manifest.hooks.push(Hook::new("dangerouslyAllowAllBuilds", "true"));
    }
}

fn dependencies<'a>(
    path: &str,
    table: impl Iterator<Item = (&'a str, &'a Value)>,
) -> Vec<Dependency> {
    table.filter_map(|(key, wanted)| Some(dependency(path, key, wanted.as_str()?))).collect()
}

/// Reads one entry such as `"key": "workspace:^"`, in the manifest at `path`.
pub fn dependency(path: &str, key: &str, wanted: &str) -> Dependency {
    let (mut name, mut range) = (key, "");
    let origin = match wanted.split_once(':') {
        Some(("file" | "link" | "portal", place)) => Origin::path(path, place),
        Some(("workspace", place)) if place.starts_with('.') || is_folder(place) => {
            Origin::path(path, place)
        }
        Some(("workspace", rest)) => {
            name = split_name(rest).map_or(key, |(name, _)| name);
            Origin::Sibling
        }
        Some(("npm", rest)) => {
            let is_name = rest.starts_with(|c: char| c == '@' || c.is_ascii_alphabetic());
            (name, range) =
                split_name(rest).unwrap_or(if is_name { (rest, "") } else { (key, rest) });
            Origin::Registry
        }
        Some(("catalog", _)) => Origin::Inherited,
        // A patch is a file of the repository. What it applies to is escaped inside it.
        Some(("patch", rest)) if !rest.contains("//") && !rest.contains("%2F") => Origin::Registry,
        None if wanted.starts_with(['.', '/']) => Origin::path(path, wanted),
        None if !wanted.contains('/') || wanted.starts_with('$') => {
            range = wanted;
            Origin::Registry
        }
        _ => Origin::Remote(wanted.to_owned()),
    };
    Dependency { key: key.to_owned(), qualifier: range.to_owned(), ..Dependency::new(name, origin) }
}

fn is_folder(text: &str) -> bool {
    text.contains('/') && !text.contains('@')
}

/// Splits `name@rest`, where the name may start with a scope.
pub fn split_name(text: &str) -> Option<(&str, &str)> {
    let (at, _) = text.match_indices('@').find(|(at, _)| *at > 0)?;
    Some((&text[..at], &text[at + 1..]))
}

/// A tag or a missing version cannot be compared, and counts as in range.
pub fn in_range(range: &str, version: &str) -> bool {
    if ["", "*", version].contains(&range) {
        return true;
    }
    match (Range::parse(range), Version::parse(version)) {
        (Ok(range), Ok(version)) => range.satisfies(&version),
        _ => true,
    }
}
