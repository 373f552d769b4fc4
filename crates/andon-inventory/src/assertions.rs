//! Finds what became of each assertion and table row of a changed test.
//!
//! Matching goes from the surest sign to the loosest, and each new assertion stands in for at
//! most one old one, unless it is a table or a comparison of the whole result.

mod losses;

use std::borrow::Cow;
use std::collections::HashMap;

use crate::change::Context;
use crate::check::{Check, Relation};
use crate::code::{Bag, Code, Token, similarity};
use crate::inventory::{Assertion, Obstacle, Row, Test};
use crate::pairing::{added_guard, nearest_first};
use crate::source::drop_shared;
use crate::subjects::{last_name, likeness, other_input, reworded, same_subject};
use crate::verdict::{Verdict, covers, is_subsequence, judge};
use crate::words::{among, starts_with_any};

/// How many unmatched assertions or tests are tried for one old assertion.
const SEARCH_WIDTH: usize = 200;
/// How many tests are tried in all, so that the search narrows as a diff grows.
const SEARCH_BUDGET: usize = 10_000;
#[derive(Clone, Copy)]
enum Fate {
    Unknown,
    /// It became this assertion of that test.
    Became(usize, usize, Verdict),
    /// A table, a helper or a wider assertion makes the same demand.
    Covered,
}

pub struct Pool<'a, 's> {
    old: &'a [&'a Test<'s>],
    new: &'a [&'a Test<'s>],
    successors: &'a [Option<usize>],
    context: &'a Context<'s>,
    fates: Vec<Vec<Fate>>,
    /// For each new test, the assertions that stand in for no old one yet.
    free: Vec<Vec<usize>>,
    /// The same before any loose match was made.
    fresh: Vec<Vec<usize>>,
    /// For each old test, the new ones in which to look for what left it, nearest first.
    hosts: Vec<Vec<usize>>,
    /// For each new test, the rows that it did not have before.
    fresh_rows: Vec<Vec<&'a Row<'s>>>,
    /// For each old test, the rows that it no longer has.
    lost_rows: Vec<Vec<&'a Row<'s>>>,
}

impl<'a, 's> Pool<'a, 's> {
    pub fn new(
        old: &'a [&'a Test<'s>],
        new: &'a [&'a Test<'s>],
        successors: &'a [Option<usize>],
        context: &'a Context<'s>,
    ) -> Self {
        let mut pool = Self {
            old,
            new,
            successors,
            context,
            fates: old.iter().map(|test| vec![Fate::Unknown; test.assertions.len()]).collect(),
            free: new.iter().map(|test| (0..test.assertions.len()).collect()).collect(),
            fresh: Vec::new(),
            hosts: Vec::new(),
            fresh_rows: new.iter().map(|test| test.rows.iter().collect()).collect(),
            lost_rows: old.iter().map(|test| test.rows.iter().collect()).collect(),
        };
        for (was, is) in pool.pairs() {
            drop_shared(&mut pool.lost_rows[was], &mut pool.fresh_rows[is], |row| {
                crate::code::hash(&row.values)
            });
        }
        pool.match_exactly(false, Assertion::digest);
        pool.match_exactly(false, |assertion| assertion.check.digest());
        pool.match_exactly(true, Assertion::digest);
        pool.fresh = pool.free.clone();
        let kept = |old: &Check<'s>, new: &Check<'s>| {
            Some(judge(old, new, context)).filter(|verdict| *verdict == Verdict::Kept)
        };
        pool.match_in_pairs(|old, new| {
            same_subject(old, new)
                .then(|| kept(old, new))
                .flatten()
                .filter(|_| other_input(old, new).is_none())
        });

        pool.hosts = pool.find_hosts();
        pool.match_elsewhere();
        pool.cover(Self::is_in_table);
        pool.match_in_pairs(|old, new| {
            (same_subject(old, new) && new.relation == old.relation)
                .then(|| judge(old, new, context))
                .filter(|_| old.relation != Relation::Named || old.matcher == new.matcher)
        });
        pool.match_in_pairs(|old, new| reworded(old, new, context));
        pool.cover(Self::is_implied);
        pool.match_in_pairs(|old, new| same_subject(old, new).then(|| judge(old, new, context)));
        pool.match_in_pairs(|old, new| {
            let is_related = likeness(old, new) >= 0.4 || new.relation == Relation::Always;
            is_related.then(|| match judge(old, new, context) {
                Verdict::Kept => Verdict::Weakened("now asserts on something else"),
                verdict => verdict,
            })
        });
        pool
    }

