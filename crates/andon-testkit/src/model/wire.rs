//! The four protocols: what a request offers and holds, and how an answer is spelled.

use serde_json::{Value, json};

use super::Tokens;
use super::script::Reply;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Messages,
    Responses,
    Chat,
    Gemini,
}

/// One answer, in both of its forms.
pub struct Answer {
    pub whole: Value,
    /// The events that a spoiled stream still sends.
    pub opening: Vec<Value>,
    pub closing: Vec<Value>,
}

/// What an answer is made from.
pub struct Turn<'a> {
    /// Makes the ids of this answer unique.
    pub number: usize,
    pub model: &'a Value,
    pub reply: Reply,
    pub tokens: Tokens,
}

impl Protocol {
    pub fn of(path: &str) -> Option<Self> {
        let endings = [
            ("/messages", Self::Messages),
            ("/responses", Self::Responses),
            ("/responses/compact", Self::Responses),
            ("/chat/completions", Self::Chat),
            (":generateContent", Self::Gemini),
            (":streamGenerateContent", Self::Gemini),
        ];
        endings.into_iter().find(|(end, _)| path.ends_with(end)).map(|(_, protocol)| protocol)
    }

    pub fn tool_results(self, body: &Value) -> usize {
        let nested = |outer: &str, inner: &'static str| {
            items(&body[outer]).flat_map(move |item| items(&item[inner]))
        };
        match self {
            Self::Messages => {
                nested("messages", "content").filter(|part| part["type"] == "tool_result").count()
            }
            Self::Responses => items(&body["input"])
                .filter_map(|item| item["type"].as_str())
                .filter(|kind| kind.ends_with("_call_output"))
                .count(),
            Self::Chat => items(&body["messages"]).filter(|turn| turn["role"] == "tool").count(),
            Self::Gemini => nested("contents", "parts")
                .filter(|part| part["functionResponse"].is_object())
                .count(),
        }
    }

    pub fn answer(self, turn: &Turn) -> Answer {
        match self {
            Self::Messages => messages(turn),
            Self::Responses => responses(turn),
            Self::Chat => chat(turn),
            Self::Gemini => gemini(turn),
        }
    }

    pub fn error(self, code: u16) -> Value {
        let (kind, status) = match code {
            401 => ("authentication_error", "UNAUTHENTICATED"),
            402 => ("billing_error", "FAILED_PRECONDITION"),
            403 => ("permission_error", "PERMISSION_DENIED"),
            429 => ("rate_limit_error", "RESOURCE_EXHAUSTED"),
            503 | 529 => ("overloaded_error", "UNAVAILABLE"),
            500.. => ("api_error", "INTERNAL"),
            _ => ("invalid_request_error", "INVALID_ARGUMENT"),
        };
        let message = format!("the script asks for status {code}");
        match self {
            Self::Messages => json!({"type": "error", "error": {"type": kind, "message": message}}),
            Self::Responses | Self::Chat => json!({"error": {"type": kind, "message": message}}),
            Self::Gemini => json!({"error": {"code": code, "status": status, "message": message}}),
        }
    }

    /// The event that ends a stream when the provider is overloaded.
    pub fn overloaded(self) -> Value {
        if self != Self::Responses {
            return self.error(503);
        }
        let error = json!({"code": "server_is_overloaded", "message": "the script is overloaded"});
        json!({"type": "response.failed", "response": {"status": "failed", "error": error}})
    }
}

