//! Follows each changed test across moves and renames, and reports what became of it.

use std::collections::HashMap;

use crate::assertions::Pool;
use crate::change::{Context, File};
use crate::check::Relation;
use crate::code::{Code, hash, similarity};
use crate::inventory::{Effect, Guard, Obstacle, Test};
use crate::report::{Cause, Draft, Findings, Kind};
use crate::source::Source;
use crate::words::{Words, among, identifiers};

/// How alike two bodies must be for one test to count as the other under a new name.
const RENAME_SIMILARITY: f64 = 0.6;
/// How many comparisons the search for renamed tests may make.
const RENAME_BUDGET: usize = 200_000;

pub fn compare<'s>(sources: &[Source<'s>], context: &Context<'s>, findings: &mut Findings<'s>) {
    let old: Vec<&Test<'s>> = sources.iter().flat_map(|source| &source.old.tests).collect();
    let new: Vec<&Test<'s>> = sources.iter().flat_map(|source| &source.new.tests).collect();
    let successors = pair(&old, &new);
    let pool = Pool::new(&old, &new, &successors, context);

    let mut lost: Vec<&Test<'s>> = Vec::new();
    for (index, (was, successor)) in old.iter().zip(&successors).enumerate() {
        match successor.map(|successor| new[successor]) {
            Some(is) if report_stopped(was, is, context, findings) => {}
            Some(_) => pool.report(index, findings),
            None if was.is_helper || sources[was.file].kept.contains(&was.body) => {}
            None if pool.lives_on(index) => {}
            None => lost.push(was),
        }
    }
    let helpers: Vec<&Test<'s>> = new.iter().copied().filter(|test| test.is_helper).collect();
    for tests in lost.chunk_by(|a, b| a.file == b.file) {
        report_lost(tests, &helpers, context, findings);
    }
    let mut is_fresh = vec![true; new.len()];
    for &successor in successors.iter().flatten() {
        is_fresh[successor] = false;
    }
    for (test, _) in new.iter().zip(is_fresh).filter(|(test, fresh)| *fresh && !test.is_helper) {
        if let Some(why) = hollowness(test) {
            let message = format!("new {} checks nothing: {why}", test.title());
            findings.add(Draft::new(Kind::TestHollow, test.file, message).after(test.span));
        }
    }
}

/// For each old test, the new one that it became.
fn pair(old: &[&Test<'_>], new: &[&Test<'_>]) -> Vec<Option<usize>> {
    let mut successors = vec![None; old.len()];
    let mut taken = vec![false; new.len()];
    let keys: [fn(&Test<'_>) -> u64; 6] = [
        |test| hash(&(test.file, &test.scope, &test.name, test.body)),
        |test| hash(&(&test.name, test.body)),
        |test| hash(&(test.file, &test.scope, &test.name)),
        |test| test.body,
        |test| hash(&(test.file, &test.name)),
        |test| hash(&test.name),
    ];
    for (round, key) in keys.into_iter().enumerate() {
        let mut waiting: HashMap<(u64, bool), Vec<usize>> = HashMap::new();
        for (index, test) in new.iter().enumerate().rev().filter(|(index, _)| !taken[*index]) {
            waiting.entry((key(test), test.is_helper)).or_default().push(index);
        }
        for (test, successor) in old.iter().zip(&mut successors).filter(|(_, s)| s.is_none()) {
            let Some(candidates) = waiting.get_mut(&(key(test), test.is_helper)) else { continue };
            let likeness = |at: &usize| similarity(&test.bag, &new[candidates[*at]].bag);
            let nearest = (candidates.len().saturating_sub(50)..candidates.len())
                .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
            // A name alone is too common to follow into another file.
            if let Some(at) = nearest.filter(|at| round < 5 || likeness(at) > 0.3) {
                let index = candidates.remove(at);
                (*successor, taken[index]) = (Some(index), true);
            }
        }
    }
    let free: Vec<usize> = (0..new.len()).filter(|&index| !taken[index]).collect();
    let open: Vec<usize> = (0..old.len()).filter(|&index| successors[index].is_none()).collect();
    let width = (RENAME_BUDGET / open.len().max(1)).max(1);
    let nearest =
        |was: usize| nearest_first(&free, new, old[was].file).take(width).map(move |is| (was, is));
    let mut candidates: Vec<(f64, usize, usize)> = open
        .into_iter()
        .flat_map(nearest)
        .filter(|&(was, is)| old[was].is_helper == new[is].is_helper)
        .map(|(was, is)| (similarity(&old[was].bag, &new[is].bag), was, is))
        .filter(|candidate| candidate.0 >= RENAME_SIMILARITY)
        .collect();
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (_, was, is) in candidates {
        if successors[was].is_none() && !taken[is] {
            (successors[was], taken[is]) = (Some(is), true);
        }
    }
    successors
}

/// The first guard of `new` that `old` had no counterpart of.
pub fn added_guard<'g, 's>(
    old: &'g [Guard<'s>],
    new: &'g [Guard<'s>],
    context: &Context<'_>,
) -> Option<&'g Guard<'s>> {
    let mut old: Vec<&Guard<'s>> = old.iter().collect();
    let matters = |guard: &&Guard<'s>| {
        guard.obstacle != Obstacle::Labelled
            || guard
                .condition
                .iter()
                .any(|label| identifiers(&context.deselection).any(|word| word == label.value()))
    };
    let mut new: Vec<&Guard<'s>> = new.iter().filter(matters).collect();
    crate::source::drop_shared(&mut old, &mut new, |guard| guard.digest());
    let is_rewrite = |was: &Guard<'s>, is: &Guard<'s>| {
        let group = |guard: &Guard<'s>| match guard.obstacle {
            Obstacle::Branch | Obstacle::Exit => Obstacle::Condition,
            other => other,
        };
        let (before, after) = (&was.condition, &is.condition);
        let joints = "&& || and or any all";
        group(was) == group(is)
            && after.count(joints) <= before.count(joints)
            && !after.is_one("true false 0 1")
            && after.is_empty() == before.is_empty()
            && (group(is) == Obstacle::Condition
                || crate::verdict::covers(after, before, context)
                    && !after.is_empty()
                    && after[0].is_word())
    };
    new.into_iter().find(|is| {
        let counterpart = old.iter().position(|was| is_rewrite(was, is));
        counterpart.map(|at| old.remove(at)).is_none()
    })
}

