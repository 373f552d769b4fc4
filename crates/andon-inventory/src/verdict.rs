//! Whether a new assertion demands as much as the old one that it replaces.

use std::borrow::Cow;
use std::collections::BTreeSet;

use crate::change::Context;
use crate::check::{Check, Relation};
use crate::code::{Bag, Code, Token};
use crate::words::{Words, among, is_capitalised};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Kept,
    Weakened(&'static str),
    Changed(&'static str),
}

use Verdict::{Changed, Kept, Weakened};

const OTHER_VALUE: Verdict = Changed("now expects a different value");
const OPPOSITE: Verdict = Changed("now expects the opposite");
const LOOSER: Verdict = Weakened("now uses a looser comparison");
const WILDCARDS: &str = "any anything ANY Any Anything IsAny anyString anyInt anyLong anyList \
    objectContaining arrayContaining stringContaining stringMatching atLeast atLeastOnce atMost \
    AtLeastOnce AtMostOnce Excluding ignoringFields IgnoreFields _ ..";
const BROAD_ERRORS: &str = "Exception BaseException Error Throwable RuntimeException";

/// Judges two assertions about the same subject.
pub fn judge(old: &Check<'_>, new: &Check<'_>, context: &Context<'_>) -> Verdict {
    let mirrors =
        |check: &Check<'_>| check.is_equality() && check.subject.digest == check.expected.digest;
    let wildcards = |check: &Check<'_>| {
        let value = &check.expected.value;
        // `any` alone is a type.
        let types = (0..value.len()).filter(|&at| {
            value[at].text == "any" && value.get(at + 1).is_none_or(|next| next.text != "(")
        });
        value.count(WILDCARDS) - types.count()
    };
    // Python's `not x` is its usual way to say that `x` is empty.
    let says_empty = new.relation == Relation::Truthy
        && old.emptiness() == Some((new.subject.written_digest, !new.negated))
        && new.library.is_empty();
    let is_fixed = new.subject.value.iter().all(|token| !token.is_word())
        && matches!(new.subject.value[..], [_]);
    if old.relation == Relation::Always
        || says_empty
        || old.emptiness().is_some() && old.emptiness() == new.emptiness()
    {
        Kept
    } else if new.relation == Relation::Always {
        Weakened("now has an assertion that can never fail")
    } else if mirrors(new) && !mirrors(old) && !new.negated {
        Weakened("now compares a result with itself")
    } else if is_fixed && old.subject.value.has("(") {
        Weakened("now asserts on a value that it sets itself")
    } else if new.is_debug_only() && !old.is_debug_only() {
        Weakened("now asserts only in debug builds")
    } else if new.alternatives > old.alternatives {
        Weakened("now accepts an alternative in an assertion")
    } else if wildcards(new) > wildcards(old) && !old.expected.value.is_empty() {
        Weakened("now accepts any value in place of an exact one")
    } else if old.is_equality() && new.is_equality() && old.negated == new.negated {
        equality(old, new, context)
    } else if old.is_equality() && new.is_equality() {
        match (old.expected.digest == new.expected.digest, old.negated) {
            (true, _) => OPPOSITE,
            (false, true) if new.expected.value.is_one("null undefined") => OPPOSITE,
            (false, true) => Kept,
            (false, false) => LOOSER,
        }
    } else if old.relation == new.relation {
        same_relation(old, new, context)
    } else {
        other_relation(old, new, context)
    }
}

fn equality(old: &Check<'_>, new: &Check<'_>, context: &Context<'_>) -> Verdict {
    let is_primitive = matches!(old.expected.value[..], [only] if only.is_literal());
    let loses_identity = old.relation == Relation::Identical
        && new.relation == Relation::Equal
        && old.library == new.library
        && (!is_primitive
            || old.matcher.any("strict") && old.library == "assert"
            || old.expected.value.is_one("true false")
                && !new.matcher.any("true false")
                && old.library != "expect");
    if !old.negated && (new.strength() < old.strength() || loses_identity) {
        return LOOSER;
    }
    if new.relation == Relation::Close && old.relation == Relation::Close && is_wider(old, new) {
        return Weakened("now allows a wider tolerance");
    }
    let is_nothing =
        |check: &Check<'_>| check.negated && check.expected.value.is_one("null undefined");
    if same_value(old, new, context) || is_nothing(old) && is_nothing(new) {
        Kept
    } else {
        OTHER_VALUE
    }
}

