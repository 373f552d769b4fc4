//! The graph and its sensors, on snapshots in memory.

mod affected;
mod boundaries;
mod ecosystems;
mod supply;

use std::collections::BTreeMap;

use andon_core::config::DeclaredProject;
use andon_core::snapshot::Diff;

type Files<'a> = &'a [(&'a str, &'a str)];
type Tree = BTreeMap<String, Vec<u8>>;
type Declared = BTreeMap<String, DeclaredProject>;

/// As the text of an edit, it removes the file.
const GONE: &str = "<gone>";

/// A base, and a head that is the base with some edits.
struct Change {
    paths: Vec<String>,
    base: Tree,
    head: Tree,
}

impl Change {
    fn new(base: Files, edits: Files) -> Self {
        let mut paths: Vec<String> = edits.iter().map(|(path, _)| (*path).to_owned()).collect();
        paths.sort();
        let mut head = tree(&[base, edits].concat());
        head.retain(|_, text| text != GONE.as_bytes());
        Self { paths, base: tree(base), head }
    }

    /// The same change, with every file saved with a byte order mark and CRLF.
    fn on_windows(mut self) -> Self {
        for text in self.base.values_mut().chain(self.head.values_mut()) {
            let saved = format!("\u{feff}{}", String::from_utf8_lossy(text).replace('\n', "\r\n"));
            *text = saved.into_bytes();
        }
        self
    }

    fn diff(&self) -> Diff<'_> {
        Diff { paths: &self.paths, base: &self.base, head: &self.head }
    }
}

fn tree(files: Files) -> Tree {
    files.iter().map(|(path, text)| ((*path).to_owned(), text.as_bytes().to_vec())).collect()
}

fn declared(yaml: &str) -> Declared {
    andon_core::yaml::parse("projects", yaml.as_bytes()).expect("valid projects")
}

/// A `package.json` that needs these packages.
fn package(name: &str, needs: &[&str]) -> String {
    let needs: Vec<String> = needs.iter().map(|need| format!("\n\"{need}\": \"*\"")).collect();
    format!(r#"{{"name": "{name}", "dependencies": {{{}}}}}"#, needs.join(","))
}

const WORKSPACE: (&str, &str) = ("package.json", r#"{"name": "root", "workspaces": ["p/*"]}"#);
