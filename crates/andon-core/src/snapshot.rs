//! The two sides of a diff, as sensors read them: file by file, and only where they need to.

use anyhow::Result;

/// The files of a commit, an index or a work tree. Paths start at the root and use `/`.
pub trait Snapshot: Sync {
    /// The size of a regular file. A link, a folder or nothing gives `None`.
    fn size(&self, path: &str) -> Result<Option<u64>>;
    /// The content of a regular file.
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>>;
    /// What a folder holds, by name. The root is `""`.
    fn children(&self, folder: &str) -> Result<Vec<Child>>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Child {
    pub name: String,
    pub is_folder: bool,
}

#[derive(Clone, Copy)]
pub struct Diff<'a> {
    /// Every file that was added, removed or changed, sorted. A move is a removal and an addition.
    pub paths: &'a [String],
    pub base: &'a dyn Snapshot,
    pub head: &'a dyn Snapshot,
}

/// Files in memory, by path.
impl Snapshot for std::collections::BTreeMap<String, Vec<u8>> {
    fn size(&self, path: &str) -> Result<Option<u64>> {
        Ok(self.get(path).map(|content| content.len() as u64))
    }

    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.get(path).cloned())
    }

    fn children(&self, folder: &str) -> Result<Vec<Child>> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let inside = self.keys().filter_map(|path| path.strip_prefix(&prefix));
        let mut children: Vec<Child> = inside
            .map(|rest| match rest.split_once('/') {
                Some((name, _)) => Child { name: name.to_owned(), is_folder: true },
                None => Child { name: rest.to_owned(), is_folder: false },
            })
            .collect();
        children.dedup();
        Ok(children)
    }
}