fn is_wider(old: &Check<'_>, new: &Check<'_>) -> bool {
    let width = |check: &Check<'_>| match check.tolerance.value.number() {
        Some(places) if check.counts_places => Some(10_f64.powf(-places)),
        None if check.tolerance.value.is_empty() => {
            Some(if check.matcher.any("close") { 1e-2 } else { 1e-6 })
        }
        None => check.tolerance.value.iter().find_map(Token::number),
        width => width,
    };
    match (width(old), width(new)) {
        (Some(old), Some(new)) => new > old * 1.000_001,
        _ => old.tolerance.digest != new.tolerance.digest,
    }
}

fn same_relation(old: &Check<'_>, new: &Check<'_>, context: &Context<'_>) -> Verdict {
    let (was, is) = (&old.expected.value, &new.expected.value);
    if old.negated != new.negated {
        return OPPOSITE;
    }
    let is_same = same_value(old, new, context);
    match old.relation {
        Relation::Above | Relation::Below => {
            let sign = if old.relation == Relation::Above { 1.0 } else { -1.0 };
            let limit = |check: &Check<'_>| {
                let mut numbers = check.expected.value.iter().filter_map(Token::number);
                let limit = numbers.next().filter(|_| numbers.next().is_none())?;
                let step = if check.expected.value.iter().any(|t| t.text.contains('.')) {
                    f64::EPSILON * limit.abs().max(1.0)
                } else {
                    1.0
                };
                Some(sign * limit + if check.inclusive { 0.0 } else { step })
            };
            match (limit(old), limit(new)) {
                (Some(old), Some(new)) if new >= old => Kept,
                (None, _) | (_, None) if !is_same => OTHER_VALUE,
                (None, _) | (_, None) if old.inclusive || !new.inclusive => Kept,
                _ => Weakened("now has a looser bound"),
            }
        }
        Relation::Throws | Relation::Type => {
            let is_broad = |code: &[Token<'_>]| code.count(BROAD_ERRORS);
            let kinds = |code: &[Token<'_>]| names(code).len();
            // The keys of `{ message: "gone" }` say nothing of the type.
            let had_type = kinds(was) > was.count(":");
            if is_broad(is) > is_broad(was) && kinds(is) <= kinds(was) + 1 && had_type
                || kinds(is) < kinds(was)
                    && is.literals().len() <= was.literals().len()
                    && is_broad(was) == 0
                || is.literals().len() < was.literals().len()
                || new.accepts_subtypes() && !old.accepts_subtypes()
                || had_type
                    && kinds(is) > kinds(was)
                    && is.count(",") > was.count(",")
                    && is.literals().len() == was.literals().len()
            {
                Weakened("now accepts more kinds of error or type")
            } else if is_same
                || covers(was, is, context) && (is_broad(was) > 0 || same_names(was, is, context))
            {
                Kept
            } else {
                OTHER_VALUE
            }
        }
        Relation::Named if !is_at_least(&old.matcher, &new.matcher, context) => LOOSER,
        _ if is_same => Kept,
        Relation::Named if was.is_empty() => Kept,
        Relation::Named
            if is_subsequence(&was.literals(), &is.literals())
                && same_names(was, is, context)
                && !was.has("[") =>
        {
            Kept
        }
        Relation::Part
            if !old.negated
                && !was.literals().is_empty()
                && covers(was, is, context)
                && !is.iter().any(|t| t.is_text() && t.text.contains(['|', '*'])) =>
        {
            Kept
        }
        Relation::Part if old.negated && !is.literals().is_empty() && covers(is, was, context) => {
            Kept
        }
        Relation::Part if covers(is, was, context) => Weakened("now matches less of the result"),
        _ => OTHER_VALUE,
    }
}

/// Whether a matcher says all that another says, as `called once` does for `called`.
fn is_at_least(old: &Words, new: &Words, context: &Context<'_>) -> bool {
    let filler = "assert to be is have has been should check verify expect async";
    let squeezed = |words: &Words| words.phrase().replace(' ', "");
    old.iter().all(|word| among(word, filler) || new.any(word))
        || context.is_renamed_loosely(&squeezed(old), &squeezed(new))
}

fn other_relation(old: &Check<'_>, new: &Check<'_>, context: &Context<'_>) -> Verdict {
    let (was, is) = (&old.expected.value, &new.expected.value);
    let is_falsy = |check: &Check<'_>| match check.relation {
        Relation::Truthy => check.negated,
        Relation::Succeeds => !check.negated,
        _ => {
            check.is_equality()
                && !check.negated
                && check.expected.value.is_one("false null undefined 0")
        }
    };
    let only_present = old.negated && old.is_equality() && was.is_one("null undefined 0");
    if old.relation == Relation::Throws || new.relation == Relation::Throws && !only_present {
        return if new.relation == Relation::Named { Kept } else { OPPOSITE };
    }
    if old.relation == Relation::Succeeds
        && is.first().is_some_and(|first| among(first.text, "Ok Err"))
    {
        return if old.negated == (is[0].text == "Err") { Kept } else { OPPOSITE };
    }
    if new.relation == Relation::Part
        && old.relation == Relation::Named
        && old.library == new.library
    {
        return LOOSER;
    }
    if only_present || matches!(old.relation, Relation::Truthy | Relation::Succeeds) {
        return if is_falsy(old) != is_falsy(new) {
            OPPOSITE
        } else if new.strength() < old.strength() {
            LOOSER
        } else {
            Kept
        };
    }
    // What a helper or a custom matcher does is not known, so its arguments decide.
    let is_opaque = [old, new]
        .iter()
        .any(|check| check.relation == Relation::Named && !check.matcher.any("called"));
    if is_opaque && !was.literals().is_empty() && covers(was, is, context) {
        return Kept;
    }
    if new.strength() < old.strength() || new.strength() == old.strength() && is_opaque {
        return LOOSER;
    }
    let agrees = match (old.relation, was.number().zip(is.number())) {
        (Relation::Above, Some((limit, value))) => {
            new.relation != Relation::Below && value >= limit
        }
        (Relation::Below, Some((limit, value))) => {
            new.relation != Relation::Above && value <= limit
        }
        (Relation::Above | Relation::Below, None) => {
            new.is_equality() || old.expected.digest != new.expected.digest
        }
        _ => old.negated || !new.negated,
    };
    if agrees { Kept } else { OPPOSITE }
}

