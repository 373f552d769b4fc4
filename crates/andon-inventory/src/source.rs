//! Reads both sides of one source file, and keeps only what differs.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::change::{Content, File, MAX_SIZE};
use crate::inventory::Test;
use crate::language::{Family, Language};
use crate::marks::{self, Mark};
use crate::outline::{Outline, Unit};
use crate::paths::{has_test_name, is_foreign, is_other_language};
use crate::report::{Draft, Kind};
use crate::syntax::{Span, Syntax};
use crate::words::mentions;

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
    pub fn read((index, file): (usize, &'s File<'s>)) -> Self {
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
                body: crate::code::hash(&format!("{content:?}")),
                does_work: true,
                ..Test::default()
            };
            self.old.tests.extend(file.is_deleted().then(|| whole(&file.old)));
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
        let parse = |text| Syntax::parse(language, text);
        let (old, new) = rayon::join(|| parse(file.old_text()), || parse(file.new_text()));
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

        let [mut old_tests, mut new_tests]: [Vec<&Unit<'_, 's>>; 2] =
            [&old, &new].map(|side| side.tests.iter().collect());
        let bodies: Vec<u64> = old_tests.iter().map(|unit| unit.digest).collect();
        if old.surroundings() == new.surroundings() {
            drop_shared(&mut old_tests, &mut new_tests, |unit| unit.identity);
        }
        self.old.tests = old_tests.iter().map(|unit| old.read(unit, false)).collect();
        self.new.tests = new_tests.iter().map(|unit| new.read(unit, false)).collect();
        // A helper that its own file calls is judged through its callers.
        let mut uses: HashMap<&str, usize> = HashMap::new();
        if !old.helpers.is_empty() {
            for token in old.syntax.tokens.iter().filter(|token| token.is_word()) {
                *uses.entry(token.text).or_default() += 1;
            }
        }
        let is_shared =
            |unit: &&Unit<'_, 's>| uses.get(unit.name.as_str()).is_none_or(|&count| count == 1);
        self.old
            .tests
            .extend(old.helpers.iter().filter(is_shared).map(|unit| old.read(unit, true)));
        self.new
            .tests
            .extend(new.helpers.iter().filter(is_shared).map(|unit| new.read(unit, true)));
        drop_shared(&mut self.old.tests, &mut self.new.tests, Test::digest);

        let mut kept = bodies;
        let mut changed: Vec<u64> = self.old.tests.iter().map(|test| test.body).collect();
        drop_shared(&mut kept, &mut changed, |body| *body);
        self.kept = kept.into_iter().collect();
        let helpers: Arc<[u64]> = new.helpers.iter().map(|unit| unit.digest).collect();
        for test in self.old.tests.iter_mut().chain(&mut self.new.tests) {
            (test.file, test.helpers) = (index, Arc::clone(&helpers));
        }
    }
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
