//! What differs between two trees, and between two versions of a file.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use andon_core::id::{CommitId, TreeId};
use anyhow::Result;
use gix::diff::blob::{Algorithm, Diff, InternedInput, Token};
use gix::diff::tree::recorder::Change;
use gix::objs::TreeRefIter;

use crate::objects::{Entry, Kind};
use crate::repo::{Repo, oid};

/// One path that differs. A move is a removal and an addition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delta {
    pub path: PathBuf,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

impl Delta {
    pub fn is_folder(&self) -> bool {
        self.after.or(self.before).is_some_and(|entry| entry.kind == Kind::Folder)
    }

    /// The path for matching and for people.
    pub fn name(&self) -> std::borrow::Cow<'_, str> {
        self.path.to_string_lossy()
    }
}

impl Repo {
    /// Every file and folder that differs, by path, with a removal before an addition at the
    /// same path. `None` is the empty tree.
    pub fn deltas(&self, from: Option<&TreeId>, to: &TreeId) -> Result<Vec<Delta>> {
        let repo = self.gix();
        let from = match from {
            Some(from) => repo.find_tree(oid(from.as_str())?)?,
            None => repo.empty_tree(),
        };
        let to = repo.find_tree(oid(to.as_str())?)?;
        let mut recorder = gix::diff::tree::Recorder::default();
        gix::diff::tree(
            TreeRefIter::from_bytes(&from.data, repo.object_hash()),
            TreeRefIter::from_bytes(&to.data, repo.object_hash()),
            gix::diff::tree::State::default(),
            &repo.objects,
            &mut recorder,
        )?;
        let mut deltas: Vec<Delta> = recorder.records.into_iter().map(delta).collect();
        deltas.sort_by(|a, b| (&a.path, a.after.is_some()).cmp(&(&b.path, b.after.is_some())));
        Ok(deltas)
    }

    /// The files, links and submodules that differ.
    pub fn changed_files(&self, from: Option<&TreeId>, to: &TreeId) -> Result<Vec<Delta>> {
        let mut deltas = self.deltas(from, to)?;
        deltas.retain(|delta| !delta.is_folder());
        Ok(deltas)
    }

    /// The diff as a person reads it. No attribute, driver or setting can hide a part of it.
    pub fn patch(&self, from: &CommitId, to: &CommitId) -> Result<String> {
        let options = ["-r", "-p", "-M", "--stat", "--no-color", "--no-ext-diff", "--no-textconv"];
        let mut git = self.without_attributes(self.git());
        git.args(["-c", "core.quotePath=false", "diff-tree"]).args(options);
        let patch = crate::program::output(git.args([from.as_str(), to.as_str()]), b"")?;
        Ok(String::from_utf8_lossy(&patch).into_owned())
    }
}

fn delta(change: Change) -> Delta {
    let (path, before, after) = match change {
        Change::Addition { entry_mode, oid, path, .. } => {
            (path, None, Some(Entry::new(entry_mode, oid)))
        }
        Change::Deletion { entry_mode, oid, path, .. } => {
            (path, Some(Entry::new(entry_mode, oid)), None)
        }
        Change::Modification { previous_entry_mode, previous_oid, entry_mode, oid, path } => (
            path,
            Some(Entry::new(previous_entry_mode, previous_oid)),
            Some(Entry::new(entry_mode, oid)),
        ),
    };
    Delta { path: OsString::from_vec(path.into()).into(), before, after }
}

/// The lines that differ between two texts, each with its number counted from 1.
#[derive(Debug)]
pub struct LineDiff<'text> {
    pub removed: Vec<(u32, &'text [u8])>,
    pub added: Vec<(u32, &'text [u8])>,
}

impl<'text> LineDiff<'text> {
    pub fn new(before: &'text [u8], after: &'text [u8]) -> Self {
        let input = InternedInput::new(before, after);
        let diff = Diff::compute(Algorithm::Histogram, &input);
        let lines = |side: &[Token], differs: fn(&Diff, u32) -> bool| {
            let differing = (0..).zip(side).filter(|(index, _)| differs(&diff, *index));
            differing.map(|(index, token)| (index + 1, input.interner[*token])).collect()
        };
        Self {
            removed: lines(&input.before, Diff::is_removed),
            added: lines(&input.after, Diff::is_added),
        }
    }

    pub fn changed(&self) -> u64 {
        (self.removed.len() + self.added.len()) as u64
    }
}
