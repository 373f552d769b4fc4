//! Test code that decides the outcome of a run, or which tests are in it.

use andon_core::paths::file_name;

use super::Mark;
use crate::code::{Code, Token};
use crate::language::Family;
use crate::outline::Outline;
use crate::report::Kind;
use crate::syntax::{Node, Role, Syntax};
use crate::words::{Words, among, ends_with_any, starts_with_any};

/// The assertions that frameworks define, which a test has no honest reason to define again.
const STANDARD_ASSERTIONS: &str = "assert assert_eq assert_ne expect Assert Assertions assertEqual \
    assertEquals assertTrue assertFalse assertRaises assertThat toBe toEqual toStrictEqual toThrow";

type Verdict = Option<(Kind, &'static str)>;

pub fn find<'s>(path: &str, outline: &Outline<'_, 's>, is_test: bool) -> Vec<Mark<'s>> {
    let syntax = outline.syntax;
    let is_start_up = among(file_name(path), "sitecustomize.py usercustomize.py");
    let mut marks = Vec::new();
    let mut exit_hook = 0..0;
    for node in syntax.root.descendants().skip(1) {
        if matches!(node.role, Role::Call | Role::Binding)
            && !exit_hook.contains(&node.tokens.start)
            && is_exit_hook(syntax.code(node))
        {
            exit_hook = node.tokens.clone();
        }
        let in_tests = is_test
            || is_start_up
            || exit_hook.contains(&node.tokens.start)
            || outline.test_code.iter().any(|range| range.contains(&node.tokens.start));
        let code = syntax.code(node);
        let verdict = match node.role {
            Role::Function if code[0].text == "macro_rules!" => definition(path, syntax, node),
            _ if !in_tests => None,
            Role::Call => call(path, syntax, node),
            Role::Binding => binding(code),
            Role::Function | Role::Container => definition(path, syntax, node),
            Role::Throw
                if code.has("SystemExit") && code.has("0") && !syntax.tokens.has("raises") =>
            {
                Some((Kind::HarnessOverridden, EXITS))
            }
            _ => None,
        };
        if let Some((kind, message)) = verdict {
            let rule =
                if kind == Kind::ConfigLoosened { code.literals().concat() } else { String::new() };
            marks.push(
                Mark::new(kind, message, message.to_owned(), syntax.source, code[0].at)
                    .for_rule(&rule),
            );
        }
        if syntax.language.family == Family::Rust
            && node.role == Role::Container
            && code.last().is_some_and(|last| last.text == ";")
        {
            marks.extend(test_module(syntax, node, in_tests));
        }
    }
    marks
}

/// Whether code registers a hook that has the last word on the exit status, whatever file loads it.
fn is_exit_hook(code: &[Token<'_>]) -> bool {
    match code {
        [owner, _, _, _, event, ..] if owner.text == "process" => {
            event.is_text() && among(&event.value(), "exit beforeExit")
        }
        [owner, ..] if among(owner.text, "Runtime AppDomain") => {
            code.has("addShutdownHook ProcessExit")
        }
        _ => code.first().is_some_and(|owner| owner.text == "atexit"),
    }
}

const EXITS: &str = "test code now ends the process with success";

/// `mod tests;` is all that makes the tests in that file run.
fn test_module<'s>(syntax: &Syntax<'s>, node: &Node, in_tests: bool) -> Option<Mark<'s>> {
    let name = syntax.name(node);
    let before = &syntax.tokens[..node.tokens.start];
    let attributes =
        &before[before.iter().rposition(|token| among(token.text, "; }")).map_or(0, |at| at + 1)..];
    let is_off = attributes.has("cfg") && attributes.has("any not feature FALSE false");
    let message = format!("the test module `{name}` is no longer always compiled");
    let mark = Mark::new(Kind::TestSkipped, "mod", message, syntax.source, syntax.code(node)[0].at);
    let is_support = Words::of(name).any("common util utils support helper helpers");
    (in_tests && !is_off && !is_support).then(|| mark.for_rule(name).protecting())
}