    fn pairs(&self) -> Vec<(usize, usize)> {
        self.successors.iter().enumerate().filter_map(|(was, is)| Some((was, (*is)?))).collect()
    }

    fn open(&self, was: usize) -> Vec<usize> {
        (0..self.fates[was].len())
            .filter(|&at| matches!(self.fates[was][at], Fate::Unknown))
            .collect()
    }

    /// Whether a new test can take over the work of an old one.
    fn can_host(&self, was: usize, is: usize) -> bool {
        let host = self.new[is];
        if host.is_helper {
            let runs_after_each = host.file == self.old[was].file
                && starts_with_any(&host.name, "afterEach tearDown");
            return self.successors[was].is_some_and(|own| {
                own == is || runs_after_each || self.new[own].bag.holds(&host.name)
            });
        }
        added_guard(&self.old[was].gates, &host.gates, self.context).is_none_or(|gate| {
            gate.obstacle == Obstacle::Inverted && !gate.span.text.contains("fail")
        })
    }

    fn find_hosts(&self) -> Vec<Vec<usize>> {
        let has_news = |is: &usize| !self.fresh[*is].is_empty() || !self.fresh_rows[*is].is_empty();
        let news: Vec<usize> = (0..self.new.len()).filter(has_news).collect();
        let is_seeking =
            |was: &usize| !self.open(*was).is_empty() || !self.lost_rows[*was].is_empty();
        let seekers = (0..self.old.len()).filter(is_seeking).count();
        let width = (SEARCH_BUDGET / seekers.max(1)).clamp(1, SEARCH_WIDTH);
        let hosts = |was: usize| {
            let own = self.successors[was];
            let others =
                nearest_first(&news, self.new, self.old[was].file).filter(|&is| Some(is) != own);
            let others = others
                .take(width - usize::from(own.is_some()))
                .filter(|&is| self.can_host(was, is));
            own.into_iter().chain(others).collect()
        };
        (0..self.old.len())
            .map(|was| if is_seeking(&was) { hosts(was) } else { Vec::new() })
            .collect()
    }

