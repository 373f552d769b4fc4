//! Reads and moves refs. No hook runs.

use andon_core::id::CommitId;
use anyhow::{Context, Result};
use gix::refs::transaction::{Change, LogChange, PreviousValue, RefEdit, RefLog};

use crate::objects::signature;
use crate::repo::{Repo, oid};

impl Repo {
    /// The commit that a full ref name points to.
    pub fn resolve(&self, name: &str) -> Result<Option<CommitId>> {
        let Ok(name) = gix::refs::FullName::try_from(name) else { return Ok(None) };
        let repo = self.gix();
        let Some(mut found) = repo.try_find_reference(&name)? else { return Ok(None) };
        Ok(Some(CommitId::new(found.peel_to_commit()?.id.to_string())))
    }

    pub fn tip(&self, branch: &str) -> Result<Option<CommitId>> {
        self.resolve(&format!("refs/heads/{branch}"))
    }

    /// The branch that is checked out here. It may have no commit yet.
    pub fn current_branch(&self) -> Result<Option<String>> {
        Ok(self.gix().head_name()?.map(|name| name.shorten().to_string()))
    }

    /// The local branch that the remote calls its default, or else one with a usual name.
    pub fn default_branch(&self) -> Result<Option<String>> {
        let repo = self.gix();
        let remote = repo.try_find_reference("refs/remotes/origin/HEAD")?.and_then(|head| {
            let name = head.target().try_name()?.as_bstr().to_string();
            name.strip_prefix("refs/remotes/origin/").map(str::to_owned)
        });
        let configured = repo.config_snapshot().string("init.defaultBranch").map(|b| b.to_string());
        let usual = ["main", "master", "trunk"].map(str::to_owned);
        for branch in remote.into_iter().chain(configured).chain(usual) {
            if self.tip(&branch)?.is_some() {
                return Ok(Some(branch));
            }
        }
        Ok(None)
    }

    /// The full names of the refs that start with `prefix`.
    pub fn refs_under(&self, prefix: &str) -> Result<Vec<String>> {
        let repo = self.gix();
        let refs = repo.references()?;
        Ok(refs
            .prefixed(prefix)?
            .flatten()
            .map(|found| found.name().as_bstr().to_string())
            .collect())
    }

    /// Points a ref at `to`, whatever it held.
    pub fn set_ref(&self, name: &str, to: &CommitId) -> Result<()> {
        self.update_ref(name, PreviousValue::Any, to)
    }

    /// Points a ref at `to` only if it still holds `from`. `None` means that it does not exist.
    pub fn swap_ref(&self, name: &str, from: Option<&CommitId>, to: &CommitId) -> Result<()> {
        let expected = match from {
            Some(from) => PreviousValue::MustExistAndMatch(oid(from.as_str())?.into()),
            None => PreviousValue::MustNotExist,
        };
        self.update_ref(name, expected, to)
    }

    pub fn delete_ref(&self, name: &str) -> Result<()> {
        if self.resolve(name)?.is_none() {
            return Ok(());
        }
        self.edit_ref(
            name,
            Change::Delete { expected: PreviousValue::Any, log: RefLog::AndReference },
        )
    }

    fn update_ref(&self, name: &str, expected: PreviousValue, to: &CommitId) -> Result<()> {
        let log = LogChange { message: "andon".into(), ..LogChange::default() };
        self.edit_ref(name, Change::Update { log, expected, new: oid(to.as_str())?.into() })?;
        crate::objects::flush(&self.common_dir().join(name))
    }

    fn edit_ref(&self, name: &str, change: Change) -> Result<()> {
        let edit = RefEdit { change, name: name.try_into()?, deref: false };
        let (who, mut time) = (signature(), gix::date::parse::TimeBuf::default());
        let edited = self.gix().edit_references_as([edit], Some(who.to_ref(&mut time)));
        edited.map(drop).with_context(|| format!("cannot update {name}"))
    }
}