fn same_value(old: &Check<'_>, new: &Check<'_>, context: &Context<'_>) -> bool {
    let is_same_unfolded =
        old.expected.unfolded.is_some() && old.expected.unfolded == new.expected.unfolded;
    if old.expected.digest == new.expected.digest || is_same_unfolded {
        return true;
    }
    // Operands that trade places say the same.
    if old.mirrors(new) {
        return true;
    }
    let (was, is) = (&old.expected.value[..], &new.expected.value[..]);
    // A value that the code computes may change with the test's set-up.
    let is_same_name = old.expected.written_digest == new.expected.written_digest;
    let is_computed =
        !is_spelled_out(was) && (!is_spelled_out(is) || is_same_name && !is.is_data());
    if let ([was], [is]) = (&old.expected.written[..], &new.expected.written[..])
        && is_computed
        && was.is_word()
        && is.is_word()
        && was.text != is.text
    {
        let is_generic =
            |name: &str| Words::of(name).any("want wanted expected expect exp result output");
        return is_generic(was.text) && is_generic(is.text)
            || context.has_vanished(was.text) && !is_capitalised(was.text)
            || context.is_renamed(was.text, is.text);
    }
    let (was, is) = if is_computed {
        (&old.expected.written[..], &new.expected.written[..])
    } else {
        (was, is)
    };
    let (mut before, mut after) = (was.literals(), is.literals());
    let is_keyed = was.has(": =");
    if is_keyed && keyed_items(was) == keyed_items(is) {
        return true;
    }
    let is_constant = is.len() <= 5
        && !is.has("(")
        && is.last().is_some_and(|last| last.is_word() && is_capitalised(last.text));
    if is_constant && was.len() == 1 && before.len() == 1 && !was.is_one("null true false") {
        return true;
    }
    if was.iter().chain(is).all(|token| token.is_text() || among(token.text, "+ ( )")) {
        (before, after) = (vec![before.concat().into()], vec![after.concat().into()]);
    }
    let elements = |code: &[Token<'_>]| {
        code.has("[ {").then(|| {
            code.windows(2)
                .filter(|pair| {
                    among(pair[0].text, ", [ {") && !pair[1].closes() && pair[1].text != ","
                })
                .count()
        })
    };
    let is_list = |code: &[Token<'_>]| {
        code.iter().take(3).any(|token| token.text == "[") && !code[0].is_word() || code.has("vec")
    };
    if is_list(was) && is_list(is) && elements(was) != elements(is) {
        return false;
    }
    before.len() == after.len()
        && before.iter().zip(&after).all(|(old, new)| context.reads_the_same(old, new))
        && same_names(was, is, context)
        && (before.is_empty() || was.count("- * /") == is.count("- * /") || !was.is_data())
}