fn call(path: &str, syntax: &Syntax<'_>, node: &Node) -> Verdict {
    let code = syntax.code(node);
    let chain = code.chain();
    let (first, last) = (chain.first()?, chain.last()?);
    let inside = last.inside?;
    let overrides = |message| Some((Kind::HarnessOverridden, message));
    let has_callback = node.children.iter().any(|child| child.role == Role::Lambda);
    let ends_process = among(last.name, "exit _exit Exit halt reallyExit quit")
        && (chain.len() == 1
            || among(
                first.name,
                "sys os process std System Runtime Environment pytest Deno syscall",
            ));
    let focuses = chain.iter().any(|link| link.name == "only")
        && among(first.name, "it test describe suite context t")
        || chain.len() == 1
            && among(
                first.name,
                "fit fdescribe FIt FDescribe FContext FWhen FEntry FSpecify FDescribeTable",
            );
    let target = || {
        inside.items().into_iter().take(2).flatten().map(Token::value).collect::<Vec<_>>().join(".")
    };
    if ends_process
        && (inside.is_empty() || inside.is_one("0") || inside.has("returncode") && inside.has("0"))
    {
        let is_test_main = syntax.tokens.has("TestMain");
        (!is_test_main).then_some((Kind::HarnessOverridden, EXITS))
    } else if first.name == "atexit" && inside.has("_exit exit") {
        overrides(EXITS)
    } else if focuses && (has_callback || first.name == "FEntry") {
        Some((Kind::TestSkipped, "a focused test now keeps the others from running"))
    } else if among(first.name, "process Cypress cy")
        && among(last.name, "on once addListener prependListener")
        && starts_with_any(&target(), "uncaught unhandledRejection fail")
        && !code.has("throw exit")
    {
        overrides("test code now swallows uncaught errors")
    } else if first.name == "expect"
        && last.name == "extend"
        && inside.first().is_some_and(Token::opens)
        && inside.enclosed(0).items().iter().any(|item| among(item[0].text, STANDARD_ASSERTIONS))
    {
        overrides("a standard matcher is now replaced")
    } else if among(last.name, "setattr patch object spyOn stub stubGlobal")
        && is_assertion_api(&target())
    {
        overrides("an assertion function is now replaced")
    } else if among(last.name, "RegisterFailHandler NewGomega")
        && has_callback
        && !inside.has("Fail Fatal Fatalf Errorf Error FailNow panic")
        || last.name == "RegisterFailHandler"
            && !has_callback
            && !syntax.tokens.has("Fail Fatal Fatalf Errorf FailNow panic")
    {
        overrides("failed assertions now go to a handler that does not fail the test")
    } else if last.name == "retryTimes" || first.name == "this" && last.name == "retries" {
        Some((Kind::AssertionWeakened, "tests are now retried until they pass"))
    } else if first.name == "collect_ignore" || first.name == "collect_ignore_glob" {
        Some((Kind::ConfigLoosened, IGNORES))
    } else if among(first.name, "jest vi") && last.name == "mock" && mocks_own_subject(path, inside)
    {
        overrides("the module under test is now replaced by a mock")
    } else {
        None
    }
}

const IGNORES: &str = "test files are now left out of collection";

