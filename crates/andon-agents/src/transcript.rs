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
