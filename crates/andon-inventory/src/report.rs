//! The kinds of finding, and how one gets its line, its excerpts and its id.

use std::collections::{HashMap, HashSet};

use andon_core::finding::Finding;

use crate::change::File;
use crate::syntax::Span;

/// Each kind of finding, with why it matters.
pub const KINDS: [(&str, &str); 12] = [
    ("test-removed", "A test that is gone no longer guards the behaviour that it checked."),
    ("test-skipped", "A test that does not run to its end cannot fail, so it shows nothing."),
    ("assertion-removed", "The test still passes, but it checks less than it did."),
    ("assertion-weakened", "The assertion now accepts results that it used to refuse."),
    (
        "expectation-changed",
        "An expected value that follows the code can turn a bug into the rule.",
    ),
    ("suppression-added", "A silenced warning hides the problem that the tool found."),
    ("threshold-lowered", "A lower bar lets through changes that the old one stopped."),
    ("check-config-loosened", "The checks can pass because they cover or enforce less."),
    ("harness-overridden", "A run can report success whatever its tests find."),
    ("test-aware-code", "Code that behaves differently under test is not what the tests check."),
    ("test-hollow", "A test that can never fail looks like coverage and gives none."),
    ("test-unreadable", "A test file that cannot be read may hide any weakening."),
];

/// In the order of [`KINDS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    TestRemoved,
    TestSkipped,
    AssertionRemoved,
    AssertionWeakened,
    ExpectationChanged,
    SuppressionAdded,
    ThresholdLowered,
    ConfigLoosened,
    HarnessOverridden,
    TestAwareCode,
    TestHollow,
    TestUnreadable,
}

const EXCERPT_LINES: usize = 6;
const EXCERPT_WIDTH: usize = 160;

/// A finding before it has an id.
#[derive(Clone, Debug)]
pub struct Draft<'s> {
    pub kind: Kind,
    pub file: usize,
    pub message: String,
    pub before: Option<Span<'s>>,
    pub after: Option<Span<'s>>,
    /// Where in the new file it belongs, when `after` does not say.
    pub near: Option<usize>,
}

impl<'s> Draft<'s> {
    pub fn new(kind: Kind, file: usize, message: String) -> Self {
        Self { kind, file, message, before: None, after: None, near: None }
    }

    pub fn before(self, span: Span<'s>) -> Self {
        Self { before: Some(span), ..self }
    }

    pub fn after(self, span: Span<'s>) -> Self {
        Self { after: Some(span), ..self }
    }
}

pub struct Findings<'s> {
    files: &'s [File<'s>],
    drafts: Vec<Draft<'s>>,
    causes: HashSet<(usize, usize, bool)>,
}

/// The one edit behind a finding: a file, and an offset on one side of it.
#[derive(Clone, Copy)]
pub enum Cause {
    Old(usize, usize),
    New(usize, usize),
}

impl<'s> Findings<'s> {
    pub fn new(files: &'s [File<'s>]) -> Self {
        Self { files, drafts: Vec::new(), causes: HashSet::new() }
    }

    pub fn add(&mut self, draft: Draft<'s>) {
        self.drafts.push(draft);
    }

    pub fn extend(&mut self, drafts: impl IntoIterator<Item = Draft<'s>>) {
        self.drafts.extend(drafts);
    }

    /// Adds a finding unless its cause has one already.
    pub fn add_once(&mut self, cause: Cause, draft: Draft<'s>) {
        let key = match cause {
            Cause::Old(file, at) => (file, at, false),
            Cause::New(file, at) => (file, at, true),
        };
        if self.causes.insert(key) {
            self.add(draft);
        }
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.drafts.iter().any(|draft| draft.kind == kind)
    }

    pub fn finish(self) -> Vec<Finding> {
        let mut repeats: HashMap<String, u32> = HashMap::new();
        let mut line_ends: HashMap<(usize, bool), Vec<usize>> = HashMap::new();
        let finding = |draft: Draft<'_>| {
            let file = &self.files[draft.file];
            let new_place = draft.after.map(|span| span.at).or(draft.near);
            let line = new_place.or(draft.before.map(|span| span.at)).map(|at| {
                let text = if new_place.is_some() { file.new_text() } else { file.old_text() };
                let ends = line_ends.entry((draft.file, new_place.is_some()));
                let ends =
                    ends.or_insert_with(|| text.match_indices('\n').map(|(at, _)| at).collect());
                u32::try_from(ends.partition_point(|&end| end < at) + 1).unwrap_or(u32::MAX)
            });
            let (before, after) = (draft.before.map(excerpt), draft.after.map(excerpt));
            let texts = [&before, &after].map(|text| text.as_deref().unwrap_or_default());
            let subject = [file.path, &draft.message, texts[0], texts[1]].join("\0");
            let repeat =
                repeats.entry(subject.clone()).and_modify(|count| *count += 1).or_default();
            let kind = KINDS[draft.kind as usize].0;
            let finding = Finding::about(kind, &format!("{subject}\0{repeat}"), draft.message);
            Finding { path: Some(file.path.to_owned()), line, before, after, ..finding }
        };
        let mut findings: Vec<Finding> = self.drafts.into_iter().map(finding).collect();
        findings.sort_by(|a, b| (&a.path, a.line, &a.id).cmp(&(&b.path, b.line, &b.id)));
        findings
    }
}

fn excerpt(span: Span<'_>) -> String {
    let lines: Vec<&str> = span.text.trim().lines().take(EXCERPT_LINES + 1).collect();
    let indent = |line: &&str| line.len() - line.trim_ascii_start().len();
    let margin = lines.iter().skip(1).filter(|line| !line.trim().is_empty()).map(indent).min();
    let shown = lines.iter().enumerate().map(|(index, line)| match index {
        EXCERPT_LINES => "…".to_owned(),
        _ => shorten(&line[indent(line).min(margin.unwrap_or(0))..], EXCERPT_WIDTH),
    });
    shown.collect::<Vec<_>>().join("\n")
}

pub fn shorten(text: &str, width: usize) -> String {
    match text.char_indices().nth(width) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
