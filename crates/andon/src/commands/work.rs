//! The commands that move a ticket: `run`, `iterate`, `approve`, `reject`, `cancel`, and `shell`.

use std::io::{IsTerminal, Read};
use std::sync::Arc;

use andon_core::problem::{Cause, Problem};
use andon_core::text::count;
use andon_core::ticket::{Request, State, TEXT_LIMIT, Ticket, check_length};
use andon_core::usage::Usd;
use andon_core::verdict::Outcome;
use andon_engine::{Approval, Factory, Standing};
use anyhow::Result;

use super::Context;
use crate::print::{BOLD, DIM, PLAIN, Page, YELLOW, style_of};
use crate::{Exit, args};

const MOST_NAMED: usize = 20;

pub fn run(context: &Context, args: args::Run) -> Result<Exit> {
    let factory = context.factory()?;
    let target = factory.target(args.base.branch.as_deref())?;
    let rules = factory.rules(&target)?;
    let request = Request {
        text: text_of(args.text)?,
        owner: factory.user(),
        target,
        write_set: args.write,
        line: args.line,
    };
    let open = factory.home.store.open_pull_requests(&request.owner.email)?;
    if open >= rules.limits.open_prs_per_owner {
        context.progress.warn(&format!(
            "you have {} waiting for review already, counting all your repositories",
            count(open, "pull request")
        ));
    }
    for (key, cap) in rules.limits.lowered(&rules.pipeline.limits) {
        context.progress.warn(&format!("the operator caps `limits.{key}` at {cap}"));
    }
    context.progress.catch_signals()?;
    let ticket =
        beside_a_list_of_uncommitted_files(context, &factory, || factory.run(request, rules))?;
    report(context, &factory, &ticket)
}

/// Names the files that the agent does not see, as soon as git has listed them. In a large work
/// tree that can outlast a very short run, and then only a person at a terminal is kept waiting.
fn beside_a_list_of_uncommitted_files<T>(
    context: &Context,
    factory: &Factory,
    run: impl FnOnce() -> T,
) -> T {
    let may_outlast = factory.repo.has_large_work_tree() && !std::io::stderr().is_terminal();
    let Ok((listing, uncommitted)) = factory.repo.list_uncommitted(may_outlast) else {
        return run();
    };
    let progress = Arc::clone(&context.progress);
    let naming = std::thread::spawn(move || {
        let files = uncommitted.wait().unwrap_or_default();
        let (named, more) = files.split_at(files.len().min(MOST_NAMED));
        let more =
            if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
        if !named.is_empty() {
            progress.warn(&format!(
                "the agent does not see your uncommitted files: {}{more}",
                named.join(", ")
            ));
        }
    });
    let ended = run();
    if naming.is_finished() || !may_outlast {
        let _ = naming.join();
    } else {
        context.progress.warn("the agent sees no uncommitted file, and the run ended before `git status` could list them");
    }
    drop(listing);
    ended
}

pub fn iterate(
    context: &Context,
    name: &str,
    text: Option<String>,
    usd: Option<Usd>,
) -> Result<Exit> {
    let text = text.map(text_of).transpose()?;
    let (factory, id) = context.working_on(name)?;
    report(context, &factory, &factory.iterate(&id, text.as_deref(), usd)?)
}

pub fn approve(context: &Context, name: &str, approval: Approval<'_>) -> Result<Exit> {
    let (factory, id) = context.working_on(name)?;
    let before = factory.ticket(&id)?;
    let after = factory.approve(&id, approval).inspect_err(|error| {
        let outcome = match Cause::of(error) {
            Cause::Usage => return,
            Cause::Blocked => Some(Outcome::Blocked),
            Cause::Manual => Some(Outcome::Manual),
        };
        if let Ok(standing) = factory.standing(&before) {
            context.answer(&Standing { outcome, reason: format!("{error:#}"), ..standing }, |_| {});
        }
    })?;
    // It went back, for a conflict or a red gate, and has come round for a new signature.
    let came_back = after.state == State::Waiting
        && after.line == before.line
        && after.place.station <= before.place.station;
    if factory.repo.user().is_none() {
        context.progress.warn(&format!(
            "git has no user.name and user.email, so the ledger says {}",
            factory.user()
        ));
    }
    if came_back && !context.json {
        Page::default()
            .line(
                YELLOW.bold(),
                "not merged: the change had to be made again, and needs a new signature",
            )
            .print();
    }
    let exit = report(context, &factory, &after)?;
    Ok(if came_back && exit == Exit::Passed { Exit::Flawed } else { exit })
}