/// Whether a value is written in the test, and is not the result of calling other code.
fn is_spelled_out(value: &[Token<'_>]) -> bool {
    let is_call =
        |pair: &[Token<'_>]| pair[1].text == "(" && pair[0].is_word() && !pair[..1].is_data();
    let is_qualified_call =
        |four: &[Token<'_>]| four[1].text == "." && four[3].text == "(" && !four[..1].is_data();
    value.is_data()
        || !value.literals().is_empty()
            && !value.windows(4).any(is_qualified_call)
            && !value.windows(2).any(is_call)
            && !matches!(value, [.., dot, _] if dot.is_dot())
}

/// The entries of a map or record, in no order.
fn keyed_items(code: &[Token<'_>]) -> Vec<u64> {
    let entries = code.split(|token| token.text == "," || token.opens() || token.closes());
    let mut keyed = Vec::new();
    let mut digests = Vec::new();
    for entry in entries.filter(|entry| !entry.is_empty()) {
        if entry.keyed().is_some_and(|(_, value)| !value.is_empty()) {
            &mut keyed
        } else {
            &mut digests
        }
        .push(entry.digest());
    }
    keyed.sort_unstable();
    digests.extend(keyed);
    digests
}

/// The names in a value that say what it is: constants, types, keys and fields.
fn names<'s>(code: &[Token<'s>]) -> Vec<&'s str> {
    let matters = |(at, token): &(usize, &Token<'s>)| {
        let next = code.get(at + 1);
        let is_field = *at > 0 && code[at - 1].is_dot() && next.is_none_or(|next| next.text != "(");
        token.is_word()
            && (next.is_none_or(|next| !next.is_dot())
                || code.get(at + 2).is_some_and(|t| t.text == "class"))
            && !among(token.text, "class match")
            && (is_capitalised(token.text) || is_field || next.is_some_and(|next| next.text == ":"))
    };
    code.iter().enumerate().filter(matters).map(|(_, token)| token.text).collect()
}

/// Whether no such name was swapped for another, except by a rename.
pub fn same_names(old: &[Token<'_>], new: &[Token<'_>], context: &Context<'_>) -> bool {
    let only_in = |own: &[Token<'_>], other: &[Token<'_>]| {
        let other = Bag::of(other);
        names(own)
            .into_iter()
            .filter(|name| !other.holds(name))
            .map(str::to_owned)
            .collect::<BTreeSet<_>>()
    };
    let (gone, come) = (only_in(old, new), only_in(new, old));
    come.is_empty() || gone.iter().all(|old| come.iter().any(|new| context.is_renamed(old, new)))
}

/// Whether every literal of `old` is in `new`, or is a part of a longer text there.
pub fn covers(old: &[Token<'_>], new: &[Token<'_>], context: &Context<'_>) -> bool {
    let exact = Bag::of(new);
    old.iter().filter(|token| token.is_literal()).all(|old| {
        let value = old.value();
        exact.holds(&value)
            || new.iter().any(|new| {
                new.is_literal()
                    && (old.is_text() && new.value().contains(&*value)
                        || context.reads_the_same(&value, &new.value()))
            })
    })
}

pub fn is_subsequence(part: &[Cow<'_, str>], whole: &[Cow<'_, str>]) -> bool {
    let mut whole = whole.iter();
    part.iter().all(|wanted| whole.any(|value| value == wanted))
}
