//! Model calls and the caps on them.
//!
//! A call is admitted while spending and reserves together are under every cap, and its own
//! reserve counts from then on. So however many run at once, a cap is passed by one call at most.

use andon_core::id::TicketId;
use andon_core::usage::{Admission, Call, Usage, Usd};
use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension};

use crate::Store;

/// Something that spending is summed over.
#[derive(Clone, Copy)]
pub enum Account<'a> {
    Today,
    Ticket(&'a TicketId),
    Run(&'a TicketId, u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Caps {
    pub usd_per_run: Usd,
    pub tokens_per_run: u64,
    pub turns_per_run: u64,
    pub usd_per_day: Usd,
    pub tokens_per_day: u64,
}

impl Caps {
    fn reached(&self, run: &Usage, day: &Usage) -> Option<String> {
        let caps: [(bool, &str, &dyn ToString); 5] = [
            (day.priced_usd >= self.usd_per_day, "usd_per_day", &self.usd_per_day),
            (day.tokens() >= self.tokens_per_day, "tokens_per_day", &self.tokens_per_day),
            (run.priced_usd >= self.usd_per_run, "usd_per_run", &self.usd_per_run),
            (run.tokens() >= self.tokens_per_run, "tokens_per_run", &self.tokens_per_run),
            (run.turns >= self.turns_per_run, "turns_per_run", &self.turns_per_run),
        ];
        let (_, name, cap) = caps.iter().find(|(reached, ..)| *reached)?;
        Some(format!("the cap `{name}` of {}", cap.to_string()))
    }
}

/// Whose a call is.
struct Payer {
    ticket: TicketId,
    run: u32,
    day: String,
}

impl Store {
    /// Admits a call of this run, or says why not. `is_running` tells the tickets whose calls in
    /// flight will be settled from those whose process died, and whose reserves are lost.
    pub fn reserve(
        &self,
        ticket: &TicketId,
        run: u32,
        call: &Call,
        caps: &Caps,
        is_running: &dyn Fn(&TicketId) -> bool,
    ) -> Result<Admission> {
        let payer = Payer { ticket: ticket.clone(), run, day: today() };
        self.write(|transaction| {
            let mut of_run = total(transaction, &name(Account::Run(ticket, run), &payer.day))?;
            let mut of_day = total(transaction, &payer.day)?;
            if caps.reached(&of_run, &of_day).is_none() {
                let mut add = transaction
                    .prepare_cached("INSERT INTO calls VALUES (NULL, ?1, ?2, ?3, ?4, ?5, 1, ?6)")?;
                let reserve = serde_json::to_string(&call.reserve)?;
                let number = add.insert((
                    ticket.as_str(),
                    run,
                    &payer.day,
                    &call.provider,
                    &call.model,
                    reserve,
                ))?;
                charge(transaction, &payer, Usage::default(), call.reserve)?;
                return Ok(Admission::Admitted(number));
            }
            for (other, reserve) in calls(transaction, "in_flight AND day = ?1", &payer.day)? {
                let is_own = (&other.ticket, other.run) == (ticket, run);
                if is_own {
                    of_run = of_run.without(reserve);
                }
                if is_own || is_running(&other.ticket) {
                    of_day = of_day.without(reserve);
                }
            }
            Ok(caps.reached(&of_run, &of_day).map_or(Admission::Wait, Admission::Capped))
        })
    }

    /// Replaces a call's reserve by what it used. Settling twice changes nothing.
    pub fn settle(&self, number: i64, used: Usage) -> Result<()> {
        self.write(|transaction| {
            for (payer, reserve) in calls(transaction, "in_flight AND number = ?1", &number)? {
                let mut settle = transaction.prepare_cached(
                    "UPDATE calls SET in_flight = 0, usage = ?2 WHERE number = ?1",
                )?;
                settle.execute((number, serde_json::to_string(&used)?))?;
                charge(transaction, &payer, reserve, used)?;
            }
            Ok(())
        })
    }

    /// Lets the calls of a run whose process died keep their reserves for good.
    pub fn abandon_calls(&self, ticket: &TicketId) -> Result<()> {
        let abandon = "UPDATE calls SET in_flight = 0 WHERE in_flight AND ticket = ?1";
        self.write(|transaction| Ok(transaction.execute(abandon, [ticket.as_str()])?)).map(drop)
    }

    /// What has been spent, with the reserves of calls in flight.
    pub fn spent(&self, account: Account<'_>) -> Result<Usage> {
        total(&self.read(), &name(account, &today()))
    }
}

fn today() -> String {
    Timestamp::now().strftime("%Y-%m-%d").to_string()
}

fn name(account: Account<'_>, day: &str) -> String {
    match account {
        Account::Today => day.to_owned(),
        Account::Ticket(ticket) => format!("ticket/{ticket}"),
        Account::Run(ticket, run) => format!("ticket/{ticket}/{run}"),
    }
}

fn total(connection: &Connection, account: &str) -> Result<Usage> {
    let mut query = connection.prepare_cached("SELECT usage FROM totals WHERE account = ?1")?;
    let usage: Option<String> = query.query_row([account], |row| row.get(0)).optional()?;
    Ok(usage.map(|usage| serde_json::from_str(&usage)).transpose()?.unwrap_or_default())
}

fn charge(connection: &Connection, payer: &Payer, refund: Usage, amount: Usage) -> Result<()> {
    for account in
        [Account::Today, Account::Ticket(&payer.ticket), Account::Run(&payer.ticket, payer.run)]
    {
        let account = name(account, &payer.day);
        let usage = total(connection, &account)?.without(refund) + amount;
        connection
            .prepare_cached("REPLACE INTO totals VALUES (?1, ?2)")?
            .execute((account, serde_json::to_string(&usage)?))?;
    }
    Ok(())
}

fn calls(
    connection: &Connection,
    filter: &str,
    value: &dyn rusqlite::ToSql,
) -> Result<Vec<(Payer, Usage)>> {
    let mut query = connection
        .prepare_cached(&format!("SELECT ticket, run, day, usage FROM calls WHERE {filter}"))?;
    let rows = query.query_and_then([value], |row| {
        let payer = Payer {
            ticket: TicketId::new(row.get::<_, String>(0)?),
            run: row.get(1)?,
            day: row.get(2)?,
        };
        Ok((payer, serde_json::from_str(row.get_ref(3)?.as_str()?)?))
    })?;
    rows.collect()
}
