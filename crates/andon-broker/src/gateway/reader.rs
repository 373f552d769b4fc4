//! Reads usage and errors off an answer as it passes, in pieces of any size.

use andon_core::usage::Usage;
use serde_json::Value;

use super::route::Protocol;

/// The longest event, or whole answer, that is read. Past it, the call keeps its reserve.
const LONGEST: usize = 16 * 1024 * 1024;

/// Events that a provider sends before the model has written anything.
const PREAMBLE: [&str; 5] =
    ["message_start", "ping", "response.created", "response.queued", "response.in_progress"];

/// What an answer has told so far.
#[derive(Debug, Default, PartialEq)]
pub struct Reading {
    /// The tokens of the whole call, once they are final.
    pub tokens: Option<Usage>,
    pub progress: Progress,
    pub error: Option<Value>,
    /// The latest counts, which may still grow.
    running: Usage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    #[default]
    Waiting,
    Writing,
    /// The model has stopped. Its usage may still follow.
    Stopped,
    /// The protocol's last event has passed.
    Closed,
}

pub struct Reader {
    protocol: Protocol,
    streamed: bool,
    /// The start of a line, or of an answer that is not streamed.
    pending: Vec<u8>,
    /// The data of the event that is under way.
    data: Vec<u8>,
    overflowed: bool,
    reading: Reading,
}

impl Reader {
    pub fn new(protocol: Protocol, streamed: bool) -> Self {
        let (pending, data, reading) = Default::default();
        Self { protocol, streamed, pending, data, overflowed: false, reading }
    }

    pub fn closed(&self) -> bool {
        self.reading.progress == Progress::Closed
    }

    pub fn feed(&mut self, mut piece: &[u8]) {
        self.overflowed |= self.pending.len() + self.data.len() > LONGEST;
        if self.overflowed {
            return;
        }
        while self.streamed
            && let Some(end) = memchr::memchr(b'\n', piece)
        {
            self.pending.extend_from_slice(&piece[..end]);
            self.end_line();
            piece = &piece[end + 1..];
        }
        self.pending.extend_from_slice(piece);
    }

    pub fn finish(mut self) -> Reading {
        if self.streamed {
            self.end_line();
        } else {
            self.data = std::mem::take(&mut self.pending);
        }
        self.end_event();
        self.reading
    }

    fn end_line(&mut self) {
        if let Some(data) = self.pending.strip_prefix(b"data:") {
            self.data.extend_from_slice(data);
            self.data.push(b'\n');
        } else if self.pending.trim_ascii().is_empty() {
            self.end_event();
        }
        self.pending.clear();
    }

    fn end_event(&mut self) {
        match serde_json::from_slice(&self.data) {
            // Without `alt=sse`, Gemini streams one long list.
            Ok(Value::Array(events)) => events.iter().for_each(|event| self.event(event)),
            Ok(event) => self.event(&event),
            Err(_) if self.data.trim_ascii() == b"[DONE]" => self.reading.reach(Progress::Closed),
            Err(_) => {}
        }
        self.data.clear();
    }

