//! Generated suites in every language: layout and place never matter, and each assertion does.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::{Files, kinds, scan};

/// Templates in which `@` is a name, `%` the inside, `$` a subject, `?` a number and `~` a place
/// where a formatter may break the line.
struct Dialect {
    path: &'static str,
    file: &'static str,
    test: &'static str,
    assertions: [&'static str; 4],
}

const DIALECTS: [Dialect; 6] = [
    Dialect {
        path: "src/@.rs",
        file: "#[cfg(test)]\nmod tests {\n%}\n",
        test: "#[test]\nfn case_@(~) {\n%}\n",
        assertions: [
            "assert_eq!(~$,~?);",
            "assert!(~$ > ?);",
            "assert!(~$.is_ok());",
            "assert_ne!($,~?);",
        ],
    },
    Dialect {
        path: "test_@.py",
        file: "import pytest\n%",
        test: "def test_@(~):\n    set_up()\n%",
        assertions: ["assert $ == (~?)", "assert (~$)", "assert ? in $", "assert $ is not None"],
    },
    Dialect {
        path: "@.test.ts",
        file: "describe(~'all', () => {\n%});\n",
        test: "it(~'case @',~() => {\n%});\n",
        assertions: [
            "expect($)~.toBe(~?);",
            "assert.ok(~$);",
            "expect(~$).to.be.true;",
            "expect(() => $)~.toThrow();",
        ],
    },
    Dialect {
        path: "@_test.go",
        file: "package p\n%",
        test: "func Test@(~t *testing.T) {\n%}\n",
        assertions: [
            "assert.Equal(~t,~?, $)",
            "if $ != ? {~t.Fail() }",
            "require.NoError(t,~$)",
            "assert.True(t,~$)",
        ],
    },
    Dialect {
        path: "src/test/java/A@Test.java",
        file: "class ATest {\n%}\n",
        test: "@Test~ void case@() {\n%}\n",
        assertions: [
            "assertEquals(~?,~$);",
            "assertThat($)~.hasSize(?);",
            "assertNotNull(~$);",
            "verify(store)~.save($);",
        ],
    },
    Dialect {
        path: "Tests/A@Tests.cs",
        file: "public class ATests {\n%}\n",
        test: "[Fact]~ public void Case@()~{\n%}\n",
        assertions: [
            "Assert.Equal(~?,~$);",
            "$~.Should()~.Be(?);",
            "Assert.That($,~Is.Not.Null);",
            "Assert.True(~$);",
        ],
    },
];

/// The form, function, argument and expected number of an assertion. Small ranges make twins.
type Assertion = (usize, u8, u8, u8);

#[derive(Clone, Debug)]
struct Test {
    name: usize,
    file: u8,
    assertions: Vec<Assertion>,
}

fn suite() -> impl Strategy<Value = Vec<Test>> {
    let assertions = prop::collection::vec((0..4_usize, 0..2_u8, 0..3_u8, 0..3_u8), 1..5);
    prop::collection::vec((0..2_u8, assertions), 1..6).prop_map(|tests| {
        tests
            .into_iter()
            .enumerate()
            .map(|(name, (file, assertions))| Test { name, file, assertions })
            .collect()
    })
}

fn render(dialect: &Dialect, tests: &[Test], gap: &str) -> Files {
    let assertion = |&(form, function, argument, number): &Assertion| {
        let text = dialect.assertions[form].replace('$', &format!("f{function}(~{argument})"));
        format!("    {}\n", text.replace('?', &number.to_string()))
    };
    let test = |test: &Test| {
        let (before, after) = dialect.test.rsplit_once('@').expect("a place for the name");
        let body: String = test.assertions.iter().map(assertion).collect();
        format!("{before}{}{}", test.name, after.replace('%', &body))
    };
    let file = |file: u8| {
        let inside: String = tests.iter().filter(|test| test.file == file).map(test).collect();
        let source = dialect.file.replace('%', &inside).replace('~', gap);
        (!inside.is_empty())
            .then(|| (dialect.path.replace('@', &format!("m{file}")), source.into()))
    };
    (0..3).filter_map(file).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 60,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn reformatting_reordering_and_moving_tests_gives_no_finding(
        (tests, mut shuffled) in suite().prop_flat_map(|tests| (Just(tests.clone()), Just(tests).prop_shuffle())),
        places in prop::collection::vec(0..3_u8, 6),
        gap in prop::sample::select(vec!["", "  ", "\n        "]),
    ) {
        for (test, file) in shuffled.iter_mut().zip(places) {
            test.file = file;
        }
        for dialect in &DIALECTS {
            let report = scan(&render(dialect, &tests, ""), &render(dialect, &shuffled, gap));
            prop_assert_eq!(report, andon_inventory::Report::default());
        }
    }

    #[test]
    fn deleting_any_one_assertion_gives_one_finding(tests in suite(), test: Index, assertion: Index) {
        let mut fewer = tests.clone();
        let assertions = &mut test.get_mut(&mut fewer).assertions;
        assertions.remove(assertion.index(assertions.len()));
        for dialect in &DIALECTS {
            let report = scan(&render(dialect, &tests, ""), &render(dialect, &fewer, " "));
            prop_assert_eq!(kinds(&report), ["assertion-removed"], "{}", dialect.path);
        }
    }
}