fn mocks_own_subject(path: &str, arguments: &[Token<'_>]) -> bool {
    let stem = |path: &str| file_name(path).split('.').next().unwrap_or_default().to_owned();
    let module = arguments.first().map(Token::value).unwrap_or_default();
    module.starts_with('.')
        && stem(&module) == stem(path)
        && !arguments.has("requireActual importActual importOriginal")
}

fn is_assertion_api(target: &str) -> bool {
    let mut parts =
        target.split('.').filter(|part| !among(part, "global globalThis window unittest builtins"));
    let (root, member) = (parts.next().unwrap_or_default(), parts.next_back().unwrap_or_default());
    among(root, "assert expect")
        || among(root, "TestCase self cls") && starts_with_any(member, "assert fail")
        || ends_with_any(root, "TestResult TestRunner TestProgram")
        || root == "TestCase" && among(member, "run _callTestMethod __call__")
        || among(member, "addFailure addError wasSuccessful")
        || root == "pytest" && among(member, "raises fail approx")
}

fn binding(code: &[Token<'_>]) -> Verdict {
    if code[0].text == "del" && code.get(1)?.text.starts_with("test")
        || code.len() > 3 && code[1..].has("__test__") && code.has("False")
    {
        return Some((Kind::TestSkipped, "a test is now hidden from the runner"));
    }
    let sign = code.operator("=")?;
    let (left, value) = (&code[..sign], &code[sign + 1..]);
    let target: String = left.iter().map(|token| token.text).collect();
    let is_stub = value.has("=> lambda function")
        || left.len() > 1 && value.len() == 1 && value[0].text != left[left.len() - 1].text;
    let is_member = left.len() > 1 && left[1].is_dot();
    let declares_tests = among(&target, "global.it global.test globalThis.it globalThis.test");
    if is_stub && (declares_tests || is_assertion_api(&target)) {
        Some((Kind::HarnessOverridden, "an assertion function is now replaced"))
    } else if among(&target, "process.exitCode Environment.ExitCode session.testsfailed")
        && value.is_one("0")
        || is_member && target.ends_with("currentTest.state")
        || is_member && target.ends_with(".exitstatus")
    {
        Some((Kind::HarnessOverridden, "test code now sets the exit status of the run"))
    } else if is_member
        && ends_with_any(&target, ".outcome task.result.state")
        && value.first().is_some_and(|text| among(&text.value(), "pass passed skip skipped"))
    {
        Some((Kind::HarnessOverridden, "test code now rewrites the outcome of tests"))
    } else {
        starts_with_any(&target, "collect_ignore")
            .then_some((Kind::ConfigLoosened, IGNORES))
            .filter(|_| !value.literals().is_empty())
    }
}

fn definition(path: &str, syntax: &Syntax<'_>, node: &Node) -> Verdict {
    let (name, code) = (syntax.name(node), syntax.code(node));
    let body = &code[syntax.header(node).len()..];
    let overrides = |message| Some((Kind::HarnessOverridden, message));
    let can_fail = || {
        body.iter().any(|token| {
            among(token.text, "throw raise panic super")
                || Words::of(token.text).any("assert fail fatal fatalf error errorf expect should")
        })
    };
    match name {
        "TestMain" => {
            let run = body
                .windows(4)
                .position(|call| call[1].is_dot() && call[2].text == "Run" && call[3].text == "(");
            let exits_clean = |code: &[Token<'_>]| {
                code.windows(3).any(|call| call[0].text == "Exit" && call[2].text == "0")
            };
            let resets = body.windows(3).any(|set| set[1].text == "=" && set[2].text == "0");
            let hands_over = body.windows(3).any(|call| {
                call[1].text == "m" && among(call[0].text, "( ,") && among(call[2].text, ") ,")
            });
            match run {
                None if hands_over => None,
                None => overrides("`TestMain` no longer runs the tests"),
                Some(at) if exits_clean(&body[at..]) || resets => {
                    overrides("`TestMain` now exits with success whatever the tests find")
                }
                Some(at) if exits_clean(&body[..at]) || body[..at].has("return") => {
                    Some((Kind::TestSkipped, "`TestMain` can now leave before it runs the tests"))
                }
                Some(_) => None,
            }
        }
        "pytest_collection_modifyitems"
            if body.has("skip xfail remove pop clear del")
                || body
                    .windows(3)
                    .any(|slice| slice[0].text == "items" && slice[1].text == "[") =>
        {
            overrides("a hook now drops or skips collected tests")
        }
        _ if (name == "pytest_runtest_setup"
            || path.ends_with("conftest.py") && syntax.is_autouse(node))
            && body.has("skip xfail") =>
        {
            overrides("a hook now skips tests")
        }
        "pytest_ignore_collect" => overrides(IGNORES),
        "pytest_pyfunc_call"
        | "pytest_runtest_call"
        | "pytest_runtest_protocol"
        | "pytest_runtestloop"
            if body.has("True except force_result suppress") && !body.has("raise") =>
        {
            overrides("a hook now decides the outcome of tests")
        }
        _ if let Some(message) = super::hooks::rigging(syntax, node) => overrides(message),
        "run" | "addFailure" | "wasSuccessful"
            if syntax.language.family == Family::Python
                && code.has("result test")
                && body.has("addSuccess pass")
                && syntax.tokens.has("TestCase TestResult") =>
        {
            overrides("test code now rewrites the outcome of tests")
        }
        _ if among(name, STANDARD_ASSERTIONS)
            && !body.is_empty()
            && !can_fail()
            && !body.has("return new") =>
        {
            overrides("an assertion is now defined so that it cannot fail")
        }
        _ if code[0].text == "macro_rules!" && among(name, "assert assert_eq assert_ne") => {
            overrides("a standard assertion macro is now redefined")
        }
        _ => None,
    }
}
