//! Reads the files of package managers. A parser's error is dropped, since it may quote a line
//! that holds a credential.

use andon_core::snapshot::Snapshot;
use andon_core::text;
use anyhow::Result;
use roxmltree::{Document, Node, ParsingOptions};
use serde_json::Value;

/// The largest manifest or lock file that is parsed.
const SIZE_LIMIT: usize = 32 << 20;

/// Why a file cannot be read, as the end of a sentence about the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unreadable(pub &'static str);

pub type Parsed<T> = Result<T, Unreadable>;

/// The text of a file, if there is one.
pub fn load(files: &dyn Snapshot, path: &str) -> Result<Option<Parsed<String>>> {
    Ok(files.read(path)?.map(|bytes| {
        if bytes.len() > SIZE_LIMIT {
            return Err(Unreadable("is larger than the limit of 32 MiB"));
        }
        Ok(text::plain(&String::from_utf8_lossy(&bytes)))
    }))
}

pub fn json(text: &str) -> Parsed<Value> {
    serde_json::from_str(text).map_err(|_| Unreadable("cannot be read as JSON"))
}

pub fn toml(text: &str) -> Parsed<Value> {
    toml::from_str(text).map_err(|_| Unreadable("cannot be read as TOML"))
}

/// The documents of a YAML file. pnpm may write two into its lock file.
pub fn yaml(text: &str) -> Parsed<Vec<Value>> {
    serde_saphyr::from_multiple(text).map_err(|_| Unreadable("cannot be read as YAML"))
}

pub fn xml(text: &str) -> Parsed<Document<'_>> {
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    Document::parse_with_options(text, options).map_err(|_| Unreadable("cannot be read as XML"))
}

/// Views of a value that are empty when it has another shape.
pub trait Shape {
    fn pairs(&self) -> impl Iterator<Item = (&str, &Value)>;
    fn items(&self) -> impl Iterator<Item = &Value>;

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.items().filter_map(Value::as_str)
    }

    fn text(&self) -> String;
}

impl Shape for Value {
    fn pairs(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
    }

    fn items(&self) -> impl Iterator<Item = &Value> {
        self.as_array().into_iter().flatten()
    }

    fn text(&self) -> String {
        self.as_str().unwrap_or_default().to_owned()
    }
}

/// The text of the element `name` directly in `node`.
pub fn field<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.children().find(|child| child.has_tag_name(name))?.text().map(str::trim)
}

/// The line on which `name` first stands whole, and not as a part of a longer name. A key or a
/// quoted value goes before a mention in prose.
pub fn line_of(text: &str, name: &str) -> Option<u32> {
    let in_name = |c: char| c.is_alphanumeric() || "-_".contains(c);
    let places = || text.match_indices(name).map(|(start, _)| (&text[..start], start + name.len()));
    let whole = || {
        places().filter(|(before, end)| {
            !before.ends_with(in_name) && !text[*end..].starts_with(in_name)
        })
    };
    let (before, _) = whole()
        .find(|(before, _)| before.ends_with(['\n', '\t', '"', '\'', '>']))
        .or_else(|| whole().next())?;
    u32::try_from(before.matches('\n').count() + 1).ok()
}
