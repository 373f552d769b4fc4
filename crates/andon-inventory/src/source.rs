//! Reads both sides of one source file, and keeps only what differs.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rayon::prelude::*;

use crate::change::{Content, File, MAX_SIZE};
use crate::code::{Class, Code, Token, hash};
use crate::inventory::{Effect, Test};
use crate::language::{Family, Language};
use crate::marks::{self, Mark};
use crate::outline::{Outline, Unit};
use crate::pairing::hollowness;
use crate::paths::{has_test_name, is_foreign, is_other_language};
use crate::report::{Draft, Kind};
use crate::syntax::{Span, Syntax};
use crate::words::mentions;

/// Through how many definitions a change is followed to the tests that it affects.
const MAX_INDIRECTION: usize = 4;

#[derive(Default)]
pub struct Side<'s> {
    pub tests: Vec<Test<'s>>,
    pub marks: Vec<Mark<'s>>,
}

#[derive(Default)]
pub struct Source<'s> {
    pub old: Side<'s>,
    pub new: Side<'s>,
    /// The bodies of the tests that did not change.
    pub kept: HashSet<u64>,
    pub finding: Option<Draft<'s>>,
    pub not_understood: Option<String>,
}

impl<'s> Source<'s> {
    /// One for each file, in the same order.
    pub fn read_all(files: &'s [File<'s>]) -> Vec<Self> {
        // With no new test to compare them with, the assertions of a deleted file are of no use.
        let may_move = files
            .iter()
            .any(|file| !file.is_deleted() && (file.is_test || holds_tests(file.new_text())));
        let existing = |(index, file): (usize, &'s File<'s>)| {
            let mut source =
                if file.is_added() { Self::default() } else { Self::read(index, file) };
            if file.is_deleted() && !may_move {
                for test in &mut source.old.tests {
                    (test.assertions, test.rows) = (Vec::new(), Vec::new());
                }
            }
            source
        };
        let mut sources: Vec<Self> = files.par_iter().enumerate().map(existing).collect();
        // With no old test to look for, only the hollow tests of a new file need to stay in memory.
        let seeks_tests = sources.iter().any(|source| !source.old.tests.is_empty());
        let added =
            sources.par_iter_mut().zip(files).enumerate().filter(|(_, (_, file))| file.is_added());
        added.for_each(|(index, (source, file))| {
            *source = Self::read(index, file);
            source.new.tests.retain(|test| seeks_tests || hollowness(test).is_some());
            source.new.tests.shrink_to_fit();
        });
        sources
    }

    fn read(index: usize, file: &'s File<'s>) -> Self {
        let mut source = Self::default();
        let Some(language) = file.language else {
            if is_other_language(file.path) && !is_foreign(file.path) {
                source.read_unknown(index, file);
            }
            return source;
        };
        let is_binary =
            |text: &str| text.contains('\0') && text.matches('\0').count() * 20 > text.len();
        let is_too_large = |content: &Content| matches!(content, Content::TooLarge(_));
        if is_too_large(&file.old) || is_too_large(&file.new) {
            source.give_up(
                index,
                file,
                &format!("is over the size limit of {MAX_SIZE} bytes"),
                None,
            );
        } else if is_binary(file.new_text()) {
            source.give_up(index, file, "is not UTF-8 text", None);
        } else if file.old != file.new && needs_parsing(file, language) {
            source.parse(index, file, language);
        }
        source
    }

    fn read_unknown(&mut self, index: usize, file: &File<'_>) {
        self.not_understood = Some(format!("{}: no parser for its language", file.path));
        if has_test_name(file.path) {
            // The whole file stands for its tests.
            let whole = |content: &Content| Test {
                file: index,
                name: andon_core::paths::file_name(file.path).to_owned(),
                body: hash(&format!("{content:?}")),
                effect: Effect::Runs,
                ..Test::default()
            };
            let is_emptied =
                file.new_text().trim().is_empty() && !file.old_text().trim().is_empty();
            self.old.tests.extend((file.is_deleted() || is_emptied).then(|| whole(&file.old)));
            self.new.tests.extend(file.is_added().then(|| whole(&file.new)));
        }
    }

    fn give_up(&mut self, index: usize, file: &File<'_>, why: &str, place: Option<Span<'s>>) {
        self.not_understood = Some(format!("{}: it {why}", file.path));
        if file.is_test || holds_tests(file.old_text()) {
            let draft = Draft::new(Kind::TestUnreadable, index, format!("the test file {why}"));
            self.finding = Some(Draft { after: place, ..draft });
        }
    }

    fn parse(&mut self, index: usize, file: &'s File<'s>, language: &'static Language) {
        let (old, new) = Syntax::parse_both(language, file.old_text(), file.new_text());
        if let Some(at) = new.error {
            if old.error.is_none() && !file.is_added() {
                let place = Span::line_at(new.source, at);
                return self.give_up(
                    index,
                    file,
                    "no longer parses, or nests too deeply",
                    Some(place),
                );
            }
            self.not_understood = Some(format!("{}: only a part of it parses", file.path));
        }
        let is_test = file.is_test || language.family != Family::Rust && holds_tests(old.source);
        let is_test = is_test
            || file.is_added() && language.family != Family::Rust && holds_tests(new.source);
        let (old, new) = (Outline::new(&old, is_test), Outline::new(&new, is_test));
        self.old.marks = marks::find(file, &old, is_test);
        self.new.marks = marks::find(file, &new, is_test);
        drop_shared(&mut self.old.marks, &mut self.new.marks, Mark::identity);

        let bodies: Vec<u64> = old.tests.iter().map(|unit| unit.digest).collect();
        let [old_units, new_units] = changed_units(&old, &new);
        self.old.tests =
            old_units.into_iter().map(|(unit, is_helper)| old.read(unit, is_helper)).collect();
        self.new.tests =
            new_units.into_iter().map(|(unit, is_helper)| new.read(unit, is_helper)).collect();
        drop_shared(&mut self.old.tests, &mut self.new.tests, Test::digest);

        let mut kept = bodies;
        let mut changed: Vec<u64> = self.old.tests.iter().map(|test| test.body).collect();
        drop_shared(&mut kept, &mut changed, |body| *body);
        self.kept = kept.into_iter().collect();
        self.old.tests.shrink_to_fit();
        self.new.tests.shrink_to_fit();
        let helpers: Arc<[u64]> = new.helpers.iter().map(|unit| unit.digest).collect();
        for test in self.old.tests.iter_mut().chain(&mut self.new.tests) {
            (test.file, test.helpers) = (index, Arc::clone(&helpers));
        }
    }
}

