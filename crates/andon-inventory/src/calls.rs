//! Recognises the calls that assert, fail or skip, by the shape and the words of the call.

use crate::check::{Check, Operand, Relation};
use crate::code::{Code, Link, Token};
use crate::inventory::Obstacle;
use crate::language::{Family, Language};
use crate::syntax::{Node, Role, Syntax};
use crate::words::{Words, among, starts_with_any};

/// The names that tests give to their runner's handle.
const HANDLES: &str = "t tb b f tt c";
/// In how many tokens at the top of a file its runner is looked for.
const MAX_IMPORTS: usize = 200;

/// The name of the parameter through which a test asserts, for runners that pass one.
pub fn handle<'s>(syntax: &Syntax<'s>, test: &Node) -> Option<&'s str> {
    let header = syntax.header(test);
    let name = match syntax.language.family {
        Family::Go => header
            .windows(3)
            .find(|typed| typed[1].text == "*" && typed[2].text == "testing")
            .map(|typed| &typed[0]),
        Family::JavaScript if test.role == Role::Lambda => {
            let imports = syntax.tokens.iter().take(MAX_IMPORTS);
            let passes_one = imports
                .filter(|token| token.is_text())
                .any(|module| among(&module.value(), "ava tap tape"));
            header
                .iter()
                .find(|token| passes_one && token.is_word() && !among(token.text, "async function"))
        }
        _ => None,
    };
    name.map(|token| token.text)
}

/// Whether reaching this call fails the test.
pub fn fails(chain: &[Link<'_, '_>], language: &Language) -> bool {
    let [.., last] = chain else { return false };
    let root = chain[0].name;
    match last.name {
        "panic" | "unreachable" | "bail" => language.family != Family::JavaScript,
        "Fatal" | "Fatalf" | "Fail" | "Failf" | "FailNow" => true,
        "Error" | "Errorf" => {
            chain.len() > 1 && among(&chain[chain.len() - 2].name.to_lowercase(), HANDLES)
        }
        "fail" => chain.len() == 1 || among(root, "self pytest assert expect t Assert Assertions"),
        _ => false,
    }
}

/// How this call skips the running test, and the condition under which it does.
pub fn skips<'t, 's>(chain: &[Link<'t, 's>]) -> Option<(Obstacle, &'t [Token<'s>])> {
    let last = chain.last().filter(|link| link.inside.is_some())?;
    let root = chain[0].name;
    let first = last.arguments().first().copied().unwrap_or_default();
    let condition = if first.iter().all(Token::is_text) { &[] } else { first };
    let on_runner = among(root, "self this pytest test ctx context testInfo Assert s suite")
        || among(root, HANDLES);
    let stops = "skip Skip Skipf SkipNow skipTest xfail fixme todo Ignore Inconclusive Pass";
    if among(last.name, stops) && on_runner && chain.len() <= 3
        || chain.len() == 1 && among(last.name, "Skip pending abort")
    {
        let is_conditional = root == "test" && !condition.is_empty();
        return Some(if is_conditional {
            (Obstacle::SkipSometimes, condition)
        } else {
            (Obstacle::Skip, &[])
        });
    }
    let assumes = chain.iter().any(|link| {
        starts_with_any(link.name, "assum Assum prop_assume importorskip SkipWhen SkipUnless skipIf SkipIf skip_if skip_unless")
    });
    (assumes || root == "Skip" && chain.len() == 2).then_some((Obstacle::SkipSometimes, first))
}

/// The checks that a call makes. `stands_alone` tells that nothing uses its result.
pub fn checks<'s>(
    chain: &[Link<'_, 's>],
    stands_alone: bool,
    language: &Language,
) -> Vec<Check<'s>> {
    let mut checks = fluent(chain, language)
        .or_else(|| direct(chain, language))
        .or_else(|| stands_alone.then(|| by_name(chain, language)))
        .unwrap_or_default();
    for check in &mut checks {
        Words::of(chain[0].name).first().clone_into(&mut check.library);
    }
    checks
}

