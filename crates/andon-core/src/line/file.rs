//! A line as it is written in YAML, and how its names become a [`Line`].

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{COMMIT, Flaw, Gate, Kind, Line, Route, Station, is_name};
use crate::config::Span;
use crate::job::Tool;
use crate::paths::Glob;
use crate::problem::Problem;
use crate::verdict::Outcome;

const MOST_STATIONS: usize = 100;
const MOST_RESTARTS: u32 = 100;
const USUAL_WAIT: Span = Span::days(30);

/// A route of stations.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LineFile {
    /// One sentence for `andon lines list`.
    #[serde(default)]
    about: String,
    /// Parts of the tree by name. `TICKET` in a glob stands for the ticket's id. This is the
    /// only way for a station to write a protected path.
    #[serde(default)]
    artifacts: BTreeMap<String, Glob>,
    /// How often new information may start the line again.
    #[serde(default)]
    restarts: u32,
    /// Whether the line may start on a base whose checks are red.
    #[serde(default)]
    repairs: bool,
    /// The stations in order, each as `- NAME: { ... }`.
    stations: Vec<BTreeMap<String, StationFile>>,
}

/// One step. It has exactly one of `agent`, `command`, `ask`, `sign`, `split` and `merge`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct StationFile {
    /// Runs an attempt with this skill.
    agent: Option<String>,
    /// Runs this entry of the pipeline's `commands`.
    command: Option<String>,
    /// Waits for a go-ahead from one of these people.
    ask: Option<Who>,
    /// Waits for a sign-off on this artifact.
    sign: Option<String>,
    /// Files the tickets listed in its input as children on this line, and waits for them.
    split: Option<String>,
    /// Merges this artifact through the merge queue.
    merge: Option<String>,
    /// Artifacts that the job reads.
    #[serde(default, rename = "in")]
    reads: Vec<String>,
    /// Artifacts that the job writes.
    #[serde(default, rename = "out")]
    writes: Vec<String>,
    /// File artifacts that the job reads, and to which its output is appended.
    #[serde(default, rename = "add")]
    adds: Vec<String>,
    /// Gates that must pass: `checks` for all checks, or one check by name.
    #[serde(default)]
    gates: Vec<GateFile>,
    /// Where each result leads: a station, an outcome, `done`, `dropped` or `line/NAME`.
    #[serde(default)]
    routes: BTreeMap<String, String>,
    /// How often one run may enter this station, if that is less than the `attempts` limit.
    attempts: Option<NonZeroU32>,
    /// How long the station waits before the ticket is `blocked`. By default, 30 days.
    expires: Option<Span>,
    /// Whether the files that it wrote are protected from later stations.
    #[serde(default)]
    lock: bool,
    /// The entry of the pipeline's `agents` to use.
    with: Option<String>,
    /// Prefer another agent than this station's.
    unlike: Option<String>,
    /// The tools that the agent is offered. By default `read`, `edit` and `shell`.
    tools: Option<Vec<Tool>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a name or a list of names")]