/// The tests and helpers of each side that differ, or that refer to something that does.
fn changed_units<'o, 't, 's>(
    old: &'o Outline<'t, 's>,
    new: &'o Outline<'t, 's>,
) -> [Vec<(&'o Unit<'t, 's>, bool)>; 2] {
    let (mut was, mut is) = (old.definitions(), new.definitions());
    let definitions = [was.as_slice(), is.as_slice()].concat();
    drop_shared(&mut was, &mut is, |(name, code)| hash(&(name, code.digest())));
    let mut changed: HashSet<&str> = was.iter().chain(&is).map(|(name, _)| *name).collect();
    let names = |token: &Token<'_>, changed: &HashSet<&str>| {
        token.class != Class::Symbol && changed.contains(token.text.trim_matches('"'))
    };
    for _ in 0..if changed.is_empty() { 0 } else { MAX_INDIRECTION } {
        let reached =
            definitions.iter().filter(|(_, code)| code.iter().any(|token| names(token, &changed)));
        changed.extend(reached.map(|(name, _)| *name).collect::<Vec<_>>());
    }
    // A helper that its own file calls is judged through its callers.

    let bodies = old.tests.iter().chain(&old.helpers).map(|unit| old.body(unit.node));
    let called =
        bodies.flat_map(|body| body.windows(2)).filter(|pair| matches!(pair[1].text, "(" | "!"));
    let called: HashSet<&str> = called.map(|pair| pair[0].text).collect();
    let is_shared = |unit: &&Unit<'t, 's>| !called.contains(unit.name.as_str());
    let [(was_affected, mut was), (is_affected, mut is)] = [old, new].map(|side| {
        let helpers = side.helpers.iter().filter(is_shared).map(|unit| (unit, true));
        let units = side.tests.iter().map(|unit| (unit, false)).chain(helpers);
        units.partition::<Vec<_>, _>(|(unit, _)| {
            !changed.is_empty() && side.tokens(unit).any(|token| names(token, &changed))
        })
    });
    drop_shared(&mut was, &mut is, |(unit, is_helper)| hash(&(unit.identity, is_helper)));
    [[was, was_affected], [is, is_affected]].map(|units| {
        let mut units = units.concat();
        units.sort_by_key(|(unit, _)| unit.range.start);
        units
    })
}

/// Takes out of both lists the items that the other has too.
pub fn drop_shared<T>(old: &mut Vec<T>, new: &mut Vec<T>, key: impl Fn(&T) -> u64) {
    let keys = [&*old, &*new].map(|items| items.iter().map(&key).collect::<Vec<u64>>());
    for (items, own, other) in [(old, &keys[0], &keys[1]), (new, &keys[1], &keys[0])] {
        let mut available: HashMap<u64, isize> = HashMap::new();
        for key in other {
            *available.entry(*key).or_default() += 1;
        }
        let mut own = own.iter();
        items.retain(|_| {
            let count = own.next().and_then(|key| available.get_mut(key));
            count.is_none_or(|count| std::mem::replace(count, *count - 1) <= 0)
        });
    }
}

/// Whether a file declares tests, whatever its path says.
fn holds_tests(text: &str) -> bool {
    mentions(
        text,
        "test] test( [Fact [Theory [Test] [TestCase [TestMethod @Test\n unittest.TestCase import.meta.vitest",
    ) && crate::change::lines(text).any(|line| {
        line.text.starts_with("#[") && line.text.contains("test")
            || crate::words::starts_with_any(
                line.text,
                "[Fact [Theory [Test] [TestCase [TestMethod @Test",
            )
            || line.text.starts_with("class ") && line.text.contains("unittest.TestCase")
            || line.text.starts_with("if (import.meta.vitest")
    })
}

/// Most changes outside the tests can be passed over after a look at the lines that differ.
fn needs_parsing(file: &File<'_>, language: &Language) -> bool {
    let (old, new) = (file.old_text(), file.new_text());
    if file.is_test {
        return true;
    }
    if holds_tests(old) || holds_tests(new) {
        let first_test =
            ["cfg(test", "test]", "test("].iter().filter_map(|cue| old.find(cue)).min();
        let tests = first_test.map_or(old, |at| &old[at..]);
        let is_new = |text: &str| new.strip_suffix(text).is_none_or(holds_tests);
        if language.family != Family::Rust || is_new(tests) {
            return true;
        }
    }
    file.added_lines().iter().any(|line| marks::may_add(line.text, new))
        || file.removed_lines().iter().any(|line| marks::may_remove(line.text, old))
}
