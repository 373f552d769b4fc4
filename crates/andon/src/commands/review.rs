//! `review` and `ticket show`: what a signer needs, findings first.

use std::collections::BTreeMap;

use andon_core::finding::{GateResult, GateStatus};
use andon_core::id::CommitId;
use andon_core::problem::Problem;
use andon_core::text::{clip, count};
use andon_core::ticket::{SignOff, State, Ticket, Waiver};
use andon_core::verdict::Verdict;
use andon_engine::{Factory, Standing};
use andon_store::{Event, Selection};
use anyhow::Result;
use serde::Serialize;

use super::Context;
use crate::print::{self, BOLD, CYAN, DIM, GREEN, PLAIN, Page, RED, YELLOW};
use crate::{Exit, findings};

#[derive(Serialize)]
struct Review {
    #[serde(flatten)]
    standing: Standing,
    text: String,
    base: Option<CommitId>,
    /// The commit that the diff is of, published or not.
    change: Option<CommitId>,
    /// Empty unless the gates have judged this very change.
    gates: Vec<GateResult>,
    claim: String,
    sign_offs: Vec<SignOff>,
    waivers: Vec<Waiver>,
    verdicts: BTreeMap<String, Verdict>,
    events: Vec<Event>,
    artifacts: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
}

pub fn review(context: &Context, name: Option<&str>) -> Result<Exit> {
    let factory = context.factory()?;
    let ticket = match name {
        Some(name) => factory.ticket(&factory.find(name)?)?,
        None => longest_waiting(context, &factory)?,
    };
    let mut review = gather(&factory, &ticket)?;
    review.diff = review
        .base
        .as_ref()
        .zip(review.change.as_ref())
        .map(|(base, change)| factory.repo.patch(base, change))
        .transpose()?;
    context.answer(&review, |page| {
        head(page, &review);
        judgement(page, &review);
        for (name, content) in &review.artifacts {
            page.line(BOLD, format!("\nArtifact `{name}`")).indented(2, PLAIN, content);
        }
        page.line(PLAIN, "");
        for line in review.diff.iter().flat_map(|diff| diff.split_terminator('\n')) {
            let style = match line.chars().next() {
                Some('+') => GREEN,
                Some('-') => RED,
                Some('@') => CYAN,
                Some('d') => BOLD,
                _ => PLAIN,
            };
            page.line(style, line.strip_suffix('\r').unwrap_or(line));
        }
        let id = &ticket.id;
        if review.standing.state == State::Waiting.word() && review.standing.next.is_some() {
            let read = review.change.iter().map(|commit| format!(" --commit {}", commit.short()));
            let waiving = if review.standing.findings.is_empty() { "" } else { " --waive \"why\"" };
            page.put(DIM, "\nnext: ")
                .put(BOLD, format!("andon approve {id}{}{waiving}", read.collect::<String>()));
            page.line(
                DIM,
                format!(", or andon iterate {id} \"what to change\", or andon reject {id}"),
            );
        } else if let Some(next) = &review.standing.next {
            page.put(DIM, "\nnext: ").line(BOLD, next);
        }
    });
    Ok(Exit::Passed)
}

pub fn show(context: &Context, name: &str) -> Result<Exit> {
    let factory = context.factory()?;
    let review = gather(&factory, &factory.ticket(&factory.find(name)?)?)?;
    context.answer(&review, |page| {
        head(page, &review);
        page.line(BOLD, "\nEvents");
        for event in &review.events {
            let when = format!("  {} run {}  ", event.at.strftime("%Y-%m-%d %H:%M:%SZ"), event.run);
            page.put(DIM, &when).hanging(when.len(), PLAIN, &event.text);
        }
    });
    Ok(Exit::Passed)
}

/// The ticket that has waited longest for a person, or else the one that moved last.
fn longest_waiting(context: &Context, factory: &Factory) -> Result<Ticket> {
    let tickets = factory.home.store.tickets(&factory.name, Selection::Current(1))?;
    let tickets: Vec<Ticket> = tickets.into_iter().flatten().collect();
    let waiting: Vec<&Ticket> = tickets
        .iter()
        .filter(|ticket| ticket.state == State::Waiting && ticket.children.is_empty())
        .collect();
    if waiting.len() > 1 {
        context.progress.warn(&format!(
            "{} tickets wait, and this is the oldest; `andon status` lists them",
            waiting.len()
        ));
    }
    let none = || {
        Problem::usage("this repository has no tickets yet")
            .hint("start one: `andon run \"what should change\"`")
    };
    Ok(waiting.first().copied().or(tickets.last()).ok_or_else(none)?.clone())
}

