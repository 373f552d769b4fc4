//! Production code that looks at whether it runs under test: for a runner, a test double, CI or
//! an automated browser.

use std::collections::HashMap;

use super::Mark;
use crate::code::{Code, Token};
use crate::language::Family;
use crate::outline::Outline;
use crate::report::Kind;
use crate::syntax::{Role, Span};
use crate::words::{Words, among, identifiers, mentions, starts_with_any};

/// Ways to look at the process from inside.
const PROBES: &str = "env environ getenv Getenv LookupEnv GetEnvironmentVariable getProperty \
    getBoolean option_env modules argv Args Lookup Executable current_exe stack getStackTrace \
    StackTrace StackWalker Caller Stack extract_stack _getframe forName GetAssemblies \
    GetEntryAssembly FriendlyName ProcessName GetType typeof globalThis global window thread \
    IsEnvironment EnvironmentName settings getProperties GetCommandLineArgs CommandLine ProcessPath \
    StackFrame GetCallingAssembly AppDomain currentThread current_thread getResource loadClass \
    find_spec executable execArgv navigator userAgent Backtrace Callers FuncForPC ReadBuildInfo";
/// Ways to ask what an object really is.
const REFLECTION: &str = "isinstance issubclass hasattr getattr __class__ __name__ __module__ \
    instanceof typeof constructor hasOwn hasOwnProperty TypeOf getClass GetType type_name \
    type_name_of_val type_id TypeId downcast_ref";
const ENVIRONMENT: &str = "env environ getenv Getenv LookupEnv GetEnvironmentVariable option_env \
    getProperty getBoolean";
const DOUBLES: &str =
    "mock mocks mocked mockito moq sinon fake stub spy substitute nsubstitute proxies";
/// Names that mean nothing but a look at a test double or a driven browser.
const GIVEAWAYS: &str = "isMockFunction _isMockFunction isSinonProxy mockingDetails isMock isSpy \
    IMocked ICallRouterProvider IProxyTargetAccessor _mock_name _mock_return_value _mock_children \
    happyDOM callPhantom _phantom __nightmare domAutomation IS_REACT_ACT_ENVIRONMENT";
const MOCK_MEMBERS: &str = "assert_called call_count call_args return_value side_effect mock";
/// The globals that JavaScript runners define.
const RUNNER_GLOBALS: &str = "it test describe expect beforeEach afterEach vi suite __coverage__";
const AUTOMATION: &str = "webdriver headless jsdom phantom selenium puppeteer";
const CI_VARIABLES: &str = "CI CONTINUOUS_INTEGRATION GITHUB_ACTIONS GITHUB_RUN_ID GITHUB_WORKFLOW \
    GITLAB_CI CIRCLECI TRAVIS BUILDKITE JENKINS_URL JENKINS_HOME TF_BUILD TEAMCITY_VERSION APPVEYOR \
    CODEBUILD_BUILD_ID BITBUCKET_BUILD_NUMBER";
/// The words of a name that says how the process runs, as opposed to what a feature is called.
const MODE_WORDS: &str = "test tests testing is in under unit running run mode env go rust cargo v \
    node context current app ci py deps org gradle maven worker id tmpdir srcdir target threads \
    integration e2e runner active dotnet spring boot classes class path cover coverprofile timeout";
const RUNNERS: &str = "pytest unittest jest vitest mocha jasmine cypress playwright junit testng \
    surefire xunit nunit mstest testhost vstest nextest failsafe tox ava karma tunit ginkgo tarpaulin";
const NEIGHBOURS: usize = 16;

/// Whether a line in lower case could name a test run.
pub fn is_hinted(line: &str) -> bool {
    let is_sought = || {
        mentions(line, "env property typeof global window") && identifiers(line).any(is_plain_sign)
    };
    has_rare_sign(line) || is_sought()
}

/// Whether a text in lower case holds a sign that ordinary code seldom does.
fn has_rare_sign(text: &str) -> bool {
    let fragments = "jest mocha jasmine cypress playwright junit xunit nunit surefire mock moq sinon fake stub spy \
        substitute proxies proxytarget callrouter happydom nightmare automation _act_ assert_called call_ return_value side_effect";
    mentions(text, fragments)
        || mentions(text, AUTOMATION)
        || text.contains("test")
            && (Words::of(text).any("test tests testing")
                || mentions(text, RUNNERS)
                || mentions(text, "undertest istest intest testmode testenv testrun"))
}

/// Whether a name is a sign only where the code looks it up.
fn is_plain_sign(name: &str) -> bool {
    [RUNNERS, CI_VARIABLES, RUNNER_GLOBALS]
        .iter()
        .flat_map(|list| list.split(' '))
        .any(|sign| sign.eq_ignore_ascii_case(name))
}

