//! Applies a tree's `.gitattributes` and `.gitignore` files as data. No filter program ever runs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use andon_core::id::TreeId;
use anyhow::{Context, Result};
use gix::attrs::search::{MetadataCollection, Outcome};
use gix::bstr::BStr;
use gix::filter::plumbing::pipeline::convert::{ToGitOutcome, ToWorktreeOutcome, to_worktree};
use gix::filter::plumbing::pipeline::{CrlfRoundTripCheck, Options};
use gix::filter::plumbing::{Pipeline, eol};
use gix::glob::pattern::Case;

use crate::objects::{Entry, Kind, bytes_of};
use crate::repo::Repo;

/// Turns blobs into the files of a checkout and back: line ends, encodings and `ident`.
pub struct Filters<'repo> {
    repo: &'repo Repo,
    tree: TreeId,
    folders_read: HashSet<PathBuf>,
    search: gix::attrs::Search,
    collection: MetadataCollection,
    pipeline: Pipeline,
}

impl<'repo> Filters<'repo> {
    /// The filters that the attributes files in `tree` ask for.
    pub fn new(repo: &'repo Repo, tree: &TreeId) -> Result<Self> {
        Self::with(repo, tree, eol::Configuration::default())
    }

    /// The same, with the user's own settings for line ends, as their work tree has them.
    pub(crate) fn as_configured(repo: &'repo Repo, tree: &TreeId) -> Result<Self> {
        Self::with(repo, tree, gix::filter::Pipeline::options(repo.gix())?.eol_config)
    }

    fn with(repo: &'repo Repo, tree: &TreeId, eol_config: eol::Configuration) -> Result<Self> {
        let mut collection = MetadataCollection::default();
        let no_files = std::iter::empty::<PathBuf>();
        let search = gix::attrs::Search::new_globals(no_files, &mut Vec::new(), &mut collection)?;
        let options = Options {
            crlf_roundtrip_check: CrlfRoundTripCheck::Skip,
            eol_config,
            ..Options::default()
        };
        let pipeline =
            Pipeline::new(gix::command::Context::default(), repo.gix().object_hash(), options);
        let (tree, folders_read) = (tree.clone(), HashSet::new());
        Ok(Self { repo, tree, folders_read, search, collection, pipeline })
    }

    /// The bytes that a checkout has at `path`, where the tree has `entry`.
    pub fn checked_out(&mut self, path: &Path, entry: &Entry) -> Result<Vec<u8>> {
        let blob = self.repo.gix().find_blob(entry.id)?.take_data();
        if entry.kind == Kind::Link {
            return Ok(blob);
        }
        self.read_folders_of(path)?;
        let mut attributes = lookup(&self.search, &self.collection);
        let options = to_worktree::Options::default();
        let converted =
            self.pipeline.convert_to_worktree(&blob, bytes_of(path), &mut attributes, options);
        match converted.with_context(|| format!("cannot check out {}", path.display()))? {
            ToWorktreeOutcome::Buffer(converted) => Ok(converted.to_vec()),
            _ => Ok(blob),
        }
    }

    /// The blob that `git add` would make of a file, where the tree has `tracked`.
    pub fn checked_in(
        &mut self,
        path: &Path,
        file: Vec<u8>,
        tracked: Option<&Entry>,
    ) -> Result<Vec<u8>> {
        self.read_folders_of(path)?;
        let mut attributes = lookup(&self.search, &self.collection);
        let mut stored = |buffer: &mut Vec<u8>| {
            let blob = tracked
                .filter(|entry| entry.is_file())
                .map(|entry| self.repo.gix().find_blob(entry.id));
            Ok(blob.transpose()?.map(|mut blob| *buffer = blob.take_data()))
        };
        let converted =
            self.pipeline.convert_to_git(file.as_slice(), path, &mut attributes, &mut stored);
        let converted =
            match converted.with_context(|| format!("cannot check in {}", path.display()))? {
                ToGitOutcome::Buffer(converted) => Some(converted.to_vec()),
                _ => None,
            };
        Ok(converted.unwrap_or(file))
    }

    /// Whether the attributes call this file generated, as forges understand them.
    pub fn is_generated(&mut self, path: &Path) -> Result<bool> {
        self.read_folders_of(path)?;
        let mut found = Outcome::default();
        lookup(&self.search, &self.collection)(bytes_of(path), &mut found);
        Ok(found.iter().map(|matched| matched.assignment).any(|attribute| {
            ["linguist-generated", "gitlab-generated"].contains(&attribute.name.as_str())
                && (attribute.state.is_set()
                    && attribute.state.as_bstr().is_none_or(|value| value == "true"))
        }))
    }

    // Outer folders first, because the list that was added last wins.
    fn read_folders_of(&mut self, path: &Path) -> Result<()> {
        let unread =
            path.ancestors().skip(1).take_while(|folder| !self.folders_read.contains(*folder));
        for folder in unread.collect::<Vec<_>>().into_iter().rev() {
            let file = folder.join(".gitattributes");
            if let Some(text) = self.repo.read(&self.tree, &file)? {
                let (root, is_root) = (Some(Path::new("")), folder.as_os_str().is_empty());
                self.search.add_patterns_buffer(
                    &text,
                    file,
                    root,
                    &mut self.collection,
                    is_root,
                )?;
            }
            self.folders_read.insert(folder.to_owned());
        }
        Ok(())
    }
}

fn lookup<'a>(
    search: &'a gix::attrs::Search,
    collection: &'a MetadataCollection,
) -> impl FnMut(&BStr, &mut Outcome) + 'a {
    move |path, found| {
        found.initialize(collection);
        search.pattern_matching_relative_path(path, Case::Sensitive, Some(false), found);
    }
}

/// Ignore rules. Those that are added later win.
#[derive(Default)]
pub struct Ignores(gix::ignore::Search);

impl Ignores {
    /// Adds the content of the ignore file in `folder`.
    pub fn add(&mut self, folder: &Path, rules: &[u8]) -> Result<()> {
        let (file, syntax) = (folder.join(".gitignore"), gix::ignore::search::Ignore::default());
        Ok(self.0.add_patterns_buffer(rules, file, Some(Path::new("")), syntax)?)
    }

    /// Whether a rule names this very path. The caller knows about ignored folders above it.
    pub fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let rule =
            self.0.pattern_matching_relative_path(bytes_of(path), Some(is_folder), Case::Sensitive);
        rule.is_some_and(|rule| !rule.pattern.is_negative())
    }
}
