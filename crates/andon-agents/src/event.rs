//! What the CLIs report, in terms that they share.

use andon_core::job::WORK;
use serde_json::Value;

pub(crate) enum Event<'a> {
    /// A whole message from the agent.
    Words(&'a str),
    /// The next piece of a message.
    Piece(&'a str),
    /// The agent uses a tool, or the CLI has news.
    Activity(String),
    /// The CLI goes on working, so an earlier end was not the last.
    Resumed,
    Finished,
    Failed(&'a str),
}

impl Event<'_> {
    /// A verb and what it acts on, with paths shown from the work tree's root.
    pub fn action(verb: &str, subject: &str) -> Self {
        let inside = subject.strip_prefix(WORK).and_then(|rest| rest.strip_prefix('/'));
        Self::Activity(format!("{verb} {}", inside.unwrap_or(subject)))
    }

    /// A call of one of the tools of Claude Code, Gemini CLI or opencode.
    pub fn tool_call(name: &str, input: &Value) -> Self {
        const SUBJECTS: [&str; 9] = [
            "command",
            "file_path",
            "filePath",
            "notebook_path",
            "pattern",
            "dir_path",
            "url",
            "query",
            "prompt",
        ];
        let verb = match name.to_ascii_lowercase().as_str() {
            "bash" | "run_shell_command" => "$",
            "read" | "read_file" | "read_many_files" | "list_directory" => "read",
            "edit" | "write" | "notebookedit" | "replace" | "write_file" | "apply_patch" => "edit",
            "glob" | "grep" | "grep_search" => "search",
            "webfetch" | "websearch" | "web_fetch" | "google_web_search" => "web",
            _ => name,
        };
        let patched = || text(&input["patchText"]).split_once(" File: ").map(|(_, rest)| rest);
        let subject = SUBJECTS.iter().find_map(|key| input[key].as_str()).or_else(patched);
        Self::action(verb, subject.unwrap_or_default())
    }
}

/// A field as text. It is empty if it is missing or is something else.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A field as a list. It is empty if it is missing or is something else.
pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
