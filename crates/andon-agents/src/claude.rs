//! Claude Code: its command line and its `stream-json` events.

use andon_core::config::Api;
use andon_core::job::{PLACEHOLDER_KEY, Tool};
use andon_core::problem::Problem;
use serde_json::Value;

use crate::event::{Event, list, text};
use crate::launch::{Launch, Request};

fn tool_names(tool: Tool) -> &'static [&'static str] {
    match tool {
        Tool::Read => &["Read", "Glob", "Grep"],
        Tool::Edit => &["Edit", "Write", "NotebookEdit"],
        Tool::Shell => &["Bash"],
        Tool::Web => &["WebFetch", "WebSearch"],
    }
}

pub(crate) fn launch(request: &Request) -> Result<Launch, Problem> {
    request.require(Api::Anthropic)?;
    Ok(Launch::new(&[
        "claude",
        "--print",
        "--output-format=stream-json",
        "--verbose",
        "--dangerously-skip-permissions",
        // Not even the user's settings: the home folder holds whatever `setup` left there.
        "--setting-sources=",
        "--strict-mcp-config",
        "--disable-slash-commands",
        "--no-session-persistence",
        // Otherwise each fetch first asks the vendor about the host, past the gateway.
        r#"--settings={"skipWebFetchPreflight":true}"#,
    ])
    .option("tools", Some(&request.tool_names(tool_names).join(",")))
    .option("model", request.model)
    .variable("ANTHROPIC_BASE_URL", &request.endpoint.url())
    .variable("ANTHROPIC_API_KEY", PLACEHOLDER_KEY)
    // So few tools need no search, which not every compatible server has.
    .variable("ENABLE_TOOL_SEARCH", "false")
    .switches(&[
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY",
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS",
        "CLAUDE_CODE_DISABLE_CLAUDE_MDS",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    ]))
}

pub(crate) fn events(line: &Value) -> Vec<Event<'_>> {
    match text(&line["type"]) {
        "assistant" => list(&line["message"]["content"]).iter().filter_map(block).collect(),
        "system" if line["subtype"] == "api_retry" => {
            vec![Event::action("retrying a model call:", text(&line["error"]))]
        }
        // `subtype` says "success" even after an API error.
        "result" if line["is_error"] == false => vec![Event::Finished],
        "result" => {
            let reasons = [&line["result"], &line["errors"][0], &line["subtype"]];
            let reason = reasons.into_iter().map(text).find(|reason| !reason.is_empty());
            vec![Event::Failed(reason.unwrap_or_default())]
        }
        _ => Vec::new(),
    }
}

fn block(block: &Value) -> Option<Event<'_>> {
    match text(&block["type"]) {
        "text" => Some(Event::Words(text(&block["text"]))),
        "tool_use" => Some(Event::tool_call(text(&block["name"]), &block["input"])),
        _ => None,
    }
}
