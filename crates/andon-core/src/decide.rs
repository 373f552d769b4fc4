//! The one function that routes a ticket. It reads a line and a fact, and does nothing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::line::{Kind, Line, Route, Station};
use crate::text::count;
use crate::verdict::{Outcome, PASS, REJECTED, Verdict};

/// The result of a `split` that lost a child.
pub const DROPPED: &str = "dropped";

/// Where a ticket stands on its line, and what its run has used up.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// A position in the line's stations.
    pub station: usize,
    /// How often this run has entered each station, by name.
    pub entries: BTreeMap<String, u32>,
    /// The signature of the failure that this station had last.
    pub last_failure: Option<String>,
    pub restarts: u32,
    /// What the station is to be told: red gates, another station's verdict, a person's words.
    pub feedback: Vec<Feedback>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Feedback {
    pub from: Source,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    Person,
    Gates,
    Station(String),
}

/// Red gates, a crashed agent or an unreadable verdict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// One line for a person.
    pub summary: String,
    /// Everything that the agent should know.
    pub detail: String,
    /// Equal for two failures that are the same. `None` never counts as a repeat.
    pub signature: Option<String>,
}

impl Failure {
    /// One that a single line describes, and that never counts as a repeat.
    pub fn plain(text: String) -> Self {
        Self { summary: text.clone(), detail: text, signature: None }
    }
}

/// Something that happened to a ticket.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fact {
    /// It entered the line.
    Filed,
    /// The station gave a verdict, from a job, a person, its children or the merge queue.
    /// `red` holds the failure of its gates, if there is one.
    Reported {
        verdict: Verdict,
        red: Option<Failure>,
    },
    /// The job gave no verdict that counts.
    Failed(Failure),
    /// The station could not do its work. This uses no attempt, and no route applies.
    Halted {
        outcome: Outcome,
        reason: String,
    },
    /// The change does not fit the target branch as it is now.
    SentBack(Failure),
    /// A person said to go on, perhaps with an answer or feedback.
    Iterated(Option<String>),
    NewInformation(String),
    /// The wait at this station ran out.
    Expired,
}

/// What the engine does next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Do the work of the station at the new place.
    Work,
    /// End the run. The ticket stays where it is until a person iterates.
    End {
        outcome: Outcome,
        reason: String,
    },
    Done,
    Drop {
        reason: String,
    },
    ChangeLine(String),
    /// The fact changes nothing.
    Stay,
}

/// Says where a ticket stands after `fact`, and what happens there. `attempts` is the limit on
/// how often one run enters a station.
pub fn decide(line: &Line, attempts: u32, place: &Place, fact: &Fact) -> (Place, Step) {
    let Some(station) = line.stations.get(place.station) else {
        return (place.clone(), end(Outcome::Blocked, "the ticket stands outside its line"));
    };
    let mut turn = Turn { line, attempts, station, place: place.clone() };
    let step = match fact {
        Fact::Filed => turn.restart(0),
        Fact::Reported { verdict, red } => turn.follow(verdict, red.as_ref()),
        Fact::Failed(failure) => turn.retry(failure),
        Fact::Halted { outcome, reason } => turn.halt(*outcome, reason),
        Fact::SentBack(failure) => turn.send_back(failure),
        Fact::Iterated(text) => turn.iterate(text.as_deref()),
        Fact::NewInformation(text) if place.restarts < line.restarts => {
            turn.place.restarts += 1;
            turn.place.feedback = vec![Feedback { from: Source::Person, text: text.clone() }];
            turn.restart(0)
        }
        Fact::NewInformation(_) => Step::Stay,
        Fact::Expired => {
            end(Outcome::Blocked, format!("`{}` waited {} in vain", station.name, station.expires))
        }
    };
    (turn.place, step)
}

/// Whether a result at this position counts as progress, and so needs green gates.
pub fn goes_on(line: &Line, position: usize, result: &str) -> bool {
    match route(line, position, result) {
        Some(Route::Station(to)) => to > position,
        Some(Route::Done | Route::Outcome(Outcome::Success)) => true,
        Some(Route::Line(_)) => result == PASS,
        Some(Route::Outcome(_) | Route::Dropped) | None => false,
    }
}

fn route(line: &Line, position: usize, result: &str) -> Option<Route> {
    let station = line.stations.get(position)?;
    let by_person = matches!(station.kind, Kind::Ask { .. } | Kind::Sign { .. });
    station.routes.get(result).cloned().or_else(|| match result {
        PASS if position + 1 == line.stations.len() => Some(Route::Done),
        PASS => Some(Route::Station(position + 1)),
        REJECTED if by_person => Some(Route::Dropped),
        _ => Outcome::from_word(result).filter(|end| *end != Outcome::Success).map(Route::Outcome),
    })
}

fn end(outcome: Outcome, reason: impl Into<String>) -> Step {
    Step::End { outcome, reason: reason.into() }
}

/// One decision in the making.
struct Turn<'a> {
    line: &'a Line,
    attempts: u32,
    /// Where the ticket stood when the fact came.
    station: &'a Station,
    place: Place,
}