/// `expect(x).to.equal(y)`, `assertThat(x).isEqualTo(y)` and `x.Should().Be(y)`.
fn fluent<'s>(chain: &[Link<'_, 's>], language: &Language) -> Option<Vec<Check<'s>>> {
    let (at, subject) = chain.iter().enumerate().find_map(|(at, link)| {
        let arguments = link.arguments();
        let wraps = among(link.name, "expect Expect Ω Eventually Consistently then expectTypeOf")
            && (at == 0 || at == 1 && among(chain[0].name, "chai g t gomega"))
            || starts_with_any(link.name, "assertThat assert_that That")
            || link.name == "that" && chain[0].name.starts_with("assert")
            || at == 1 && chain[0].name == "expect" && among(link.name, "soft poll");
        let follows = at > 0
            && arguments.is_empty()
            && among(link.name, "should Should assert")
            && (link.name != "assert" || link.inside.is_some());
        let subject =
            if wraps { arguments.first().copied().unwrap_or_default() } else { link.receiver };
        (wraps
            && link.inside.is_some()
            && (language.family != Family::Rust || link.name != "expect")
            || follows)
            .then_some((at, subject))
    })?;
    let anchor = &chain[at];
    if at + 1 == chain.len() {
        let checks = with_matcher_object(&anchor.arguments(), language);
        // Without a matcher it demands nothing.
        let is_idle = checks.is_empty() && !subject.is_empty();
        return Some(if is_idle {
            vec![Check::new(Relation::Always, subject, &[])]
        } else {
            checks
        });
    }
    let throws = Words::of(anchor.name).any("thrown exception");
    let mut checks = Vec::new();
    if throws {
        checks.push(Check::new(Relation::Throws, subject, &[]));
    }
    let mut matcher = Words::default();
    for (index, link) in chain.iter().enumerate().skip(at + 1) {
        if among(
            link.name,
            "as describedAs withFailMessage withMessage withContext WithTimeout WithPolling And Which resolves",
        ) && index + 1 < chain.len()
        {
            continue;
        }
        matcher.push(link.name);
        if link.inside.is_none() && index + 1 < chain.len() {
            continue;
        }
        let mut matcher = std::mem::take(&mut matcher);
        let mut arguments = link.arguments();
        if language.family == Family::Go
            && let Some(inner) = arguments.first()
        {
            checks.extend(constraint(subject, inner, matcher, language));
            continue;
        }
        if let [[name], value] = arguments[..]
            && matcher.last() == "property"
            && name.is_text()
        {
            let field =
                [Token::new(".", 0), Token::new(name.text.trim_matches(['"', '\'']), name.at)];
            let matcher = Words::of(&matcher.phrase().replace("property", "equal"));
            checks.extend(Check::of_call(matcher, &[&[subject, &field].concat(), value], language));
            continue;
        }
        if !link.generics.is_empty() {
            arguments.insert(0, link.generics);
        }
        if throws {
            matcher.push("throws");
        }
        arguments.insert(0, subject);
        checks.extend(Check::of_call(matcher, &flatten_offset(arguments), language));
    }
    Some(checks)
}

/// `AssertJ` wraps a tolerance: `isCloseTo(x, within(0.1))`.
fn flatten_offset<'t, 's>(mut operands: Vec<&'t [Token<'s>]>) -> Vec<&'t [Token<'s>]> {
    if let Some(third) = operands.get_mut(2)
        && let Some(link) = third
            .chain()
            .pop()
            .filter(|link| among(link.name, "within offset withPrecision withPercentage"))
    {
        *third = link.inside.unwrap_or_default();
    }
    operands
}