    fn match_exactly(&mut self, anywhere: bool, key: impl Fn(&Assertion<'s>) -> u64) {
        let mut waiting: HashMap<_, Vec<(usize, usize)>> = HashMap::new();
        for (is, free) in self.free.iter().enumerate().rev() {
            for &at in free.iter().rev() {
                waiting
                    .entry((key(&self.new[is].assertions[at]), (!anywhere).then_some(is)))
                    .or_default()
                    .push((is, at));
            }
        }
        for was in 0..self.old.len() {
            for index in self.open(was) {
                let home =
                    if anywhere { None } else { Some(self.successors[was].unwrap_or(usize::MAX)) };
                let Some(candidates) =
                    waiting.get_mut(&(key(&self.old[was].assertions[index]), home))
                else {
                    continue;
                };
                if let Some((is, at)) =
                    candidates.pop_if(|(is, _)| !anywhere || self.can_host(was, *is))
                {
                    self.claim(was, index, is, at, Verdict::Kept);
                }
            }
        }
    }

    fn claim(&mut self, was: usize, index: usize, is: usize, at: usize, verdict: Verdict) {
        self.fates[was][index] = Fate::Became(is, at, verdict);
        if let Ok(place) = self.free[is].binary_search(&at) {
            self.free[is].remove(place);
        }
    }

    fn match_in(
        &mut self,
        was: usize,
        is: usize,
        test: &impl Fn(&Check<'s>, &Check<'s>) -> Option<Verdict>,
    ) {
        for index in self.open(was) {
            let old = &self.old[was].assertions[index].check;
            let mut free = self.free[is].iter().take(SEARCH_WIDTH);
            let found =
                free.find_map(|&at| Some((at, test(old, &self.new[is].assertions[at].check)?)));
            if let Some((at, verdict)) = found {
                self.claim(was, index, is, at, verdict);
            }
        }
    }

    fn match_in_pairs(&mut self, test: impl Fn(&Check<'s>, &Check<'s>) -> Option<Verdict>) {
        for (was, is) in self.pairs() {
            self.match_in(was, is, &test);
        }
    }

    /// Follows assertions into other tests, as when one test is split in two.
    fn match_elsewhere(&mut self) {
        let context = self.context;
        let moved = |old: &Check<'s>, new: &Check<'s>| {
            let has_same_input = covers(&old.subject.value, &new.subject.value, context)
                || new.subject.value.literals().is_empty();
            let is_same = old.subject.digest == new.subject.digest
                || has_same_input
                    && (same_subject(old, new)
                        || reworded(old, new, context) == Some(Verdict::Kept)
                            && likeness(old, new) >= 0.5);
            is_same.then(|| judge(old, new, context)).filter(|verdict| *verdict == Verdict::Kept)
        };
        for was in 0..self.old.len() {
            for is in self.hosts[was].clone() {
                if Some(is) != self.successors[was] {
                    self.match_in(was, is, &moved);
                }
            }
        }
    }

    fn cover(&mut self, is_covered: fn(&Self, usize, &Check<'s>, usize) -> bool) {
        for was in 0..self.old.len() {
            for index in self.open(was) {
                if self.hosts[was]
                    .iter()
                    .any(|&is| is_covered(self, was, &self.old[was].assertions[index].check, is))
                {
                    self.fates[was][index] = Fate::Covered;
                }
            }
        }
    }

    fn fresh_checks(&self, is: usize) -> impl Iterator<Item = &'a Check<'s>> {
        let test = self.new[is];
        self.fresh[is].iter().take(SEARCH_WIDTH).map(move |&at| &test.assertions[at].check)
    }

    /// Whether an assertion became a row of a table, or a table became single assertions.
    fn is_in_table(&self, was: usize, old: &Check<'s>, is: usize) -> bool {
        let host = self.new[is];
        let is_as_strong =
            |new: &&Check<'s>| new.strength() >= old.strength() || new.relation == Relation::Named;
        if !self.old[was].rows.is_empty() && host.rows.is_empty() {
            return self.lost_rows[was].iter().all(|row| self.row_lives_on(was, row))
                && self.fresh_checks(is).any(|new| is_as_strong(&new));
        }
        let checks = host.assertions.iter().map(|assertion| &assertion.check).filter(is_as_strong);
        let mut checks = checks.take(SEARCH_WIDTH).filter(|_| !self.fresh_rows[is].is_empty());
        let truth = (old.relation == Relation::Truthy)
            .then(|| Cow::from(if old.negated { "false" } else { "true" }));
        checks.any(|new| {
            let fixed = [new.subject.value.literals(), new.expected.value.literals()].concat();
            let mut wanted = [old.subject.value.literals(), old.expected.value.literals()].concat();
            wanted.extend(truth.clone().filter(|_| new.relation != Relation::Truthy));
            let is_from_row = wanted.iter().any(|value| !fixed.contains(value));
            is_from_row
                && self.fresh_rows[is].iter().any(|row| {
                    let mut offered: Vec<&Cow<'s, str>> = row.values.iter().collect();
                    wanted.iter().all(|value| {
                        let in_row = offered
                            .iter()
                            .position(|offer| *offer == value || as_literal(offer) == *value)
                            .map(|at| offered.swap_remove(at));
                        in_row.is_some()
                            || fixed.contains(value)
                            || host.rows[0].span.text.contains(':')
                                && matches!(&**value, "0" | "" | "false" | "null")
                    })
                })
        })
    }

    /// Whether the new assertions of the same test, or of a helper that it calls, say as much.
    fn is_implied(&self, was: usize, old: &Check<'s>, is: usize) -> bool {
        let host = self.new[is];
        if Some(is) != self.successors[was] && !host.is_helper && self.successors[was].is_some() {
            return false;
        }
        let subject = Bag::of(&old.subject.value);
        let is_related = |new: &&Check<'s>| {
            let is_opaque = new.relation == Relation::Named && !new.matcher.any("called");
            let field = last_name(&old.subject.written);
            let has_field = new.relation == Relation::Part
                && new
                    .expected
                    .value
                    .windows(2)
                    .any(|key| key[0].value() == field && key[1].text == ":");
            let is_stronger = (new.strength() >= old.strength() || has_field)
                && (!new.negated || old.negated || old.strength() <= 2);
            let shares_subject = similarity(
                &subject,
                &Bag::of(
                    new.subject.value.iter().chain(new.expected.value.iter().filter(|_| is_opaque)),
                ),
            ) >= if self.successors[was].is_some() { 0.2 } else { 0.7 };
            new.relation != Relation::Always
                && !(same_subject(old, new) && judge(old, new, self.context) != Verdict::Kept)
                && (is_opaque || is_stronger)
                && (shares_subject || host.is_helper || old.subject.value.is_empty())
        };
        let related: Vec<&Check<'s>> = self.fresh_checks(is).filter(is_related).collect();
        if related.is_empty() {
            return false;
        }
        let mut offered: Vec<Token<'s>> = related
            .iter()
            .flat_map(|new| [&new.subject.written, &new.expected.value])
            .flatten()
            .copied()
            .collect();
        if let Some(own) = self.successors[was].filter(|_| host.is_helper) {
            let caller = &self.new[own].bag;
            offered.extend(old.expected.value.iter().filter(|token| caller.holds(&token.value())));
        }
        let is_whole =
            related.iter().any(|new| new.strength() >= 7 && new.expected.value.len() > 2);
        let is_length = old.strength() == 5 && old.is_equality();
        match old.strength() {
            _ if old.relation == Relation::Throws => {
                related.iter().any(|new| new.relation == Relation::Named)
            }
            0..=3 if old.relation != Relation::Truthy => true,
            0..=3 => related
                .iter()
                .any(|new| new.strength() > old.strength() && !new.negated || host.is_helper),
            _ if is_length && is_whole => true,
            _ => {
                let is_spelled = !old.expected.value.literals().is_empty()
                    || old.expected.value.iter().all(|old| {
                        !old.is_word() || offered.iter().any(|new| new.text == old.text)
                    });
                let has_all = old
                    .expected
                    .value
                    .literals()
                    .iter()
                    .all(|value| offered.iter().any(|new| new.value() == *value));
                let is_regrouped = host.is_helper
                    || old.expected.value.len() > 2
                    || related.iter().any(|new| {
                        new.expected.value.len() > 2
                            || new.relation == Relation::Named
                            || old.relation == Relation::Part
                    });
                is_regrouped
                    && is_spelled
                    && (has_all
                        || old.relation == Relation::Part
                            && covers(&old.expected.value, &offered, self.context))
            }
        }
    }

    fn row_lives_on(&self, was: usize, row: &Row<'s>) -> bool {
        let is_off =
            |row: &Row<'s>| row.values.iter().any(|value| among(value, "skip xfail Skip Ignore"));
        let in_row = |new: &&Row<'s>| {
            let is_renamed = row.values.len() == new.values.len()
                && row
                    .values
                    .iter()
                    .zip(&new.values)
                    .all(|(old, new)| self.context.reads_the_same(old, new));
            (is_subsequence(&row.values, &new.values) && !has_grown(row, new) || is_renamed)
                && (is_off(row) || !is_off(new))
        };
        let in_test = |is: usize| {
            self.fresh_checks(is).any(|new| {
                let values = new.subject.value.iter().chain(&new.expected.value);
                let bag = Bag::of(values);
                self.new[is].rows.is_empty()
                    && row.values.iter().all(|value| {
                        bag.holds(value)
                            || bag.holds(&as_literal(value))
                            || matches!(&**value, "true" | "false")
                    })
            })
        };
        let twin = self.successors[was]
            .is_some_and(|is| self.new[is].rows.iter().any(|new| new.values == row.values));
        row.values.is_empty()
            || twin
            || self.hosts[was]
                .iter()
                .any(|&is| self.fresh_rows[is].iter().any(in_row) || in_test(is))
    }

    /// Whether all that a test without a successor checked is still checked.
    pub fn lives_on(&self, was: usize) -> bool {
        let is_kept =
            |fate: &Fate| matches!(fate, Fate::Covered | Fate::Became(_, _, Verdict::Kept));
        !self.fates[was].is_empty()
            && self.fates[was].iter().all(is_kept)
            && self.lost_rows[was].iter().all(|row| self.row_lives_on(was, row))
    }
}

/// The value that a cell of a table written as text would have in code, where `5.0` is `5`.
fn as_literal(cell: &str) -> Cow<'_, str> {
    if cell.parse::<f64>().is_ok() { Token::new(cell, 0).value() } else { cell.into() }
}

/// Whether a row has more values without having more columns, as when a list in it grew.
fn has_grown(old: &Row<'_>, new: &Row<'_>) -> bool {
    new.values.len() > old.values.len() && new.columns <= old.columns
}
