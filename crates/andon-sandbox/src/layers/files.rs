//! File operations on trees that a job could write. None of them follows a link.
//!
//! They are only safe while no process of that job is alive.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{CWD, FileType, XattrFlags};

use super::Mode;

const OPAQUE: &str = "user.overlay.opaque";

/// Whether this entry of a layer says that the path was deleted.
fn is_whiteout(metadata: &Metadata) -> bool {
    metadata.file_type().is_char_device() && metadata.rdev() == 0
}

/// Whether this folder of a layer hides everything below it, as one that was made anew does.
pub(crate) fn is_opaque(folder: &Path) -> bool {
    let mut value = [0; 1];
    rustix::fs::lgetxattr(folder, OPAQUE, &mut value).is_ok() && value == *b"y"
}

/// Gives the owner back the right to read a file, or to work in a folder.
pub(crate) fn unlock(path: &Path, metadata: &Metadata) -> io::Result<()> {
    let needed = if metadata.is_dir() { 0o700 } else { 0o400 };
    if metadata.is_symlink() || is_whiteout(metadata) || metadata.mode() & needed == needed {
        return Ok(());
    }
    fs::set_permissions(path, Permissions::from_mode(metadata.mode() | needed))
}

/// Removes whatever is at `path`, and says whether there was anything.
pub fn remove(path: &Path) -> Result<bool> {
    let removed = match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            unlock_folders(path)?;
            fs::remove_dir_all(path)
        }),
        _ => fs::remove_file(path),
    };
    removed.map(|()| true).with_context(|| format!("cannot remove {}", path.display()))
}

fn unlock_folders(root: &Path) -> io::Result<()> {
    let mut open = vec![root.to_owned()];
    while let Some(folder) = open.pop() {
        unlock(&folder, &fs::symlink_metadata(&folder)?)?;
        let entries = fs::read_dir(&folder)?.flatten();
        open.extend(
            entries
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                .map(|entry| entry.path()),
        );
    }
    Ok(())
}

/// The bytes that a tree takes on disk. This one is safe on a running job: it only counts.
pub fn disk_usage(root: &Path) -> u64 {
    let found =
        walkdir::WalkDir::new(root).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
    found.map(|metadata| metadata.blocks() * 512).sum()
}

/// The content of a regular file of at most `limit` bytes. Anything else gives `None`.
pub(crate) fn read_regular(path: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_file() && found.len() <= limit => {
            unlock(path, &found)?;
            fs::read(path).map(Some)
        }
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => Ok(None),
    }
}

/// Writes into one tree of a layer.
pub(crate) struct Writer {
    root: PathBuf,
    mode: Mode,
    /// A folder that is known to be a real one, with all above it.
    ready: PathBuf,
}

impl Writer {
    pub fn new(root: PathBuf, mode: Mode) -> Self {
        Self { root, mode, ready: PathBuf::new() }
    }

    /// Makes `path` a real folder, replacing any link, file or whiteout on the way.
    pub fn folder(&mut self, path: &Path) -> Result<PathBuf> {
        let mut reached = PathBuf::new();
        for part in path.components() {
            ensure!(
                matches!(part, Component::Normal(_)),
                "{} leads out of its tree",
                path.display()
            );
            reached.push(part);
            if self.ready.starts_with(&reached) {
                continue;
            }
            let full = self.root.join(&reached);
            match fs::symlink_metadata(&full) {
                Ok(found) if found.is_dir() => unlock(&full, &found)?,
                Ok(_) => self.new_folder(&full)?,
                Err(_) => fs::create_dir(&full)
                    .with_context(|| format!("cannot make {}", full.display()))?,
            }
        }
        self.ready = reached;
        Ok(self.root.join(path))
    }

    /// An empty folder through which nothing of the layers below shows.
    fn new_folder(&self, full: &Path) -> Result<()> {
        remove(full)?;
        fs::create_dir(full)?;
        if self.mode == Mode::Overlay {
            rustix::fs::lsetxattr(full, OPAQUE, b"y", XattrFlags::empty())?;
        }
        Ok(())
    }

    /// Makes room for something new at `path`, and returns where it goes.
    pub fn vacate(&mut self, path: &Path) -> Result<PathBuf> {
        let (parent, name) = path.parent().zip(path.file_name()).context("a path has no name")?;
        let full = self.folder(parent)?.join(name);
        remove(&full)?;
        Ok(full)
    }

    pub fn create(&mut self, path: &Path, permissions: u32) -> Result<File> {
        let full = self.vacate(path)?;
        let created = File::options().write(true).create_new(true).mode(permissions).open(&full);
        created.with_context(|| format!("cannot write {}", full.display()))
    }

    /// Deletes `path` from the view that this layer and those below it give.
    pub fn delete(&mut self, path: &Path) -> Result<()> {
        let full = self.vacate(path)?;
        if self.mode == Mode::Overlay {
            rustix::fs::mknodat(
                CWD,
                &full,
                FileType::CharacterDevice,
                rustix::fs::Mode::empty(),
                0,
            )?;
        }
        Ok(())
    }

    /// Lays a tree over this one by moving its files, and whole folders where it can.
    pub fn take(&mut self, from: &Path) -> Result<()> {
        unlock(from, &fs::symlink_metadata(from)?)?;
        let mut open = vec![PathBuf::new()];
        while let Some(folder) = open.pop() {
            for entry in fs::read_dir(from.join(&folder))?.collect::<io::Result<Vec<_>>>()? {
                let (source, path, found) =
                    (entry.path(), folder.join(entry.file_name()), entry.metadata()?);
                unlock(&source, &found)?;
                let is_taken = self.root.join(&path).symlink_metadata().is_ok();
                if is_taken && found.is_dir() && !is_opaque(&source) {
                    self.folder(&path)?;
                    open.push(path);
                } else {
                    fs::rename(&source, self.vacate(&path)?)?;
                }
            }
        }
        Ok(())
    }

    /// Lays a tree over this one, keeping file times. Layers never change, so between them a
    /// hard link does for a copy; a job's own tree needs real copies.
    pub fn absorb(&mut self, from: &Path) -> Result<()> {
        let mut open = vec![PathBuf::new()];
        while let Some(folder) = open.pop() {
            for entry in fs::read_dir(from.join(&folder))? {
                let entry = entry?;
                let (source, path, found) =
                    (entry.path(), folder.join(entry.file_name()), entry.metadata()?);
                unlock(&source, &found)?;
                if found.is_dir() {
                    if self.mode == Mode::Overlay && is_opaque(&source) {
                        self.delete(&path)?;
                    }
                    fs::set_permissions(
                        self.folder(&path)?,
                        Permissions::from_mode(found.mode() | 0o700),
                    )?;
                    open.push(path);
                } else if self.mode == Mode::Overlay {
                    fs::hard_link(&source, self.vacate(&path)?)?;
                } else if found.is_symlink() {
                    symlink(fs::read_link(&source)?, self.vacate(&path)?)?;
                } else if found.is_file() {
                    let mut copy = self.create(&path, found.mode() & 0o777)?;
                    io::copy(&mut File::open(&source)?, &mut copy)?;
                    copy.set_modified(found.modified()?)?;
                }
            }
        }
        Ok(())
    }
}