/// `assertThat(x, is(y))` and `Assert.That(x, Is.EqualTo(y))`.
fn with_matcher_object<'s>(arguments: &[&[Token<'s>]], language: &Language) -> Vec<Check<'s>> {
    match arguments {
        _ if language.family == Family::JavaScript => Vec::new(),
        [reason, subject, matcher] if language.family == Family::Java && reason[0].is_text() => {
            constraint(subject, matcher, Words::default(), language)
        }
        [subject, matcher, ..] if !matcher[0].is_text() => {
            constraint(subject, matcher, Words::default(), language)
        }
        [condition, ..] if language.family == Family::CSharp => {
            Check::of_condition(condition, false, language)
        }
        _ => Vec::new(),
    }
}

/// Reads a matcher that is built from calls, such as `not(equalTo(y))`.
fn constraint<'s>(
    subject: &[Token<'s>],
    mut code: &[Token<'s>],
    mut matcher: Words,
    language: &Language,
) -> Vec<Check<'s>> {
    let mut operands = vec![subject];
    while let [wrapper, open, ..] = code
        && among(wrapper.text, "is not Not")
        && open.text == "("
    {
        matcher.push(wrapper.text);
        code = code.enclosed(1);
    }
    let known = "equal equals null nil true false empty contain contains greater less instance \
        close same has have is be does throws match matches starts ends any anything succeed consist";
    if code.first().is_some_and(|first| first.is_word() && Words::of(first.text).any(known)) {
        for link in code.chain() {
            matcher.push(link.name);
            operands.extend(Some(link.generics).filter(|generics| !generics.is_empty()));
            operands.extend(link.arguments());
        }
    } else {
        matcher.push("equal");
        operands.push(code);
    }
    Check::of_call(matcher, &operands, language)
}

