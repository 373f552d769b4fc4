//! The one reader of the YAML that users write. Its errors name the file, the line and the key.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::Error;

use crate::problem::{Problem, nearest};
use crate::text;

/// The largest YAML file that is read.
pub const SIZE_LIMIT: usize = 1 << 20;

/// The parser's words for the usual slips, and a person's.
const PLAIN_WORDS: [(&str, &str); 5] = [
    ("expected sequence", "expected a list, such as `[a, b]`"),
    ("expected mapping", "expected keys and values, such as `{ run: make test }`"),
    ("nonzero u32", "expected a whole number of 1 or more"),
    ("invalid u64", "expected a whole number"),
    ("invalid floating point", "expected a plain number, such as 5 or 0.5"),
];

/// Reads `bytes`, the content of `file`. A file with only comments reads as an empty mapping.
pub fn parse<T: DeserializeOwned + JsonSchema>(file: &str, bytes: &[u8]) -> Result<T, Problem> {
    let source = decode(file, bytes)?;
    let is_blank =
        source.lines().all(|line| matches!(line.trim().chars().next(), None | Some('#')));
    serde_saphyr::from_str(if is_blank { "{}" } else { &source })
        .map_err(|error| explain::<T>(file, &source, error.without_snippet()))
}

/// The text of a file that a user wrote.
pub fn decode(file: &str, bytes: &[u8]) -> Result<String, Problem> {
    if bytes.len() > SIZE_LIMIT {
        return Err(Problem::usage(format!("{file}: the file is larger than the limit of 1 MiB")));
    }
    std::str::from_utf8(bytes).map(text::plain).map_err(|error| {
        Problem::usage(format!("{file}: the file is not UTF-8 text ({error})"))
            .hint("save it again as UTF-8")
    })
}

/// The number of the first line that has `word` as a key or a value, for an error that is only
/// found after parsing.
pub fn line_of(source: &str, word: &str) -> usize {
    let has_word = |line: &str| words(line.split('#').next().unwrap_or(line)).any(|w| w == word);
    source.lines().position(has_word).map_or(1, |index| index + 1)
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"_-/".contains(c)).filter(|w| !w.is_empty())
}

// The source line is never quoted: a key pasted into the wrong place must not reach a log.
fn explain<T: JsonSchema>(file: &str, source: &str, error: &Error) -> Problem {
    let as_index = |number: u64| usize::try_from(number).unwrap_or(1).max(1);
    let (line, column) =
        error.location().map_or((1, 1), |at| (as_index(at.line()), as_index(at.column())));
    if let Error::SerdeUnknownField { field, expected, .. } = error {
        let problem = Problem::usage(format!("{file}:{line}: unknown key `{field}`"));
        let schema = schemars::schema_for!(T).to_value();
        return match (parent_of(field, &schema, &schema, ""), nearest(field, expected)) {
            (Some(parent), _) if parent.is_empty() => {
                problem.hint(format!("`{field}` belongs at the top level, with no indentation"))
            }
            (Some(parent), None) => problem.hint(format!("`{field}` belongs under `{parent}`")),
            _ => problem.suggest(field, expected.iter().copied()),
        };
    }
    let rendered = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    let message = rendered.rsplit_once(" at line ").map_or(rendered.as_str(), |(text, _)| text);
    let plainer = PLAIN_WORDS.iter().find(|(jargon, _)| message.contains(jargon));
    let message = plainer.map_or(message, |(_, plain)| plain);
    Problem::usage(match key_before(source, line, column) {
        Some(key) => format!("{file}:{line}: `{key}`: {message}"),
        None => format!("{file}:{line}: {message}"),
    })
}

/// The key at this place, or the one that the value there belongs to.
fn key_before(source: &str, line: usize, column: usize) -> Option<String> {
    let lines: Vec<&str> = source.lines().take(line).collect();
    let (last, above) = lines.split_last()?;
    let before: String = last.chars().take(column - 1).collect();
    let here = words(&last[before.len()..])
        .next()
        .filter(|word| last[before.len()..].starts_with(&format!("{word}:")));
    let last_key = |text: &str| {
        let (keys, _) = text.rsplit_once(": ").or_else(|| text.trim_end().split_once(':'))?;
        words(keys).next_back().map(str::to_owned)
    };
    let indent = |text: &str| text.len() - text.trim_start_matches([' ', '-']).len();
    here.map(str::to_owned).or_else(|| last_key(&before)).or_else(|| {
        let opens = |text: &&&str| indent(text) < indent(last) && text.trim_end().ends_with(':');
        above.iter().rev().find(opens).and_then(|text| last_key(text))
    })
}

/// The dotted path of the mapping that has `key`, if the schema knows the key anywhere.
fn parent_of(key: &str, node: &Value, root: &Value, path: &str) -> Option<String> {
    let below =
        |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    if let Some(pointer) = node["$ref"].as_str() {
        return parent_of(key, root.pointer(pointer.trim_start_matches('#'))?, root, path);
    }
    if node["properties"].get(key).is_some() {
        return Some(path.to_owned());
    }
    let named = node["properties"].as_object().into_iter().flatten();
    named
        .map(|(name, child)| (child, below(name)))
        .chain(node.get("additionalProperties").map(|child| (child, below("NAME"))))
        .chain(node.get("items").map(|child| (child, path.to_owned())))
        .find_map(|(child, path)| parent_of(key, child, root, &path))
}
