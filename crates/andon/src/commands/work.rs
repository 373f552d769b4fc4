//! The commands that move a ticket: `run`, `iterate`, `approve`, `reject`, `cancel`, and `shell`.

use std::io::{IsTerminal, Read};

use andon_core::problem::{Cause, Problem};
use andon_core::text::count;
use andon_core::ticket::{Request, State, TEXT_LIMIT, Ticket, check_length};
use andon_core::usage::Usd;
use andon_core::verdict::Outcome;
use andon_engine::{Factory, Standing};
use anyhow::Result;

use super::Context;
use crate::print::{self, BOLD, DIM, PLAIN, Page, style_of};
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
        context
            .progress
            .warn(&format!("you have {} waiting for review already", count(open, "pull request")));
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
    let Ok((listing, uncommitted)) = factory.repo.list_uncommitted() else { return run() };
    let warn = |files: &str| context.progress.warn(&format!("the agent does not see {files}"));
    std::thread::scope(|scope| {
        let naming = scope.spawn(|| {
            let files = uncommitted.wait().unwrap_or_default();
            let more = files.get(MOST_NAMED..).filter(|more| !more.is_empty());
            let more = more.map(|more| format!(" and {} more", more.len())).unwrap_or_default();
            if !files.is_empty() {
                warn(&format!(
                    "your uncommitted files: {}{more}",
                    files[..files.len().min(MOST_NAMED)].join(", ")
                ));
            }
        });
        let ended = run();
        if !naming.is_finished()
            && factory.repo.has_large_work_tree()
            && !std::io::stderr().is_terminal()
        {
            drop(listing);
            warn("uncommitted files, and the run ended before `git status` could list them");
        }
        ended
    })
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

pub fn approve(context: &Context, name: &str, reviewed: Option<&str>) -> Result<Exit> {
    let (factory, id) = context.working_on(name)?;
    let before = factory.ticket(&id)?;
    let after = factory.approve(&id, reviewed).inspect_err(|error| {
        if context.json
            && Cause::of(error) == Cause::Blocked
            && let Ok(standing) = factory.standing(&before)
        {
            print::json(&Standing {
                outcome: Some(Outcome::Blocked),
                reason: format!("{error:#}"),
                ..standing
            });
        }
    })?;
    let exit = report(context, &factory, &after)?;
    // It went back, for a conflict or a red check, and has come round for a new signature.
    let came_back = after.state == State::Waiting
        && after.line == before.line
        && after.place.station <= before.place.station;
    Ok(if came_back { Exit::Flawed } else { exit })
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
    let attempts = count(standing.attempts, "attempt");
    page.line(DIM, format!("ticket {}: {attempts}, {}", standing.id, standing.usage));
}
