//! Reads other tools' files. One that cannot be parsed counts as empty: its own tool says why.

use andon_core::text;
use configparser::ini::{Ini, IniDefault};
use serde_json::Value;

pub(crate) fn json(source: &str) -> Value {
    serde_json::from_str(&text::plain(source)).unwrap_or_default()
}

pub(crate) fn toml(source: &str) -> Value {
    toml::from_str(&text::plain(source)).unwrap_or_default()
}

pub(crate) fn yaml(source: &str) -> Value {
    serde_saphyr::from_str(&text::plain(source)).unwrap_or_default()
}

/// An INI file by section and key. Keys before the first section are in `default`, and an
/// indented line goes on with the value above it.
pub(crate) fn ini(source: &str) -> Value {
    let mut dialect = IniDefault::default();
    dialect.delimiters = vec!['='];
    dialect.inline_comment_symbols = Some(Vec::new());
    dialect.multiline = true;
    let sections = Ini::new_from_defaults(dialect).read(text::plain(source));
    serde_json::to_value(sections.unwrap_or_default()).unwrap_or_default()
}

/// The strings of a list, or the lines of a string.
pub(crate) fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        Value::String(text) => text.lines().map(str::trim).filter(|l| !l.is_empty()).collect(),
        _ => Vec::new(),
    }
}

/// The entries of a table.
pub(crate) fn entries(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}
