//! The headers that cross the gateway. A name that ends in `-` stands for all that start with it.

use hyper::HeaderMap;
use hyper::header::HeaderValue;

/// No credential is here, and nothing that picks an account, a project or a route.
pub const TO_PROVIDER: &[&str] = &[
    "accept",
    "anthropic-beta",
    "anthropic-version",
    "openai-beta",
    "originator",
    "session-id",
    "thread-id",
    "user-agent",
    "x-app",
    "x-claude-code-session-id",
    "x-client-request-id",
    "x-codex-beta-features",
    "x-codex-turn-state",
    "x-goog-api-client",
    "x-openai-internal-codex-responses-lite",
    "x-session-affinity",
    "x-session-id",
    "x-stainless-",
];

pub const TO_JOB: &[&str] = &[
    "anthropic-ratelimit-",
    "content-type",
    "request-id",
    "retry-after",
    "retry-after-ms",
    "x-codex-turn-state",
    "x-ratelimit-",
    "x-request-id",
    "x-should-retry",
];

/// The headers that are `listed` and whose value is `safe`.
pub fn keep(
    headers: &HeaderMap,
    listed: &[&str],
    safe: impl Fn(&HeaderValue) -> bool,
) -> HeaderMap {
    let is_listed = |name: &str| {
        listed.iter().any(|entry| name == *entry || entry.ends_with('-') && name.starts_with(entry))
    };
    let kept = headers.iter().filter(|(name, value)| is_listed(name.as_str()) && safe(value));
    kept.map(|(name, value)| (name.clone(), value.clone())).collect()
}
