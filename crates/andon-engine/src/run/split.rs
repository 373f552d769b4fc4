//! A `split` station: files the tickets that an artifact lists, and waits for them.

use andon_core::decide::{DROPPED, Fact, Failure};
use andon_core::paths::Glob;
use andon_core::text::{count, plain};
use andon_core::ticket::{Request, State, Ticket, checked_text};
use andon_core::verdict::{Outcome, Verdict};
use andon_store::EventKind;
use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use serde::Deserialize;

use super::{Progress, Run};

const MOST_CHILDREN: usize = 200;

/// One item of the JSON list.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Listed {
    text: String,
    #[serde(default)]
    write: Vec<Glob>,
    /// Earlier items that must be done first, counted from 1.
    #[serde(default)]
    needs: Vec<usize>,
    base: Option<String>,
}

impl Run<'_> {
    pub(super) fn split(&mut self, line: &str) -> Result<Progress> {
        if self.ticket.children.is_empty() {
            let (_, line_text) = self.factory.lines_at(&self.rules()?.tree).line(line)?;
            let name = self.station().reads.concat();
            let children = match self.children(&self.artifact(&name)?, line, &line_text) {
                Ok(children) => children,
                Err(error) => {
                    let summary = format!("`{name}` is not a list of tickets: {error:#}");
                    return Ok(Progress::Happened(Fact::SentBack(Failure::plain(summary))));
                }
            };
            self.ticket.children = children.iter().map(|child| child.id.clone()).collect();
            self.note(EventKind::Step, format!("filed {}", count(children.len(), "ticket")));
            self.unrecorded.children = children;
            self.record(State::Running)?;
        }
        let children: Vec<Ticket> =
            self.ticket.children.iter().map(|id| self.factory.ticket(id)).collect::<Result<_>>()?;
        let open: Vec<&str> = children
            .iter()
            .filter(|child| !child.state.is_closed())
            .map(|child| child.id.as_str())
            .collect();
        let verdict = match children.iter().find(|child| child.state == State::Dropped) {
            Some(dropped) => {
                self.cancel_unstarted(&children)?;
                Verdict::new(DROPPED, format!("its child {} was dropped", dropped.id))
            }
            None if open.is_empty() => Verdict::pass(),
            None => {
                return Ok(Progress::Waits(
                    Outcome::Success,
                    format!("waits for its children: {}", open.join(", ")),
                ));
            }
        };
        self.ticket.children.clear();
        self.pinned = None;
        Ok(Progress::Happened(Fact::Reported { verdict, red: None }))
    }

    fn children(&self, list: &[u8], line: &str, line_text: &str) -> Result<Vec<Ticket>> {
        let listed: Vec<Listed> = serde_json::from_str(&plain(&String::from_utf8_lossy(list)))?;
        ensure!(listed.len() <= MOST_CHILDREN, "it has more than {MOST_CHILDREN} items");
        let (parent, mut children) = (&self.ticket, Vec::<Ticket>::new());
        for item in listed {
            // A list that an agent wrote must not widen what the ticket may touch.
            let is_within = |glob: &Glob| {
                parent.write_set.is_empty() || parent.write_set.iter().any(|own| own.covers(glob))
            };
            if let Some(wider) = item.write.iter().find(|glob| !is_within(glob)) {
                bail!("`{}` is outside the ticket's write set", wider.as_str());
            }
            let request = Request {
                text: checked_text(&item.text)?,
                owner: parent.owner.clone(),
                target: self.factory.target(Some(item.base.as_ref().unwrap_or(&parent.target)))?,
                write_set: if item.write.is_empty() {
                    parent.write_set.clone()
                } else {
                    item.write
                },
                line: line.to_owned(),
            };
            let mut child = Ticket::new(
                self.factory.new_id()?,
                request,
                line_text.to_owned(),
                Timestamp::now(),
            );
            for number in item.needs {
                let Some(earlier) = number.checked_sub(1).and_then(|index| children.get(index))
                else {
                    bail!(
                        "item {} needs item {number}, which does not come before it",
                        children.len() + 1
                    );
                };
                child.needs.push(earlier.id.clone());
            }
            (child.parent, child.artifacts) = (Some(parent.id.clone()), parent.artifacts.clone());
            child.signed.clone_from(&parent.signed);
            children.push(child);
        }
        Ok(children)
    }

    fn cancel_unstarted(&self, children: &[Ticket]) -> Result<()> {
        for child in children.iter().filter(|child| child.state == State::New) {
            let taken = Run::take(self.factory, &child.id, std::time::Duration::ZERO)?;
            if let Some(mut run) = taken.filter(|run| run.ticket.state == State::New) {
                run.cancel("a sibling was dropped".to_owned())?;
            }
        }
        Ok(())
    }
}
