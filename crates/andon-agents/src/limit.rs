//! Recognises a provider's "come back later" where an agent passes it on as its answer.

/// A notice is a sentence or a small error object. A longer text is about something else.
const LONGEST_NOTICE: usize = 2000;

/// As runs of whole lower-case words.
const PHRASES: &[&str] = &[
    "credit balance is too low",
    "exceeded your current quota",
    "exhausted your capacity",
    "exhausted your daily quota",
    "hour limit reached",
    "insufficient credits",
    "insufficient quota",
    "out of credits",
    "out of extra usage",
    "quota exceeded",
    "quota exhausted",
    "rate limit error",
    "rate limit exceeded",
    "rate limit reached",
    "rate limited",
    "resource exhausted",
    "resource has been exhausted",
    "session limit reached",
    "too many requests",
    "usage limit",
    "usage limits",
    "weekly limit reached",
];

/// Whether `message` says that a quota, a balance or a rate limit has run out.
///
/// An agent that works on such matters uses the same words, so ask only about a job that used no
/// tokens and changed nothing.
pub fn is_limit_notice(message: &str) -> bool {
    if message.len() > LONGEST_NOTICE {
        return false;
    }
    let message = message.to_lowercase();
    let words: Vec<&str> =
        message.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let spaced = format!(" {} ", words.join(" "));
    // "You've hit your limit", with or without a word on which one.
    let hit_a_limit = words.iter().enumerate().any(|(at, word)| {
        *word == "limit"
            && matches!(
                words[..at],
                [.., "hit" | "reached", "your"] | [.., "hit" | "reached", "your" | "the" | "a", _]
            )
    });
    hit_a_limit || PHRASES.iter().any(|phrase| spaced.contains(&format!(" {phrase} ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notices_are_told_from_answers() {
        for (message, is_notice) in [
            ("Claude AI usage limit reached|1760000000", true),
            ("You’ve hit your limit · resets 3pm (UTC)", true),
            ("You've hit your weekly limit", true),
            ("5-hour limit reached ∙ resets 2am", true),
            ("Quota exceeded for quota metric 'Requests'", true),
            ("Credit balance is too low", true),
            (r#"API Error: 429 {"type":"rate_limit_error"}"#, true),
            ("You hit a rate limit. Try again later.", true),
            ("status: RESOURCE_EXHAUSTED", true),
            ("", false),
            ("Nothing needs to change.", false),
            ("The rate limiter is already correct.", false),
            ("An accurate limited test exists already.", false),
            ("The loop stops when it has reached the limit.", false),
        ] {
            assert_eq!(is_limit_notice(message), is_notice, "{message}");
        }
        assert!(!is_limit_notice(&format!("{} quota exceeded", "A long report. ".repeat(200))));
    }
}
