//! Writes git's content into a layer, with file times that no build cache has seen.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use andon_core::id::TreeId;
use andon_git::{Delta, Entry, Filters, Kind, Repo, Written, is_safe_name};
use anyhow::{Result, ensure};

use super::Mode;
use super::files::Writer;

/// The time that a checkout gives its files.
#[derive(Clone, Copy)]
pub(crate) struct Stamp(SystemTime);

impl Stamp {
    /// Later than anything built so far, which Cargo and make need, and in a later second than
    /// `previous`, because Python trusts a cached file of the same size and second.
    pub fn after(previous: u64) -> Self {
        Self(SystemTime::now().max(UNIX_EPOCH + Duration::from_secs(previous + 1)))
    }

    /// For a first checkout. In the past, so that git trusts its index at once.
    pub fn first() -> Self {
        Self(SystemTime::now() - Duration::from_secs(2))
    }

    pub fn seconds(self) -> u64 {
        self.0.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs())
    }
}

/// Puts entries of one git tree into the `work` of a layer.
pub(crate) struct Checkout<'repo> {
    writer: Writer,
    filters: Filters<'repo>,
    stamp: Stamp,
}

impl<'repo> Checkout<'repo> {
    pub fn new(
        repo: &'repo Repo,
        tree: &TreeId,
        layer: &Path,
        mode: Mode,
        stamp: Stamp,
    ) -> Result<Self> {
        Ok(Self {
            writer: Writer::new(layer.join("work"), mode),
            filters: Filters::new(repo, tree)?,
            stamp,
        })
    }

    /// Applies deltas in the order that [`Repo::deltas`] gives them.
    pub fn apply(&mut self, deltas: &[Delta]) -> Result<Vec<Written>> {
        let mut written = Vec::new();
        let mut deleted: Option<&Path> = None;
        for delta in deltas {
            let mut size = 0;
            match &delta.after {
                Some(_) if delta.is_folder() => {}
                Some(entry) => size = self.write(&delta.path, entry)?,
                None if deleted.is_some_and(|folder| delta.path.starts_with(folder)) => {}
                None => {
                    self.writer.delete(&delta.path)?;
                    deleted = Some(&delta.path);
                }
            }
            if !delta.is_folder() {
                written.push(Written { path: delta.path.clone(), entry: delta.after, size });
            }
        }
        Ok(written)
    }

    /// Writes one file, link or empty submodule folder, and returns its size.
    pub fn write(&mut self, path: &Path, entry: &Entry) -> Result<u64> {
        let safe = path.iter().all(|name| is_safe_name(name, Kind::Folder));
        ensure!(safe, "the commit holds a path that git does not allow: {}", path.display());
        if entry.kind == Kind::Submodule {
            return self.writer.folder(path).map(|_| 0);
        }
        let content = self.filters.checked_out(path, entry)?;
        let size = content.len() as u64;
        if entry.kind == Kind::Link {
            std::os::unix::fs::symlink(OsString::from_vec(content), self.writer.vacate(path)?)?;
        } else {
            let permissions = if entry.kind == Kind::Executable { 0o755 } else { 0o644 };
            let mut file = self.writer.create(path, permissions)?;
            file.write_all(&content)?;
            file.set_modified(self.stamp.0)?;
        }
        Ok(size)
    }

    /// Takes out a file that no layer below has.
    pub fn discard(&mut self, path: &Path) -> Result<()> {
        self.writer.vacate(path).map(drop)
    }
}
