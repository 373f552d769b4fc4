//! Keeps outside text as data: in prompts, in terminals and within size limits.

use std::borrow::Cow;

use crate::id::short_digest;

/// Wraps outside text for a prompt. The closing tag derives from the text, so the text cannot
/// contain it.
pub fn fence(label: &str, text: &str) -> String {
    let tag = format!("{label}-{}", short_digest([text]));
    format!("<{tag}>\n{}\n</{tag}>", text.trim_end())
}

/// Spells out control and direction characters, so that a terminal shows them and obeys none.
pub fn printable(text: &str) -> Cow<'_, str> {
    let obeyed = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(obeyed) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if obeyed(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    Cow::Owned(shown)
}

/// Cuts the middle out of text that is longer than `limit` bytes, and marks the cut.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    let head = text.floor_char_boundary(limit / 4);
    let tail = text.ceil_char_boundary(text.len() - (limit - limit / 4));
    Cow::Owned(format!("{}\n[... {} bytes cut ...]\n{}", &text[..head], tail - head, &text[tail..]))
}

/// The first line that says something, shortened to `width` characters.
pub fn headline(text: &str, width: usize) -> String {
    let line = text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
    if line.chars().nth(width).is_none() {
        return line.to_owned();
    }
    line.chars().take(width.saturating_sub(1)).chain(['…']).collect()
}

/// "1 file", "2 files".
pub fn count<N: std::fmt::Display>(number: N, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// Text as an editor saved it, without its byte order mark and with plain line ends.
pub fn plain(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}
