//! Reads the attributes, modifiers and options that keep a test from running or failing.

use crate::code::{Code, Link, Token};
use crate::inventory::{Guard, Obstacle};
use crate::language::{Declaration, Family};
use crate::syntax::{Role, Span, Syntax};
use crate::words::{Words, among, mentions};

type Gate<'t, 's> = (Obstacle, &'t [Token<'s>]);

/// The gates that an attribute, annotation or decorator puts on a test.
pub fn of_attribute<'s>(attribute: &[Token<'s>], span: Span<'s>) -> Vec<Guard<'s>> {
    let Some(link) = attribute.chain().pop() else { return Vec::new() };
    let name = Words::of(link.name);
    let arguments = link.arguments();
    let is_reason = |argument: &&[Token<'s>]| {
        argument.keyed().is_some_and(|(key, _)| among(&key, "reason disabledReason strict raises"))
    };
    let condition =
        arguments.iter().find(|argument| !is_reason(argument)).copied().unwrap_or_default();
    let (obstacle, condition) = match link.name {
        "Tag" | "Category" | "TestCategory" | "Trait" if !arguments.is_empty() => {
            (Obstacle::Labelled, arguments.last().copied().unwrap_or_default())
        }
        "cfg" if condition.is_one("test") => return Vec::new(),
        "cfg" => (Obstacle::SkipSometimes, condition),
        "cfg_attr" if arguments.iter().skip(1).any(|rest| rest.has("ignore should_panic")) => {
            (Obstacle::SkipSometimes, condition)
        }
        "RepeatedTest" | "Repeat" if condition.has("0") => (Obstacle::Skip, &[][..]),
        "ignore" | "Explicit" => (Obstacle::SkipSometimes, &[][..]),
        "should_panic" | "ExpectedException" => (Obstacle::Inverted, &[][..]),
        _ if among(name.phrase(), "skip ignore disabled ignored pending nottest")
            && !name.phrase().contains(' ') =>
        {
            (Obstacle::Skip, &[][..])
        }
        _ if name.any("xfail") || name.phrase().starts_with("expected fail") => {
            (Obstacle::Inverted, &[][..])
        }
        _ if name.any("flaky retry retrying rerun") => (Obstacle::Retried, &[][..]),
        _ if name.any("skip skipif disabled enabled requires only platform conditional ignore") => {
            (Obstacle::SkipSometimes, condition)
        }
        _ if name.any("test fact theory fixture") && !name.any("case") => {
            return guards(keyed(&arguments), span).collect();
        }
        _ if link.receiver.has("mark") && link.inside.is_none() => {
            (Obstacle::Labelled, &attribute[attribute.len() - 1..])
        }
        _ => return Vec::new(),
    };
    vec![Guard::new(obstacle, condition, span)]
}

fn guards<'s>(gates: Vec<Gate<'_, 's>>, span: Span<'s>) -> impl Iterator<Item = Guard<'s>> {
    gates.into_iter().map(move |(obstacle, condition)| Guard::new(obstacle, condition, span))
}

fn keyed<'t, 's>(arguments: &[&'t [Token<'s>]]) -> Vec<Gate<'t, 's>> {
    arguments
        .iter()
        .filter_map(|argument| argument.keyed())
        .filter_map(|(key, value)| {
            let is_off = value.is_one("false null undefined 0");
            let is_fixed = value.iter().all(Token::is_literal);
            match &*key {
                "enabled" | "invocationCount" if is_off => Some((Obstacle::Skip, &[][..])),
                _ if is_off => None,
                "skip" | "Skip" | "todo" | "Ignore" | "ignore" if is_fixed => {
                    Some((Obstacle::Skip, &[][..]))
                }
                "skip" | "Skip" | "todo" | "ignore" | "Explicit" | "SkipWhen" | "SkipUnless" => {
                    Some((Obstacle::SkipSometimes, value))
                }
                "expected" | "expectedExceptions" | "fails" => Some((Obstacle::Inverted, &[][..])),
                "retry" | "retries" | "retryAnalyzer" | "successPercentage" => {
                    Some((Obstacle::Retried, &[][..]))
                }
                _ => None,
            }
        })
        .collect()
}

/// The gates in the options of `test(name, { skip: true }, ...)`.
pub fn options<'t, 's>(chain: &[Link<'t, 's>]) -> Vec<Gate<'t, 's>> {
    let link =
        chain.last().filter(|link| among(link.name, "test it describe suite It Describe Context"));
    link.into_iter()
        .flat_map(Link::arguments)
        .flat_map(|argument| match argument[0].text {
            "{" => keyed(&argument.enclosed(0).items()),
            "Pending" => vec![(Obstacle::Skip, &[][..])],
            "FlakeAttempts" => vec![(Obstacle::Retried, &[][..])],
            _ => Vec::new(),
        })
        .collect()
}

/// The gates of a call that declares a test or a group, such as `it.skip(...)`.
pub fn of_call<'s>(chain: &[Link<'_, 's>], span: Span<'s>) -> Vec<Guard<'s>> {
    let modifier = |link: &Link<'_, 's>| {
        let condition = link.earlier.or(link.inside).unwrap_or_default();
        let is_crossed_out = link.name.starts_with(['x', 'X', 'P']);
        match link.name {
            "skip" | "todo" | "fixme" => Some(Guard::new(Obstacle::Skip, &[], span)),
            "skipIf" | "runIf" | "if" => Some(Guard::new(Obstacle::SkipSometimes, condition, span)),
            "failing" | "fails" | "fail" => Some(Guard::new(Obstacle::Inverted, &[], span)),
            _ => is_crossed_out.then(|| Guard::new(Obstacle::Skip, &[], span)),
        }
    };
    chain.iter().filter_map(modifier).chain(guards(options(chain), span)).collect()
}

/// The gate in a declaration's own modifiers.
pub fn of_modifiers<'s>(
    syntax: &Syntax<'s>,
    role: Role,
    declaration: &Declaration<'_, 's>,
) -> Option<Guard<'s>> {
    let header = declaration.header;
    let obstacle = match role {
        Role::Container
            if header.has("abstract") && !mentions(declaration.name, "Base Abstract") =>
        {
            Obstacle::SkipSometimes
        }
        Role::Function
            if syntax.language.family == Family::CSharp
                && header.has("async")
                && header.has("void") =>
        {
            Obstacle::NotAwaited
        }
        _ => return None,
    };
    Some(Guard::new(obstacle, &[], syntax.span(header)))
}
