//! Opens the user's repository and answers questions about it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use andon_core::id::{CommitId, TreeId};
use andon_core::problem::Problem;
use andon_core::ticket::Person;
use anyhow::{Context, Result};
use gix::ObjectId;
use thread_local::ThreadLocal;

const OBJECT_CACHE: usize = 2 << 20;

#[derive(Clone)]
pub struct Repo {
    shared: gix::ThreadSafeRepository,
    /// A handle has caches of its own, which are worth keeping between reads.
    handles: Arc<ThreadLocal<gix::Repository>>,
    common_dir: PathBuf,
    work_dir: Option<PathBuf>,
}

impl Repo {
    /// Opens the repository that holds `folder`.
    pub fn discover(folder: &Path) -> Result<Self> {
        let repo = gix::discover(folder).map_err(|error| {
            let place = folder.display();
            if folder.ancestors().any(|folder| folder.join(".git").exists()) {
                return Problem::blocked(format!(
                    "cannot open the repository of {place}: {error:#}"
                ));
            }
            Problem::usage(format!("{place} is not in a git repository"))
                .hint("go to your project, or start one with `git init` and a first commit")
        })?;
        let common_dir = repo.common_dir().canonicalize()?;
        let work_dir = repo.workdir().map(Path::canonicalize).transpose()?;
        Ok(Self { shared: repo.into_sync(), handles: Arc::default(), common_dir, work_dir })
    }

    pub(crate) fn gix(&self) -> &gix::Repository {
        self.handles.get_or(|| {
            let mut repo = self.shared.to_thread_local();
            // A replacement would let the tree that is read differ from the tree that is named.
            repo.objects.ignore_replacements = true;
            repo.object_cache_size(OBJECT_CACHE);
            repo
        })
    }

    /// The git folder that all linked work trees share. It is the repository's identity.
    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// The work tree that it was opened from.
    pub fn work_dir(&self) -> Option<&Path> {
        self.work_dir.as_deref()
    }

    /// Who git says the user is.
    pub fn user(&self) -> Option<Person> {
        let repo = self.gix();
        let author = repo.author()?.ok()?;
        Some(Person { name: author.name.to_string(), email: author.email.to_string() })
    }

    pub fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        let repo = self.gix();
        let found = repo.find_commit(oid(commit.as_str())?);
        let found = found.with_context(|| format!("cannot read the commit {commit}"))?;
        Ok(TreeId::new(found.tree_id()?.to_string()))
    }

    pub fn empty_tree(&self) -> TreeId {
        TreeId::new(gix::ObjectId::empty_tree(self.gix().object_hash()).to_string())
    }

    /// The commit that a revision such as `main` or `HEAD~2` stands for.
    pub fn revision(&self, text: &str) -> Option<CommitId> {
        let repo = self.gix();
        let commit = repo.rev_parse_single(text).ok()?.object().ok()?.peel_to_commit().ok()?;
        Some(CommitId::new(commit.id.to_string()))
    }

    /// The newest commit that both have in their history.
    pub fn merge_base(&self, one: &CommitId, other: &CommitId) -> Result<Option<CommitId>> {
        let repo = self.gix();
        let base = repo.merge_base(oid(one.as_str())?, oid(other.as_str())?)?;
        Ok(base.map(|base| CommitId::new(base.to_string())))
    }

    /// Whether `commit` is `tip` or in its history. A commit that is gone is not.
    pub fn is_ancestor(&self, commit: &CommitId, tip: &CommitId) -> Result<bool> {
        if commit == tip {
            return Ok(true);
        }
        Ok(self.has(commit)? && self.merge_base(commit, tip)?.as_ref() == Some(commit))
    }

    pub fn has(&self, commit: &CommitId) -> Result<bool> {
        Ok(self.gix().has_object(oid(commit.as_str())?))
    }
}

pub(crate) fn oid(hex: &str) -> Result<ObjectId> {
    ObjectId::from_hex(hex.as_bytes()).with_context(|| format!("`{hex}` is not a git object id"))
}
