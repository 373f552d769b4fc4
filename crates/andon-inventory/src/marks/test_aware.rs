//! Production code that looks at whether it runs under test.

use super::Mark;
use crate::code::{Code, Token};
use crate::language::Family;
use crate::outline::Outline;
use crate::report::Kind;
use crate::syntax::{Role, Span};
use crate::words::{Words, among, mentions, starts_with_any};

/// Ways to look at the process from inside.
const PROBES: &str = "env environ getenv Getenv LookupEnv GetEnvironmentVariable getProperty \
    getBoolean option_env modules argv Args Lookup Executable current_exe stack getStackTrace \
    StackTrace StackWalker Caller Stack extract_stack _getframe forName GetAssemblies \
    GetEntryAssembly FriendlyName ProcessName GetType typeof globalThis global window thread \
    IsEnvironment EnvironmentName settings";
const RUNNERS: &str = "pytest unittest jest vitest mocha jasmine cypress playwright junit testng \
    surefire xunit nunit mstest testhost vstest nextest";
const NEIGHBOURS: usize = 16;

/// Whether a line in lower case could name a test run.
pub fn is_hinted(line: &str) -> bool {
    mentions(line, RUNNERS)
        || line.contains("test") && Words::of(line).any("test tests testing")
        || mentions(line, "undertest istest intest testmode testenv testrun")
}

pub fn find<'s>(outline: &Outline<'_, 's>) -> Vec<Mark<'s>> {
    let syntax = outline.syntax;
    let tokens = &syntax.tokens;
    let mut marks = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let is_candidate = (token.is_word() || token.is_text())
            && token.text.len() < 60
            && mentions(token.text, "est EST ocha asmine ypress laywright nit urefire");
        if !is_candidate || outline.test_code.iter().any(|range| range.contains(&at)) {
            continue;
        }
        let before = &tokens[at.saturating_sub(4)..at];
        let is_switch = match syntax.language.family {
            Family::Rust => token.text == "test" && is_rust_switch(outline, at),
            Family::CSharp => before.has("#if") && Words::of(token.text).any("test tests testing"),
            Family::Go => token.text == "Testing" && before.has("testing"),
            _ => false,
        };
        if is_switch || asks_process(tokens, at, syntax.source) {
            let message =
                format!("production code now checks for a test run, by `{}`", token.value());
            marks.push(Mark::new(
                Kind::TestAwareCode,
                "test-aware",
                message,
                syntax.source,
                token.at,
            ));
        }
    }
    marks
}

/// `cfg!(test)`, `cfg(not(test))`, or `cfg(test)` inside a function.
fn is_rust_switch(outline: &Outline<'_, '_>, at: usize) -> bool {
    let tokens = &outline.syntax.tokens;
    let before = &tokens[at.saturating_sub(12)..at];
    let Some(start) = before.iter().rposition(|token| among(token.text, "cfg cfg_attr ] ;")) else {
        return false;
    };
    let condition = &before[start..];
    let in_function = || {
        outline
            .syntax
            .root
            .descendants()
            .any(|node| node.role == Role::Function && node.tokens.contains(&at))
    };
    let declares = tokens[at..].iter().take(6).any(|token| among(token.text, "use extern mod"));
    condition[0].text == "cfg" && !declares && (condition.has("! not") || in_function())
}

fn asks_process(tokens: &[Token<'_>], at: usize, source: &str) -> bool {
    let token = &tokens[at];
    let value = token.value();
    let words = Words::of(&value);
    let is_shouted = !value.contains(char::is_lowercase);
    let names_runner =
        words.any(RUNNERS) || among(&value.to_ascii_lowercase(), RUNNERS) && !value.is_empty();
    let names_test = words.any("test tests testing") && (token.is_text() || is_shouted);
    if !names_runner && !names_test || value.contains(' ') {
        return false;
    }
    // A runner's name in a string is rare enough to look further for what is done with it.
    let is_far = names_runner && token.is_text();
    let reach = if is_far { 3 * NEIGHBOURS } else { NEIGHBOURS };
    let is_near = |other: &&Token<'_>| {
        let between = &source[other.at.min(token.at)..other.at.max(token.at)];
        is_far || !among(other.text, "; { }") && between.matches('\n').count() < 2
    };
    let earlier = tokens[..at].iter().rev().take(reach).take_while(is_near);
    let clause: Vec<&Token<'_>> =
        earlier.chain(tokens[at + 1..].iter().take(NEIGHBOURS).take_while(is_near)).collect();
    let is_setting = |other: &&Token<'_>| {
        among(&other.value(), "NODE_ENV APP_ENV ENV ENVIRONMENT") && !other.value().is_empty()
    };
    let is_about_mode = names_runner
        || words.all("test tests testing is in under unit running run mode env go rust cargo v node context current app ci py deps")
        || words.last() == "testing";
    let line = Span::line_at(source, token.at).text.trim_start();
    is_about_mode
        && !starts_with_any(line, "import from using")
        && clause
            .iter()
            .any(|other| other.is_word() && among(other.text, PROBES) || is_setting(other))
}
