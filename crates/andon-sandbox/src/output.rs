//! Keeps a bounded part of what a job prints, however much that is.

use std::collections::VecDeque;

use andon_agents::{Said, Transcript};
use andon_core::config::Agent;
use andon_core::job::Watcher;
use andon_core::text::{clip, headline};

use crate::jail::Stream;

/// A log holds this much of the start of a job's output, and [`TAIL`] of its end.
const LOG_HEAD: u64 = 4 << 20;
const TAIL: usize = 256 << 10;
const TRANSCRIPT: u64 = 32 << 20;
/// An agent's event that is longer than this is not read.
const LONGEST_EVENT: usize = 4 << 20;
/// How much is handed back for feedback, and as a last message.
const EXCERPT: usize = 24 << 10;

/// The end of a stream.
#[derive(Default)]
struct Tail {
    bytes: VecDeque<u8>,
    total: u64,
}

impl Tail {
    fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        self.bytes.extend(bytes);
        self.bytes.drain(..self.bytes.len().saturating_sub(TAIL));
    }

    /// The last `most` bytes, and how many came before them.
    fn last(&mut self, most: usize) -> (&[u8], u64) {
        let bytes = self.bytes.make_contiguous();
        let last = &bytes[bytes.len().saturating_sub(most)..];
        (last, self.total - last.len() as u64)
    }
}

pub(crate) struct Output<'a> {
    watcher: &'a dyn Watcher,
    log: Tail,
    stdout: Tail,
    agent: Option<Transcript>,
    /// Whether stdout is a stream of events, and not text for a person.
    speaks_events: bool,
    event: Vec<u8>,
}

impl<'a> Output<'a> {
    pub fn new(watcher: &'a dyn Watcher, agent: Option<&Agent>) -> Self {
        Self {
            watcher,
            log: Tail::default(),
            stdout: Tail::default(),
            agent: agent.map(Transcript::new),
            speaks_events: matches!(agent, Some(Agent::Cli { .. })),
            event: Vec::new(),
        }
    }

    pub fn push(&mut self, stream: Stream, bytes: &[u8]) {
        if stream == Stream::Out && self.agent.is_some() {
            self.stdout.push(bytes);
        }
        if stream == Stream::Err || !self.speaks_events {
            return self.write_log(bytes);
        }
        if self.stdout.total <= TRANSCRIPT {
            self.watcher.transcript(bytes);
        }
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            if self.event.len() <= LONGEST_EVENT {
                self.event.extend(piece);
            }
            if piece.ends_with(b"\n") {
                self.read_event();
            }
        }
    }

    fn read_event(&mut self) {
        let event = String::from_utf8_lossy(&self.event);
        let doings =
            self.agent.as_mut().map(|agent| agent.line(event.trim_end())).unwrap_or_default();
        self.event.clear();
        for doing in doings {
            self.watcher.activity(&headline(&doing, 200));
            self.write_log(format!("{doing}\n").as_bytes());
        }
    }

    fn write_log(&mut self, bytes: &[u8]) {
        let room = usize::try_from(LOG_HEAD.saturating_sub(self.log.total)).unwrap_or(usize::MAX);
        if room > 0 {
            self.watcher.log(&bytes[..bytes.len().min(room)]);
        }
        self.log.push(bytes);
        if room > 0 && !self.speaks_events && bytes.contains(&b'\n') {
            let start = self.log.bytes.len().saturating_sub(1000);
            let end: Vec<u8> = self.log.bytes.range(start..).copied().collect();
            let end = String::from_utf8_lossy(&end);
            let whole_lines = end.rsplit_once('\n').map_or("", |(lines, _)| lines);
            if let Some(line) = whole_lines.lines().rfind(|line| !line.trim().is_empty()) {
                self.watcher.activity(line);
            }
        }
    }

    /// An excerpt of the log, and what the agent said if the job was one.
    pub fn finish(mut self) -> (String, Option<Said>) {
        if !self.event.is_empty() {
            self.read_event();
        }
        let unlogged =
            usize::try_from(self.log.total.saturating_sub(LOG_HEAD)).unwrap_or(usize::MAX);
        let (end, before) = self.log.last(unlogged);
        if before > LOG_HEAD {
            self.watcher.log(format!("\n[... {} bytes cut ...]\n", before - LOG_HEAD).as_bytes());
        }
        self.watcher.log(end);
        let printed = excerpt(&mut self.log);
        (printed, self.agent.map(|agent| agent.finish(&excerpt(&mut self.stdout))))
    }
}

fn excerpt(tail: &mut Tail) -> String {
    let (last, before) = tail.last(TAIL);
    let text = clip(&String::from_utf8_lossy(last), EXCERPT).into_owned();
    if before == 0 { text } else { format!("[... {before} bytes cut ...]\n{text}") }
}
