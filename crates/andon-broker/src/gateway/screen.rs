//! Finds what in a request would make the provider reach past the sandbox.
//!
//! The whole outline is searched, whatever the protocol, because tools are also declared inside
//! conversations and namespaces, and because company gateways translate between protocols.

use std::collections::BTreeSet;

use andon_core::config::ProviderTool;
use serde_json::Value;

use super::outline::fold;

/// Tool types that the client runs, or that only search the request's own tools.
const CLIENT_TYPES: [&str; 8] = [
    "apply_patch",
    "computer",
    "computer_use_preview",
    "custom",
    "function",
    "local_shell",
    "namespace",
    "tool_search",
];

/// The same for Anthropic's types, which end in a date.
const CLIENT_FAMILIES: [&str; 6] = [
    "bash",
    "computer",
    "memory",
    "text_editor",
    "tool_search_tool_bm25",
    "tool_search_tool_regex",
];

/// Fields that switch on a provider's tool, or name something stored there that can hold one.
const WEB_FIELDS: [&str; 10] = [
    "cachedcontent",
    "codeexecution",
    "container",
    "datasources",
    "googlesearch",
    "plugins",
    "prompt",
    "searchparameters",
    "urlcontext",
    "websearchoptions",
];

/// Something that needs a grant, and what to call it.
pub type Need = (ProviderTool, String);

/// The first thing in a request that `granted` does not cover.
pub fn ungranted(model: &str, outline: &Value, granted: &BTreeSet<ProviderTool>) -> Option<Need> {
    let screen = Screen(granted);
    let searches = model.contains("-search") || model.ends_with(":online");
    screen.need(searches, ProviderTool::Web, model).and_then(|()| screen.value(outline)).err()
}

struct Screen<'a>(&'a BTreeSet<ProviderTool>);

impl Screen<'_> {
    fn need(&self, needed: bool, grant: ProviderTool, name: &str) -> Result<(), Need> {
        if needed && !self.0.contains(&grant) { Err((grant, name.to_owned())) } else { Ok(()) }
    }

    fn value(&self, value: &Value) -> Result<(), Need> {
        match value {
            Value::Array(items) => items.iter().try_for_each(|item| self.value(item)),
            Value::Object(fields) => fields.iter().try_for_each(|(key, it)| self.field(key, it)),
            _ => Ok(()),
        }
    }

    fn field(&self, key: &str, value: &Value) -> Result<(), Need> {
        if value.is_null() || value.as_array().is_some_and(Vec::is_empty) {
            return Ok(());
        }
        let word = fold(key);
        let fetches = value.as_str().is_some_and(|text| {
            let is_address = word.ends_with("url") || word.ends_with("uri");
            !text.starts_with("data:") && (is_address || word == "filedata" && text.contains(':'))
        });
        match word.as_str() {
            "tools" => self.tool(value),
            // An object is a tool that Anthropic adds in mid-conversation. A string is a grammar.
            "definition" if value.is_object() => self.tool(value),
            "mcpservers" => self.need(true, ProviderTool::Mcp, key),
            word => {
                self.need(fetches || WEB_FIELDS.contains(&word), ProviderTool::Web, key)?;
                self.value(value)
            }
        }
    }

    fn tool(&self, tool: &Value) -> Result<(), Need> {
        let fields = match tool {
            Value::Array(tools) => return tools.iter().try_for_each(|tool| self.tool(tool)),
            Value::Object(fields) => fields,
            _ => return self.need(true, ProviderTool::Web, "an unknown tool"),
        };
        match fields.iter().find(|(key, _)| fold(key) == "type").map(|(_, kind)| kind) {
            Some(Value::String(kind)) if kind.starts_with("mcp") => {
                return self.need(true, ProviderTool::Mcp, kind);
            }
            Some(Value::String(kind)) => {
                self.need(!runs_in_client(kind, tool), ProviderTool::Web, kind)?;
            }
            // Anthropic's own functions have no type.
            None | Some(Value::Null) if fields.contains_key("input_schema") => {}
            // Gemini's tools are told by their keys.
            _ => {
                for key in fields.keys() {
                    let known = ["functiondeclarations", "mcpservers"].contains(&&*fold(key));
                    self.need(!known, ProviderTool::Web, key)?;
                }
            }
        }
        self.value(tool)
    }
}

fn runs_in_client(kind: &str, tool: &Value) -> bool {
    let family = kind.rsplit_once('_').filter(|(_, date)| date.parse::<u32>().is_ok());
    CLIENT_TYPES.contains(&kind)
        || CLIENT_FAMILIES.contains(&family.map_or(kind, |(family, _)| family))
        || (kind == "shell" && tool["environment"]["type"] == "local")
}