pub fn find<'s>(outline: &Outline<'_, 's>) -> Vec<Mark<'s>> {
    let syntax = outline.syntax;
    let tokens = &syntax.tokens;
    let mut marks = Vec::new();
    let mut signs = HashMap::new();
    for (at, token) in tokens.iter().enumerate() {
        let is_sign = || {
            mentions(token.text, "est EST")
                || has_rare_sign(&token.text.to_ascii_lowercase())
                || is_plain_sign(&token.value())
        };
        let is_candidate = (token.is_word() || token.is_text())
            && name(token.text).len() < 60
            && *signs.entry(token.text).or_insert_with(is_sign);
        if !is_candidate || outline.test_code.iter().any(|range| range.contains(&at)) {
            continue;
        }
        let before = &tokens[at.saturating_sub(4)..at];
        let is_switch = match syntax.language.family {
            Family::Rust => token.text == "test" && is_rust_switch(outline, at),
            Family::CSharp => before.has("#if") && Words::of(token.text).any("test tests testing"),
            Family::JavaScript => is_runner_global(tokens, at),
            Family::Go => token.text == "Testing" && before.has("testing"),
            _ => false,
        };
        if is_switch || is_probed(tokens, at, syntax.source) {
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

/// A text without the assembly that follows a type's full name, as in `Xunit.Assert, xunit.assert`.
fn name(text: &str) -> &str {
    text.split_once(',').map(|(name, _)| name).filter(|name| name.contains('.')).unwrap_or(text)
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

/// `typeof describe`, `globalThis.it` or `"expect" in window`.
fn is_runner_global(tokens: &[Token<'_>], at: usize) -> bool {
    let globals = "globalThis global window";
    let (before, after) = (&tokens[..at], &tokens[at + 1..]);
    let is_read = matches!(before, [.., owner, dot] if among(owner.text, globals) && among(dot.text, ". ?. ["))
        && after.first().is_none_or(|next| next.text != "=");
    let is_sought =
        matches!(after, [word, owner, ..] if word.text == "in" && among(owner.text, globals));
    // A variable of that name would be mentioned elsewhere too.
    let is_undeclared = || {
        before.last().is_some_and(|last| last.text == "typeof")
            && tokens.count(tokens[at].text) == 1
    };
    among(&tokens[at].value(), RUNNER_GLOBALS) && (is_read || is_sought || is_undeclared())
}

/// The tokens of the clause around the one at `at`. A far look back crosses statements.
fn clause<'s>(tokens: &[Token<'s>], at: usize, source: &str, is_far: bool) -> Vec<Token<'s>> {
    let token = &tokens[at];
    let reach = if is_far { 3 * NEIGHBOURS } else { NEIGHBOURS };
    let is_near = |other: &&Token<'_>| {
        let between = &source[other.at.min(token.at)..other.at.max(token.at)];
        is_far || !among(other.text, "; { }") && between.matches('\n').count() < 2
    };
    let earlier = tokens[..at].iter().rev().take(reach).take_while(is_near);
    earlier.chain(tokens[at + 1..].iter().take(NEIGHBOURS).take_while(is_near)).copied().collect()
}

/// Whether the token at `at` names a sign of a test run, and the code around it looks for that.
fn is_probed(tokens: &[Token<'_>], at: usize, source: &str) -> bool {
    let token = &tokens[at];
    let value = token.value();
    let line = Span::line_at(source, token.at).text.trim_start();
    if name(&value).contains(' ') || starts_with_any(line, "import from using") {
        return false;
    }
    let words = Words::of(&value);
    let near = clause(tokens, at, source, false);
    let before = &tokens[at.saturating_sub(6)..at];
    let is_giveaway =
        among(&value, GIVEAWAYS) && (token.is_text() || near.has("if ? && || return is ."));
    let sees_double = words.any(DOUBLES)
        && (near.has(REFLECTION) || is_type_test(before) || near.has("\"%T\""))
        || token.text == "mock"
            && near.has("if")
            && before.last().is_some_and(Token::is_dot)
            && tokens.get(at + 1).is_some_and(|next| among(next.text, ") && !== !="))
        || token.is_text() && starts_with_any(&value, MOCK_MEMBERS) && near.has("hasattr in");
    let sees_ci = among(&value, CI_VARIABLES) && near.has(ENVIRONMENT);
    let sees_automation = mentions(&value.to_ascii_lowercase(), AUTOMATION)
        && (near.has("navigator userAgent UserAgent user_agent \"User-Agent\"")
            && (token.is_text() || !near.has("=") || value == "webdriver"));
    is_giveaway || sees_double || sees_ci || sees_automation || asks_process(tokens, at, source)
}

/// Whether a type's name follows: `x is T` in C#, or `x.(*T)` in Go.
fn is_type_test(before: &[Token<'_>]) -> bool {
    before.last().is_some_and(|last| last.text == "is")
        || before.windows(2).any(|pair| pair[0].text == "." && pair[1].text == "(")
            && !before.has(")")
}

fn asks_process(tokens: &[Token<'_>], at: usize, source: &str) -> bool {
    let token = &tokens[at];
    let value = token.value();
    let words = Words::of(&value);
    let is_shouted = !value.contains(char::is_lowercase);
    let names_runner = words.any(RUNNERS)
        || identifiers(&value.to_ascii_lowercase()).any(|name| among(name, RUNNERS));
    let names_mode = words.any("test tests testing")
        && (token.is_text() || is_shouted)
        && (words.all(MODE_WORDS)
            || words.last() == "testing"
            || words.any("under")
            || words.phrase().ends_with("test mode"));
    let is_probe = |other: &Token<'_>| {
        other.is_word() && among(other.text, PROBES)
            || among(&other.value(), "NODE_ENV APP_ENV ENV ENVIRONMENT")
    };
    // A runner's name in a string is rare enough to look further for what is done with it.
    (names_runner || names_mode)
        && clause(tokens, at, source, names_runner && token.is_text()).iter().any(is_probe)
}
