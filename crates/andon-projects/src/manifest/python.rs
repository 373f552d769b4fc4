//! `pyproject.toml`, in the standard's, uv's, Poetry's and PDM's spelling, and requirement lines.

use serde_json::Value;

use super::{Dependency, Hook, Manifest, Origin, Workspace};
use crate::document::{self, Parsed, Shape};

pub fn pyproject(path: &str, text: &str) -> Parsed<Manifest> {
    let file = document::toml(text)?;
    let (project, tool) = (&file["project"], &file["tool"]);
    let (uv, poetry) = (&tool["uv"], &tool["poetry"]);

    // Hatch's metadata hooks take over the lists that `project` leaves dynamic, under the same keys.
    let hooks_of_hatch = tool["hatch"]["metadata"]["hooks"].pairs().map(|(_, hook)| hook);
    let metadata = hooks_of_hatch.chain([project]).collect::<Vec<_>>();
    let groups = metadata.iter().map(|table| &table["optional-dependencies"]);
    let groups = groups.chain([&file["dependency-groups"], &tool["pdm"]["dev-dependencies"]]);
    let lists = (metadata.iter().map(|table| &table["dependencies"]))
        .chain(groups.flat_map(Shape::pairs).map(|(_, list)| list))
        .chain([&file["build-system"]["requires"], &uv["dev-dependencies"]]);
    let lines =
        |list: &Value| list.texts().filter_map(|at| requirement(path, at)).collect::<Vec<_>>();
    let tables = poetry["group"].pairs().map(|(_, group)| &group["dependencies"]);
    let tables = tables.chain([&poetry["dependencies"], &poetry["dev-dependencies"]]);
    let mut dependencies: Vec<Dependency> = lists.flat_map(lines).collect();
    dependencies.extend(tables.flat_map(|table| entries(path, table)));

    let mut overrides = entries(path, &uv["sources"]);
    overrides.extend(lines(&uv["override-dependencies"]));
    overrides.extend(lines(&uv["constraint-dependencies"]));

    let indexes = [&uv["index"], &poetry["source"], &tool["pdm"]["source"]];
    let indexes = indexes.into_iter().flat_map(Shape::items).map(|index| &index["url"]);
    let more = uv["extra-index-url"].items().chain(uv["find-links"].items());
    let registries = indexes.chain(more).chain([&uv["index-url"]]).filter_map(Value::as_str);

    let manifests =
        |globs: &Value| globs.texts().map(|at| format!("{at}/pyproject.toml")).collect();
    Ok(Manifest {
        name: project["name"].as_str().or(poetry["name"].as_str()).map(str::to_owned),
        workspace: uv.get("workspace").map(|workspace| Workspace {
            members: manifests(&workspace["members"]),
            excluded: manifests(&workspace["exclude"]),
        }),
        dependencies,
        overrides,
        registries: registries.map(str::to_owned).collect(),
        hooks: hooks(&file),
        ..Manifest::default()
    })
}

/// Settings that make the build run the project's own code.
fn hooks(file: &Value) -> Vec<Hook> {
    let settings = [
        ("backend-path", "/build-system/backend-path"),
        ("cmdclass", "/tool/setuptools/cmdclass"),
        ("build", "/tool/poetry/build/script"),
        ("custom", "/tool/hatch/build/hooks/custom"),
        ("custom", "/tool/hatch/build/targets/wheel/hooks/custom"),
    ];
    let hook = |(name, at)| Some(Hook::new(name, &file.pointer(at)?.to_string()));
    settings.into_iter().filter_map(hook).collect()
}

/// A table of packages by name, as Poetry, Pipenv and uv's sources write it.
pub fn entries(path: &str, table: &Value) -> Vec<Dependency> {
    let origin = |entry: &Value| {
        if let Some(place) = entry["path"].as_str() {
            Origin::path(path, place)
        } else if let Some(url) = ["git", "url", "file"].iter().find_map(|key| entry[key].as_str())
        {
            Origin::Remote(url.to_owned())
        } else if entry["workspace"] == true {
            Origin::Sibling
        } else {
            Origin::Registry
        }
    };
    let mut found = Vec::new();
    for (name, entry) in table.pairs().filter(|(name, _)| *name != "python") {
        let choices = entry.as_array().map_or(std::slice::from_ref(entry), Vec::as_slice);
        found.extend(choices.iter().map(|choice| named(name, origin(choice))));
    }
    found
}

/// Reads `name[extra] >= 1`, `name @ URL`, a bare URL or a path, in the file at `path`.
pub fn requirement(path: &str, line: &str) -> Option<Dependency> {
    let line = line.strip_prefix("-e").unwrap_or(line).trim();
    let in_name = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let (name, rest) = line.split_at(line.find(|c| !in_name(c)).unwrap_or(line.len()));
    if line.starts_with('.') || rest.starts_with(['+', ':', '/']) {
        let egg = line.split_once("egg=").and_then(|(_, egg)| egg.split(|c| !in_name(c)).next());
        return Some(named(egg.unwrap_or_default(), place(path, line)));
    }
    let url = rest.split_once('@').filter(|(before, _)| !before.contains(';'));
    let origin = url.map_or(Origin::Registry, |(_, url)| place(path, url));
    (!name.is_empty()).then(|| named(name, origin))
}

fn place(path: &str, url: &str) -> Origin {
    let url = url.split_whitespace().next().unwrap_or_default().trim_end_matches(';');
    let from_root = ["file:///${PROJECT_ROOT}/", "{root:uri}/", "file:."];
    let relative = match from_root.iter().find(|root| url.starts_with(**root)) {
        Some(&"file:.") => &url["file:".len()..],
        Some(root) => &url[root.len()..],
        None if url.contains(':') => return Origin::Remote(url.to_owned()),
        None => url,
    };
    Origin::path(path, relative.split(['#', '[']).next().unwrap_or(relative))
}

fn named(name: &str, origin: Origin) -> Dependency {
    Dependency { key: name.to_owned(), ..Dependency::new(&canonical(name), origin) }
}

pub fn canonical(name: &str) -> String {
    let words = name.split(['-', '_', '.']).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}
