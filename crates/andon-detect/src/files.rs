//! The committed tree, seen from one of its folders.

use std::collections::BTreeSet;
use std::ops::Bound;

use andon_core::paths::file_name;
use andon_core::text;

/// The files of a commit.
pub trait Files {
    /// Every file's path from the repository's root.
    fn paths(&self) -> &[String];
    fn read(&self, path: &str) -> Option<String>;
}

/// Folders of code that is not the project's own, or is not its product.
const ASIDE: &[&str] = &[
    "__fixtures__",
    "bench",
    "benches",
    "benchmark",
    "benchmarks",
    "demo",
    "demos",
    "doc",
    "docs",
    "example",
    "examples",
    "fixtures",
    "fuzz",
    "node_modules",
    "sample",
    "samples",
    "site-packages",
    "templates",
    "testdata",
    "third-party",
    "third_party",
    "vendor",
];

const TESTS: &[&str] = &["__tests__", "spec", "test", "testing", "tests"];

/// One folder and all that is below it. Its paths start from the folder.
#[derive(Clone)]
pub(crate) struct Folder<'a> {
    files: &'a dyn Files,
    /// Empty for the root, and otherwise ending in a slash.
    prefix: String,
    paths: BTreeSet<&'a str>,
}

impl<'a> Folder<'a> {
    pub fn root(files: &'a dyn Files) -> Self {
        let paths = files.paths().iter().map(String::as_str);
        let paths = paths.filter(|path| !path.contains(char::is_control)).collect();
        Self { files, prefix: String::new(), paths }
    }

    /// The folder at `prefix`, as [`folder_of`] gives it.
    pub fn enter(&self, prefix: &str) -> Self {
        let paths = self.paths.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        let paths = paths.map_while(|path| path.strip_prefix(prefix)).collect();
        Self { files: self.files, prefix: self.full(prefix), paths }
    }

    /// The path from the repository's root. It is empty for the root itself.
    pub fn name(&self) -> &str {
        self.prefix.trim_end_matches('/')
    }

    /// A path from this folder, as a path from the repository's root.
    pub fn full(&self, path: &str) -> String {
        format!("{}{path}", self.prefix)
    }

    pub fn has(&self, path: &str) -> bool {
        self.paths.contains(path)
    }

    pub fn paths(&self) -> impl Iterator<Item = &'a str> {
        self.paths.iter().copied()
    }

    /// The paths that are not vendored, hidden or examples, nearest first.
    pub fn own_paths(&self) -> Vec<&'a str> {
        let mut paths: Vec<_> = self.paths().filter(|path| !is_aside(path)).collect();
        paths.sort_by_cached_key(|path| depth(path));
        paths
    }

    /// A file's text with plain line ends. A missing file is empty.
    pub fn text(&self, path: &str) -> String {
        let text = self.has(path).then(|| self.files.read(&self.full(path))).flatten();
        text::plain(&text.unwrap_or_default())
    }

    /// The folders that hold a file of such a name, outside of tests and examples, nearest first.
    pub fn holders(&self, is_manifest: impl Fn(&str) -> bool) -> Vec<Self> {
        let mut seen = BTreeSet::new();
        let manifests = self.own_paths().into_iter().filter(|path| is_manifest(file_name(path)));
        manifests
            .filter(|path| !is_in_tests(path))
            .map(folder_of)
            .filter(|prefix| seen.insert(*prefix))
            .map(|prefix| self.enter(prefix))
            .collect()
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.prefix.starts_with(&other.prefix)
    }

    /// Whether the `.gitignore` of this folder or of the root names `folder`.
    pub fn ignores(&self, folder: &str) -> bool {
        let names = |rules: &str, path: &str| {
            rules.lines().map(|rule| rule.trim().trim_end_matches('/')).any(|rule| {
                rule.trim_start_matches("**/") == folder || rule.trim_start_matches('/') == path
            })
        };
        names(&self.text(".gitignore"), folder)
            || names(&self.files.read(".gitignore").unwrap_or_default(), &self.full(folder))
    }
}

/// A path up to and including its last slash.
pub(crate) fn folder_of(path: &str) -> &str {
    &path[..path.len() - file_name(path).len()]
}

/// The names of the folders that lead to a file.
pub(crate) fn folders(path: &str) -> impl Iterator<Item = &str> {
    folder_of(path).split_terminator('/')
}

pub(crate) fn depth(path: &str) -> usize {
    folders(path).count()
}

/// What follows the last dot of a file's name.
pub(crate) fn extension(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// Whether a path is vendored, hidden or an example.
pub(crate) fn is_aside(path: &str) -> bool {
    folders(path).any(|name| name.starts_with('.') || ASIDE.contains(&name))
}

pub(crate) fn is_in_tests(path: &str) -> bool {
    folders(path).any(|name| TESTS.contains(&name))
}
