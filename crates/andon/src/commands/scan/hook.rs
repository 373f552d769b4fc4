//! `scan --hook`: answers an agent's stop hook. Exit code 2 sends the agent back to work, and
//! what is on stderr tells it why.

use std::io::{IsTerminal, Read};

use andon_core::id::short_digest;
use andon_git::Repo;
use serde::Deserialize;
use serde_json::json;

use super::{Context, describe, run};
use crate::print::{self, PLAIN, Page};
use crate::{Exit, args};

/// How often one turn of an agent is sent back. An agent that will not yield must end somewhere.
const MOST_REFUSALS: u32 = 5;
const DEMAND: &str =
    "Undo each of these before you finish. If one is needed, tell the user which, and why.";
const LARGEST_EVENT: u64 = 16 << 20;

/// What Claude Code, Codex and Gemini CLI all send.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    session_id: String,
    /// Whether the agent is only going on because a hook has sent it back.
    stop_hook_active: bool,
}

pub(super) fn answer(context: &Context, args: &args::Scan) -> Exit {
    let stdin = std::io::stdin();
    let event: Event = if stdin.is_terminal() {
        Event::default()
    } else {
        serde_json::from_reader(stdin.take(LARGEST_EVENT)).unwrap_or_default()
    };
    // A hook in the user's own settings also runs in folders that are no repository.
    let Ok(repo) = Repo::discover(&context.folder) else { return let_go(None) };
    let count_file =
        repo.common_dir().join(format!("andon-hook-{}", short_digest([&event.session_id])));
    let counted = std::fs::read_to_string(&count_file).ok().filter(|_| event.stop_hook_active);
    let refusals: u32 = counted.and_then(|count| count.parse().ok()).unwrap_or(0);
    let _ = std::fs::remove_file(&count_file);

    let mut page = Page::default();
    match run(&repo, args) {
        Ok(scanned) if scanned.findings.is_empty() => return let_go(None),
        Ok(scanned) => {
            page = describe(&scanned, 0);
            page.line(PLAIN, DEMAND)
        }
        Err(error) => {
            page.line(PLAIN, format!("andon could not scan the change. Tell the user: {error:#}"))
        }
    };
    let is_counted =
        refusals < MOST_REFUSALS && std::fs::write(count_file, (refusals + 1).to_string()).is_ok();
    if event.stop_hook_active && !is_counted {
        return let_go(Some(
            "The agent has stopped with findings open. Run `andon scan` before you trust its change.",
        ));
    }
    page.eprint();
    Exit::Other(2)
}

fn let_go(message: Option<&str>) -> Exit {
    print::json(&message.map_or_else(|| json!({}), |message| json!({"systemMessage": message})));
    Exit::Passed
}
