//! Follows an agent's stdout in bounded memory: what it is doing, and how it ended.

use andon_core::config::{Agent, Cli};
use andon_core::text::{clip, headline, printable};

use crate::event::Event;
use crate::{claude, codex, gemini, opencode};

/// The bytes that are kept of a message, and of the reason for a failure.
const MESSAGE_LIMIT: usize = 64 << 10;
const FAILURE_LIMIT: usize = 2 << 10;
/// A line with more bytes or more JSON values than this is noise. Parsed, a value takes many
/// times the room of its text.
const LINE_LIMIT: usize = 4 << 20;
const VALUE_LIMIT: usize = 50_000;
/// The characters in a line of activity.
const WIDTH: usize = 160;

/// How an agent's output ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Said {
    /// Its last message. For a command, the end of its stdout.
    pub message: String,
    /// Set if the CLI's final event says that it failed, or never came.
    pub failure: Option<String>,
}

/// What has been read so far of one agent's stdout.
#[derive(Debug)]
pub struct Transcript {
    cli: Option<Cli>,
    message: String,
    /// Whether `message` is still arriving in pieces, and so has not been shown.
    is_open: bool,
    end: Option<Result<(), String>>,
}

impl Transcript {
    pub fn new(agent: &Agent) -> Self {
        let cli = match agent {
            Agent::Cli { cli, .. } => Some(*cli),
            Agent::Command { .. } => None,
        };
        Self { cli, message: String::new(), is_open: false, end: None }
    }

    /// Takes the next line of stdout, and tells in short printable lines what the agent is doing.
    pub fn line(&mut self, stdout_line: &str) -> Vec<String> {
        let Some(cli) = self.cli else { return Vec::new() };
        let Some(line) = parse(stdout_line) else { return Vec::new() };
        let events = match cli {
            Cli::Claude => claude::events(&line),
            Cli::Codex => codex::events(&line),
            Cli::Gemini => gemini::events(&line),
            Cli::Opencode => opencode::events(&line),
        };
        let mut shown = Vec::new();
        for event in events {
            self.take(event, &mut shown);
        }
        shown
    }

    fn take(&mut self, event: Event, shown: &mut Vec<String>) {
        let mut show = |text: &str| {
            let line = headline(&printable(&headline(text, WIDTH)), WIDTH);
            shown.extend(Some(line).filter(|line| !line.is_empty()));
        };
        if self.is_open && !matches!(event, Event::Piece(_)) {
            self.is_open = false;
            show(&self.message);
        }
        match event {
            Event::Words(words) if words.trim().is_empty() => {}
            Event::Words(words) => {
                show(words);
                self.message = clip(words, MESSAGE_LIMIT).into_owned();
            }
            Event::Piece(piece) if !self.is_open && piece.trim().is_empty() => {}
            Event::Piece(piece) => {
                if !self.is_open {
                    self.is_open = true;
                    self.message.clear();
                }
                let room = MESSAGE_LIMIT.saturating_sub(self.message.len());
                self.message.push_str(&piece[..piece.floor_char_boundary(room)]);
            }
            Event::Activity(activity) => show(&activity),
            Event::Resumed => self.end = None,
            Event::Finished => self.end = Some(Ok(())),
            Event::Failed(reason) => {
                self.end = Some(Err(clip(reason.trim(), FAILURE_LIMIT).into_owned()));
            }
        }
    }

    /// Ends the transcript. `stdout_tail` is the end of stdout, which is a command's message.
    pub fn finish(self, stdout_tail: &str) -> Said {
        let Some(cli) = self.cli.map(Cli::program) else {
            let message = clip(stdout_tail.trim(), MESSAGE_LIMIT).into_owned();
            return Said { message, failure: None };
        };
        let failure = match self.end {
            Some(Ok(())) => None,
            Some(Err(reason)) if reason.is_empty() => Some(format!("`{cli}` reported a failure")),
            Some(Err(reason)) => Some(reason),
            None => Some(format!("`{cli}` ended without its final event")),
        };
        Said { message: self.message.trim().to_owned(), failure }
    }
}