/// An event as a stream carries it. A string stands for itself.
pub fn frame(event: &Value) -> String {
    match (event.as_str(), event["type"].as_str()) {
        (Some(text), _) => format!("data: {text}\n\n"),
        (None, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
        (None, None) => format!("data: {event}\n\n"),
    }
}

/// The names of the tools that a request offers, in any protocol.
pub fn offered_tools(body: &Value) -> Vec<String> {
    // Codex declares its tools in an input item.
    let holders = [body].into_iter().chain(items(&body["input"]));
    holders.flat_map(|holder| items(&holder["tools"])).flat_map(names).collect()
}

fn names(tool: &Value) -> Vec<String> {
    if let Some(group) = tool.get("tools").or(tool.get("functionDeclarations")) {
        return items(group).flat_map(names).collect();
    }
    let name = [&tool["name"], &tool["function"]["name"], &tool["type"]];
    name.into_iter().find_map(Value::as_str).map(str::to_owned).into_iter().collect()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// `object` with the fields of `changes` set.
fn with(object: &Value, changes: Value) -> Value {
    let mut object = object.clone();
    if let (Some(fields), Value::Object(changes)) = (object.as_object_mut(), changes) {
        fields.extend(changes);
    }
    object
}

impl Tokens {
    fn prompt(self) -> u64 {
        self.input + self.cache_read + self.cache_write
    }

    fn total(self) -> u64 {
        self.prompt() + self.output
    }

    fn openai_details(self) -> Value {
        json!({"cached_tokens": self.cache_read, "cache_write_tokens": self.cache_write})
    }
}

fn messages(Turn { number, model, reply, tokens }: &Turn) -> Answer {
    let (block, blank, delta, stop) = match reply {
        Reply::Text(text) => (
            json!({"type": "text", "text": text}),
            json!({"text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
        Reply::Call { name, args } => (
            json!({"type": "tool_use", "id": format!("toolu_{number}"), "name": name, "input": args}),
            json!({"input": {}}),
            json!({"type": "input_json_delta", "partial_json": args.to_string()}),
            "tool_use",
        ),
    };
    let usage = json!({
        "input_tokens": tokens.input,
        "cache_read_input_tokens": tokens.cache_read,
        "cache_creation_input_tokens": tokens.cache_write,
        "output_tokens": 1,
    });
    let start = json!({
        "id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": model,
        "content": [], "stop_reason": null, "stop_sequence": null, "usage": usage,
    });
    let output = json!({"output_tokens": tokens.output});
    let end = json!({"stop_reason": stop, "stop_sequence": null});
    Answer {
        opening: vec![
            json!({"type": "message_start", "message": start}),
            json!({"type": "content_block_start", "index": 0, "content_block": with(&block, blank)}),
            json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        ],
        closing: vec![
            json!({"type": "content_block_stop", "index": 0}),
            json!({"type": "message_delta", "delta": end, "usage": output}),
            json!({"type": "message_stop"}),
        ],
        whole: with(
            &start,
            json!({"content": [block], "stop_reason": stop, "usage": with(&usage, output)}),
        ),
    }
}

fn responses(Turn { number, model, reply, tokens }: &Turn) -> Answer {
    let (id, call) = (format!("item_{number}"), format!("call_{number}"));
    let item = match reply {
        Reply::Text(text) => json!({
            "type": "message", "role": "assistant",
            "content": [{"type": "output_text", "text": text, "annotations": []}],
        }),
        Reply::Call { name, args: Value::String(input) } => {
            json!({"type": "custom_tool_call", "call_id": call, "name": name, "input": input})
        }
        Reply::Call { name, args } => json!({
            "type": "function_call", "call_id": call, "name": name, "arguments": args.to_string(),
        }),
    };
    let item = with(&item, json!({"id": id, "status": "completed"}));
    let start = json!({
        "id": format!("resp_{number}"), "object": "response", "created_at": 0, "model": model,
        "status": "in_progress", "output": [], "usage": null, "error": null,
    });
    let usage = json!({
        "input_tokens": tokens.prompt(),
        "input_tokens_details": tokens.openai_details(),
        "output_tokens": tokens.output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": tokens.total(),
    });
    let whole = with(&start, json!({"status": "completed", "output": [item], "usage": usage}));
    let event = |kind: &str, item: &Value| json!({"type": kind, "output_index": 0, "item": item});
    let mut opening = vec![json!({"type": "response.created", "response": start})];
    if let Reply::Text(text) = reply {
        opening.push(event("response.output_item.added", &with(&item, json!({"content": []}))));
        opening.push(json!({
            "type": "response.output_text.delta",
            "item_id": id, "output_index": 0, "content_index": 0, "delta": text,
        }));
    } else {
        opening.push(event("response.output_item.added", &item));
    }
    let closing = vec![
        event("response.output_item.done", &item),
        json!({"type": "response.completed", "response": whole}),
    ];
    Answer { whole, opening, closing }
}

fn chat(Turn { number, model, reply, tokens }: &Turn) -> Answer {
    let (message, finish) = match reply {
        Reply::Text(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Reply::Call { name, args } => {
            let call = json!({
                "index": 0, "id": format!("call_{number}"), "type": "function",
                "function": {"name": name, "arguments": args.to_string()},
            });
            (json!({"role": "assistant", "content": null, "tool_calls": [call]}), "tool_calls")
        }
    };
    let usage = json!({
        "prompt_tokens": tokens.prompt(),
        "prompt_tokens_details": tokens.openai_details(),
        "completion_tokens": tokens.output,
        "total_tokens": tokens.total(),
    });
    let blank = json!({
        "id": format!("chatcmpl-{number}"), "object": "chat.completion.chunk", "created": 0,
        "model": model, "choices": [], "usage": null,
    });
    let chunk = |delta: &Value, finish: Option<&str>| {
        with(&blank, json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}))
    };
    let choice = json!({"index": 0, "message": message, "finish_reason": finish});
    Answer {
        opening: vec![chunk(&message, None)],
        closing: vec![
            chunk(&json!({}), Some(finish)),
            with(&blank, json!({"usage": usage})),
            json!("[DONE]"),
        ],
        whole: with(
            &blank,
            json!({"object": "chat.completion", "choices": [choice], "usage": usage}),
        ),
    }
}

fn gemini(Turn { number, reply, tokens, .. }: &Turn) -> Answer {
    let part = match reply {
        Reply::Text(text) => json!({"text": text}),
        Reply::Call { name, args } => {
            json!({"functionCall": {"name": name, "args": args}, "thoughtSignature": "YW5kb24="})
        }
    };
    let candidate =
        |part: Value| json!({"index": 0, "content": {"role": "model", "parts": [part]}});
    // Every chunk of a Gemini stream has usage, but only the last one has all of it.
    let first = json!({
        "candidates": [candidate(json!({"text": ""}))],
        "usageMetadata": {"promptTokenCount": tokens.prompt(), "totalTokenCount": tokens.prompt()},
    });
    let whole = json!({
        "responseId": format!("response-{number}"),
        "candidates": [with(&candidate(part), json!({"finishReason": "STOP"}))],
        "usageMetadata": {
            "promptTokenCount": tokens.prompt(),
            "cachedContentTokenCount": tokens.cache_read,
            "candidatesTokenCount": tokens.output,
            "totalTokenCount": tokens.total(),
        },
    });
    Answer { opening: vec![first], closing: vec![whole.clone()], whole }
}
