//! Turns a request body into a call that may be forwarded, and estimates the most it can use.

use std::collections::BTreeSet;

use andon_core::config::ProviderTool;
use andon_core::usage::Usage;
use bytes::Bytes;
use indexmap::IndexMap;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

use super::route::{Protocol, Route};
use super::{outline, screen};
use crate::reply::Denial;

/// Prose has about four bytes to a token and dense code about three.
const BYTES_PER_TOKEN: u64 = 2;
/// Covers what a provider adds to a prompt, such as its instructions for tools.
const INPUT_FLOOR: u64 = 4096;
const USUAL_OUTPUT: u64 = 32_000;
/// More than any model writes, and small enough for any ledger's sums.
const MOST_OUTPUT: u64 = 100_000_000;

/// A request that passed every check.
pub struct Cleared {
    pub model: String,
    /// The most tokens that it can use.
    pub reserve: Usage,
    pub body: Bytes,
}

/// What to log about a request that did not, and what to answer.
pub type Refusal = (String, Denial);

pub fn clear(
    route: &Route,
    body: Bytes,
    granted: &BTreeSet<ProviderTool>,
) -> Result<Cleared, Refusal> {
    let malformed = |why: String| ("a malformed model call".to_owned(), Denial::malformed(why));
    let unreadable = |error| malformed(format!("the request is not plain JSON: {error}"));
    let outline = outline::parse(&body).map_err(unreadable)?;
    let model = (route.model.as_deref().or(outline["model"].as_str()))
        .filter(|name| (1..outline::STRING_START).contains(&name.len()))
        .filter(|name| name.bytes().all(|b| (b' '..=b'~').contains(&b)))
        .ok_or_else(|| malformed("the request does not name a model".into()))?;
    if let Some((grant, name)) = screen::ungranted(model, &outline, granted) {
        let grant = if grant == ProviderTool::Mcp { "mcp" } else { "web" };
        let why = format!(
            "`{name}` would reach past the sandbox from the provider's side, \
             and `provider_tools` does not grant `{grant}`"
        );
        return Err((format!("the provider-side tool `{name}`"), Denial::forbidden(why)));
    }
    if in_background(&outline) {
        let why = "a call in the background reports no usage, so it cannot be metered";
        return Err(("a call in the background".into(), Denial::forbidden(why)));
    }
    let reserve = Usage {
        turns: 1,
        input: body.len() as u64 / BYTES_PER_TOKEN + INPUT_FLOOR,
        output: most_output(route.protocol, &outline),
        ..Usage::default()
    };
    let silent = route.protocol == Protocol::Chat
        && outline["stream"] == true
        && outline["stream_options"]["include_usage"] != true;
    let body = if silent { ask_for_usage(&body).map_err(unreadable)? } else { body };
    Ok(Cleared { model: model.to_owned(), reserve, body })
}

fn in_background(outline: &Value) -> bool {
    outline.as_object().into_iter().flatten().any(|(key, value)| {
        outline::fold(key) == "background" && !matches!(value, Value::Null | Value::Bool(false))
    })
}

fn most_output(protocol: Protocol, outline: &Value) -> u64 {
    let (settings, limits, copies): (_, &[&str], &[&str]) = match protocol {
        Protocol::Messages => (outline, &["max_tokens"], &[]),
        Protocol::Responses => (outline, &["max_output_tokens"], &[]),
        Protocol::Chat => (outline, &["max_tokens", "max_completion_tokens"], &["n"]),
        Protocol::Gemini => (
            outline.get("generationConfig").unwrap_or(&outline["generation_config"]),
            &["maxOutputTokens", "max_output_tokens"],
            &["candidateCount", "candidate_count"],
        ),
    };
    let largest = |keys: &[&str]| {
        keys.iter().filter_map(|key| settings[key].as_u64()).filter(|count| *count > 0).max()
    };
    let each = largest(limits).unwrap_or(USUAL_OUTPUT);
    each.saturating_mul(largest(copies).unwrap_or(1)).min(MOST_OUTPUT)
}

/// A chat stream reports usage only on request. The other fields keep their bytes and order.
fn ask_for_usage(body: &[u8]) -> serde_json::Result<Bytes> {
    let mut fields: IndexMap<String, &RawValue> = serde_json::from_slice(body)?;
    let sent = fields.get("stream_options").map_or("null", |options| options.get());
    let mut options = serde_json::from_str::<Option<Map<_, _>>>(sent)?.unwrap_or_default();
    options.insert("include_usage".into(), true.into());
    let options = to_raw_value(&options)?;
    fields.insert("stream_options".into(), &options);
    Ok(serde_json::to_vec(&fields)?.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_output_reserve_is_the_requests_own_limit_for_every_copy() {
        for (protocol, body, most) in [
            (Protocol::Messages, r#"{"max_tokens": 100}"#, 100),
            (Protocol::Responses, r#"{"max_output_tokens": 100}"#, 100),
            (Protocol::Responses, r#"{"max_tokens": 1}"#, USUAL_OUTPUT),
            (Protocol::Chat, r#"{"max_tokens": 1, "max_completion_tokens": 100, "n": 3}"#, 300),
            (Protocol::Chat, r#"{"max_tokens": -1, "n": 0}"#, USUAL_OUTPUT),
            (Protocol::Chat, r#"{"max_tokens": 18446744073709551615, "n": 2}"#, MOST_OUTPUT),
            (Protocol::Gemini, r#"{"generationConfig": {"maxOutputTokens": 100}}"#, 100),
            (Protocol::Gemini, r#"{"generation_config": {"candidate_count": 2}}"#, 64_000),
        ] {
            let outline = outline::parse(body.as_bytes()).unwrap();
            assert_eq!(most_output(protocol, &outline), most, "{body}");
        }
    }
}
