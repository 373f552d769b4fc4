//! A line: an ordered list of stations, with routes between them.

mod file;
pub mod play;
mod rules;

use std::collections::BTreeMap;
use std::fmt;

pub use file::LineFile;
pub use rules::refuse_cycles;

use crate::config::Span;
use crate::id::TicketId;
use crate::job::Tool;
use crate::paths::Glob;
use crate::problem::Problem;
use crate::verdict::Outcome;
use crate::yaml;

/// The artifact that is the ticket's change.
pub const COMMIT: &str = "commit";
/// The gate that stands for every configured check.
pub const CHECKS: &str = "checks";

/// A line that has passed the loader's rules.
#[derive(Clone, Debug)]
pub struct Line {
    pub name: String,
    pub about: String,
    /// Parts of the tree by name. `TICKET` in a glob stands for the ticket's id.
    pub artifacts: BTreeMap<String, Glob>,
    pub restarts: u32,
    /// Whether it may start on a red base.
    pub repairs: bool,
    pub stations: Vec<Station>,
}

#[derive(Clone, Debug)]
pub struct Station {
    pub name: String,
    pub kind: Kind,
    pub reads: Vec<String>,
    pub writes: Vec<String>,
    pub adds: Vec<String>,
    pub gates: Vec<Gate>,
    pub routes: BTreeMap<String, Route>,
    pub attempts: Option<u32>,
    /// How long it waits for a person or for children.
    pub expires: Span,
    /// Whether what it wrote joins the oracle.
    pub lock: bool,
    pub with: Option<String>,
    pub unlike: Option<String>,
    pub tools: Vec<Tool>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Agent { skill: String },
    Command { name: String },
    Ask { who: Vec<String> },
    Sign { artifact: String },
    Split { line: String },
    Merge { artifact: String },
}

/// A gate by name, with the artifact that it reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gate {
    pub name: String,
    pub artifact: Option<String>,
}

/// Where a result leads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route {
    /// The station at this position.
    Station(usize),
    Outcome(Outcome),
    Done,
    Dropped,
    Line(String),
}

impl Line {
    /// Loads the line `name` from the content of `file`.
    pub fn parse(name: &str, file: &str, bytes: &[u8]) -> Result<Self, Problem> {
        let parsed: LineFile = yaml::parse(file, bytes)?;
        let line = parsed.resolve(name).and_then(|line| rules::check(&line).map(|()| line));
        line.map_err(|flaw| {
            let number =
                file::line_number(&String::from_utf8_lossy(bytes), flaw.station.as_deref());
            let station =
                flaw.station.map(|name| format!("station `{name}`: ")).unwrap_or_default();
            let message = format!("{file}:{number}: {station}{}", flaw.problem.message);
            Problem { message, ..flaw.problem }
        })
    }

    pub fn position(&self, station: &str) -> Option<usize> {
        self.stations.iter().position(|known| known.name == station)
    }

    /// Whether an artifact lives in the git tree, and not in a file of its own.
    pub fn in_tree(&self, artifact: &str) -> bool {
        artifact == COMMIT || self.artifacts.contains_key(artifact)
    }

    /// Where a named part of the tree lies for one ticket.
    pub fn artifact_glob(&self, artifact: &str, ticket: &TicketId) -> Option<Glob> {
        self.artifacts.get(artifact).map(|glob| glob.fill("TICKET", ticket.as_str()))
    }

    pub fn writes_tree(&self, station: &Station) -> bool {
        station.writes.iter().any(|artifact| self.in_tree(artifact))
    }

    /// The nearest agent before `position` that writes what the station there works on.
    pub fn writer_before(&self, position: usize) -> Option<usize> {
        let wanted = self.stations.get(position)?.subjects();
        self.stations[..position].iter().rposition(|earlier| {
            matches!(earlier.kind, Kind::Agent { .. })
                && earlier.produces().any(|made| wanted.is_empty() || wanted.contains(&made))
        })
    }

    /// The other lines that a ticket or its children can go to.
    pub fn leads_to(&self) -> impl Iterator<Item = &str> {
        self.stations.iter().flat_map(|station| {
            let split = match &station.kind {
                Kind::Split { line } => Some(line.as_str()),
                _ => None,
            };
            station.routes.values().filter_map(Route::line).chain(split)
        })
    }
}

impl Station {
    /// Whether it runs a job.
    pub fn works(&self) -> bool {
        matches!(self.kind, Kind::Agent { .. } | Kind::Command { .. })
    }

    /// How often one run may enter it, under the factory's limit.
    pub fn attempt_limit(&self, limit: u32) -> u32 {
        self.attempts.map_or(limit, |own| own.min(limit))
    }

    pub fn produces(&self) -> impl Iterator<Item = &str> {
        self.writes.iter().chain(&self.adds).map(String::as_str)
    }

    fn subjects(&self) -> Vec<&str> {
        match &self.kind {
            Kind::Sign { artifact } | Kind::Merge { artifact } => vec![artifact],
            _ => self.reads.iter().map(String::as_str).collect(),
        }
    }
}

impl Route {
    fn line(&self) -> Option<&str> {
        match self {
            Self::Line(name) => Some(name),
            _ => None,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Agent { skill } => write!(f, "agent: {skill}"),
            Self::Command { name } => write!(f, "command: {name}"),
            Self::Ask { who } => write!(f, "ask: {}", who.join(", ")),
            Self::Sign { artifact } => write!(f, "sign: {artifact}"),
            Self::Split { line } => write!(f, "split: {line}"),
            Self::Merge { artifact } => write!(f, "merge: {artifact}"),
        }
    }
}

/// Whether a name of a line, station, skill or artifact is safe as a file name.
pub fn is_name(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
}

/// Why a line is refused, before its place in the file is known.
struct Flaw {
    station: Option<String>,
    problem: Problem,
}

impl Flaw {
    fn at(station: &str, problem: Problem) -> Self {
        Self { station: Some(station.to_owned()), problem }
    }
}
