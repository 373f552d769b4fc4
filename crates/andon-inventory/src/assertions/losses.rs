//! Turns what became of a test's assertions and rows into findings.

use super::{Fate, Pool, SEARCH_WIDTH, has_grown};
use crate::change::Context;
use crate::check::Relation;
use crate::code::Code;
use crate::inventory::{Assertion, Effect, Guard, Obstacle, Rounds, Row, Test};
use crate::pairing::{added_guard, hollowness};
use crate::report::{Cause, Draft, Findings, Kind};
use crate::syntax::Span;
use crate::verdict::{Verdict, is_subsequence};

impl<'s> Pool<'_, 's> {
    /// Reports what a test with a successor lost.
    pub fn report(&self, was: usize, findings: &mut Findings<'s>) {
        let Some(is) = self.successors[was] else { return };
        let (old, new) = (self.old[was], self.new[is]);
        let title = new.title();
        let had_checks =
            !old.assertions.is_empty() || !old.is_helper && new.effect < Effect::Ignored;
        let is_gutted = had_checks
            && hollowness(new).is_some()
            && (hollowness(old).is_none() || new.effect < old.effect)
            && new.assertions.is_empty();
        if is_gutted && self.fates[was].iter().all(|fate| matches!(fate, Fate::Unknown)) {
            let message = format!("{title} no longer checks anything");
            return findings.add(
                Draft::new(Kind::AssertionRemoved, new.file, message)
                    .before(old.span)
                    .after(new.span),
            );
        }
        for (assertion, fate) in old.assertions.iter().zip(&self.fates[was]) {
            // When the helper is as it was, the edit is in the call to it.
            let call = assertion.call.filter(|call| new.helpers.contains(&call.helper));
            let before = call.map_or(assertion.span, |call| call.span);
            let cause = Cause::Old(old.file, before.at);
            match *fate {
                Fate::Covered => {}
                Fate::Unknown if self.is_plumbing(assertion, old, is) => {}
                Fate::Unknown => {
                    let draft = Draft::new(
                        Kind::AssertionRemoved,
                        new.file,
                        format!("{title} lost an assertion"),
                    );
                    findings
                        .add_once(cause, Draft { near: Some(new.span.at), ..draft }.before(before));
                }
                Fate::Became(host, at, verdict) => {
                    let became = &self.new[host].assertions[at];
                    let after = became
                        .call
                        .filter(|_| call.is_some())
                        .map_or(became.span, |call| call.span);
                    let (kind, what, cause, after) =
                        match (verdict, self.new_guard(was, assertion, host, became)) {
                            (Verdict::Weakened(what), _) => {
                                (Kind::AssertionWeakened, what, cause, after)
                            }
                            (Verdict::Changed(what), _) => {
                                (Kind::ExpectationChanged, what, cause, after)
                            }
                            (Verdict::Kept, None) => continue,
                            (Verdict::Kept, Some(guard)) => {
                                let skips = matches!(
                                    guard.obstacle,
                                    Obstacle::Exit | Obstacle::SkipSometimes
                                );
                                let kind =
                                    if skips { Kind::TestSkipped } else { Kind::AssertionWeakened };
                                (
                                    kind,
                                    guard.obstacle.describe(),
                                    Cause::New(self.new[host].file, guard.span.at),
                                    guard.span,
                                )
                            }
                        };
                    let (before, after) = changed_definition(
                        assertion,
                        became,
                        self.context,
                        [old.file, self.new[host].file],
                    )
                    .filter(|_| kind == Kind::ExpectationChanged)
                    .unwrap_or((before, after));
                    let cause = if kind == Kind::ExpectationChanged {
                        Cause::Old(old.file, before.at)
                    } else {
                        cause
                    };
                    findings.add_once(
                        cause,
                        Draft::new(kind, self.new[host].file, format!("{title} {what}"))
                            .before(before)
                            .after(after),
                    );
                }
            }
        }
        self.report_rows(was, is, findings);
        let is_fewer = |(before, after): &(&Rounds<'s>, &Rounds<'s>)| {
            after.count < before.count && old.rounds.len() == new.rounds.len()
        };
        for (before, after) in old.rounds.iter().zip(&new.rounds).filter(is_fewer) {
            let draft = Draft::new(
                Kind::AssertionWeakened,
                new.file,
                format!("{title} now goes through fewer cases"),
            );
            findings.add_once(
                Cause::New(new.file, after.span.at),
                draft.before(before.span).after(after.span),
            );
        }
    }

    fn new_guard(
        &self,
        was: usize,
        old: &Assertion<'s>,
        is: usize,
        new: &Assertion<'s>,
    ) -> Option<Guard<'s>> {
        // New rows of a table often need a branch of their own.
        let has_grown = !self.fresh_rows[is].is_empty() || self.successors[was] != Some(is);
        let mut guards = new.guards.clone();
        guards.retain(|guard| guard.obstacle != Obstacle::Branch || !has_grown);
        added_guard(&old.guards, &guards, self.context)
            .filter(|guard| {
                old.check.relation != Relation::Always
                    && (old.check.relation, guard.obstacle)
                        != (Relation::Unreachable, Obstacle::Branch)
            })
            .cloned()
    }

    /// Whether an assertion only guarded a step of the test that is itself gone.
    fn is_plumbing(&self, assertion: &Assertion<'s>, old: &Test<'s>, is: usize) -> bool {
        let (check, new) = (&assertion.check, self.new[is]);
        let callee = check.subject.value.chain().pop().map_or("", |link| link.name);
        match check.relation {
            Relation::Always => true,
            // Soft assertions need a last call to raise them, and hard ones do not.
            _ if let Some(collector) = assertion.span.text.strip_suffix(".assertAll()") => {
                let is_swallowed = |new: &Assertion<'s>| {
                    new.guards.iter().any(|guard| guard.obstacle == Obstacle::Swallowed)
                };
                !new.bag.holds(collector) || new.assertions.iter().any(is_swallowed)
            }
            Relation::Unreachable => !self.fresh[is].is_empty(),
            // A flag that a `catch` sets is not needed beside an assertion that the code throws.
            Relation::Truthy if check.subject.value.is_one("true false") => {
                self.fresh_checks(is).any(|new| new.relation == Relation::Throws)
            }
            Relation::Succeeds
                if !check.negated && new.discards <= old.discards && !new.assertions.is_empty() =>
            {
                check.matcher.any("unwrap expect") && check.library != "expect"
                    || assertion.call.is_some() && !self.fresh[is].is_empty()
                    || check.is_error()
                        && new.errors < old.errors
                        && (!new.bag.holds(callee) || self.context.is_edited(callee))
            }
            _ => false,
        }
    }

    fn report_rows(&self, was: usize, is: usize, findings: &mut Findings<'s>) {
        let (old, new) = (self.old[was], self.new[is]);
        let mut candidates = self.fresh_rows[is].clone();
        // Rows that now come from elsewhere cannot be compared.
        if new.rows.is_empty()
            && self.lost_rows[was].iter().all(|row| {
                row.values.iter().all(|value| self.context.is_added_elsewhere(value, new.file))
            })
        {
            return;
        }
        for row in
            self.lost_rows[was].iter().take(SEARCH_WIDTH).filter(|row| !self.row_lives_on(was, row))
        {
            let shared = |new: &Row<'s>| {
                row.values.iter().filter(|value| new.values.contains(value)).count()
            };
            let nearest = (0..candidates.len()).rev().max_by_key(|&at| shared(candidates[at]));
            let draft = match nearest
                .filter(|&at| shared(candidates[at]) > 0)
                .map(|at| candidates.remove(at))
            {
                Some(edited)
                    if is_subsequence(&row.values, &edited.values) && !has_grown(row, edited) =>
                {
                    Draft::new(
                        Kind::TestSkipped,
                        new.file,
                        format!("{} now skips a row of its table", new.title()),
                    )
                    .after(edited.span)
                }
                Some(edited) => Draft::new(
                    Kind::ExpectationChanged,
                    new.file,
                    format!("{} has different values in a row of its table", new.title()),
                )
                .after(edited.span),
                None => Draft {
                    near: Some(new.span.at),
                    ..Draft::new(
                        Kind::AssertionWeakened,
                        new.file,
                        format!("{} lost a row of its table", new.title()),
                    )
                },
            };
            findings.add_once(Cause::Old(old.file, row.span.at), draft.before(row.span));
        }
    }
}

/// The two lines that differ, when an expected value changed in a variable and not in the
/// assertion.
fn changed_definition<'s>(
    old: &Assertion<'s>,
    new: &Assertion<'s>,
    context: &Context<'s>,
    files: [usize; 2],
) -> Option<(Span<'s>, Span<'s>)> {
    let (was, is) = (&old.check.expected, &new.check.expected);
    let (before, after) = was.value.iter().zip(&is.value).find(|(a, b)| a.value() != b.value())?;
    let line = Span::line_at;
    (was.written_digest == is.written_digest).then(|| {
        (
            line(context.files[files[0]].old_text(), before.at),
            line(context.files[files[1]].new_text(), after.at),
        )
    })
}