pub fn waive(context: &Context, name: &str, findings: &[String], reason: &str) -> Result<Exit> {
    let (factory, id) = context.working_on(name)?;
    let standing = factory.standing(&factory.waive(&id, findings, reason)?)?;
    context.answer(&standing, |page| {
        page.line(PLAIN, &standing.waits_for);
    });
    Ok(Exit::Passed)
}

pub fn reject(context: &Context, name: &str, reason: Option<&str>) -> Result<Exit> {
    let (factory, id) = context.working_on(name)?;
    let ticket = factory.reject(&id, reason)?;
    let exit = report(context, &factory, &ticket)?;
    Ok(if ticket.state == State::Dropped { Exit::Passed } else { exit })
}

pub fn cancel(context: &Context, name: &str) -> Result<Exit> {
    let (factory, id) = context.working_on(name)?;
    factory.cancel(&id)?;
    let kept = factory.ticket(&id).ok().and_then(|ticket| Some(ticket.change?.commit));
    context.answer(&serde_json::json!({"id": id, "state": State::Dropped, "kept": kept}), |page| {
        page.line(PLAIN, format!("ticket {id} is cancelled"));
        if let Some(commit) = &kept {
            page.line(DIM, format!("its edits are kept: git show {}", commit.short()));
        }
    });
    Ok(Exit::Passed)
}

pub fn shell(context: &Context, name: &str) -> Result<Exit> {
    let (factory, id) = context.working_on(name)?;
    let code = factory.shell(&id, || {
        context.progress.clear();
        Page::default()
            .line(
                DIM,
                format!("A shell in the sandbox of ticket {id}. Edits made here are thrown away."),
            )
            .eprint();
    })?;
    Ok(Exit::Other(u8::try_from(code).unwrap_or(1)))
}

/// The argument itself, or stdin for `-`.
fn text_of(argument: String) -> Result<String> {
    if argument != "-" {
        return Ok(argument);
    }
    let mut bytes = Vec::new();
    std::io::stdin().take(TEXT_LIMIT as u64 + 1).read_to_end(&mut bytes)?;
    check_length(bytes.len())?;
    Ok(String::from_utf8(bytes)
        .map_err(|error| Problem::usage(format!("the text on stdin is not UTF-8: {error}")))?)
}

/// Prints how a run ended.
fn report(context: &Context, factory: &Factory, ticket: &Ticket) -> Result<Exit> {
    let standing = factory.standing(ticket)?;
    context.answer(&standing, |page| {
        summarise(page, &standing);
        if let Some(next) = &standing.next {
            page.put(DIM, "next: ").line(BOLD, next);
        }
    });
    Ok(standing.outcome.map_or(Exit::Blocked, Exit::from))
}

pub fn summarise(page: &mut Page, standing: &Standing) {
    let outcome = standing.outcome.unwrap_or(Outcome::Blocked);
    page.put(style_of(outcome), format!("{outcome}: ")).hanging(2, PLAIN, &standing.reason);
    let this_run = format!("{}, {}", count(standing.attempts, "attempt"), standing.usage);
    page.line(
        DIM,
        match (standing.attempts, standing.usage == standing.total) {
            (0, _) => format!("ticket {}: {} in all", standing.id, standing.total),
            (_, true) => format!("ticket {}: {this_run}", standing.id),
            (_, false) => {
                format!("ticket {}: {this_run} in this run, {} in all", standing.id, standing.total)
            }
        },
    );
}
