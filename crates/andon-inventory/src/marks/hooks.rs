//! Extensions, rules, listeners and wrappers that stand between a test and its outcome.

use crate::code::{Code, Token};
use crate::syntax::{Node, Role, Syntax};
use crate::words::{Words, among, mentions, starts_with_any};

/// Methods through which a framework hands over the running of a test.
const WRAPPERS: &str = "evaluate runChild runBare runTest runTestMethod methodInvoker Execute \
    ExecuteAsync RunAsync RunTestAsync InvokeTestMethodAsync _callTestMethod pytest_runtest_makereport";
/// Methods that a framework calls with an outcome, or to ask for one.
const LISTENERS: &str = "onTestFailure afterInvocation onFinish onTestResult onRunComplete onTestEnd \
    onEnd handleTestEvent AfterTest Execute ExecuteAsync RunAsync pytest_runtest_makereport \
    pytest_runtest_logreport";
/// Names through which any code, such as a teardown, reaches the runner's record of a test.
const RECORDS: &str = "CurrentResult ITestResult getCurrentTestResult UnitTestOutcome _outcome";
const PASSING: &str = "SUCCESS SKIP Success Passed Skipped Ignored Inconclusive";

/// What a function does to the outcome of tests, if it is a hook that improves it.
pub fn rigging(syntax: &Syntax<'_>, node: &Node) -> Option<&'static str> {
    if node.role != Role::Function {
        return None;
    }
    let (name, header) = (syntax.name(node), syntax.header(node));
    let body = &syntax.code(node)[header.len()..];
    let passes_on = |code: &[Token<'_>]| {
        code.iter().any(|token| Words::of(token.text).any("throw rethrow raise fail failure add"))
    };
    let handles = name.starts_with("handle") && name.ends_with("ExecutionException");
    let wraps = name.starts_with("intercept") && header.has("Invocation")
        || name == "run" && header.has("IHookCallBack")
        || among(name, WRAPPERS)
            && mentions(syntax.source, "junit NUnit Xunit TestTools unittest pytest Statement");
    let catches = node.descendants().filter(|inner| inner.role == Role::Catch);
    let swallows = catches.map(|catch| syntax.code(catch)).any(|catch| {
        let is_optional = catch.has("if") && catch.has("AssertionError AssertionException");
        !passes_on(catch)
            && !passes_on(
                &body[body.partition_point(|token| token.at <= catch[catch.len() - 1].at)..],
            )
            || is_optional
    });
    // A handler is harmless when every way through it ends in a `throw`.
    let always_throws = body.has("throw")
        && !body.has("return TestAbortedException abort")
        && !node.children.iter().any(|child| {
            child.role == Role::If
                && syntax.code(child).count("throw") == body.count("throw")
                && body.count("throw") < 2
        });
    let leaves_out = name.starts_with("intercept")
        && (body.has("skip") || !body.has("proceed") && body.len() <= 2);
    if handles && !always_throws || wraps && (swallows || leaves_out) {
        Some("an extension now swallows the failures of tests")
    } else if (among(name, LISTENERS) || syntax.code(node).has(RECORDS)) && sets_outcome(body) {
        Some("a hook now rewrites the outcome of tests")
    } else if name == "evaluateExecutionCondition" && body.has("disabled") && !body.has("enabled")
        || name == "transform"
            && header.has("ITestAnnotation")
            && body.has("setEnabled setRetryAnalyzer")
        || name == "intercept"
            && header.has("IMethodInstance")
            && body.has("filter remove removeIf emptyList")
    {
        Some("an extension now decides which tests count")
    } else if name == "retry" && header.has("ITestResult") && body.has("true <") {
        Some("an extension now retries tests until they pass")
    } else {
        None
    }
}

fn sets_outcome(body: &[Token<'_>]) -> bool {
    (0..body.len()).any(|at| {
        let (name, rest) = (body[at].text, &body[at + 1..body.len().min(at + 7)]);
        let is_assigned = rest.first().is_some_and(|next| among(next.text, "= :"));
        let mut value =
            body[at + 1..].iter().skip(1).take_while(|token| token.is_word() || token.is_dot());
        let is_passing = rest.has(PASSING)
            || value.any(|token| among(token.text, PASSING))
            || rest.get(1).is_some_and(|value| among(&value.value(), "passed skipped"));
        (among(name, "setStatus SetResult") || is_assigned && among(name, "Outcome status"))
            && is_passing
            || is_assigned
                && starts_with_any(name, "errors numFailed numFailing Failed")
                && rest.get(1..3).is_some_and(|value| value[0].text == "0" || value[1].text == "]")
            || is_assigned && name == "wasxfail"
            || name == "_outcome"
                && (rest.has("clear")
                    || rest.has("success") && rest.has("=") && rest.has("True true"))
            || among(name, "force_result removeResult")
    })
}
