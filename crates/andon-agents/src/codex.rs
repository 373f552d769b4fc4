//! Codex: its `config.toml` and the events of `codex exec --json`.

use andon_core::config::Api;
use andon_core::job::{PLACEHOLDER_KEY, Tool, WORK};
use andon_core::problem::Problem;
use serde_json::Value;

use crate::event::{Event, list, text};
use crate::launch::{Launch, Request};

const KEY_VARIABLE: &str = "ANDON_GATEWAY_KEY";

pub(crate) fn launch(request: &Request) -> Result<Launch, Problem> {
    request.require(Api::Openai)?;
    let has = |tool| request.tools.contains(&tool);
    if !has(Tool::Edit) || !has(Tool::Shell) {
        return Err(Problem::usage(
            "`codex` cannot work without `edit` and `shell`: it reads through its shell, and its \
             patch tool cannot be switched off",
        )
        .hint("add both to the station's `tools`, or give the station another agent"));
    }
    let url = format!("{}/v1", request.endpoint.url());
    let web_search = if has(Tool::Web) { "live" } else { "disabled" };
    let view_image = has(Tool::Read);
    let mut config = toml::toml! {
        // The built-in provider would first try a WebSocket, for several seconds.
        model_provider = "andon"
        web_search = web_search
        check_for_update_on_startup = false
        // A login shell may reset the sandbox's `PATH`.
        allow_login_shell = false
        project_doc_max_bytes = 0

        [model_providers.andon]
        name = "andon"
        base_url = url
        env_key = KEY_VARIABLE
        wire_api = "responses"

        [agents]
        enabled = false

        [analytics]
        enabled = false

        [skills]
        include_instructions = false
        bundled = { enabled = false }

        [features]
        apps = false
        goals = false
        hooks = false
        image_generation = false
        plugins = false
        view_image = view_image
    };
    // An untrusted project's `.codex` folder is not read.
    let untrusted = toml::toml! { trust_level = "untrusted" };
    let projects = toml::Table::from_iter([(WORK.to_owned(), untrusted.into())]);
    config.insert("projects".to_owned(), projects.into());
    Ok(Launch::new(&[
        "codex",
        "exec",
        "--json",
        "--ephemeral",
        "--dangerously-bypass-approvals-and-sandbox",
    ])
    .option("model", request.model)
    .variable(KEY_VARIABLE, PLACEHOLDER_KEY)
    .home_file(".codex/config.toml", &config.to_string()))
}

pub(crate) fn events(line: &Value) -> Vec<Event<'_>> {
    let item = &line["item"];
    match (text(&line["type"]), text(&item["type"])) {
        ("item.started", "command_execution") => {
            vec![Event::action("$", &without_shell(text(&item["command"])))]
        }
        ("item.completed", "file_change") => {
            let changes = list(&item["changes"]).iter();
            changes.map(|change| Event::action("edit", text(&change["path"]))).collect()
        }
        ("item.completed", "web_search") => vec![Event::action("web", text(&item["query"]))],
        ("item.completed", "agent_message") => vec![Event::Words(text(&item["text"]))],
        // These are mostly retries. Only `turn.failed` is a failure.
        ("error", _) => vec![Event::Activity(text(&line["message"]).to_owned())],
        ("turn.started", _) => vec![Event::Resumed],
        ("turn.completed", _) => vec![Event::Finished],
        ("turn.failed", _) => vec![Event::Failed(text(&line["error"]["message"]))],
        _ => Vec::new(),
    }
}

/// The script in `sh -c SCRIPT`, which is how Codex reports a command.
fn without_shell(command: &str) -> String {
    match shlex::split(command).as_deref() {
        Some([_, flag, script]) if flag == "-c" || flag == "-lc" => script.clone(),
        _ => command.to_owned(),
    }
}
