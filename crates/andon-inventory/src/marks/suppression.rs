//! Comments and attributes that silence a linter, a type checker or a coverage tool.

use super::Mark;
use crate::code::{Code, Token};
use crate::report::Kind;
use crate::syntax::{Role, Syntax};
use crate::words::{Words, among, mentions, starts_with_any};

/// Directives of one word.
const DIRECTIVES: &str = "noqa nolint nosec nosonar nosemgrep nopmd noinspection nocover nocov";
/// A directive of several words names a tool and then says one of these.
const VERBS: &str = "disable ignore off skip suppress exclude expect nocheck noqa no allow file";
const TOOLS: &str = "eslint tslint oxlint biome deno ts flow jshint stylelint istanbul c8 v8 node \
    type mypy pyright pyre pytype pyrefly ty pylint ruff flake8 pragma coverage lint revive \
    staticcheck gosec checkstyle resharper stryker lcov grcov cov codeql nullable gocyclo re";
const ATTRIBUTES: &str = "SuppressWarnings SuppressFBWarnings SuppressMessage SuppressLint \
    UnconditionalSuppressMessage ExcludeFromCodeCoverage Generated no_type_check no_coverage";

/// Whether a line in lower case could hold a suppression.
pub fn is_hinted(line: &str) -> bool {
    mentions(line, DIRECTIVES)
        || mentions(
            line,
            "disable ignore suppress exclu nocheck allow( expect-error [expect( pragma :off coverage _excl generated no_type_check tarpaulin mutants pyright: mypy:",
        )
}

pub fn find<'s>(syntax: &Syntax<'s>, is_test: bool) -> Vec<Mark<'s>> {
    let mut marks = Vec::new();
    let mut silences = |tool: &str, rules: Vec<String>, at: usize| {
        for rule in if rules.is_empty() { vec![String::new()] } else { rules } {
            let what = if rule.is_empty() { "a check".to_owned() } else { format!("`{rule}`") };
            let message = format!("a new suppression silences {what}");
            marks.push(
                Mark::new(Kind::SuppressionAdded, tool, message, syntax.source, at).for_rule(&rule),
            );
        }
    };
    for comment in &syntax.comments {
        // In a test, an expected type error is the assertion.
        if !(is_test && comment.text.contains("@ts-expect-error")) {
            for (tool, rules) in parts(comment.text).filter_map(directive) {
                silences(&tool, rules, comment.at);
            }
        }
    }
    let mut protections = Vec::new();
    for node in syntax.root.descendants().filter(|node| node.role == Role::Attribute) {
        let code = syntax.code(node);
        let Some(link) = code.chain().pop() else { continue };
        let inner = if link.name == "cfg_attr" {
            link.arguments().into_iter().skip(1).collect()
        } else {
            vec![code]
        };
        for link in inner.into_iter().filter_map(|attribute| attribute.chain().pop()) {
            let arguments = link.inside.unwrap_or_default();
            let lints = || {
                arguments
                    .items()
                    .into_iter()
                    .filter(|item| item.keyed().is_none())
                    .map(|item| item.iter().map(Token::value).collect::<String>())
            };
            let is_crate_wide = syntax.tokens[..node.tokens.start]
                .iter()
                .rev()
                .nth(1)
                .is_some_and(|token| token.text == "!");
            match link.name {
                "allow" | "expect" => silences(
                    if is_crate_wide { "#![allow]" } else { "#[allow]" },
                    lints().collect(),
                    code[0].at,
                ),
                "coverage" if arguments.has("off") => {
                    silences("coverage(off)", Vec::new(), code[0].at);
                }
                "skip" if code.has("mutants tarpaulin") => silences("skip", Vec::new(), code[0].at),
                "cfg" if arguments.has("tarpaulin tarpaulin_include") => {
                    silences("cfg", Vec::new(), code[0].at);
                }
                "deny" | "forbid" | "warn" if is_crate_wide => {
                    let levels =
                        if link.name == "warn" { &["warn"][..] } else { &["deny", "warn"] };
                    protections.extend(lints().flat_map(|lint| {
                        levels.iter().map(move |level| (*level, lint.clone(), code[0].at))
                    }));
                }
                name if among(name, ATTRIBUTES) => {
                    let named = arguments
                        .items()
                        .into_iter()
                        .filter(|item| !item[0].text.eq_ignore_ascii_case("justification"));
                    silences(
                        name,
                        named.flat_map(Code::literals).map(String::from).collect(),
                        code[0].at,
                    );
                }
                _ => {}
            }
        }
    }
    let switches = syntax.comments.iter().filter(|comment| {
        comment.text.trim_matches(['/', '#', ' ']) == "@ts-check"
            || comment.text.contains("pyright: strict")
    });
    protections
        .extend(switches.map(|comment| ("switch", comment.text.trim().to_owned(), comment.at)));
    marks.extend(protections.into_iter().map(|(level, lint, at)| {
        Mark::new(
            Kind::ConfigLoosened,
            level,
            format!("`{lint}` is enforced less than before"),
            syntax.source,
            at,
        )
        .for_rule(&lint)
        .protecting()
    }));
    marks
}

