//! Moves a change onto another base, without a work tree.

use andon_core::id::{CommitId, TreeId};
use andon_core::problem::Problem;
use andon_core::ticket::Change;
use anyhow::Result;

use crate::program;
use crate::repo::Repo;

#[derive(Debug)]
pub struct Merged {
    /// Where there are conflicts, it holds conflict markers.
    pub tree: TreeId,
    pub conflicts: Option<Vec<String>>,
}

impl Repo {
    /// Applies exactly the difference between a change and its base to `onto`.
    pub fn replay(&self, change: &Change, onto: &CommitId) -> Result<Merged> {
        // A stand-in whose parent is the base. Left to find the merge base itself, git would
        // bring back commits that were since removed from the target, and fail in a shallow clone.
        let target = self.commit(&self.tree_of(onto)?, &change.base, "target")?;
        let mut git = self.without_attributes(self.git());
        git.args(["-c", "core.fsync=loose-object", "-c", "merge.conflictStyle=merge"])
            .args(["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages"])
            .args([target.as_str(), change.commit.as_str()]);
        let done = program::run(&mut git, b"")?;
        let printed = String::from_utf8_lossy(&done.stdout);
        let mut fields = printed.split_terminator('\0').map(str::to_owned);
        match (done.status.code(), fields.next()) {
            (Some(code @ (0 | 1)), Some(tree)) => Ok(Merged {
                tree: TreeId::new(tree),
                conflicts: (code == 1).then(|| fields.collect()),
            }),
            _ => Err(Problem::blocked(format!("git cannot merge: {}", program::complaint(&done)))
                .hint("andon needs git 2.38 or later")
                .into()),
        }
    }
}
