//! Tells a provider's trouble from a request's own fault, and how long the trouble will last.

use std::time::{Duration, SystemTime};

use serde_json::Value;

/// The longest wait that is left to the agent's own retries, and the pause after they fail.
const SHORT_PAUSE: Duration = Duration::from_mins(1);
const QUOTA_PAUSE: Duration = Duration::from_mins(5);
const LONGEST_PAUSE: Duration = Duration::from_hours(24);

/// Words of an account that has run dry. Anthropic sends some of them with status 400.
const SPENT: [&str; 5] = [
    "insufficient_quota",
    "credit balance is too low",
    "billing_hard_limit",
    "spend_limit",
    "api usage limits",
];
/// Words of a rate limit that calls itself a quota, as Gemini's do.
const BRIEF_QUOTA: [&str; 3] = ["perminute", "per minute", "check quota"];
/// Gemini refuses a key with status 400.
const BAD_KEY: &str = "api_key_invalid";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// The key is refused, which only a person can mend.
    Key,
    /// No retry will help before this time has passed.
    Lasting(Duration),
    /// A retry may help. If several do not, this is the pause.
    Passing(Duration),
}

impl Trouble {
    /// A connection that failed or ended early.
    pub const CONNECTION: Self = Self::Passing(SHORT_PAUSE);

    /// `None` if the request itself is at fault.
    pub fn of_status(status: u16, retry_after: Option<Duration>, body: &str) -> Option<Self> {
        let body = body.to_ascii_lowercase();
        let says = |words: &[&str]| words.iter().any(|word| body.contains(word));
        let quota = says(&["quota"]) && !says(&BRIEF_QUOTA) && retry_after.is_none();
        let lasting = Some(Self::Lasting(retry_after.unwrap_or(QUOTA_PAUSE)));
        match status {
            401 | 403 => Some(Self::Key),
            400 if says(&[BAD_KEY]) => Some(Self::Key),
            402 => lasting,
            400 | 429 if says(&SPENT) => lasting,
            429 if quota || says(&["perday"]) => lasting,
            300..400 | 408 | 429 | 500.. => match retry_after.unwrap_or(SHORT_PAUSE) {
                wait if wait > SHORT_PAUSE => lasting,
                wait => Some(Self::Passing(wait)),
            },
            _ => None,
        }
    }

    /// The same for an error inside an answer whose status was 200.
    pub fn of_event(error: &Value) -> Option<Self> {
        let kind = format!("{} {}", error["type"], error["code"]);
        let is = |words: &[&str]| words.iter().any(|word| kind.contains(word));
        let status = match error["code"].as_u64().and_then(|code| u16::try_from(code).ok()) {
            Some(code) => code,
            None if is(&["rate_limit", "slow_down"]) => 429,
            None if is(&["overloaded", "server_error", "api_error", "timeout_error"]) => 500,
            None => 400,
        };
        Self::of_status(status, None, &error.to_string())
    }
}

/// A `Retry-After` header, which holds seconds or a date.
pub fn retry_after(header: &str, now: SystemTime) -> Option<Duration> {
    let wait = match header.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
        Err(_) => httpdate::parse_http_date(header).ok()?.duration_since(now).ok()?,
    };
    (!wait.is_zero()).then_some(wait.min(LONGEST_PAUSE))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Trouble::{Key, Lasting, Passing};
    use super::*;

    #[test]
    fn a_status_and_its_body_tell_whose_fault_it_is_and_for_how_long() {
        let seconds = Duration::from_secs;
        let gemini = |id: &str| format!("You exceeded your current quota. quotaId: Requests{id}");
        for (status, wait, body, trouble) in [
            (400, None, "prompt is too long", None),
            (400, None, "unknown tool `quota`", None),
            (404, Some(600), "no such model", None),
            (401, None, "", Some(Key)),
            (403, None, "", Some(Key)),
            (400, None, r#"{"reason": "API_KEY_INVALID"}"#, Some(Key)),
            (402, None, "", Some(Lasting(QUOTA_PAUSE))),
            (400, None, "Your credit balance is too low", Some(Lasting(QUOTA_PAUSE))),
            (429, Some(9), r#"{"code": "insufficient_quota"}"#, Some(Lasting(seconds(9)))),
            (429, None, &gemini("PerDay"), Some(Lasting(QUOTA_PAUSE))),
            (429, None, &gemini(""), Some(Lasting(QUOTA_PAUSE))),
            (429, None, &gemini("PerMinute"), Some(Passing(SHORT_PAUSE))),
            (429, Some(7), "rate limit; ask for a quota increase", Some(Passing(seconds(7)))),
            (429, Some(60), "", Some(Passing(seconds(60)))),
            (503, Some(61), "", Some(Lasting(seconds(61)))),
            (529, None, "", Some(Passing(SHORT_PAUSE))),
        ] {
            let found = Trouble::of_status(status, wait.map(seconds), body);
            assert_eq!(found, trouble, "{status} {body}");
        }
    }

    #[test]
    fn an_error_in_a_stream_is_judged_like_a_status() {
        for (error, trouble) in [
            (json!({"type": "overloaded_error"}), Some(Passing(SHORT_PAUSE))),
            (json!({"code": "rate_limit_exceeded"}), Some(Passing(SHORT_PAUSE))),
            (json!({"code": 503}), Some(Passing(SHORT_PAUSE))),
            (json!({"code": "insufficient_quota"}), Some(Lasting(QUOTA_PAUSE))),
            (json!({"code": "context_length_exceeded"}), None),
        ] {
            assert_eq!(Trouble::of_event(&error), trouble, "{error}");
        }
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_and_at_most_a_day() {
        for (header, seconds) in [
            ("7", Some(7)),
            ("Thu, 01 Jan 1970 00:02:00 GMT", Some(120)),
            ("99999999999", Some(86_400)),
            ("0", None),
            ("-1", None),
            ("NaN", None),
            ("soon", None),
        ] {
            let found = retry_after(header, SystemTime::UNIX_EPOCH);
            assert_eq!(found, seconds.map(Duration::from_secs), "{header}");
        }
    }
}
