//! A diff that sensors can read: a tree against another tree, the index or the work tree.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use andon_core::id::TreeId;
use andon_core::snapshot::{Child, Diff, Snapshot};
use anyhow::{Context, Result, anyhow};
use gix::objs::tree::EntryMode;

use crate::attributes::Filters;
use crate::objects::{Entry, Kind};
use crate::program::{self, git_in};
use crate::repo::{Repo, oid};
use crate::snapshot::TreeSnapshot;

/// A larger file of the work tree counts as changed if git says so, and is not read here.
const LARGEST_READ: u64 = 8_000_000;

/// What is compared with the base.
#[derive(Clone, Copy)]
pub enum Head<'a> {
    Tree(&'a TreeId),
    /// What is staged. A commit hook is told of its own index file.
    Index(Option<&'a Path>),
    /// Every file that is not ignored.
    WorkTree,
}

pub struct Comparison<'repo> {
    paths: Vec<String>,
    base: TreeSnapshot<'repo>,
    head: Box<dyn Snapshot + 'repo>,
}

impl Comparison<'_> {
    pub fn diff(&self) -> Diff<'_> {
        Diff { paths: &self.paths, base: &self.base, head: &*self.head }
    }
}

impl Repo {
    /// Writes nothing, and runs no filter.
    pub fn compare(&self, base: &TreeId, head: Head<'_>) -> Result<Comparison<'_>> {
        let edits = match head {
            Head::Tree(head) => {
                let files = self.changed_files(Some(base), head)?;
                let paths: BTreeSet<String> =
                    files.iter().map(|file| file.name().into_owned()).collect();
                let (base, head) = (self.snapshot(base)?, Box::new(self.snapshot(head)?));
                return Ok(Comparison { paths: paths.into_iter().collect(), base, head });
            }
            Head::Index(file) => self.staged(base, file)?,
            Head::WorkTree => self.edited(base)?,
        };
        let paths = edits.keys().cloned().collect();
        let head = Box::new(Edited { repo: self, base: self.snapshot(base)?, edits });
        Ok(Comparison { paths, base: self.snapshot(base)?, head })
    }

    fn staged(&self, base: &TreeId, index: Option<&Path>) -> Result<BTreeMap<String, Edit>> {
        let mut git = self.git_in_work_tree()?;
        git.envs(index.map(|file| ("GIT_INDEX_FILE", file)));
        let listed = program::output(
            git.args([
                "diff-index",
                "--cached",
                "--raw",
                "-z",
                "--no-renames",
                "--ignore-submodules=none",
                base.as_str(),
            ]),
            b"",
        )?;
        let listed = String::from_utf8_lossy(&listed);
        let mut edits = BTreeMap::new();
        // Each row is `:OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS`, and then the path.
        for row in listed.split_terminator('\0').collect::<Vec<_>>().chunks_exact(2) {
            let fields: Vec<&str> = row[0].split(' ').collect();
            let (mode, id) =
                fields.get(1).zip(fields.get(3)).context("git listed a change oddly")?;
            let mode = EntryMode::from_bytes(mode.as_bytes()).filter(|mode| mode.value() != 0);
            let entry = mode.map(|mode| anyhow::Ok(Entry::new(mode, oid(id)?))).transpose()?;
            edits.insert(
                row[1].to_owned(),
                entry.filter(Entry::is_file).map_or(Edit::NoFile, Edit::Blob),
            );
        }
        Ok(edits)
    }

    fn edited(&self, base: &TreeId) -> Result<BTreeMap<String, Edit>> {
        let list =
            |arguments: &[&str]| program::output(self.git_in_work_tree()?.args(arguments), b"");
        let listed = std::thread::scope(|scope| {
            let untracked =
                scope.spawn(|| list(&["ls-files", "-z", "--others", "--exclude-standard"]));
            let tracked = list(&[
                "diff-index",
                "-z",
                "--name-only",
                "--no-renames",
                "--ignore-submodules=dirty",
                base.as_str(),
            ])?;
            anyhow::Ok(
                [tracked, untracked.join().map_err(|_| anyhow!("listing files panicked"))??]
                    .concat(),
            )
        })?;
        // git has only compared file times, so some of these have not changed.
        let (root, before) =
            (self.work_dir().context("there is no work tree")?, self.snapshot(base)?);
        let (mut filters, mut edits) = (Filters::as_configured(self, base)?, BTreeMap::new());
        for path in listed.split(|byte| *byte == 0).filter(|path| !path.is_empty()) {
            let path = Path::new(OsStr::from_bytes(path.strip_suffix(b"/").unwrap_or(path)));
            let (name, file) = (path.to_string_lossy().into_owned(), root.join(path));
            let was = before.entry(&name)?.filter(|entry| entry.kind != Kind::Folder);
            let is_behind_link =
                || path.ancestors().skip(1).any(|folder| root.join(folder).is_symlink());
            let edit = match file.symlink_metadata().ok().filter(|_| !is_behind_link()) {
                Some(found) if found.is_file() && found.len() > LARGEST_READ => {
                    Some(Edit::Large(file, found.len()))
                }
                Some(found) if found.is_file() => {
                    let content = filters.checked_in(path, fs::read(file)?, was.as_ref())?;
                    let kind =
                        if found.mode() & 0o100 == 0 { Kind::File } else { Kind::Executable };
                    (Some(self.entry_for(kind, &content)?) != was).then_some(Edit::Content(content))
                }
                Some(found) if found.is_symlink() => {
                    let target = fs::read_link(file)?.into_os_string().into_vec();
                    (Some(self.entry_for(Kind::Link, &target)?) != was).then_some(Edit::NoFile)
                }
                Some(_) => Some(Edit::NoFile),
                None => was.map(|_| Edit::NoFile),
            };
            edits.extend(edit.map(|edit| (name, edit)));
        }
        Ok(edits)
    }

    /// Without attributes, git has no reason to start a filter program.
    fn git_in_work_tree(&self) -> Result<std::process::Command> {
        let no_work_tree = || {
            andon_core::problem::Problem::usage("a bare repository has no work tree")
                .hint("name a commit with `--head`")
        };
        Ok(self.without_attributes(git_in(self.work_dir().ok_or_else(no_work_tree)?)))
    }
}

/// What the head has at a path that differs from the base.
enum Edit {
    Blob(Entry),
    Content(Vec<u8>),
    Large(std::path::PathBuf, u64),
    /// Nothing, a link or a submodule.
    NoFile,
}

struct Edited<'repo> {
    repo: &'repo Repo,
    base: TreeSnapshot<'repo>,
    edits: BTreeMap<String, Edit>,
}

