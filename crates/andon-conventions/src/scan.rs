//! Finds every violation in one version of one file. Comments such as `ast-grep-ignore` have no say.

use std::ops::Range;

use andon_core::finding::Level;
use andon_core::id::short_digest;
use andon_core::snapshot::Snapshot;
use andon_core::text::{headline, plain};
use anyhow::Result;
use ast_grep_config::Severity;
use ast_grep_core::tree_sitter::StrDoc;
use ast_grep_language::{LanguageExt, SupportLang};

use crate::rules::Rule;

const SIZE_LIMIT: u64 = 1 << 20;
/// ast-grep recurses over the tree.
const DEPTH_LIMIT: u32 = 500;
const EXCERPT_WIDTH: usize = 200;
const MESSAGE_WIDTH: usize = 1000;
/// How far to either side of a match its line counts as its surroundings.
const SURROUNDINGS: usize = 200;

type Node<'tree> = ast_grep_core::Node<'tree, StrDoc<SupportLang>>;

pub struct Violation<'a> {
    pub rule: &'a Rule,
    pub path: &'a str,
    /// The same wherever the code stands and however it is formatted.
    pub shape: String,
    /// The same for the rest of its line. It tells which of two equal violations is the new one.
    pub surroundings: String,
    pub line: Option<u32>,
    pub message: String,
    pub excerpt: String,
}

pub fn level(rule: &Rule) -> Level {
    if rule.severity == Severity::Error { Level::Error } else { Level::Note }
}

/// The violations in order of place, or why the file cannot be checked.
pub fn scan<'a>(
    files: &dyn Snapshot,
    path: &'a str,
    rules: &[&'a Rule],
) -> Result<Result<Vec<Violation<'a>>, &'static str>> {
    if files.size(path)?.is_some_and(|size| size > SIZE_LIMIT) {
        return Ok(Err("is larger than the limit of 1 MiB"));
    }
    let (Some(bytes), Some(first)) = (files.read(path)?, rules.first()) else {
        return Ok(Ok(Vec::new()));
    };
    if bytes.contains(&0) {
        return Ok(Err("is not UTF-8 text"));
    }
    let source = plain(&String::from_utf8_lossy(&bytes));
    let tree = first.language.ast_grep(&source);
    let Some(comments) = comments(&tree.root()) else {
        return Ok(Err("nests deeper than the limit of 500 levels"));
    };
    let mut violations = Vec::new();
    for rule in rules {
        for found in tree.root().find_all(&rule.matcher) {
            let place = found.range();
            let reasons = [rule.get_message(&found), rule.note.clone().unwrap_or_default()];
            let reasons = reasons.iter().flat_map(|reason| reason.split_whitespace());
            violations.push(Violation {
                rule,
                path,
                shape: essence(&source, identity(&found), &comments),
                surroundings: essence(&source, line_around(&source, place.start), &comments),
                line: u32::try_from(found.start_pos().line() + 1).ok(),
                message: format!(
                    "{}: {}",
                    rule.id,
                    headline(&reasons.collect::<Vec<_>>().join(" "), MESSAGE_WIDTH)
                ),
                excerpt: headline(&source[place], EXCERPT_WIDTH),
            });
        }
    }
    violations.sort_by_key(|violation| violation.line);
    Ok(Ok(violations))
}

/// The places of the comments in order, unless the tree is too deep.
fn comments(root: &Node) -> Option<Vec<Range<usize>>> {
    let mut comments = Vec::new();
    let mut cursor = root.get_inner_node().walk();
    let mut depth = 0;
    while depth <= DEPTH_LIMIT {
        let is_comment = cursor.node().kind().ends_with("comment");
        if is_comment {
            comments.push(cursor.node().byte_range());
        }
        if !is_comment && cursor.goto_first_child() {
            depth += 1;
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return Some(comments);
            }
            depth -= 1;
        }
    }
    None
}

/// A function or a class is the same violation while its heading stays, whatever its body becomes.
fn identity(node: &Node) -> Range<usize> {
    let body = node.field("name").and(node.field("body"));
    node.range().start..body.map_or(node.range().end, |body| body.range().start)
}

fn line_around(source: &str, at: usize) -> Range<usize> {
    let start = source.floor_char_boundary(at.saturating_sub(SURROUNDINGS));
    let end = source.floor_char_boundary(at + SURROUNDINGS);
    source[start..at].rfind('\n').map_or(start, |line_end| start + line_end)
        ..source[at..end].find('\n').map_or(end, |line_end| at + line_end)
}

/// A digest of the code without what a formatter adds or takes, and without the comments in it.
fn essence(source: &str, place: Range<usize>, comments: &[Range<usize>]) -> String {
    let later = &comments[comments.partition_point(|comment| comment.start <= place.start)..];
    let mut code = String::new();
    let mut start = place.start;
    for comment in later.iter().take_while(|comment| comment.end <= place.end) {
        code.push_str(&source[start..comment.start]);
        start = comment.end;
    }
    code.push_str(&source[start..place.end]);
    code.retain(|c| !c.is_whitespace() && !",;(){}'\"".contains(c));
    short_digest([code])
}
