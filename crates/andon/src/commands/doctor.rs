//! `doctor`: prints each diagnosis as it comes.

use andon_engine::Health;
use anyhow::Result;
use serde_json::json;

use super::Context;
use crate::print::{BOLD, GREEN, PLAIN, Page, RED, YELLOW};
use crate::{Exit, args};

pub fn doctor(context: &Context, base: &args::Base, call_agents: bool) -> Result<Exit> {
    let factory = context.factory()?;
    let branch = factory.target(base.branch.as_deref())?;
    context.progress.catch_signals()?;
    context.progress.hide_jobs();
    let mut diagnoses = Vec::new();
    factory.doctor(&branch, call_agents, &mut |diagnosis| {
        let (style, word) = match diagnosis.health {
            Health::Ok => (GREEN, "ok"),
            Health::Warning => (YELLOW, "warning"),
            Health::Failed | Health::Misconfigured => (RED, "FAILED"),
        };
        let mut page = Page::default();
        page.put(style, format!("{word:8}")).put(BOLD, format!("{}: ", diagnosis.subject)).hanging(
            8,
            PLAIN,
            &diagnosis.detail,
        );
        context.progress.suspend(|| if context.json { page.eprint() } else { page.print() });
        diagnoses.push(diagnosis);
    })?;
    let found = |health: Health| diagnoses.iter().any(|diagnosis| diagnosis.health == health);
    let exit = match (found(Health::Misconfigured), found(Health::Failed)) {
        (true, _) => Exit::Usage,
        (_, true) => Exit::Blocked,
        _ => Exit::Passed,
    };
    context.answer(&json!({"ok": exit == Exit::Passed, "diagnoses": diagnoses}), |_| {});
    Ok(exit)
}