    fn event(&mut self, event: &Value) {
        let reading = &mut self.reading;
        let kind = event["type"].as_str().unwrap_or_default();
        let errors = [&event["error"], &event["response"]["error"]];
        let error = errors.into_iter().find(|error| !error.is_null());
        if let Some(error) = error.or((kind == "error").then_some(event)) {
            reading.error = Some(error.clone());
        } else if !PREAMBLE.contains(&kind) {
            reading.reach(Progress::Writing);
        }
        let any_has = |list: &str, key: &str| {
            let mut items = event[list].as_array().into_iter().flatten();
            items.any(|item| item[key].as_str().is_some_and(|reason| !reason.is_empty()))
        };
        let (counts, progress) = match (self.protocol, kind) {
            (Protocol::Messages, "message_start") => {
                (messages(&event["message"]["usage"], reading.running), Progress::Waiting)
            }
            (Protocol::Messages, "message_delta" | "message") => {
                (messages(&event["usage"], reading.running), Progress::Stopped)
            }
            (Protocol::Messages, "message_stop") => (None, Progress::Closed),
            (Protocol::Responses, "response.completed" | "response.incomplete") => {
                (openai(&event["response"]["usage"], "input", "output"), Progress::Closed)
            }
            (Protocol::Responses, _) if !self.streamed => {
                (openai(&event["usage"], "input", "output"), Progress::Stopped)
            }
            (Protocol::Chat, _) => {
                let stopped = !self.streamed || any_has("choices", "finish_reason");
                (openai(&event["usage"], "prompt", "completion"), stopped_if(stopped))
            }
            (Protocol::Gemini, _) => {
                let blocked = event["promptFeedback"]["blockReason"].is_string();
                let stopped = blocked || any_has("candidates", "finishReason");
                (gemini(&event["usageMetadata"]), stopped_if(stopped))
            }
            _ => return,
        };
        reading.reach(progress);
        // Some compatible servers fill every count with zero, and no call is that small.
        if let Some(counts) = counts.filter(|counts| counts.tokens() > 0) {
            reading.running = counts;
            if reading.progress >= Progress::Stopped {
                reading.tokens = Some(Usage { turns: 1, ..counts });
            }
        }
    }
}

impl Reading {
    fn reach(&mut self, progress: Progress) {
        self.progress = self.progress.max(progress);
    }
}

fn stopped_if(stopped: bool) -> Progress {
    if stopped { Progress::Stopped } else { Progress::Waiting }
}

/// Counts are cumulative, and one that an event leaves out stays as it was.
fn messages(usage: &Value, before: Usage) -> Option<Usage> {
    let counts = Usage {
        input: usage["input_tokens"].as_u64().filter(|count| *count > 0).unwrap_or(before.input),
        cache_read: count(&usage["cache_read_input_tokens"]).max(before.cache_read),
        cache_write: count(&usage["cache_creation_input_tokens"]).max(before.cache_write),
        output: usage["output_tokens"].as_u64()?,
        ..Usage::default()
    };
    // Compaction on the provider's side is billed, but left out of the totals.
    let steps = usage["iterations"].as_array().into_iter().flatten();
    let compactions = steps.filter(|step| step["type"] == "compaction");
    Some(compactions.filter_map(|step| messages(step, Usage::default())).fold(counts, |a, b| a + b))
}

/// The input count includes cached tokens, and the output count includes reasoning.
fn openai(usage: &Value, input: &str, output: &str) -> Option<Usage> {
    let prompt = usage[format!("{input}_tokens")].as_u64()?;
    let details = &usage[format!("{input}_tokens_details")];
    let cache_read = count(&details["cached_tokens"]).min(prompt);
    let cache_write = count(&details["cache_write_tokens"]).min(prompt - cache_read);
    // Some compatible servers count reasoning in the total alone.
    let rest = count(&usage["total_tokens"]).saturating_sub(prompt);
    Some(Usage {
        input: prompt - cache_read - cache_write,
        cache_read,
        cache_write,
        output: usage[format!("{output}_tokens")].as_u64()?.max(rest),
        ..Usage::default()
    })
}