impl Turn<'_> {
    fn follow(&mut self, verdict: &Verdict, red: Option<&Failure>) -> Step {
        if matches!(self.station.kind, Kind::Ask { .. } | Kind::Sign { .. } | Kind::Split { .. }) {
            // An answer ends the wait and starts a new run.
            self.place.entries.clear();
        }
        let Some(route) = route(self.line, self.place.station, &verdict.result) else {
            let (name, result) = (&self.station.name, &verdict.result);
            return end(
                Outcome::Flawed,
                format!("`{name}` has no route for the result `{result}`"),
            );
        };
        match red {
            Some(failure) if goes_on(self.line, self.place.station, &verdict.result) => {
                self.retry(failure)
            }
            _ => self.take(route, verdict),
        }
    }

    fn take(&mut self, route: Route, verdict: &Verdict) -> Step {
        let reason = match verdict.reason.trim() {
            "" => format!("`{}` gave `{}`", self.station.name, verdict.result),
            reason => reason.to_owned(),
        };
        match route {
            Route::Station(to) if to > self.place.station => {
                self.place.feedback.clear();
                self.enter(to, &reason)
            }
            Route::Station(to) => {
                let text = serde_json::to_string_pretty(verdict).unwrap_or_else(|_| reason.clone());
                self.tell(Source::Station(self.station.name.clone()), text);
                self.enter(to, &reason)
            }
            Route::Outcome(outcome) => end(outcome, reason),
            Route::Done => Step::Done,
            Route::Dropped => Step::Drop { reason },
            Route::Line(name) => Step::ChangeLine(name),
        }
    }

    /// Red gates go back to an agent while that can help. A command would only fail again.
    fn retry(&mut self, failure: &Failure) -> Step {
        let repeated = failure.signature.is_some() && failure.signature == self.place.last_failure;
        let used = self.entries(self.station);
        self.tell(Source::Gates, failure.detail.clone());
        let reason = if !matches!(self.station.kind, Kind::Agent { .. }) {
            failure.summary.clone()
        } else if repeated {
            format!("the same failure twice running: {}", failure.summary)
        } else if used >= self.limit(self.station) {
            format!("still failing after {}: {}", count(used, "attempt"), failure.summary)
        } else {
            let step = self.enter(self.place.station, &failure.summary);
            self.place.last_failure.clone_from(&failure.signature);
            return step;
        };
        // A route for `flawed` may not carry a failure forward as if it had passed.
        match route(self.line, self.place.station, Outcome::Flawed.word()) {
            Some(Route::Station(to)) if to >= self.place.station => end(Outcome::Flawed, reason),
            Some(Route::Done | Route::Outcome(Outcome::Success)) | None => {
                end(Outcome::Flawed, reason)
            }
            Some(route) => self.take(route, &Verdict::new(Outcome::Flawed.word(), reason)),
        }
    }

    fn halt(&mut self, outcome: Outcome, reason: &str) -> Step {
        if let Some(entries) = self.place.entries.get_mut(&self.station.name) {
            *entries = entries.saturating_sub(1);
        }
        end(outcome, reason)
    }

    fn send_back(&mut self, failure: &Failure) -> Step {
        self.tell(Source::Gates, failure.detail.clone());
        match self.line.writer_before(self.place.station) {
            Some(writer) => self.enter(writer, &failure.summary),
            None => end(Outcome::Flawed, &failure.summary),
        }
    }

    /// Words go to an agent that can act on them. With no words, the station starts again.
    fn iterate(&mut self, text: Option<&str>) -> Step {
        let here = self.place.station;
        let Some(text) = text else { return self.restart(here) };
        self.place.feedback.push(Feedback { from: Source::Person, text: text.to_owned() });
        if matches!(self.station.kind, Kind::Agent { .. }) {
            return self.restart(here);
        }
        self.restart(self.line.writer_before(here).unwrap_or(here))
    }

    /// Replaces older feedback from machines. A person's words hold until the station passes.
    fn tell(&mut self, from: Source, text: String) {
        let outdated = |old: &Source| *old == from || *old == Source::Gates;
        self.place.feedback.retain(|old| !outdated(&old.from));
        self.place.feedback.push(Feedback { from, text });
    }

    /// Starts a new run at a station.
    fn restart(&mut self, position: usize) -> Step {
        self.place.entries.clear();
        self.enter(position, "")
    }

    fn enter(&mut self, position: usize, why: &str) -> Step {
        let Some(station) = self.line.stations.get(position) else { return Step::Done };
        let used = self.entries(station);
        self.place.station = position;
        self.place.last_failure = None;
        if used >= self.limit(station) {
            let attempts = count(used, "attempt");
            return end(
                Outcome::Flawed,
                format!("`{}` has used its {attempts}: {why}", station.name),
            );
        }
        self.place.entries.insert(station.name.clone(), used + 1);
        Step::Work
    }

    fn entries(&self, station: &Station) -> u32 {
        self.place.entries.get(&station.name).copied().unwrap_or(0)
    }

    fn limit(&self, station: &Station) -> u32 {
        station.attempt_limit(self.attempts)
    }
}
