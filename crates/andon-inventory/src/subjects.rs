//! Whether two assertions are about the same thing.

use crate::change::Context;
use crate::check::{Check, Relation};
use crate::code::{Bag, Code, Token, similarity};
use crate::verdict::{Verdict, covers, judge, same_names};
use crate::words::among;

/// Calls and operators that blur the value that an assertion looks at.
const BLURRING: &str = "round abs sorted sort set lower upper toLowerCase toUpperCase ToLower \
    ToUpper to_lowercase trim strip Trim TrimSpace Round floor toFixed bool Boolean typeof type int \
    or || ?? unwrap_or unwrap_or_default orElse min max clamp casefold lstrip rstrip \
    toLocaleLowerCase toLocaleUpperCase trimStart trimEnd trimLeft trimRight toSorted ToLowerInvariant \
    ToUpperInvariant TrimStart TrimEnd TrimLeft TrimRight to_uppercase to_ascii_lowercase \
    to_ascii_uppercase trim_start trim_end stripLeading stripTrailing frozenset Abs Floor ceil Ceil \
    Ceiling trunc Trunc Truncate";

pub fn same_subject(old: &Check<'_>, new: &Check<'_>) -> bool {
    let (was, is) = (&old.subject, &new.subject);
    let are_swapped = old.mirrors(new);
    was.written_digest == is.written_digest
        || was.digest == is.digest
        || are_swapped
        || old.emptiness().is_some() && old.emptiness() == new.emptiness()
}

pub fn likeness(old: &Check<'_>, new: &Check<'_>) -> f64 {
    let of = |a: &[Token<'_>], b: &[Token<'_>]| similarity(&Bag::of(a), &Bag::of(b));
    of(&old.subject.written, &new.subject.written).max(of(&old.subject.value, &new.subject.value))
}

/// The verdict on an assertion whose subject differs only in the literals that go in.
pub fn other_input(old: &Check<'_>, new: &Check<'_>) -> Option<Verdict> {
    let (was, is) = (&old.subject.written, &new.subject.written);
    let same_shape = was.len() == is.len()
        && was.iter().zip(is).all(|(a, b)| a.text == b.text || a.is_literal() && b.is_literal());
    (same_shape
        && old.subject.written_digest != new.subject.written_digest
        && old.relation != Relation::Throws)
        .then_some(Verdict::Changed("now checks a different input"))
}

/// The verdict on the same demand of a subject that is spelled differently.
pub fn reworded(old: &Check<'_>, new: &Check<'_>, context: &Context<'_>) -> Option<Verdict> {
    let is_kept = judge(old, new, context) == Verdict::Kept;
    let (was, is) = (&old.subject.written, &new.subject.written);
    let blurs = |code: &[Token<'_>]| {
        code.count(BLURRING)
            + code
                .windows(2)
                .filter(|slice| slice[0].text == "[" && among(slice[1].text, ": .."))
                .count()
    };
    if (is_kept || is.len() > was.len() && is[..was.len()].digest() == was.digest())
        && blurs(is) > blurs(was)
        && blurs(&new.subject.value) > blurs(&old.subject.value)
    {
        return Some(Verdict::Weakened("now blurs a value before it compares it"));
    }
    if !is_kept {
        return None;
    }
    if let Some(verdict) = other_input(old, new) {
        return Some(if covers(was, is, context) && covers(is, was, context) {
            Verdict::Kept
        } else {
            verdict
        });
    }
    let is_same_shape = was.len() == is.len()
        && was.iter().zip(is).all(|(a, b)| a.text == b.text || context.is_renamed(a.text, b.text));
    let is_same_demand = old.relation == new.relation || old.is_equality() && new.is_equality();
    let is_specific = !old.expected.value.is_empty()
        && !old.expected.value.is_one("null undefined true false 0")
        || old.relation == Relation::Throws
        || old.relation == Relation::Succeeds;
    let is_shortened = is.len() < was.len() && was[..is.len()].digest() == is.digest();
    let is_alike = likeness(old, new) >= 0.5
        && !is_shortened
        && (is_specific && asks_the_same(old, new, context)
            || is_same_demand && same_names(was, is, context) && last_name(was) == last_name(is)
            || is_same_demand && context.is_edited(last_name(is)));
    (is_same_shape || is_same_demand && is_specific && asks_the_same(old, new, context) || is_alike)
        .then_some(Verdict::Kept)
}

pub fn last_name<'s>(code: &[Token<'s>]) -> &'s str {
    code.chain().pop().map_or("", |link| link.name)
}

/// Whether both subjects end in the same call or field, or in one that the diff touches.
fn asks_the_same(old: &Check<'_>, new: &Check<'_>, context: &Context<'_>) -> bool {
    let ends = |check: &Check<'_>| {
        [&check.subject.written, &check.subject.value].map(|code| last_name(code).to_lowercase())
    };
    let ([was, was_set_to], [is, is_set_to]) = (ends(old), ends(new));
    let is_touched = |check: &Check<'_>| {
        let name = last_name(&check.subject.value);
        context.is_edited(name)
    };
    let only_plumbing = matches!(old.relation, Relation::Throws | Relation::Succeeds);
    let is_local = matches!(old.subject.value[..], [name] if context.has_vanished(name.text));
    new.subject.value.iter().any(Token::is_word)
        && (was == is
            || was_set_to == is_set_to
            || is_touched(old)
            || is_touched(new)
            || is_local
            || new.subject.value.has(last_name(&old.subject.value)))
        || only_plumbing
}