/// The places in a comment where a tool looks for a directive. Python's look after every `#`, and
/// so does gosec. A compiler's directive does nothing inside a comment.
fn parts(comment: &str) -> impl Iterator<Item = &str> {
    let is_read = move |(index, part): &(usize, &str)| {
        comment.starts_with('#')
            || part.starts_with("nosec")
            || *index == 0
                && !starts_with_any(part.trim_start_matches(['/', '*']), "#pragma #nullable")
    };
    comment.split(" #").enumerate().filter(is_read).map(|(_, part)| part)
}

/// The tool and the rules of a comment that starts with a directive.
fn directive(comment: &str) -> Option<(String, Vec<String>)> {
    if comment.starts_with("///") || comment.starts_with("//!") {
        return None;
    }
    let text = comment
        .trim_start_matches(['/', '*', '#', '@', '$', ' ', '\t'])
        .trim_end_matches(['*', '/', ' ', '\n']);
    let text = text.split(" -- ").next()?.split(" //").next()?.lines().next()?;
    let mut pieces = text
        .split([' ', ':', '=', ',', '[', ']', '(', ')'])
        .filter(|piece| !piece.is_empty())
        .peekable();
    let first = pieces.next()?;
    let mut words = Words::of(first);
    if !among(&first.to_ascii_lowercase(), DIRECTIVES) {
        let is_joined = words.iter().count() > 1 || text[first.len()..].starts_with(':');
        if !among(words.first(), TOOLS)
            || !is_joined && !among(first, "istanbul c8 v8 pragma nullable Stryker jshint")
        {
            return None;
        }
        let modifiers = "warning next line once else if start cover branch file errors all";
        while let Some(piece) = pieces.next_if(|piece| {
            Words::of(piece).iter().all(|word| among(word, VERBS) || among(word, modifiers))
        }) {
            words.push(piece);
        }
        let turns_off =
            among(words.first(), "eslint pyright mypy") && mentions(text, "off =false basic");
        let ends = words.any("stop end enable restore");
        if ends
            || !turns_off
                && !words
                    .iter()
                    .skip(1)
                    .any(|word| among(word, VERBS) || word == "excl" || word == "fix")
            || words.first() == "re" && !words.any("sharper")
        {
            return None;
        }
    }
    let is_wide = words.any("nocheck file errors")
        || words.phrase() == "eslint disable"
        || words.any("ruff flake8");
    let tool = if words.first() == "ts" && !is_wide {
        "@ts-ignore".to_owned()
    } else {
        words.iter().filter(|word| !among(word, "next line")).collect::<Vec<_>>().join(" ")
    };
    let tool =
        if words.first() == "eslint" && !is_wide { "eslint-disable-line".to_owned() } else { tool };
    let names_rules = !words.any("ts cover istanbul c8 v8 coverage nosonar");
    let rest: Vec<&str> = pieces
        .take_while(|piece| piece.starts_with(|c: char| c.is_alphanumeric() || c == '@'))
        .collect();
    // Rules are joined by commas. What follows them is the reason.
    let count = 1 + text.split(" - ").next()?.matches(',').count();
    let rules = rest.into_iter().take(if names_rules { count } else { 0 });
    Some((tool, rules.map(str::to_owned).collect()))
}