fn gather(factory: &Factory, ticket: &Ticket) -> Result<Review> {
    let store = &factory.home.store;
    let change = ticket.change.as_ref().or(ticket.merged.as_ref());
    let gated = ticket.gated.as_ref().filter(|gated| {
        [change, ticket.landing.as_ref()]
            .into_iter()
            .flatten()
            .any(|change| change.tree == gated.tree)
    });
    let mut artifacts = BTreeMap::new();
    for (name, id) in &ticket.artifacts {
        artifacts.insert(name.clone(), String::from_utf8_lossy(&store.artifact(id)?).into_owned());
    }
    Ok(Review {
        standing: factory.standing(ticket)?,
        text: ticket.text.clone(),
        base: change.map(|change| change.base.clone()),
        change: change.map(|change| change.commit.clone()),
        gates: gated.map(|gated| gated.gates.clone()).unwrap_or_default(),
        claim: ticket.claim.clone(),
        sign_offs: store.sign_offs(&ticket.id)?,
        verdicts: ticket.verdicts.clone(),
        waivers: ticket.waivers.clone(),
        events: store.events(&ticket.id)?,
        artifacts,
        diff: None,
    })
}

fn head(page: &mut Page, review: &Review) {
    let standing = &review.standing;
    page.line(BOLD, format!("{}  {}", standing.id, standing.title));
    let mut row = |label: &str, text: &str| {
        page.put(DIM, format!("  {label:7}")).hanging(9, PLAIN, text);
    };
    row("state", &format!("{}: {}", standing.state, standing.waits_for));
    row("line", &format!("{}, at {}", standing.line, standing.station));
    row("owner", &standing.owner);
    if let Some((base, change)) = review.base.as_ref().zip(review.change.as_ref()) {
        row("change", &format!("{} on {} at {}", change.short(), standing.target, base.short()));
    }
    let total = standing.total;
    row(
        "cost",
        &format!(
            "{total} for {} and {}",
            count(total.turns, "model call"),
            count(total.tokens(), "token")
        ),
    );
    for sign_off in &review.sign_offs {
        let is_void =
            standing.state == State::Waiting.word() && sign_off.station == standing.station;
        let void = if is_void { ", but that no longer counts" } else { "" };
        row("signed", &format!("at `{}`, by {}{void}", sign_off.station, sign_off.signer));
    }
    for waiver in &review.waivers {
        row("waived", &format!("{}\nby {}: {}", waiver.finding, waiver.signer, waiver.reason));
    }
    if review.text != standing.title {
        page.line(BOLD, "\nTicket").indented(2, PLAIN, &clip(&review.text, 8000));
    }
}

fn judgement(page: &mut Page, review: &Review) {
    let refused =
        review.events.iter().filter(|event| event.kind == andon_store::EventKind::Refused.word());
    let refused: std::collections::BTreeSet<&str> =
        refused.map(|event| event.text.as_str()).collect();
    let standing = &review.standing;
    if !standing.findings.is_empty() || !standing.notes.is_empty() || !refused.is_empty() {
        page.line(BOLD, "\nFindings");
    }
    for finding in standing.findings.iter().chain(&standing.notes) {
        findings::describe(page, finding, print::width());
    }
    for text in refused {
        page.indented(2, YELLOW, &format!("the broker {text}"));
    }
    page.line(BOLD, "\nGates");
    if review.gates.is_empty() {
        page.line(YELLOW, "  none has judged this change");
    }
    for gate in &review.gates {
        match gate.status {
            GateStatus::Passed => page.put(GREEN, "  passed   "),
            GateStatus::Failed => page.put(RED, "  FAILED   "),
            GateStatus::Excused if standing.findings.is_empty() => page.put(YELLOW, "  waived   "),
            GateStatus::Excused => page.put(RED, "  OPEN     "),
            GateStatus::NotRun => page.put(YELLOW, "  not run  "),
        };
        let took = if gate.millis < 100 {
            String::new()
        } else {
            format!(" ({}.{}s)", gate.millis / 1000, gate.millis % 1000 / 100)
        };
        page.put(PLAIN, &gate.name).line(DIM, took);
    }
    for (station, verdict) in
        review.verdicts.iter().filter(|(_, verdict)| !verdict.reason.is_empty())
    {
        page.line(BOLD, format!("\nThe verdict of `{station}`: {}", verdict.result)).indented(
            2,
            PLAIN,
            &clip(&verdict.reason, 4000),
        );
    }
    if !review.claim.is_empty() {
        page.line(BOLD, "\nThe agent's own claim, which nothing has checked").indented(
            2,
            PLAIN,
            &review.claim,
        );
    }
}