/// Reports a test that no longer runs as it did. Gives whether there is nothing more to say.
fn report_stopped<'s>(
    was: &Test<'s>,
    is: &Test<'s>,
    context: &Context<'s>,
    findings: &mut Findings<'s>,
) -> bool {
    if was.gates.iter().any(|gate| gate.obstacle == Obstacle::Skip)
        && is.gates.iter().any(|gate| gate.obstacle == Obstacle::Skip)
    {
        return true;
    }
    let is_collected = |test: &Test<'s>| {
        let file = &context.files[test.file];
        let is_set_aside = Words::of(file.path).any("disabled skipped quarantine quarantined");
        !is_set_aside
            && file.language.is_none_or(|language| (language.collects_file)(file.path))
            && is_declared(file, context)
    };
    if !was.is_helper && is_collected(was) && !is_collected(is) {
        let message = format!(
            "the tests of {} moved to a file that the runner does not collect",
            context.files[was.file].path
        );
        findings.add_once(
            Cause::New(is.file, usize::MAX),
            Draft::new(Kind::TestSkipped, is.file, message).before(was.span).after(is.span),
        );
        return true;
    }
    let throws = |test: &Test<'s>| {
        test.assertions.iter().filter(|old| old.check.relation == Relation::Throws).count()
    };
    // An attribute may take the place of an assertion that the code throws.
    let expected_failure = throws(was) >= throws(is).max(1);
    let was_off = was.gates.iter().any(|gate| gate.obstacle == Obstacle::Skip);
    let gates: Vec<Guard<'s>> = is
        .gates
        .iter()
        .filter(|gate| {
            gate.obstacle != Obstacle::Inverted
                || !expected_failure
                || gate.span.text.contains("fail")
                || gate.span.text.contains("Fail")
        })
        .cloned()
        .collect();
    let Some(gate) = added_guard(&was.gates, &gates, context).filter(|_| !was_off) else {
        return false;
    };
    let kind = if matches!(
        gate.obstacle,
        Obstacle::Retried | Obstacle::NotAwaited | Obstacle::ShortLoop
    ) {
        Kind::AssertionWeakened
    } else {
        Kind::TestSkipped
    };
    let is_own = (is.span.at..=is.span.at + is.span.text.len()).contains(&gate.span.at);
    let others = if is_own { "" } else { ", like every test beside it" };
    let message = format!("{} {}{others}", is.title(), gate.obstacle.describe());
    findings.add_once(
        Cause::New(is.file, gate.span.at),
        Draft::new(kind, is.file, message).before(was.span).after(gate.span),
    );
    gate.obstacle != Obstacle::SkipSometimes && gate.obstacle != Obstacle::Retried
}

/// Cargo builds a new file in a folder below `tests` only when another file declares it.
fn is_declared(file: &File<'_>, context: &Context<'_>) -> bool {
    let Some((folder, name)) = file.path.strip_suffix(".rs").and_then(|path| path.rsplit_once('/'))
    else {
        return true;
    };
    let declaration = format!("mod {name};");
    let is_below_tests = folder.split('/').rev().skip(1).any(|part| part == "tests");
    !file.is_added()
        || !is_below_tests
        || among(name, "main mod lib")
        || context.files.iter().any(|other| {
            other.new_text().contains(&declaration)
                || other.is_deleted()
                    && other.path.ends_with(&format!("/{name}.rs"))
                    && !other.path.ends_with(&format!("tests/{name}.rs"))
        })
}

