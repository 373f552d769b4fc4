//! Paths in a repository. They start at the root, use `/`, and the root is `""`.

/// Folders that hold installed, built or made-up packages.
const ASIDE: &[&str] = &[
    "__fixtures__",
    "bower_components",
    "dist",
    "fixtures",
    "node_modules",
    "obj",
    "site-packages",
    "target",
    "templates",
    "testdata",
    "third_party",
    "vendor",
    "venv",
];

/// Whether no project is looked for in a folder of this name.
pub fn is_aside(name: &str) -> bool {
    name.starts_with('.') || ASIDE.contains(&name)
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The folders that hold `path`, from the innermost to the root.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(end, _)| &path[..end]).chain([""])
}

pub fn child(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// Where `relative` leads from `folder`, unless that is outside the repository.
pub fn follow(folder: &str, relative: &str) -> Option<String> {
    if relative.starts_with(['/', '\\']) {
        return None;
    }
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split(['/', '\\'])) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}
