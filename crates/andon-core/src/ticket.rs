//! One piece of work in the ledger, with everything that a run needs to go on after a crash.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::decide::{Failure, Place};
use crate::finding::{Finding, GateResult};
use crate::id::{CommitId, ContentId, TicketId, TreeId};
use crate::line::Line;
use crate::paths::Glob;
use crate::problem::Problem;
use crate::usage::Usd;
use crate::verdict::{Outcome, Verdict};

/// The longest text of a ticket, or of feedback on it, in bytes.
pub const TEXT_LIMIT: usize = 700_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    pub id: TicketId,
    pub text: String,
    pub owner: Person,
    /// The branch that it starts from and merges into.
    pub target: String,
    /// The paths that it may touch. An empty list allows every path that is not protected.
    pub write_set: Vec<Glob>,
    pub line: String,
    /// The line as it read when the ticket entered it.
    pub line_text: String,
    pub parent: Option<TicketId>,
    /// Tickets that must be done before this one starts.
    pub needs: Vec<TicketId>,
    /// The children that its current `split` station waits for.
    pub children: Vec<TicketId>,
    pub filed: Timestamp,

    pub state: State,
    /// When it came into this state.
    pub since: Timestamp,
    pub place: Place,
    pub run: Run,
    /// Its edits so far. Only `published` says that anyone else can see them.
    pub change: Option<Change>,
    /// File artifacts by name.
    pub artifacts: BTreeMap<String, ContentId>,
    /// The artifacts that a person has signed, as they were then.
    pub signed: BTreeMap<String, ContentId>,
    /// The findings that have gone back to an agent, by id, with its reason for keeping each.
    pub contested: BTreeMap<String, Option<String>>,
    pub waivers: Vec<Waiver>,
    /// The station that last wrote each path of the change.
    pub written_by: BTreeMap<String, String>,
    /// The agent that worked at each station, by its name in the pipeline.
    pub agents: BTreeMap<String, String>,
    /// A job that has finished and whose gates have not.
    pub ungated: Option<Finished>,
    /// The last judgement of the gates.
    pub gated: Option<Gated>,
    /// The last verdict of each station that runs a job.
    pub verdicts: BTreeMap<String, Verdict>,
    /// The last message of the agent that wrote the change.
    pub claim: String,
    /// The commit of its open pull request.
    pub published: Option<CommitId>,
    /// What the merge queue is about to land.
    pub landing: Option<Change>,
    /// What it merged last.
    pub merged: Option<Change>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Person {
    pub name: String,
    pub email: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    /// Filed, and not started.
    New,
    /// A run is working on it, or was until its process died.
    Running,
    /// It waits for a sign-off, a go-ahead or its children.
    Waiting,
    /// It is signed, and in the merge queue.
    Queued,
    /// Its run ended, and it waits for `andon iterate`.
    Halted,
    Done,
    Dropped,
}

impl State {
    pub fn word(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Queued => "queued",
            Self::Halted => "halted",
            Self::Done => "done",
            Self::Dropped => "dropped",
        }
    }

    pub fn is_closed(self) -> bool {
        matches!(self, Self::Done | Self::Dropped)
    }
}

/// The ticket's latest run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    /// Counts from 1.
    pub number: u32,
    /// Agent jobs that counted.
    pub attempts: u32,
    /// A cap that the operator gave this run by hand.
    pub usd_cap: Option<Usd>,
    pub outcome: Option<Outcome>,
    pub reason: String,
}

/// One commit on top of a base.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub base: CommitId,
    pub commit: CommitId,
    pub tree: TreeId,
}

/// What a job left for the gates to judge.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finished {
    pub verdict: Result<Verdict, Failure>,
    /// Edits that the station may not make, and that were left out of the change.
    pub breaches: Vec<Finding>,
}

/// What the gates said about one tree on one base.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gated {
    pub base: CommitId,
    pub tree: TreeId,
    pub gates: Vec<GateResult>,
    pub findings: Vec<Finding>,
    /// The checks that this tree has passed, each with the milliseconds that it took.
    pub passed_checks: BTreeMap<String, u64>,
}

/// A person's signature. It holds for exactly this content, on this base.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SignOff {
    pub ticket: TicketId,
    pub station: String,
    pub base: CommitId,
    /// A tree, or the digest of a file artifact.
    pub content: String,
    pub signer: Person,
    pub at: Timestamp,
}

/// A person's acceptance of one finding, for as long as the edit to its file stays the same.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiver {
    pub finding: Finding,
    pub reason: String,
    pub signer: Person,
    pub at: Timestamp,
}

/// What a person, or a `split`, asks for.
#[derive(Clone, Debug)]
pub struct Request {
    pub text: String,
    pub owner: Person,
    pub target: String,
    pub write_set: Vec<Glob>,
    pub line: String,
}

/// Refuses text that a ticket cannot hold, and tidies the rest.
pub fn checked_text(text: &str) -> Result<String, Problem> {
    let text = crate::text::plain(text).trim().to_owned();
    if text.is_empty() {
        return Err(Problem::usage("the text is empty").hint("say what should change, and why"));
    }
    check_length(text.len()).map(|()| text)
}

pub fn check_length(bytes: usize) -> Result<(), Problem> {
    if bytes > TEXT_LIMIT {
        return Err(Problem::usage(format!(
            "the text is longer than the limit of {TEXT_LIMIT} bytes"
        ))
        .hint("commit long material to the repository, and name the file in the ticket"));
    }
    Ok(())
}

impl Ticket {
    pub fn new(id: TicketId, request: Request, line_text: String, now: Timestamp) -> Self {
        Self {
            id,
            text: request.text,
            owner: request.owner,
            target: request.target,
            write_set: request.write_set,
            line: request.line,
            line_text,
            parent: None,
            needs: Vec::new(),
            children: Vec::new(),
            filed: now,
            state: State::New,
            since: now,
            place: Place::default(),
            run: Run::default(),
            change: None,
            artifacts: BTreeMap::new(),
            signed: BTreeMap::new(),
            contested: BTreeMap::new(),
            waivers: Vec::new(),
            written_by: BTreeMap::new(),
            agents: BTreeMap::new(),
            ungated: None,
            gated: None,
            verdicts: BTreeMap::new(),
            claim: String::new(),
            published: None,
            landing: None,
            merged: None,
        }
    }

    /// The line that it is on, as that read when it entered.
    pub fn load_line(&self) -> Result<Line, Problem> {
        Line::parse(
            &self.line,
            &format!("the line of ticket {}", self.id),
            self.line_text.as_bytes(),
        )
    }

    pub fn has_waived(&self, finding: &Finding) -> bool {
        self.waivers
            .iter()
            .any(|waiver| waiver.finding.id == finding.id && waiver.finding.edit == finding.edit)
    }

    /// The findings of the last judgement that stop the change and are not waived.
    pub fn open_findings(&self) -> impl Iterator<Item = &Finding> {
        let findings = self.gated.iter().flat_map(|gated| &gated.findings);
        findings.filter(|finding| finding.stops() && !self.has_waived(finding))
    }

    pub fn title(&self) -> String {
        crate::text::headline(&self.text, 72)
    }

    /// The branch of its pull request.
    pub fn branch(&self) -> String {
        format!("andon/{}", self.id)
    }
}

impl fmt::Display for Person {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} <{}>", self.name, self.email)
    }
}