#[cfg(test)]
mod tests {
    use ProviderTool::{Mcp, Web};

    use super::*;
    use crate::gateway::outline;

    fn missing(body: &str, granted: &[ProviderTool]) -> Option<ProviderTool> {
        let outline = outline::parse(body.as_bytes()).unwrap();
        let model = outline["model"].as_str().unwrap_or("m");
        ungranted(model, &outline, &granted.iter().copied().collect()).map(|(grant, _)| grant)
    }

    #[test]
    fn what_the_client_runs_needs_no_grant() {
        for body in [
            r#"{"tools": [{"name": "WebFetch", "input_schema": {"url": "x", "tools": [1]}}]}"#,
            r#"{"tools": [{"type": "bash_20250124"}, {"type": "text_editor_20250728"}]}"#,
            r#"{"tools": [{"type": "function", "function": {"parameters": {"prompt": 1}}}]}"#,
            r#"{"tools": [{"type": "shell", "environment": {"type": "local"}}]}"#,
            r#"{"tools": [{"type": "custom", "format": {"definition": "start: /.+/"}}]}"#,
            r#"{"tools": [{"functionDeclarations": [{"name": "google_web_search"}]}]}"#,
            r#"{"input": [{"tools": [{"type": "namespace", "tools": [{"type": "custom"}]}]}]}"#,
            r#"{"input": [{"content": [{"image_url": "data:image/png;base64,AA"}]}]}"#,
            r#"{"messages": [{"content": [{"type": "tool_use", "input": {"url": "http://a"}}]}]}"#,
            r#"{"contents": [{"parts": [{"functionCall": {"args": {"url": "http://a"}}}]}]}"#,
            r#"{"model": "NousResearch/Hermes", "mcp_servers": [], "container": null}"#,
        ] {
            assert_eq!(missing(body, &[]), None, "{body}");
        }
    }

    #[test]
    fn what_the_provider_runs_or_fetches_needs_its_own_grant() {
        let web = [
            r#"{"tools": [{"type": "web_search_20250305", "input_schema": {}}]}"#,
            r#"{"tools": [{"type": "code_execution_20250825"}]}"#,
            r#"{"tools": [{"type": "bash_code_execution"}]}"#,
            r#"{"tools": [{"type": "not_invented_yet"}]}"#,
            r#"{"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}"#,
            r#"{"Tools": [{"Type": "web_search", "input_schema": {}}]}"#,
            r#"{"tools": ["web_search"]}"#,
            r#"{"tools": [{"googleSearch": {}}]}"#,
            r#"{"tools": {"function_declarations": [], "google_search_retrieval": {}}}"#,
            r#"{"generateContentRequest": {"tools": [{"url_context": {}}]}}"#,
            r#"{"web_search_options": {}}"#,
            r#"{"model": "gpt-5-search-api"}"#,
            r#"{"prompt": {"id": "pmpt_1"}}"#,
            r#"{"input": [{"tools": [{"type": "namespace", "tools": [{"type": "web_search"}]}]}]}"#,
            r#"{"messages": [{"content": [{"tool": {"definition": {"type": "web_fetch_1"}}}]}]}"#,
            r#"{"messages": [{"content": [{"content": [{"source": {"url": "http://a"}}]}]}]}"#,
            r#"{"messages": [{"content": [{"image_url": {"url": "http://a"}}]}]}"#,
            r#"{"messages": [{"content": [{"file": {"file_data": "http://a"}}]}]}"#,
            r#"{"input": [{"output": [{"type": "input_file", "file_url": "http://a"}]}]}"#,
            r#"{"contents": [{"parts": [{"file_data": {"fileUri": "http://a"}}]}]}"#,
        ];
        let mcp = [
            r#"{"mcp_servers": [{"url": "http://a"}], "tools": [{"type": "mcp_toolset"}]}"#,
            r#"{"tools": [{"type": "mcp", "server_url": "http://a"}]}"#,
            r#"{"tools": [{"mcpServers": [{"name": "a"}]}]}"#,
        ];
        for (bodies, grant, other) in [(&web[..], Web, Mcp), (&mcp[..], Mcp, Web)] {
            for body in bodies {
                assert_eq!(missing(body, &[other]), Some(grant), "{body}");
                assert_eq!(missing(body, &[grant]), None, "{body}");
            }
        }
    }
}
