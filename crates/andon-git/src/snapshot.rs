//! A tree as a [`Snapshot`]. Each folder is read once, and only if it is asked for.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::sync::{Arc, Mutex, PoisonError};

use andon_core::id::TreeId;
use andon_core::snapshot::{Child, Snapshot};
use anyhow::Result;

use crate::objects::{Entry, Kind};
use crate::repo::Repo;

type Folder = Arc<BTreeMap<OsString, Entry>>;

pub struct TreeSnapshot<'repo> {
    repo: &'repo Repo,
    root: Entry,
    folders: Mutex<HashMap<String, Folder>>,
}

impl Repo {
    pub fn snapshot(&self, tree: &TreeId) -> Result<TreeSnapshot<'_>> {
        Ok(TreeSnapshot { repo: self, root: Entry::root(tree)?, folders: Mutex::default() })
    }
}

impl TreeSnapshot<'_> {
    pub(crate) fn entry(&self, path: &str) -> Result<Option<Entry>> {
        if path.is_empty() {
            return Ok(Some(self.root));
        }
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        Ok(self.folder(folder)?.get(OsStr::new(name)).copied())
    }

    fn folder(&self, path: &str) -> Result<Folder> {
        let known = || self.folders.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(folder) = known().get(path) {
            return Ok(Arc::clone(folder));
        }
        let entry = self.entry(path)?.filter(|entry| entry.kind == Kind::Folder);
        let folder = Arc::new(
            entry.map(|entry| self.repo.children(&entry)).transpose()?.unwrap_or_default(),
        );
        known().insert(path.to_owned(), Arc::clone(&folder));
        Ok(folder)
    }
}

impl Snapshot for TreeSnapshot<'_> {
    fn size(&self, path: &str) -> Result<Option<u64>> {
        self.entry(path)?.filter(Entry::is_file).map(|file| self.repo.size(&file)).transpose()
    }

    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.entry(path)?.filter(Entry::is_file).map(|file| self.repo.content(&file)).transpose()
    }

    fn children(&self, folder: &str) -> Result<Vec<Child>> {
        let child = |(name, entry): (&OsString, &Entry)| Child {
            name: name.to_string_lossy().into_owned(),
            is_folder: entry.kind == Kind::Folder,
        };
        Ok(self.folder(folder)?.iter().map(child).collect())
    }
}