/// The prompt count includes cached tokens. Thoughts and the results of tools come on top.
fn gemini(usage: &Value) -> Option<Usage> {
    let prompt = usage["promptTokenCount"].as_u64()?;
    let cache_read = count(&usage["cachedContentTokenCount"]).min(prompt);
    Some(Usage {
        input: (prompt - cache_read).saturating_add(count(&usage["toolUsePromptTokenCount"])),
        cache_read,
        output: count(&usage["candidatesTokenCount"])
            .saturating_add(count(&usage["thoughtsTokenCount"])),
        ..Usage::default()
    })
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Input, cache read, cache write and output.
    type Tokens = Option<[u64; 4]>;

    const STREAMS: [(Protocol, &[&str], Tokens); 9] = [
        (
            Protocol::Messages,
            &[
                r#"{"type":"message_start","message":{"usage":{"input_tokens":10,"output_tokens":1,"cache_read_input_tokens":20,"cache_creation_input_tokens":30}}}"#,
                r#"{"type":"content_block_delta","delta":{"text":"é \"usage\":{\"output_tokens\":0}"}}"#,
                r#"{"type":"message_delta","usage":{"input_tokens":null,"output_tokens":40}}"#,
                r#"{"type":"message_stop"}"#,
            ],
            Some([10, 20, 30, 40]),
        ),
        (
            Protocol::Messages,
            &[
                r#"{"type":"message_delta","usage":{"input_tokens":10,"output_tokens":4,"iterations":[{"type":"compaction","input_tokens":900,"output_tokens":70},{"type":"message","input_tokens":10,"output_tokens":4}]}}"#,
            ],
            Some([910, 0, 0, 74]),
        ),
        (
            Protocol::Messages,
            &[
                r#"{"type":"message_start","message":{"usage":{"input_tokens":10,"output_tokens":1}}}"#,
                r#"{"type":"message_stop"}"#,
            ],
            None,
        ),
        (
            Protocol::Responses,
            &[
                r#"{"type":"response.incomplete","response":{"error":null,"usage":{"input_tokens":60,"input_tokens_details":{"cached_tokens":20,"cache_write_tokens":30},"output_tokens":40}}}"#,
            ],
            Some([10, 20, 30, 40]),
        ),
        (
            Protocol::Chat,
            &[
                r#"{"choices":[{"finish_reason":"stop"}],"usage":null}"#,
                r#"{"choices":[],"usage":{"prompt_tokens":10,"completion_tokens":5,"total_tokens":50}}"#,
                "[DONE]",
            ],
            Some([10, 0, 0, 40]),
        ),
        (
            Protocol::Chat,
            &[
                r#"{"choices":[{"finish_reason":null}],"usage":{"prompt_tokens":10,"completion_tokens":1}}"#,
            ],
            None,
        ),
        (
            Protocol::Chat,
            &[
                r#"{"choices":[{"finish_reason":"stop"}],"usage":{"prompt_tokens":0,"completion_tokens":0}}"#,
            ],
            None,
        ),
        (
            Protocol::Gemini,
            &[
                r#"{"candidates":[{}],"usageMetadata":{"promptTokenCount":30}}"#,
                r#"{"candidates":[{"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":30,"cachedContentTokenCount":20,"candidatesTokenCount":15,"thoughtsTokenCount":25}}"#,
            ],
            Some([10, 20, 0, 40]),
        ),
        (Protocol::Gemini, &[r#"{"usageMetadata":{"promptTokenCount":30}}"#], None),
    ];

    fn read<'a>(mut reader: Reader, pieces: impl Iterator<Item = &'a [u8]>) -> Tokens {
        pieces.for_each(|piece| reader.feed(piece));
        reader.finish().tokens.map(|it| [it.input, it.cache_read, it.cache_write, it.output])
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn only_final_usage_counts_however_the_stream_is_cut_up(size in 1..200usize, crlf: bool) {
            let end = if crlf { "\r\n" } else { "\n" };
            for (protocol, events, tokens) in STREAMS {
                let events: Vec<_> =
                    events.iter().map(|data| format!(": note{end}data: {data}{end}{end}")).collect();
                let found = read(Reader::new(protocol, true), events.concat().as_bytes().chunks(size));
                prop_assert_eq!(found, tokens, "{:?}", events);
            }
        }
    }

    #[test]
    fn a_gemini_stream_that_is_one_list_is_read_too() {
        let (protocol, events, tokens) = STREAMS[7];
        let list = format!("[{}]", events.join(",\n"));
        assert_eq!(read(Reader::new(protocol, false), list.as_bytes().chunks(7)), tokens);
    }

    #[test]
    fn an_endless_line_is_not_kept() {
        let mut reader = Reader::new(Protocol::Chat, true);
        let piece = vec![b'x'; LONGEST / 4];
        (0..8).for_each(|_| reader.feed(&piece));
        assert!(reader.pending.len() <= LONGEST + piece.len());
    }
}
