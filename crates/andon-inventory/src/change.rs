//! The texts of a changed file, and what the diff as a whole says about names.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use andon_core::snapshot::{Diff, Snapshot};
use andon_core::text;
use anyhow::Result;

use crate::language::{Family, Language};
use crate::paths::{is_foreign, is_test_path};
use crate::syntax::Span;
use crate::words::{among, identifiers};
use crate::{config, golden};

/// The largest file that is read, in bytes.
pub const MAX_SIZE: u64 = 1 << 20;

#[derive(Debug, PartialEq, Eq)]
pub enum Content {
    Absent,
    /// It exists, but no check lives in a file of its kind.
    NotRead,
    TooLarge(u64),
    Text(String),
}

impl Content {
    fn read(side: &dyn Snapshot, path: &str, is_wanted: bool) -> Result<Self> {
        Ok(match side.size(path)? {
            None => Self::Absent,
            Some(_) if !is_wanted => Self::NotRead,
            Some(bytes) if bytes > MAX_SIZE => Self::TooLarge(bytes),
            Some(_) => {
                let bytes = side.read(path)?.unwrap_or_default();
                Self::Text(text::plain(&String::from_utf8_lossy(&bytes)))
            }
        })
    }

    fn text(&self) -> &str {
        if let Self::Text(text) = self { text } else { "" }
    }
}

pub struct File<'s> {
    pub path: &'s str,
    pub language: Option<&'static Language>,
    pub is_test: bool,
    pub old: Content,
    pub new: Content,
}

impl<'s> File<'s> {
    pub fn read(diff: Diff<'_>, path: &'s str) -> Result<Self> {
        let language = Language::of(path).filter(|_| !is_foreign(path));
        let is_test = is_test_path(path);
        let is_wanted =
            language.is_some() || is_test || config::is_config(path) || golden::is_recorded(path);
        let (old, new) = (
            Content::read(diff.base, path, is_wanted)?,
            Content::read(diff.head, path, is_wanted)?,
        );
        Ok(Self { path, language, is_test, old, new })
    }

    pub fn old_text(&self) -> &str {
        self.old.text()
    }

    pub fn new_text(&self) -> &str {
        self.new.text()
    }

    pub fn is_added(&self) -> bool {
        self.old == Content::Absent
    }

    pub fn is_deleted(&self) -> bool {
        self.new == Content::Absent
    }

    pub fn removed_lines(&self) -> Vec<Span<'_>> {
        lines_only_in(self.old_text(), self.new_text())
    }

    pub fn added_lines(&self) -> Vec<Span<'_>> {
        lines_only_in(self.new_text(), self.old_text())
    }
}

pub fn lines(text: &str) -> impl Iterator<Item = Span<'_>> {
    text.split_inclusive('\n').scan(0, |at, line| {
        Some(Span { at: std::mem::replace(at, *at + line.len()), text: line.trim() })
    })
}

/// The lines that `text` has more often than `other`, whatever their order and indentation.
fn lines_only_in<'s>(text: &'s str, other: &'s str) -> Vec<Span<'s>> {
    let shared = lines(text).zip(lines(other)).take_while(|(a, b)| a.text == b.text).count();
    let mut counts: HashMap<&str, usize> = HashMap::new();
    for line in lines(other).skip(shared) {
        *counts.entry(line.text).or_default() += 1;
    }
    let is_surplus = |line: &Span<'s>| match counts.get_mut(line.text) {
        Some(count) if *count > 0 => {
            *count -= 1;
            false
        }
        _ => !line.text.is_empty(),
    };
    lines(text).skip(shared).filter(is_surplus).collect()
}

pub struct Context<'s> {
    pub files: &'s [File<'s>],
    names: OnceLock<Names<'s>>,
    /// The lines of the runners' settings that leave tests out by their labels.
    pub deselection: String,
}

#[derive(Default)]
struct Names<'s> {
    /// Declared on a removed line, and nowhere in that file now.
    retired: HashSet<&'s str>,
    introduced: HashSet<&'s str>,
    /// On a removed line, and nowhere in that file now.
    vanished: HashSet<&'s str>,
    /// On a changed line outside the tests.
    edited: HashSet<&'s str>,
}

