//! opencode: its config and the events of `opencode run --format json`.

use andon_core::config::Api;
use andon_core::job::{PLACEHOLDER_KEY, Tool};
use andon_core::problem::Problem;
use serde_json::{Value, json};

use crate::event::{Event, text};
use crate::launch::{Launch, Request};

/// The package that opencode installs into its config folder at every start, unless the lock file
/// there lists it. Only plugins use it.
const PLUGIN_LOCK: &str = r#"{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}"#;

/// Its permissions. `edit` stands for every tool that writes.
fn tool_names(tool: Tool) -> &'static [&'static str] {
    match tool {
        Tool::Read => &["read", "glob", "grep"],
        Tool::Edit => &["edit"],
        Tool::Shell => &["bash"],
        Tool::Web => &["webfetch"],
    }
}

pub(crate) fn launch(request: &Request) -> Result<Launch, Problem> {
    let endpoint = request.endpoint;
    let (id, version) = match endpoint.api {
        Api::Anthropic => ("anthropic", "v1"),
        Api::Gemini => ("google", "v1beta"),
        Api::Openai if endpoint.is_built_in() => ("openai", "v1"),
        // A provider that opencode does not know gets Chat Completions, which every compatible
        // server has.
        Api::Openai => ("andon", "v1"),
    };
    let url = format!("{}/{version}", endpoint.url());
    let mut provider = json!({ "options": { "baseURL": url, "apiKey": PLACEHOLDER_KEY } });
    match request.model {
        Some(model) => provider["models"] = json!({ model: {} }),
        None if endpoint.api == Api::Anthropic => {}
        None => {
            return Err(Problem::usage(format!(
                "`opencode` has no default model for the provider `{}`",
                endpoint.name
            ))
            .hint("give the agent a `model`"));
        }
    }
    // The last rule that matches wins. `external_directory` opens `$ANDON_IN` and `$ANDON_OUT`.
    let mut permission = json!({ "*": "deny", "external_directory": "allow" });
    for name in request.tool_names(tool_names) {
        permission[name] = json!("allow");
    }
    let config = json!({
        "enabled_providers": [id],
        "provider": { id: provider },
        "permission": permission,
        "share": "disabled",
        "snapshot": false,
        "formatter": false,
        "lsp": false,
    });
    // opencode fills in `{env:NAME}` and `{file:PATH}` before it parses the text.
    let config =
        config.to_string().replace("{env:", r"\u007benv:").replace("{file:", r"\u007bfile:");
    // With a title given, it makes no model call to find one.
    Ok(Launch::new(&["opencode", "run", "--format=json", "--auto", "--pure", "--title=andon"])
        .option("model", request.model.map(|model| format!("{id}/{model}")).as_deref())
        .variable("OPENCODE_CONFIG_CONTENT", &config)
        .switches(&[
            "OPENCODE_DISABLE_AUTOUPDATE",
            "OPENCODE_DISABLE_CLAUDE_CODE",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS",
            "OPENCODE_DISABLE_EXTERNAL_SKILLS",
            "OPENCODE_DISABLE_MODELS_FETCH",
            "OPENCODE_DISABLE_PROJECT_CONFIG",
        ])
        .home_file(".config/opencode/package-lock.json", PLUGIN_LOCK)
        .home_file(".config/opencode/node_modules/.keep", "")
        // Whatever it is told, it runs the plugins that these hold or name.
        .masks(&[".opencode", "opencode.json", "opencode.jsonc"]))
}

/// There is no final event. The work is done when the last step asks for no further one.
pub(crate) fn events(line: &Value) -> Vec<Event<'_>> {
    let part = &line["part"];
    vec![match text(&line["type"]) {
        "text" => Event::Words(text(&part["text"])),
        "tool_use" => Event::tool_call(text(&part["tool"]), &part["state"]["input"]),
        "step_start" => Event::Resumed,
        "step_finish" => match text(&part["reason"]) {
            "stop" => Event::Finished,
            "length" => Event::Failed("the model's answer was cut off at its length limit"),
            "content-filter" => Event::Failed("the provider's content filter stopped the answer"),
            _ => Event::Resumed,
        },
        "error" => {
            let error = &line["error"];
            Event::Failed(error["data"]["message"].as_str().unwrap_or(text(&error["name"])))
        }
        _ => return Vec::new(),
    }]
}