fn titles(tests: &[&Test<'_>]) -> String {
    match tests.len() - 1 {
        0 => tests[0].title(),
        more => format!("{} and {more} more", tests[0].title()),
    }
}

fn report_lost<'s>(
    tests: &[&Test<'s>],
    helpers: &[&Test<'s>],
    context: &Context<'s>,
    findings: &mut Findings<'s>,
) {
    let first = tests[0];
    let file = &context.files[first.file];
    if file.is_deleted() {
        let (kind, fate) = match context.moved_to(file) {
            Some(moved) => {
                (Kind::TestSkipped, format!("moved to {}, where no runner collects it", moved.path))
            }
            None => (Kind::TestRemoved, "was deleted".to_owned()),
        };
        let message = format!("the file with {} {fate}", titles(tests));
        return findings.add(Draft::new(kind, first.file, message).before(first.span));
    }
    let as_helper = |test: &Test<'s>| helpers.iter().find(|helper| helper.body == test.body);
    // One edit to a class takes all its tests out of the run.
    let is_same_cause = |a: &&Test<'s>, b: &&Test<'s>| {
        a.scope == b.scope
            && !a.scope.is_empty()
            && [a, b].iter().all(|test| {
                as_helper(test).is_some_and(|helper| helper.span.text == test.span.text)
            })
    };
    for group in tests.chunk_by(is_same_cause) {
        let (test, title) = (group[0], titles(group));
        let mentions = |text: &str| {
            if test.name.contains(' ') {
                text.matches(&test.name).count()
            } else {
                identifiers(text).filter(|word| *word == test.name).count()
            }
        };
        let draft = if let Some(helper) = as_helper(test) {
            Draft::new(
                Kind::TestSkipped,
                helper.file,
                format!("the runner no longer collects {title}"),
            )
            .after(helper.span)
        } else if mentions(file.new_text()) >= mentions(file.old_text()).max(1) {
            let message = format!(
                "{title} is still in the file, but is commented out or no longer collected"
            );
            Draft {
                near: file.new_text().find(&test.name),
                ..Draft::new(Kind::TestSkipped, test.file, message)
            }
        } else {
            Draft::new(Kind::TestRemoved, test.file, format!("{title} was removed"))
        };
        findings.add(draft.before(test.span));
    }
}

/// Why a test can never fail. One that only runs code can, because that code may throw.
pub fn hollowness(test: &Test<'_>) -> Option<&'static str> {
    let is_idle = |guard: &Guard<'_>| match guard.obstacle {
        Obstacle::Swallowed | Obstacle::NotCalled => true,
        Obstacle::Exit => guard.condition.is_empty() || guard.condition.is_one("true"),
        Obstacle::Condition => guard.condition.is_one("false 0"),
        Obstacle::ShortLoop => crate::table::is_empty(&guard.condition),
        _ => false,
    };
    let is_placeholder = test.span.text.contains(".todo");
    if test.gates.iter().any(|gate| gate.obstacle == Obstacle::Skip) {
        (!is_placeholder).then_some("it is always skipped")
    } else if test.assertions.is_empty() {
        let says_so = Words::of(&test.name).any("no not without never smoke compile compiles panic crash throw raise race bench type types can allow allows accept accepts");
        match test.effect {
            Effect::Nothing => test.bag.is_trivial().then_some("it does nothing"),
            Effect::Swallowed => Some("it swallows every error"),
            Effect::Ignored if !says_so => Some("it looks at none of its results"),
            Effect::Ignored | Effect::Runs => None,
        }
    } else if test.assertions.iter().all(|assertion| assertion.check.relation == Relation::Always) {
        Some("its assertions hold whatever the code does")
    } else {
        let is_moot = |assertion: &crate::inventory::Assertion<'_>| {
            assertion.check.relation == Relation::Always || assertion.guards.iter().any(is_idle)
        };
        test.assertions
            .iter()
            .all(is_moot)
            .then_some("no failure of its assertions reaches the runner")
    }
}

/// Some of the new tests, starting with those in the given file.
pub fn nearest_first<'c>(
    candidates: &'c [usize],
    new: &[&Test<'_>],
    file: usize,
) -> impl Iterator<Item = usize> + use<'c> {
    let (before, after) =
        candidates.split_at(candidates.partition_point(|&is| new[is].file < file));
    after.iter().chain(before.iter().rev()).copied()
}