impl<'s> Context<'s> {
    pub fn new(files: &'s [File<'s>]) -> Self {
        Self { files, names: OnceLock::new(), deselection: String::new() }
    }

    fn names(&self) -> &Names<'s> {
        self.names.get_or_init(|| {
            let mut names = Names::default();
            for file in self.files.iter().filter(|file| file.language.is_some()) {
                let (removed, added) = (file.removed_lines(), file.added_lines());
                let remaining: HashSet<&str> = identifiers(file.new_text()).collect();
                // Rust declares every field, and keeps its tests in the same file.
                let builds_records = !file.is_test
                    && file.language.is_some_and(|language| language.family != Family::Rust);
                let declared = |line: &Span<'s>| {
                    declared(line.text)
                        .into_iter()
                        .chain(fields(line.text).filter(move |_| builds_records))
                };
                let undeclared = removed.iter().flat_map(declared);
                names.retired.extend(undeclared.filter(|name| !remaining.contains(name)));
                let used = removed.iter().flat_map(|line| identifiers(line.text));
                names.vanished.extend(used.filter(|name| !remaining.contains(name)));
                names.introduced.extend(added.iter().flat_map(declared));
                if !file.is_test {
                    names.edited.extend(
                        removed.iter().chain(&added).flat_map(|line| identifiers(line.text)),
                    );
                }
            }
            names
        })
    }

    /// Whether the diff takes away the declaration of one name and declares the other.
    pub fn is_renamed(&self, old: &str, new: &str) -> bool {
        self.names().retired.contains(old) && self.names().introduced.contains(new)
    }

    /// The same for two names in lower case and without underscores.
    pub fn is_renamed_loosely(&self, old: &str, new: &str) -> bool {
        let has = |names: &HashSet<&str>, wanted| {
            names.iter().any(|name| name.replace('_', "").eq_ignore_ascii_case(wanted))
        };
        has(&self.names().retired, old) && has(&self.names().introduced, new)
    }

    /// Whether two texts are the same once renamed symbols are allowed for.
    pub fn reads_the_same(&self, old: &str, new: &str) -> bool {
        let is_mark = |c: &char| !c.is_alphanumeric() && *c != '_';
        old == new
            || old.chars().filter(is_mark).eq(new.chars().filter(is_mark))
                && identifiers(old).count() == identifiers(new).count()
                && identifiers(old)
                    .zip(identifiers(new))
                    .all(|(a, b)| a == b || self.is_renamed(a, b))
    }

    pub fn has_vanished(&self, name: &str) -> bool {
        self.names().vanished.contains(name)
    }

    pub fn is_edited(&self, name: &str) -> bool {
        self.names().edited.contains(name)
    }

    /// Whether a text is new in a changed file other than this one.
    pub fn is_added_elsewhere(&self, text: &str, file: usize) -> bool {
        let gained = |other: &File<'_>| {
            other.new_text().matches(text).count() > other.old_text().matches(text).count()
        };
        self.files
            .iter()
            .enumerate()
            .any(|(index, other)| index != file && other.is_test && gained(other))
    }

    /// The added file that has exactly what a deleted one had.
    pub fn moved_to(&self, old: &File<'s>) -> Option<&'s File<'s>> {
        let has_same_text = |new: &&File<'s>| new.is_added() && new.new == old.old;
        self.files.iter().find(has_same_text).filter(|_| !old.old_text().is_empty())
    }
}

/// The names that a line may declare.
fn declared(line: &str) -> Vec<&str> {
    let keywords = "fn def class struct enum type const func function interface record let var \
        static pub public private protected internal export trait mod";
    let mut names: Vec<&str> =
        identifiers(line.split(['=', '"', '\'']).next().unwrap_or_default()).collect();
    if !names.first().is_some_and(|first| among(first, keywords)) {
        names.truncate(1);
    }
    names.retain(|name| !name.starts_with(|c: char| c.is_ascii_digit()));
    names
}

/// The fields that a line names in a record such as `{ from: 1, to: 2 }`, which declares them.
fn fields(line: &str) -> impl Iterator<Item = &str> {
    let record = line.split_once('{').map_or("", |(_, record)| record);
    record.split(['{', ',', ';']).filter_map(|item| {
        let key = item.split_once([':', '='])?.0.trim();
        identifiers(key).next().filter(|name| *name == key)
    })
}