impl Snapshot for Edited<'_> {
    fn size(&self, path: &str) -> Result<Option<u64>> {
        match self.edits.get(path) {
            None => self.base.size(path),
            Some(Edit::Blob(entry)) => self.repo.size(entry).map(Some),
            Some(Edit::Content(content)) => Ok(Some(content.len() as u64)),
            Some(Edit::Large(_, size)) => Ok(Some(*size)),
            Some(Edit::NoFile) => Ok(None),
        }
    }

    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match self.edits.get(path) {
            None => self.base.read(path),
            Some(Edit::Blob(entry)) => self.repo.content(entry).map(Some),
            Some(Edit::Content(content)) => Ok(Some(content.clone())),
            Some(Edit::Large(file, _)) => Ok(Some(fs::read(file)?)),
            Some(Edit::NoFile) => Ok(None),
        }
    }

    fn children(&self, folder: &str) -> Result<Vec<Child>> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let mut children: BTreeMap<String, bool> = self
            .base
            .children(folder)?
            .into_iter()
            .map(|child| (child.name, child.is_folder))
            .collect();
        let inside = self
            .edits
            .range(prefix.clone()..)
            .map_while(|(path, edit)| Some((path.strip_prefix(&prefix)?, edit)));
        for (rest, edit) in inside {
            match (rest.split_once('/'), edit) {
                (None, Edit::NoFile) => _ = children.remove(rest),
                (None, _) => _ = children.insert(rest.to_owned(), false),
                (Some(_), Edit::NoFile) => {}
                (Some((name, _)), _) => _ = children.insert(name.to_owned(), true),
            }
        }
        Ok(children.into_iter().map(|(name, is_folder)| Child { name, is_folder }).collect())
    }
}
