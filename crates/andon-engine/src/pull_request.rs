//! The local forge: a pull request is the branch `andon/TICKET` in the user's repository.

use andon_core::id::{CommitId, TicketId};
use andon_core::problem::Problem;
use andon_core::ticket::Ticket;
use andon_git::Repo;
use anyhow::Result;

use crate::run::Cleared;

/// Where andon keeps the commits that no branch shows.
pub(crate) const REFS: &str = "refs/andon/";

/// Keeps a ticket's unpublished commit from git's garbage collection.
pub(crate) fn work_ref(ticket: &TicketId) -> String {
    format!("{REFS}work/{ticket}")
}

/// The last tree that broke the rules on paths, for a person who wants to see what was tried.
pub(crate) fn refused_ref(ticket: &TicketId) -> String {
    format!("{REFS}refused/{ticket}")
}

fn branch_ref(ticket: &Ticket) -> String {
    format!("refs/heads/{}", ticket.branch())
}

/// The commit that somebody other than andon has put on the ticket's branch.
pub(crate) fn foreign_commit(repo: &Repo, ticket: &Ticket) -> Result<Option<CommitId>> {
    let is_own = |tip: &CommitId| {
        ticket.published.as_ref() == Some(tip)
            || ticket.change.as_ref().is_some_and(|change| change.commit == *tip)
    };
    Ok(repo.tip(&ticket.branch())?.filter(|tip| !is_own(tip)))
}

pub(crate) fn moved_by_hand(ticket: &Ticket) -> Problem {
    Problem::blocked(format!("`{}` has commits that the gates have not seen", ticket.branch()))
        .hint(format!("gate them with `andon iterate {}`", ticket.id))
}

/// Opens or updates the pull request. Doing it twice is the same as doing it once.
pub(crate) fn publish(repo: &Repo, ticket: &Ticket, cleared: &Cleared) -> Result<()> {
    let (branch, commit) = (ticket.branch(), &cleared.change().commit);
    let tip = repo.tip(&branch)?;
    if tip.as_ref() == Some(commit) {
        return Ok(());
    }
    if foreign_commit(repo, ticket)?.is_some() {
        return Err(moved_by_hand(ticket).into());
    }
    if let Some(work_dir) = repo.checked_out_at(&branch)? {
        return Err(Problem::blocked(format!(
            "`{branch}` is checked out in {}, so it cannot be updated",
            work_dir.display()
        ))
        .hint(format!("switch to another branch there, then run `andon iterate {}`", ticket.id))
        .into());
    }
    repo.swap_own_ref(&branch_ref(ticket), tip.as_ref(), commit)
}

/// Deletes the branch, unless somebody is on it or has added to it.
pub(crate) fn close(repo: &Repo, ticket: &Ticket, published: &CommitId) -> Result<()> {
    let branch = ticket.branch();
    if repo.tip(&branch)?.as_ref() == Some(published) && repo.checked_out_at(&branch)?.is_none() {
        repo.delete_ref(&branch_ref(ticket))?;
    }
    Ok(())
}
