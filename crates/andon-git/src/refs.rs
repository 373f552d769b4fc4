//! Reads and moves refs. No hook runs.

use andon_core::id::CommitId;
use anyhow::{Context, Result};
use gix::refs::transaction::{Change, LogChange, PreviousValue, RefEdit};

use crate::objects::signature;
use crate::program;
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
        let usual = ["main", "master", "trunk", "develop"].map(str::to_owned);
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

    /// Points one of andon's own refs at `to`, whatever it held.
    pub fn set_own_ref(&self, name: &str, to: &CommitId) -> Result<()> {
        self.update_own_ref(name, &PreviousValue::Any, to)
    }

    /// The same, but only if it still holds `from`. `None` means that it does not exist.
    pub fn swap_own_ref(&self, name: &str, from: Option<&CommitId>, to: &CommitId) -> Result<()> {
        let expected = match from {
            Some(from) => PreviousValue::MustExistAndMatch(oid(from.as_str())?.into()),
            None => PreviousValue::MustNotExist,
        };
        self.update_own_ref(name, &expected, to)
    }

    fn update_own_ref(&self, name: &str, expected: &PreviousValue, to: &CommitId) -> Result<()> {
        let update = || {
            let log = LogChange { message: "andon".into(), ..LogChange::default() };
            let change =
                Change::Update { log, expected: expected.clone(), new: oid(to.as_str())?.into() };
            let edit = RefEdit { change, name: name.try_into()?, deref: false };
            let (who, mut time) = (signature(), gix::date::parse::TimeBuf::default());
            anyhow::Ok(self.gix().edit_references_as([edit], Some(who.to_ref(&mut time)))?)
        };
        // The caller holds the ticket, so a lock that outlasts git's wait is that of a killed andon.
        let unlock =
            || std::fs::remove_file(self.common_dir().join(format!("{name}.lock"))).is_ok();
        let updated = update().or_else(|error| if unlock() { update() } else { Err(error) });
        updated.with_context(|| format!("cannot update {name}"))?;
        crate::objects::flush(&self.common_dir().join(name))
    }

    // These two take locks that the user's own git needs. The git program outlives a killed
    // andon, and so never leaves one behind.

    pub(crate) fn swap_branch(&self, branch: &str, from: &CommitId, to: &CommitId) -> Result<()> {
        let (mut git, name) = (self.git(), format!("refs/heads/{branch}"));
        git.args(["-c", "core.fsync=reference", "update-ref", "-m", "andon", &name]);
        program::output(git.args([to.as_str(), from.as_str()]), b"").map(drop)
    }

    pub fn delete_ref(&self, name: &str) -> Result<()> {
        program::output(self.git().args(["update-ref", "-d", name]), b"").map(drop)
    }
}
