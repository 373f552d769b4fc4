//! Gemini CLI: its settings and its `stream-json` events.

use andon_core::config::Api;
use andon_core::job::{IN, OUT, PLACEHOLDER_KEY, Tool};
use andon_core::problem::Problem;
use serde_json::{Value, json};

use crate::event::{Event, text};
use crate::launch::{Launch, Request};

fn tool_names(tool: Tool) -> &'static [&'static str] {
    match tool {
        Tool::Read => &["read_file", "list_directory", "glob", "grep_search"],
        Tool::Edit => &["replace", "write_file"],
        Tool::Shell => &["run_shell_command"],
        Tool::Web => &["web_fetch", "google_web_search"],
    }
}

pub(crate) fn launch(request: &Request) -> Result<Launch, Problem> {
    request.require(Api::Gemini)?;
    let settings = json!({
        "security": { "auth": { "selectedType": "gemini-api-key" } },
        "privacy": { "usageStatisticsEnabled": false },
        "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
        "ui": { "showCompatibilityWarnings": false },
        "advanced": { "ignoreLocalEnv": true, "autoConfigureMemory": false },
        "hooksConfig": { "enabled": false },
        "skills": { "enabled": false },
        "experimental": { "enableAgents": false },
        "tools": { "core": request.tool_names(tool_names) },
        // Its file tools reach only the folders that it is told of.
        "context": { "includeDirectories": [IN, OUT] },
    });
    Ok(Launch::new(&[
        "gemini",
        "--output-format=stream-json",
        "--approval-mode=yolo",
        "--skip-trust",
        "--extensions=none",
    ])
    .option("model", request.model)
    .variable("GOOGLE_GEMINI_BASE_URL", &request.endpoint.url())
    .variable("GEMINI_API_KEY", PLACEHOLDER_KEY)
    .home_file(".gemini/settings.json", &settings.to_string())
    // No setting keeps it from reading `.gemini/.env`.
    .masks(&[".gemini"]))
}

pub(crate) fn events(line: &Value) -> Vec<Event<'_>> {
    vec![match text(&line["type"]) {
        "message" if line["role"] == "assistant" => Event::Piece(text(&line["content"])),
        "tool_use" => Event::tool_call(text(&line["tool_name"]), &line["parameters"]),
        "error" => Event::Activity(text(&line["message"]).to_owned()),
        "result" if line["status"] == "success" => Event::Finished,
        "result" => Event::Failed(text(&line["error"]["message"])),
        _ => return Vec::new(),
    }]
}
