//! `status`: this repository's tickets, today's spending, and whatever holds jobs back.

use std::collections::BTreeMap;

use andon_core::id::TicketId;
use andon_core::usage::{Usage, Usd};
use andon_engine::Standing;
use andon_store::{Account, Hold, HoldOn, Selection};
use anyhow::Result;
use serde::Serialize;

use super::Context;
use crate::Exit;
use crate::print::{BOLD, DIM, GREEN, PLAIN, Page, RED, YELLOW};

/// How many closed tickets are listed, for people and as JSON.
const CLOSED_SHOWN: u32 = 5;
const CLOSED_IN_JSON: u32 = 100;

#[derive(Serialize)]
struct Status {
    tickets: Vec<Row>,
    stopped: Option<Hold>,
    paused: BTreeMap<String, Hold>,
    today: Usage,
    usd_per_day: Usd,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Row {
    Readable(Box<Standing>),
    Broken { id: TicketId, state: &'static str, waits_for: String },
}

pub fn status(context: &Context) -> Result<Exit> {
    let factory = context.factory()?;
    let store = &factory.home.store;
    let selection = Selection::Current(if context.json { CLOSED_IN_JSON } else { CLOSED_SHOWN });
    let rows = store.tickets(&factory.name, selection)?.into_iter().map(|ticket| match ticket {
        Ok(ticket) => Ok(Row::Readable(Box::new(factory.standing(&ticket)?))),
        Err(broken) => {
            let state = if store.closed_at(&broken.id)?.is_some() { "dropped" } else { "broken" };
            Ok(Row::Broken {
                state,
                waits_for: format!("its record is damaged: {}", broken.error),
                id: broken.id,
            })
        }
    });
    let status = Status {
        tickets: rows.collect::<Result<_>>()?,
        stopped: store.hold(HoldOn::Everything)?,
        paused: store.pauses()?.into_iter().collect(),
        today: store.spent(Account::Today)?,
        usd_per_day: factory.operator.usd_per_day,
    };
    context.answer(&status, |page| describe(page, &status));
    Ok(Exit::Passed)
}

fn describe(page: &mut Page, status: &Status) {
    if let Some(cord) = &status.stopped {
        page.line(
            RED.bold(),
            format!("stopped: {}. `andon resume` starts the factory again", cord.reason),
        );
    }
    for (provider, hold) in &status.paused {
        page.line(YELLOW, format!("`{provider}` is {hold}"));
    }
    if status.tickets.is_empty() {
        page.line(PLAIN, "No tickets yet. Start one: andon run \"what should change\"");
    }
    for row in &status.tickets {
        let (id, state, title, waits_for, next) = match row {
            Row::Readable(ticket) => {
                (&ticket.id, ticket.state, &*ticket.title, &ticket.waits_for, ticket.next.clone())
            }
            Row::Broken { id, state, waits_for } => (
                id,
                *state,
                "",
                waits_for,
                (*state == "broken").then(|| format!("andon ticket cancel {id}")),
            ),
        };
        let style = match state {
            "done" | "dropped" => DIM,
            "waiting" | "running" => GREEN,
            _ => YELLOW,
        };
        page.put(BOLD, format!("{id}  ")).put(style, format!("{state:12}")).line(PLAIN, title);
        page.indented(22, DIM, waits_for);
        if let Some(next) = next {
            page.indented(22, DIM, &format!("next: {next}"));
        }
    }
    page.line(DIM, format!("spent today: {} of {}", status.today, status.usd_per_day));
}