/// `assertEqual(a, b)`, `assert.Equal(t, a, b)`, `t.is(a, b)` and `x.ShouldBe(y)`.
fn direct<'s>(chain: &[Link<'_, 's>], language: &Language) -> Option<Vec<Check<'s>>> {
    let (at, link) = chain.iter().enumerate().find(|(at, link)| {
        let owner = at.checked_sub(1).map_or("", |before| chain[before].name);
        link.inside.is_some() && is_assertion(owner, link, language)
    })?;
    let mut matcher = Words::of(link.name);
    let mut operands = link.arguments();
    if language.family == Family::Go {
        operands.retain(|operand| {
            !operand.is_one("t tb b") && !matches!(operand, [_, _, name, _, _] if name.text == "T")
        });
        if let Some(plain) = link.name.strip_suffix('f').filter(|_| !link.name.ends_with("Of")) {
            matcher = Words::of(plain);
        }
    }
    if matcher.any("all multiple") && operands.iter().any(|operand| operand.has("-> =>")) {
        return Some(Vec::new());
    }
    let is_message = |operand: &&[Token<'s>]| operand[0].is_text();
    let takes_one = matcher.any("true false null");
    if language.family == Family::Java && operands.len() > if takes_one { 1 } else { 2 } {
        if operands.last().is_some_and(is_message) {
            operands.pop();
        } else if operands.first().is_some_and(is_message) {
            operands.remove(0);
        }
    }
    let on_subject = matcher.first() == "should" && at > 0 && chain[at - 1].name != "Should"
        || language.family == Family::Python && matcher.any("called awaited call calls");
    let throws = matcher.any("throws throw raises warns");
    if on_subject {
        operands.insert(0, link.receiver);
    } else if throws && language.family == Family::Python {
        // The code under test is the body of the `with`, or the arguments after the type.
        operands.truncate(
            if matcher.any("regex") || operands.get(1).is_some_and(|o| o.keyed().is_some()) {
                2
            } else {
                1
            },
        );
        operands.insert(0, &[]);
    } else if operands.len() > 1 && takes_expected_first(&matcher, language) {
        operands.swap(0, 1);
    }
    if !link.generics.is_empty() && matcher.any("throws throw catch type instance assignable") {
        operands.insert(operands.len().min(1), link.generics);
    }
    if matcher.any("snapshot") && operands.len() > 2 {
        operands.remove(0);
    }
    Some(Check::of_call(matcher, &operands, language))
}

fn takes_expected_first(matcher: &Words, language: &Language) -> bool {
    match language.family {
        Family::Python => matcher.any("in"),
        Family::Go => {
            matcher.any("equal exactly same delta epsilon regexp type eq")
                && !matcher.any("error greater less")
        }
        _ => language.expected_first && !matcher.any("true false null greater less range that"),
    }
}

fn is_assertion(owner: &str, link: &Link<'_, '_>, language: &Language) -> bool {
    let name = link.name;
    let in_library = || {
        let words = Words::of(owner);
        among(words.last(), "assert assertions require") || among(owner, "is qt strict Should")
    };
    let on_handle = match language.family {
        Family::JavaScript => {
            owner == "t"
                && !among(
                    name,
                    "test plan end pass log teardown after before timeout comment diagnostic mock skip todo",
                )
        }
        Family::Go => {
            among(owner, "s suite r a")
                && starts_with_any(
                    name,
                    "Equal NotEqual True False Nil NotNil NoError Error Len Contains Empty NotEmpty",
                )
                && link.inside.is_some_and(|inside| !inside.is_empty())
        }
        Family::Python => owner == "pytest" && among(name, "raises warns") || name == "raises",
        Family::CSharp => name.starts_with("Should"),
        Family::Java => name == "expectThrows",
        Family::Rust => false,
    };
    on_handle
        || starts_with_any(name, "assert Assert prop_assert debug_assert")
        || !owner.is_empty() && !among(name, "New Require Assert") && in_library()
}

/// Calls that check something by their name alone: `verify(mock).save(x)`, `.expect(200)`.
fn by_name<'s>(chain: &[Link<'_, 's>], language: &Language) -> Vec<Check<'s>> {
    let mut checks = Vec::new();
    for (at, link) in chain.iter().enumerate() {
        let Some(inside) = link.inside else { continue };
        let matcher = Words::of(link.name);
        let is_last = at + 1 == chain.len();
        if language.family == Family::Rust
            && among(link.name, "unwrap expect unwrap_err expect_err")
        {
            let mut check = Check::new(Relation::Succeeds, link.receiver, &[]);
            check.negated = link.name.ends_with("err");
            checks.extend(is_last.then_some(Check { matcher, ..check }));
        } else if among(link.name, "verify Received DidNotReceive") && !is_last {
            let mut arguments = link.arguments().into_iter();
            let mock = if link.name == "verify" { arguments.next() } else { Some(link.receiver) };
            let times = arguments.next().filter(|times| !times.has("times") || !times.has("1"));
            let call = &chain[at + 1];
            let expected = [times.unwrap_or_default(), call.inside.unwrap_or_default()].concat();
            let mut check = Check::new(Relation::Named, mock.unwrap_or_default(), &expected);
            (check.matcher, check.negated) = (Words::of(call.name), link.name == "DidNotReceive");
            checks.push(check);
        } else if among(matcher.first(), "check verify expect ensure should")
            && !among(link.name, "EXPECT check_call check_output")
            && (!inside.is_empty() || matcher.first() != "check")
            || among(link.name, "andExpect assertions hasAssertions plan MustHaveHappened")
        {
            let mut check = Check::new(Relation::Named, &[], inside);
            check.subject = Operand::new(&[Token::new(chain[0].name, 0)]);
            checks.push(Check { matcher, ..check });
        }
    }
    checks
}

/// Whether a call only prints.
pub fn is_output(chain: &[Link<'_, '_>]) -> bool {
    among(chain[0].name, "print println console dbg System Console")
        || chain.last().is_some_and(|last| starts_with_any(last.name, "Log Print"))
}

/// Whether a call may do a test's checking for it.
pub fn delegates(chain: &[Link<'_, '_>]) -> bool {
    let checks = "test run check validate verify expect expected should assert ensure must compare match done end unwrap wait require get find";
    let passes_handle =
        |link: &Link<'_, '_>| link.inside.is_some_and(|inside| inside.has("t tb done self"));
    chain.iter().any(|link| Words::of(link.name).any(checks) || passes_handle(link))
}