fn parse(line: &str) -> Option<serde_json::Value> {
    let starts_value = |byte: &u8| matches!(byte, b',' | b'[' | b'{');
    if line.len() > LINE_LIMIT
        || !line.starts_with('{')
        || line.bytes().filter(starts_value).count() > VALUE_LIMIT
    {
        return None;
    }
    serde_json::from_str(line).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn play(cli: Cli, events: &[Value]) -> (Vec<String>, Said) {
        let mut transcript =
            Transcript::new(&Agent::Cli { cli, model: None, provider: "p".into() });
        let shown = events.iter().flat_map(|event| transcript.line(&event.to_string())).collect();
        (shown, transcript.finish("not the message"))
    }

    fn piece(content: &str) -> Value {
        json!({ "type": "message", "role": "assistant", "content": content, "delta": true })
    }

    /// The same work as each CLI reports it. The last event is the final one.
    fn work(cli: Cli) -> Vec<Value> {
        let (file, words) = ("/ws/src/x.rs", "Fixed.\nAll tests pass.");
        match cli {
            Cli::Claude => vec![
                json!({ "type": "assistant", "message": { "content": [
                    { "type": "thinking", "thinking": "Hm." },
                    { "type": "tool_use", "name": "Edit", "input": { "file_path": file } },
                    { "type": "tool_use", "name": "Bash", "input": { "command": "cargo test" } },
                    { "type": "text", "text": words },
                ] } }),
                json!({ "type": "result", "is_error": false }),
            ],
            Cli::Codex => vec![
                json!({ "type": "item.completed",
                    "item": { "type": "file_change", "changes": [{ "path": file }] } }),
                json!({ "type": "item.started",
                    "item": { "type": "command_execution", "command": "/bin/sh -c 'cargo test'" } }),
                json!({ "type": "item.completed", "item": { "type": "agent_message", "text": words } }),
                json!({ "type": "turn.completed" }),
            ],
            Cli::Gemini => vec![
                json!({ "type": "message", "role": "user", "content": "The prompt." }),
                json!({ "type": "tool_use", "tool_name": "replace", "parameters": { "file_path": file } }),
                piece(" "),
                json!({ "type": "tool_use", "tool_name": "run_shell_command",
                    "parameters": { "command": "cargo test" } }),
                piece(&words[..3]),
                piece(&words[3..]),
                json!({ "type": "result", "status": "success" }),
            ],
            Cli::Opencode => vec![
                json!({ "type": "tool_use", "part": { "tool": "apply_patch", "state": { "input":
                    { "patchText": "*** Begin Patch\n*** Update File: src/x.rs\n@@" } } } }),
                json!({ "type": "tool_use",
                    "part": { "tool": "bash", "state": { "input": { "command": "cargo test" } } } }),
                json!({ "type": "step_finish", "part": { "reason": "tool-calls" } }),
                json!({ "type": "text", "part": { "text": words } }),
                json!({ "type": "step_finish", "part": { "reason": "stop" } }),
            ],
        }
    }

    #[test]
    fn every_cli_reads_the_same() {
        for cli in Cli::ALL {
            let (shown, said) = play(cli, &work(cli));
            assert_eq!(shown, ["edit src/x.rs", "$ cargo test", "Fixed."], "{cli:?}");
            assert_eq!(said, Said { message: "Fixed.\nAll tests pass.".into(), failure: None });
        }
    }

    #[test]
    fn output_that_lacks_its_final_event_is_a_failure() {
        for cli in Cli::ALL {
            let mut events = work(cli);
            events.pop();
            let expected = format!("`{}` ended without its final event", cli.program());
            assert_eq!(play(cli, &events).1.failure, Some(expected));
        }
    }

    #[test]
    fn a_failure_keeps_the_clis_reason() {
        let error = json!({ "message": "no credit" });
        for (cli, event) in [
            (
                Cli::Claude,
                json!({ "type": "result", "subtype": "success", "is_error": true, "result": "no credit" }),
            ),
            (Cli::Codex, json!({ "type": "turn.failed", "error": error })),
            (Cli::Gemini, json!({ "type": "result", "status": "error", "error": error })),
            (Cli::Opencode, json!({ "type": "error", "error": { "data": error } })),
        ] {
            assert_eq!(play(cli, &[event]).1.failure.as_deref(), Some("no credit"), "{cli:?}");
        }
    }

    #[test]
    fn endless_words_are_cut_and_shown_as_one_harmless_line() {
        let mut events = vec![piece(&"\u{1b}[2Jé".repeat(5000)); 20];
        events.push(json!({ "type": "result", "status": "success" }));
        let (shown, said) = play(Cli::Gemini, &events);
        assert!((MESSAGE_LIMIT - 4..=MESSAGE_LIMIT).contains(&said.message.len()));
        assert_eq!(shown[0].chars().count(), WIDTH);
        assert!(!shown[0].contains('\u{1b}'));
    }

    #[test]
    fn a_line_that_would_take_much_memory_is_noise() {
        let event = json!({ "type": "turn.completed", "usage": vec![0; VALUE_LIMIT] });
        assert!(play(Cli::Codex, &[event]).1.failure.is_some());
    }

    #[test]
    fn a_commands_message_is_the_end_of_its_output() {
        let agent = Agent::Command { command: "x".into(), model: None, provider: None };
        let mut transcript = Transcript::new(&agent);
        assert!(transcript.line(r#"{"type":"error","message":"x"}"#).is_empty());
        assert_eq!(transcript.finish("Done.\n"), Said { message: "Done.".into(), failure: None });
    }
}
