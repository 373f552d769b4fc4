//! For tests: a folder that stands for a machine, with the home folder at `home`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use andon_core::config::Environment;
use tempfile::TempDir;

use crate::Machine;

pub(crate) struct Disk {
    _folder: TempDir,
    root: PathBuf,
}

impl Disk {
    /// Each entry is `path` for a binary, `path -> target` for a link, or `path: text` for an
    /// executable file with that text. `%` stands for the root.
    pub fn with(entries: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let disk = Self { root: folder.path().canonicalize().unwrap(), _folder: folder };
        for entry in entries.iter().map(|entry| disk.fill(entry)) {
            let place = |path: &str| {
                let path = disk.root.join(path);
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                path
            };
            if let Some((path, target)) = entry.split_once(" -> ") {
                symlink(target, place(path)).unwrap();
            } else {
                let (path, text) = entry.split_once(": ").unwrap_or((&entry, "binary"));
                fs::write(place(path), text).unwrap();
                fs::set_permissions(place(path), fs::Permissions::from_mode(0o755)).unwrap();
            }
        }
        disk
    }

    fn fill(&self, text: &str) -> String {
        text.replace('%', self.root.to_str().unwrap())
    }

    /// The machine with these `NAME=value` variables.
    pub fn machine(&self, variables: &[&str]) -> Machine {
        let variables = ["HOME=%/home"].iter().chain(variables);
        let pairs = variables.map(|variable| variable.split_once('=').unwrap());
        let env: Environment = pairs.map(|(name, value)| (name.into(), self.fill(value))).collect();
        Machine::new(&env).with_etc(self.root.join("etc"))
    }

    /// The paths from the root, with spaces between them.
    pub fn show<P: AsRef<Path>>(&self, paths: impl IntoIterator<Item = P>) -> String {
        let show = |path: P| path.as_ref().strip_prefix(&self.root).unwrap().display().to_string();
        paths.into_iter().map(show).collect::<Vec<_>>().join(" ")
    }
}
