//! Reads what a job did to its work tree, as `git add --all` would, but as plain data: no git
//! runs there, and no link is followed.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use andon_core::config::Size;
use andon_core::id::TreeId;
use andon_git::{Entry, Filters, Ignores, Kind, Repo, is_safe_name};
use anyhow::Result;

use super::Mode;
use super::files::{is_opaque, read_regular, unlock};

const LARGEST_FILE: Size = Size::megabytes(100);
const LARGEST_CHANGE: Size = Size::megabytes(500);
const MOST_FILES: usize = 100_000;
const DEEPEST: usize = 100;

/// One way in which a work tree differs from its commit.
pub(crate) enum Edit<'a> {
    /// A tracked path is gone, or is now another kind of thing.
    Removed {
        path: &'a Path,
        was: Entry,
    },
    Changed {
        path: &'a Path,
        was: Entry,
        found: Found<'a>,
    },
    /// `root` is the outermost part of the path that the commit does not have.
    Added {
        path: &'a Path,
        root: &'a Path,
        found: Found<'a>,
    },
    /// A new folder that marks itself as a cache.
    Cache {
        path: &'a Path,
    },
    /// A new file or folder that a rule ignores.
    Ignored {
        path: &'a Path,
        is_cache: bool,
    },
}

/// A file or link in a work tree.
pub(crate) struct Found<'a> {
    full: &'a Path,
    kind: Kind,
    size: u64,
}

/// A work tree as a job left it.
pub(crate) struct WorkTree<'a> {
    pub repo: &'a Repo,
    /// The tree that the job started from.
    pub tree: &'a TreeId,
    /// The job's own layer.
    pub layer: &'a Path,
    pub mode: Mode,
    pub excludes: &'a str,
}

impl WorkTree<'_> {
    /// Writes the work tree to git. Also returns what could not be taken, and why.
    pub fn write_tree(&self) -> Result<(TreeId, Vec<String>)> {
        let (mut editor, mut filters) =
            (self.repo.edit(self.tree)?, Filters::new(self.repo, self.tree)?);
        let (mut left, mut files, mut bytes) = (Vec::new(), 0, 0);
        let too_deep = self.walk(&mut |edit| {
            let (path, was, found) = match edit {
                Edit::Removed { path, .. } => {
                    editor.set(path, None);
                    return Ok(());
                }
                Edit::Cache { .. } | Edit::Ignored { .. } => return Ok(()),
                Edit::Changed { path, was, found } => (path, Some(was), found),
                Edit::Added { path, found, .. } => (path, None, found),
            };
            (files, bytes) = (files + 1, bytes + found.size.min(LARGEST_FILE.0));
            if found.size > LARGEST_FILE.0 {
                left.push(format!("{} is larger than {LARGEST_FILE}", path.display()));
            } else if files > MOST_FILES || bytes > LARGEST_CHANGE.0 {
                left.push(format!(
                    "the change is larger than {MOST_FILES} files or {LARGEST_CHANGE}"
                ));
            } else {
                editor.put(path, found.kind, &found.blob(path, was.as_ref(), &mut filters)?)?;
            }
            left.dedup();
            Ok(())
        })?;
        left.extend(
            too_deep
                .iter()
                .map(|path| format!("{} lies over {DEEPEST} folders deep", path.display())),
        );
        Ok((editor.finish()?, left))
    }

    /// Calls `on_edit` for each difference, and returns the folders that lie too deep to read.
    pub fn walk(&self, on_edit: &mut dyn FnMut(Edit<'_>) -> Result<()>) -> Result<Vec<PathBuf>> {
        let mut walk = Walk {
            work: self,
            filters: Filters::new(self.repo, self.tree)?,
            ignores: Ignores::default(),
            on_edit,
            too_deep: Vec::new(),
        };
        walk.ignores.add(Path::new(""), self.excludes.as_bytes())?;
        let whole = self.mode == Mode::Copy;
        let root = Folder {
            path: Path::new(""),
            tracked: Some(Entry::root(self.tree)?),
            new_root: None,
            whole,
            ignored: false,
        };
        walk.folder(&root)?;
        Ok(walk.too_deep)
    }
}

impl Found<'_> {
    fn blob(&self, path: &Path, was: Option<&Entry>, filters: &mut Filters<'_>) -> Result<Vec<u8>> {
        if self.kind == Kind::Link {
            return Ok(fs::read_link(self.full)?.into_os_string().into_vec());
        }
        filters.checked_in(path, read_regular(self.full, self.size)?.unwrap_or_default(), was)
    }
}

struct Folder<'a> {
    path: &'a Path,
    tracked: Option<Entry>,
    new_root: Option<&'a Path>,
    /// Whether the layer holds all of the folder, so that what is missing was removed.
    whole: bool,
    ignored: bool,
}

struct Walk<'a> {
    work: &'a WorkTree<'a>,
    filters: Filters<'a>,
    ignores: Ignores,
    on_edit: &'a mut dyn FnMut(Edit<'_>) -> Result<()>,
    too_deep: Vec<PathBuf>,
}

