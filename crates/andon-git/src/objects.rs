//! Reads trees and blobs, and writes objects so that they are on disk before anything names them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use andon_core::id::{CommitId, TreeId};
use anyhow::{Context, Result};
use gix::ObjectId;
use gix::bstr::{BStr, ByteSlice};
use gix::objs::tree::{EntryKind, EntryMode};

use crate::repo::{Repo, oid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Executable,
    Link,
    Folder,
    Submodule,
}

/// What a tree holds under one name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub kind: Kind,
    pub(crate) id: ObjectId,
}

impl Entry {
    pub(crate) fn new(mode: EntryMode, id: ObjectId) -> Self {
        let kind = match mode.kind() {
            EntryKind::Blob => Kind::File,
            EntryKind::BlobExecutable => Kind::Executable,
            EntryKind::Link => Kind::Link,
            EntryKind::Tree => Kind::Folder,
            EntryKind::Commit => Kind::Submodule,
        };
        Self { kind, id }
    }

    /// A whole tree, as the folder at its root.
    pub fn root(tree: &TreeId) -> Result<Self> {
        Ok(Self { kind: Kind::Folder, id: oid(tree.as_str())? })
    }

    pub fn is_file(&self) -> bool {
        matches!(self.kind, Kind::File | Kind::Executable)
    }

    pub(crate) fn mode(&self) -> EntryKind {
        match self.kind {
            Kind::File => EntryKind::Blob,
            Kind::Executable => EntryKind::BlobExecutable,
            Kind::Link => EntryKind::Link,
            Kind::Folder => EntryKind::Tree,
            Kind::Submodule => EntryKind::Commit,
        }
    }
}

/// Whether a file may have this name in a tree. `.git` may not, in any of its spellings.
pub fn is_safe_name(name: &OsStr, kind: Kind) -> bool {
    use gix::validate::path::component::{Mode, Options};
    let options = Options { protect_windows: false, protect_hfs: true, protect_ntfs: true };
    let mode = (kind == Kind::Link).then_some(Mode::Symlink);
    gix::validate::path::component(name.as_bytes().as_bstr(), mode, options).is_ok()
}

pub(crate) fn bytes_of(path: &Path) -> &BStr {
    path.as_os_str().as_bytes().as_bstr()
}

impl Repo {
    pub fn entry(&self, tree: &TreeId, path: impl AsRef<Path>) -> Result<Option<Entry>> {
        let repo = self.gix();
        let found = repo.find_tree(oid(tree.as_str())?)?.lookup_entry_by_path(path)?;
        Ok(found.map(|found| Entry::new(found.mode(), found.object_id())))
    }

    /// What a folder holds, by name.
    pub fn children(&self, folder: &Entry) -> Result<BTreeMap<OsString, Entry>> {
        let repo = self.gix();
        let tree = repo.find_tree(folder.id)?;
        let entries = tree.decode()?.entries;
        let named = entries.iter().map(|entry| {
            (OsStr::from_bytes(entry.filename).to_owned(), Entry::new(entry.mode, entry.oid.into()))
        });
        Ok(named.collect())
    }

    /// The content of a file, or the target of a link.
    pub fn content(&self, entry: &Entry) -> Result<Vec<u8>> {
        Ok(self.gix().find_blob(entry.id)?.take_data())
    }

    pub fn size(&self, entry: &Entry) -> Result<u64> {
        Ok(self.gix().find_header(entry.id)?.size())
    }

    /// The content of the file at `path`. A link there is not followed, and gives `None`.
    pub fn read(&self, tree: &TreeId, path: impl AsRef<Path>) -> Result<Option<Vec<u8>>> {
        self.entry(tree, path)?.filter(Entry::is_file).map(|file| self.content(&file)).transpose()
    }

    /// The entry that this content would have. Nothing is written.
    pub fn entry_for(&self, kind: Kind, content: &[u8]) -> Result<Entry> {
        let id = gix::objs::compute_hash(self.gix().object_hash(), gix::objs::Kind::Blob, content)?;
        Ok(Entry { kind, id })
    }

    pub fn edit(&self, tree: &TreeId) -> Result<TreeEditor<'_>> {
        Ok(TreeEditor { repo: self, tree: oid(tree.as_str())?, edits: Vec::new(), new: Vec::new() })
    }

    /// Writes a commit in andon's name. No ref moves.
    pub fn commit(&self, tree: &TreeId, parent: &CommitId, message: &str) -> Result<CommitId> {
        let commit = gix::objs::Commit {
            tree: oid(tree.as_str())?,
            parents: [oid(parent.as_str())?].into(),
            author: signature(),
            committer: signature(),
            encoding: None,
            message: message.replace('\0', "").into(),
            extra_headers: Vec::new(),
        };
        let id = self.gix().write_object(&commit)?.detach();
        self.flush_objects(&[id])?;
        Ok(CommitId::new(id.to_string()))
    }

    fn flush_objects(&self, ids: &[ObjectId]) -> Result<()> {
        ids.iter().try_for_each(|id| {
            let hex = id.to_string();
            flush(&self.common_dir().join("objects").join(&hex[..2]).join(&hex[2..]))
        })
    }
}

/// Makes a file and its name survive a power cut. One that git has packed is safe already.
pub(crate) fn flush(file: &Path) -> Result<()> {
    for path in file.ancestors().take(2) {
        match File::open(path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => break,
            opened => {
                opened?.sync_all().with_context(|| format!("cannot flush {}", path.display()))?;
            }
        }
    }
    Ok(())
}

/// The identity under which andon commits.
pub(crate) const NAME: &str = "andon";
pub(crate) const EMAIL: &str = "andon@localhost";

pub(crate) fn signature() -> gix::actor::Signature {
    gix::actor::Signature {
        name: NAME.into(),
        email: EMAIL.into(),
        time: gix::date::Time::now_utc(),
    }
}

/// Makes a new tree from an old one, at a cost in proportion to the edits.
pub struct TreeEditor<'repo> {
    repo: &'repo Repo,
    tree: ObjectId,
    edits: Vec<(gix::bstr::BString, Option<Entry>)>,
    new: Vec<ObjectId>,
}

impl TreeEditor<'_> {
    /// Puts an entry that exists already at `path`, or removes what is there.
    pub fn set(&mut self, path: &Path, entry: Option<Entry>) {
        self.edits.push((bytes_of(path).to_owned(), entry));
    }

    pub fn put(&mut self, path: &Path, kind: Kind, content: &[u8]) -> Result<()> {
        let id = self.repo.gix().write_blob(content)?.detach();
        self.new.push(id);
        self.set(path, Some(Entry { kind, id }));
        Ok(())
    }

    pub fn finish(mut self) -> Result<TreeId> {
        let repo = self.repo.gix();
        let mut editor = repo.edit_tree(self.tree)?.detach();
        // Removals go first, so that a file can take the place of a folder and the reverse.
        self.edits.sort_by_key(|(_, entry)| entry.is_some());
        for (path, entry) in &self.edits {
            let parts = path.split_str("/").map(ByteSlice::as_bstr);
            match entry {
                Some(entry) => editor.upsert(parts, entry.mode(), entry.id)?,
                None => editor.remove(parts)?,
            };
        }
        let tree = editor.write(|tree| {
            repo.write_object(tree).map(gix::Id::detach).inspect(|id| self.new.push(*id))
        })?;
        self.repo.flush_objects(&self.new)?;
        Ok(TreeId::new(tree.to_string()))
    }
}
