//! The factory as one repository meets it.

use std::path::Path;
use std::sync::Arc;

use andon_core::config::Operator;
use andon_core::id::{CommitId, TicketId, short_digest};
use andon_core::problem::Problem;
use andon_core::ticket::{Person, Ticket};
use andon_git::Repo;
use andon_sandbox::{Ask, Sandbox, Settings};
use anyhow::Result;

use crate::{Home, Observer};

/// The lines and skills that come with the binary, each as a name and its text.
#[derive(Clone, Copy)]
pub struct BuiltIn {
    pub lines: &'static [(&'static str, &'static str)],
    pub skills: &'static [(&'static str, &'static str)],
}

pub struct Factory {
    pub home: Arc<Home>,
    pub operator: Operator,
    pub repo: Repo,
    /// Names the repository in the ledger and in the operator's folders.
    pub name: String,
    pub built_in: BuiltIn,
    pub(crate) observer: Arc<dyn Observer>,
    pub(crate) sandbox: Sandbox,
}

impl Factory {
    /// Opens the repository that holds `folder`.
    pub fn open(
        home: Arc<Home>,
        folder: &Path,
        built_in: BuiltIn,
        observer: Arc<dyn Observer>,
    ) -> Result<Self> {
        let (repo, operator) = (Repo::discover(folder)?, home.operator()?);
        let name = name_of(repo.common_dir());
        let sandbox = sandbox(&home, &operator, &repo, &name, None)?;
        Ok(Self { home, operator, repo, name, built_in, observer, sandbox })
    }

    /// Reads the grant again. From now on `ask` decides about hosts that it does not name.
    pub fn ask_about_hosts(&mut self, ask: Ask) -> Result<()> {
        self.sandbox = sandbox(&self.home, &self.operator, &self.repo, &self.name, Some(ask))?;
        Ok(())
    }

    /// The branch that a new ticket starts from and merges into: the one that is asked for,
    /// else the one that is checked out, else the repository's default.
    pub fn target(&self, asked: Option<&str>) -> Result<String> {
        // Rules never come from a pull request that is only being looked at.
        let is_pull_request = |branch: &str| branch.starts_with("andon/");
        if let Some(asked) = asked.filter(|branch| is_pull_request(branch)) {
            return Err(Problem::usage(format!(
                "`{asked}` is a pull request, and cannot be a base"
            ))
            .into());
        }
        let current = self.repo.current_branch()?.filter(|branch| !is_pull_request(branch));
        if let Some(branch) = asked.map(str::to_owned).or(current) {
            return Ok(branch);
        }
        let no_branch = Problem::usage("no branch is checked out, and none looks like the default")
            .hint("make one with `git switch -c main`, or name one with `--base BRANCH`");
        Ok(self.repo.default_branch()?.ok_or(no_branch)?)
    }

    pub fn tip(&self, branch: &str) -> Result<CommitId> {
        if let Some(tip) = self.repo.tip(branch)? {
            return Ok(tip);
        }
        Err(if self.repo.current_branch()?.as_deref() == Some(branch) {
            Problem::usage(format!("the branch `{branch}` has no commits yet"))
                .hint("make the first one: `git add -A && git commit -m \"Start\"`")
        } else {
            Problem::usage(format!("there is no local branch `{branch}`")).hint(format!(
                "if it was renamed, bring the name back: `git branch {branch} NEW-NAME`"
            ))
        }
        .into())
    }

    /// The person at this terminal: who git says, or else the account's name.
    pub fn user(&self) -> Person {
        self.repo.user().unwrap_or_else(|| {
            let account = ["USER", "LOGNAME"].iter().find_map(|name| self.home.env.get(*name));
            let name = account.map_or("operator", String::as_str).to_owned();
            Person { email: format!("{name}@localhost"), name }
        })
    }

    /// The ticket of this repository that `text` names: its id, the start of it, or its branch.
    pub fn find(&self, text: &str) -> Result<TicketId> {
        let prefix = text.trim().trim_start_matches("andon/").to_lowercase();
        let found = if prefix.is_empty() { Vec::new() } else { self.home.store.ids(&prefix)? };
        let (here, elsewhere): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|(_, repository)| *repository == self.name);
        let problem = match (&here[..], elsewhere.first()) {
            ([(id, _)], _) => return Ok(id.clone()),
            ([], Some((id, repository))) => {
                Problem::usage(format!("ticket {id} belongs to another repository: {repository}"))
            }
            ([], None) => Problem::usage(format!("there is no ticket `{text}`")),
            _ => Problem::usage(format!("several tickets start with `{text}`")),
        };
        Err(problem.hint("`andon status` lists this repository's tickets").into())
    }

    pub fn ticket(&self, id: &TicketId) -> Result<Ticket> {
        match self.home.store.ticket(id)? {
            Some(Ok(ticket)) => Ok(ticket),
            Some(Err(broken)) => Err(Problem::blocked(format!(
                "the record of ticket {id} is damaged: {}",
                broken.error
            ))
            .hint(format!("close it with `andon ticket cancel {id}`"))
            .into()),
            None => Err(Problem::usage(format!("there is no ticket `{id}`")).into()),
        }
    }

    /// Short enough to type. It starts with a letter, so that nothing reads it as a number.
    pub(crate) fn new_id(&self) -> Result<TicketId> {
        loop {
            let id = format!("t{:07x}", fastrand::u32(..1 << 28));
            if self.home.store.ids(&id)?.is_empty() {
                return Ok(TicketId::new(id));
            }
        }
    }
}

fn sandbox(
    home: &Home,
    operator: &Operator,
    repo: &Repo,
    name: &str,
    ask: Option<Ask>,
) -> Result<Sandbox> {
    let (grant, dir) = (home.grant(name)?, home.repos_dir().join(name));
    Sandbox::new(
        repo.clone(),
        Settings { operator, grant, env: &home.env, dir, private: home.private_dirs(), ask },
    )
}

/// The project's folder name for people, and a digest of its place to tell namesakes apart.
fn name_of(git_dir: &Path) -> String {
    let project =
        git_dir.iter().rfind(|name| *name != ".git").unwrap_or_default().to_string_lossy();
    let readable: String = project.chars().filter(char::is_ascii_alphanumeric).take(24).collect();
    format!("{readable}-{}", short_digest([git_dir.as_os_str().as_encoded_bytes()]))
}