impl Walk<'_> {
    fn folder(&mut self, folder: &Folder<'_>) -> Result<()> {
        let repo = self.work.repo;
        let full = self.work.layer.join("work").join(folder.path);
        unlock(&full, &fs::symlink_metadata(&full)?)?;
        let mut present: BTreeMap<OsString, Metadata> = BTreeMap::new();
        for entry in fs::read_dir(&full)? {
            let entry = entry?;
            present.insert(entry.file_name(), entry.metadata()?);
        }
        let mut tracked =
            folder.tracked.map(|entry| repo.children(&entry)).transpose()?.unwrap_or_default();

        if folder.tracked.is_none() && is_cache(&full) {
            return (self.on_edit)(Edit::Cache { path: folder.path });
        }
        let ignore_file = OsString::from(".gitignore");
        let rules = match tracked.get(&ignore_file).filter(|entry| entry.is_file()) {
            Some(entry) if !folder.whole && !present.contains_key(&ignore_file) => {
                Some(repo.content(entry)?)
            }
            _ => read_regular(&full.join(&ignore_file), Size::megabytes(1).0)?,
        };
        if let Some(rules) = &rules {
            self.ignores.add(folder.path, rules)?;
        }
        for (name, metadata) in &present {
            self.entry(
                folder,
                &folder.path.join(name),
                &full.join(name),
                metadata,
                tracked.remove(name),
            )?;
        }
        for (name, was) in tracked.into_iter().filter(|_| folder.whole) {
            (self.on_edit)(Edit::Removed { path: &folder.path.join(name), was })?;
        }
        Ok(())
    }

    fn entry(
        &mut self,
        parent: &Folder<'_>,
        path: &Path,
        full: &Path,
        metadata: &Metadata,
        was: Option<Entry>,
    ) -> Result<()> {
        let kind = kind_of(metadata)
            .filter(|kind| path.file_name().is_some_and(|name| is_safe_name(name, *kind)));
        let was = match (was, kind) {
            (Some(was), Some(Kind::Folder)) if was.kind == Kind::Submodule => return Ok(()),
            (Some(was), Some(kind)) if (was.kind == Kind::Folder) == (kind == Kind::Folder) => {
                Some(was)
            }
            (Some(was), _) => (self.on_edit)(Edit::Removed { path, was }).map(|()| None)?,
            (None, _) => None,
        };
        let Some(kind) = kind else { return Ok(()) };
        let ignored = parent.ignored || self.ignores.ignores(path, kind == Kind::Folder);
        let root = parent.new_root.unwrap_or(path);
        let found = Found { full, kind, size: metadata.len() };
        match was {
            None if ignored => (self.on_edit)(Edit::Ignored {
                path,
                is_cache: kind == Kind::Folder && is_cache(full),
            }),
            _ if kind == Kind::Folder && path.iter().count() > DEEPEST => {
                self.too_deep.push(path.to_owned());
                Ok(())
            }
            tracked if kind == Kind::Folder => {
                let (whole, new_root) =
                    (parent.whole || is_opaque(full), tracked.is_none().then_some(root));
                self.folder(&Folder { path, tracked, new_root, whole, ignored })
            }
            None => (self.on_edit)(Edit::Added { path, root, found }),
            Some(was) if self.is_same(path, &was, &found)? => Ok(()),
            Some(was) => (self.on_edit)(Edit::Changed { path, was, found }),
        }
    }

    /// Opening a file for writing copies it into the layer, so only its content can tell.
    fn is_same(&mut self, path: &Path, was: &Entry, found: &Found<'_>) -> Result<bool> {
        let repo = self.work.repo;
        if was.kind != found.kind
            || (found.size > LARGEST_FILE.0 && found.size != repo.size(was)?)
        {
            return Ok(false);
        }
        let blob = found.blob(path, Some(was), &mut self.filters)?;
        // A blob that was committed against its attributes does not survive the way back.
        let untouched = |filters: &mut Filters<'_>| -> Result<bool> {
            Ok(found.kind != Kind::Link
                && read_regular(found.full, found.size)? == Some(filters.checked_out(path, was)?))
        };
        Ok(repo.entry_for(found.kind, &blob)? == *was || untouched(&mut self.filters)?)
    }
}

/// Tools mark a cache with a tag, or with an ignore file that hides all of it.
fn is_cache(folder: &Path) -> bool {
    let rules = read_regular(&folder.join(".gitignore"), 1000).ok().flatten().unwrap_or_default();
    let rules = String::from_utf8_lossy(&rules);
    let mut rules = rules.lines().filter(|rule| !rule.is_empty() && !rule.starts_with('#'));
    folder.join("CACHEDIR.TAG").symlink_metadata().is_ok()
        || (rules.next(), rules.next()) == (Some("*"), None)
}

/// `None` for what git cannot hold: whiteouts, pipes, sockets and devices.
fn kind_of(metadata: &Metadata) -> Option<Kind> {
    match metadata.file_type() {
        kind if kind.is_dir() => Some(Kind::Folder),
        kind if kind.is_symlink() => Some(Kind::Link),
        kind if kind.is_file() && metadata.mode() & 0o100 != 0 => Some(Kind::Executable),
        kind => kind.is_file().then_some(Kind::File),
    }
}
