//! Plays scripted results through a line, with no job and no store.

use serde::Serialize;

use super::Line;
use crate::decide::{Fact, Failure, Place, Step, decide};
use crate::problem::Problem;
use crate::verdict::{Outcome, PASS, Verdict};

/// The words of a script that stand for something other than a station's result.
pub const EVENTS: [&str; 5] = ["red", "conflict", "iterate", "news", "expired"];

/// One word of a script, and what came of it.
#[derive(Debug, Serialize)]
pub struct Move {
    pub station: String,
    pub given: String,
    /// A station, an outcome, `done`, `dropped` or `line/NAME`.
    pub next: String,
    pub reason: Option<String>,
}

/// Plays `script` from the first station. Each word is a result or one of [`EVENTS`], and may
/// be written `STATION=WORD` to insist on where the ticket stands.
pub fn play(line: &Line, attempts: u32, script: &[impl AsRef<str>]) -> Result<Vec<Move>, Problem> {
    let name = |place: &Place| line.stations[place.station].name.clone();
    let (mut place, mut step) = decide(line, attempts, &Place::default(), &Fact::Filed);
    let mut moves = Vec::new();
    for (index, word) in script.iter().map(AsRef::as_ref).enumerate() {
        let station = name(&place);
        let (expected, given) = word.split_once('=').unwrap_or((&station, word));
        let at = format!("word {} of the script, `{word}`", index + 1);
        if expected != station {
            return Err(Problem::usage(format!("{at}: the ticket stands at `{station}`")));
        }
        match (&step, given) {
            (Step::Work, _) | (Step::End { .. }, "iterate" | "news") => {}
            (Step::End { outcome, .. }, _) => {
                return Err(Problem::usage(format!("{at}: the run has ended `{outcome}`"))
                    .hint("only `iterate` or `news` can follow"));
            }
            _ => return Err(Problem::usage(format!("{at}: the ticket has left the line"))),
        }
        let (after, decided) = decide(line, attempts, &place, &fact(given));
        place = after;
        if decided != Step::Stay {
            step = decided;
        }
        let (next, reason) = match &step {
            Step::Work | Step::Stay => (name(&place), None),
            Step::End { outcome, reason } => (Outcome::to_string(outcome), Some(reason.clone())),
            Step::Done => ("done".to_owned(), None),
            Step::Drop { reason } => ("dropped".to_owned(), Some(reason.clone())),
            Step::ChangeLine(name) => (format!("line/{name}"), None),
        };
        moves.push(Move { given: given.to_owned(), station, next, reason });
    }
    Ok(moves)
}

/// Plays `pass` until the ticket leaves the line or its run ends.
pub fn all_passing(line: &Line, attempts: u32) -> Vec<Move> {
    let scripts = (1..=line.stations.len()).map(|length| vec![PASS; length]);
    scripts.map_while(|script| play(line, attempts, &script).ok()).last().unwrap_or_default()
}

fn fact(word: &str) -> Fact {
    let failure = |text: &str| Failure::plain(text.to_owned());
    match word {
        "red" => Fact::Reported { verdict: Verdict::pass(), red: Some(failure("a gate is red")) },
        "conflict" => Fact::SentBack(failure("the change conflicts with its target")),
        "iterate" => Fact::Iterated(Some("scripted feedback".into())),
        "news" => Fact::NewInformation("scripted news".into()),
        "expired" => Fact::Expired,
        result => Fact::Reported { verdict: Verdict::new(result, ""), red: None },
    }
}
