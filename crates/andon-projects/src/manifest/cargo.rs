//! `Cargo.toml`.

use serde_json::Value;

use super::{Dependency, Hook, Manifest, Origin, Workspace};
use crate::document::{self, Parsed, Shape};

const TABLES: [&str; 5] = [
    "dependencies",
    "dev-dependencies",
    "dev_dependencies",
    "build-dependencies",
    "build_dependencies",
];

pub fn manifest(path: &str, text: &str) -> Parsed<Manifest> {
    let file = document::toml(text)?;
    let read = |(key, entry)| dependency(path, key, entry);
    let platforms = file["target"].pairs().map(|(_, platform)| platform).chain([&file]);
    let tables = platforms.flat_map(|platform| TABLES.map(|table| &platform[table]));
    let patches = file["patch"].pairs().map(|(_, table)| table).chain([&file["replace"]]);
    let build_script = file["package"]["build"].as_str();
    Ok(Manifest {
        name: file["package"]["name"].as_str().map(str::to_owned),
        workspace: file.get("workspace").map(|workspace| Workspace {
            members: workspace["members"].texts().map(|at| format!("{at}/Cargo.toml")).collect(),
            excluded: workspace["exclude"].texts().map(|at| format!("{at}/**")).collect(),
        }),
        dependencies: tables.flat_map(Shape::pairs).map(read).collect(),
        catalog: file["workspace"]["dependencies"].pairs().map(read).collect(),
        overrides: patches.flat_map(Shape::pairs).map(read).collect(),
        // A script of the usual name is reported as a file.
        hooks: Vec::from_iter(
            build_script.filter(|script| *script != "build.rs").map(|at| Hook::new("build", at)),
        ),
        ..Manifest::default()
    })
}

fn dependency(manifest: &str, key: &str, entry: &Value) -> Dependency {
    let origin = if let Some(path) = entry["path"].as_str() {
        Origin::path(manifest, path)
    } else if let Some(url) = entry["git"].as_str().or(entry["registry-index"].as_str()) {
        Origin::Remote(url.to_owned())
    } else if let Some(registry) = entry["registry"].as_str() {
        Origin::Remote(registry.to_owned())
    } else if entry["workspace"] == true {
        Origin::Inherited
    } else {
        Origin::Registry
    };
    // The keys of `[replace]` end in a version.
    let name = entry["package"].as_str().or(key.split([':', '@']).next()).unwrap_or(key);
    Dependency { key: key.to_owned(), ..Dependency::new(name, origin) }
}