enum Who {
    One(String),
    Any(Vec<String>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a gate: `NAME` or `{NAME: ARTIFACT}`")]
enum GateFile {
    Plain(String),
    Reading(BTreeMap<String, String>),
}

impl LineFile {
    pub(super) fn resolve(self, name: &str) -> Result<Line, Flaw> {
        let whole = |message: String| Flaw { station: None, problem: Problem::usage(message) };
        if !(1..=MOST_STATIONS).contains(&self.stations.len()) {
            return Err(whole(format!("a line has from 1 to {MOST_STATIONS} stations")));
        }
        if self.restarts > MOST_RESTARTS {
            return Err(whole(format!("`restarts` can be {MOST_RESTARTS} at most")));
        }
        if self.artifacts.contains_key(COMMIT) {
            return Err(whole(format!("`{COMMIT}` is built in, and cannot be under `artifacts`")));
        }
        let mut names: Vec<String> = Vec::new();
        for entry in &self.stations {
            let mut keys = entry.keys();
            let (Some(name), None) = (keys.next(), keys.next()) else {
                return Err(whole(
                    "each station is a list item of its own: `- NAME: {...}`".into(),
                ));
            };
            let wrong = |message: &str| Err(Flaw::at(name, Problem::usage(message)));
            if names.contains(name) {
                return wrong("two stations have this name");
            }
            if route(name, &[]).is_ok() {
                return wrong("this name has a meaning of its own in routes");
            }
            names.push(name.clone());
        }
        let stations = self.stations.into_iter().flatten().map(|(name, station)| {
            station.resolve(&name, &names).map_err(|problem| Flaw::at(&name, problem))
        });
        Ok(Line {
            name: name.to_owned(),
            about: self.about,
            artifacts: self.artifacts,
            restarts: self.restarts,
            repairs: self.repairs,
            stations: stations.collect::<Result<_, _>>()?,
        })
    }
}

impl StationFile {
    fn resolve(self, name: &str, stations: &[String]) -> Result<Station, Problem> {
        let kind = self.kind()?;
        self.refuse_idle_keys(&kind)?;
        let subjects = [&self.agent, &self.command, &self.sign, &self.split, &self.merge];
        let artifacts = self.reads.iter().chain(&self.writes).chain(&self.adds);
        let names =
            subjects.into_iter().flatten().chain(artifacts).map(String::as_str).chain([name]);
        if let Some(wrong) = names.into_iter().find(|name| !is_name(name)) {
            return Err(Problem::usage(format!("`{wrong}` is not a name"))
                .hint("use up to 64 letters, digits, `-` and `_`"));
        }
        if let Some(other) = self.unlike.as_ref().filter(|other| !stations.contains(other)) {
            return Err(Problem::usage(format!("`unlike` names no station: `{other}`"))
                .suggest(other, stations.iter().map(String::as_str)));
        }
        let routes =
            self.routes.into_iter().map(|(result, to)| Ok((result, route(&to, stations)?)));
        Ok(Station {
            name: name.to_owned(),
            kind,
            reads: self.reads,
            writes: self.writes,
            adds: self.adds,
            gates: self.gates.into_iter().flat_map(GateFile::resolve).collect(),
            routes: routes.collect::<Result<_, Problem>>()?,
            attempts: self.attempts.map(NonZeroU32::get),
            expires: self.expires.unwrap_or(USUAL_WAIT),
            lock: self.lock,
            with: self.with,
            unlike: self.unlike,
            tools: self.tools.unwrap_or_else(|| Tool::USUAL.to_vec()),
        })
    }

    fn kind(&self) -> Result<Kind, Problem> {
        let kinds = [
            self.agent.clone().map(|skill| Kind::Agent { skill }),
            self.command.clone().map(|name| Kind::Command { name }),
            self.ask.as_ref().map(|who| match who {
                Who::One(who) => Kind::Ask { who: vec![who.clone()] },
                Who::Any(who) => Kind::Ask { who: who.clone() },
            }),
            self.sign.clone().map(|artifact| Kind::Sign { artifact }),
            self.split.clone().map(|line| Kind::Split { line }),
            self.merge.clone().map(|artifact| Kind::Merge { artifact }),
        ];
        let mut kinds = kinds.into_iter().flatten();
        match (kinds.next(), kinds.next()) {
            (Some(kind), None) => Ok(kind),
            _ => Err(Problem::usage(
                "it needs exactly one of `agent`, `command`, `ask`, `sign`, `split` and `merge`",
            )),
        }
    }

    /// A key that would do nothing at this kind of station is a gate that somebody relies on.
    fn refuse_idle_keys(&self, kind: &Kind) -> Result<(), Problem> {
        let agent = matches!(kind, Kind::Agent { .. });
        let works = agent || matches!(kind, Kind::Command { .. });
        let merge = matches!(kind, Kind::Merge { .. });
        let keys = [
            ("out", !self.writes.is_empty(), works),
            ("add", !self.adds.is_empty(), works),
            ("gates", !self.gates.is_empty(), works),
            ("lock", self.lock, works),
            ("with", self.with.is_some(), agent),
            ("unlike", self.unlike.is_some(), agent),
            ("tools", self.tools.is_some(), agent),
            ("expires", self.expires.is_some(), !works && !merge),
        ];
        match keys.iter().find(|(_, given, allowed)| *given && !allowed) {
            Some((key, ..)) => Err(Problem::usage(format!("`{key}` has no effect on `{kind}`"))),
            None => Ok(()),
        }
    }
}

impl GateFile {
    fn resolve(self) -> Vec<Gate> {
        match self {
            Self::Plain(name) => vec![Gate { name, artifact: None }],
            Self::Reading(gates) => {
                gates.into_iter().map(|(name, read)| Gate { name, artifact: Some(read) }).collect()
            }
        }
    }
}

fn route(to: &str, stations: &[String]) -> Result<Route, Problem> {
    if let Some(position) = stations.iter().position(|station| station == to) {
        return Ok(Route::Station(position));
    }
    match (to, to.strip_prefix("line/"), Outcome::from_word(to)) {
        ("done", ..) => Ok(Route::Done),
        ("dropped", ..) => Ok(Route::Dropped),
        (_, Some(line), _) if is_name(line) => Ok(Route::Line(line.to_owned())),
        (.., Some(outcome)) => Ok(Route::Outcome(outcome)),
        _ => {
            let ends = Outcome::ALL.map(Outcome::word).into_iter().chain(["done", "dropped"]);
            Err(Problem::usage(format!("a route leads to `{to}`, which is no station")).suggest(
                to,
                stations.iter().map(String::as_str).chain(ends.map(|end| -> &str { end })),
            ))
        }
    }
}

/// The line of the file on which a station starts, or else the one that says `stations`.
pub(super) fn line_number(source: &str, station: Option<&str>) -> usize {
    let starts = |line: &str| {
        let item = line.trim_start().strip_prefix('-').and_then(|item| item.split(':').next());
        item.is_some_and(|name| Some(name.trim_matches([' ', '{', '"', '\''])) == station)
    };
    let found = source.lines().position(starts);
    found.map_or_else(|| crate::yaml::line_of(source, "stations"), |index| index + 1)
}
