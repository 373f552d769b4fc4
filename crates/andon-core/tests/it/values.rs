//! Hosts, globs, units and outside text.

use andon_core::config::{Limits, LimitsFile, Pipeline, Span};
use andon_core::host::Host;
use andon_core::paths::{Glob, PathSet};
use andon_core::text::{clip, fence, printable};
use proptest::prelude::*;

use crate::seeded;

#[test]
fn a_host_has_one_spelling_and_anything_odd_is_refused() {
    for (written, read) in [
        ("Example.TEST.", "example.test"),
        ("a.test:8443", "a.test:8443"),
        ("[0:0::1]:80", "[::1]:80"),
    ] {
        assert_eq!(written.parse::<Host>().unwrap().to_string(), read);
    }
    for odd in [
        "",
        "a.test\0.b.test",
        "user@a.test",
        "a.test/x",
        "*.test",
        "a.test:0",
        "a.test:99999",
        "::1",
        "https://a.test",
        "é.test",
        "a..test",
    ] {
        assert!(odd.parse::<Host>().is_err(), "{odd}");
    }
    let covers =
        |grant: &str, wanted: &str| grant.parse::<Host>().unwrap().covers(&wanted.parse().unwrap());
    assert!(covers("a.test", "a.test:443") && covers("a.test:81", "a.test:81"));
    assert!(
        !covers("a.test", "a.test:22")
            && !covers("a.test", "b.a.test:443")
            && !covers("a.test:81", "a.test:443")
    );
}

#[test]
fn globs_start_at_the_root_and_a_folder_stands_for_what_it_holds() {
    let allows = |glob: &str, path: &str| {
        PathSet::allowing(&[glob.parse::<Glob>().unwrap()]).unwrap().contains(path)
    };
    assert!(
        allows("./src/", "src/a/b.rs")
            && allows("**/*.md", "a/b.md")
            && allows(".", "a/b")
            && allows("/a.rs", "a.rs")
    );
    assert!(
        !allows("*.md", "a/b.md") && !allows("src", "src2/a.rs") && !allows("src", "a/src/b.rs")
    );
}

#[test]
fn limits_read_as_people_write_them() {
    let limits = |yaml: &str| {
        Limits::resolve(&Pipeline::parse(yaml.as_bytes()).unwrap().limits, &LimitsFile::default())
    };
    let plain = limits("limits: {attempt_time: 90m, disk: 2000000000, usd_per_run: 2}");
    assert_eq!(plain.attempt_time, Span::minutes(90));
    assert_eq!(
        plain,
        limits("limits:\n  attempt_time: 1H 30M\n  disk: 2 gb\n  usd_per_run: 2.00 # dollars\n")
    );
    assert_eq!(limits("# nothing yet\n"), Limits::default());
    for wrong in ["usd_per_run: -1", "usd_per_run: .nan", "attempt_time: 30", "disk: lots"] {
        assert!(Pipeline::parse(format!("limits: {{{wrong}}}").as_bytes()).is_err(), "{wrong}");
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn outside_text_is_shown_whole_or_with_its_cut_marked_and_never_obeyed(text in ".{0,200}|[\\x00-\\x1f\u{9b}\u{202e}a]{0,20}", limit in 0..300_usize) {
        let is_obeyed = |c: char| (c.is_control() && c != '\n' && c != '\t') || c == '\u{202e}';
        prop_assert!(!printable(&text).contains(is_obeyed));
        let clipped = clip(&text, limit);
        prop_assert!(clipped == text || (clipped.contains("bytes cut") && clipped.len() <= limit + 40));
        let closing = fence("data", &text).lines().last().unwrap().to_owned();
        let forged = fence("data", &(text + &closing));
        prop_assert_ne!(forged.lines().last().unwrap(), closing);
    }

    #[test]
    fn no_config_makes_the_reader_panic(text in "(agents|checks|limits|run|cli|default|é|[:{}\\[\\],#&*'\"\n -]| ){0,40}") {
        if let Err(problem) = Pipeline::parse(text.as_bytes()) {
            prop_assert!(problem.message.starts_with("factory/pipeline.yml:"));
        }
    }
}
