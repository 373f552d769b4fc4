//! What the loader refuses, and what holds for every line that it accepts.

use andon_core::decide::{Fact, Failure, Place, Step, decide};
use andon_core::line::{Kind, Line, refuse_cycles};
use andon_core::problem::Problem;
use andon_core::verdict::{Outcome, Verdict};
use proptest::prelude::*;

use crate::{line, seeded, walk};

const BUILD: &str = "- build: {agent: build, out: [commit]}";
const SIGN: &str = "- sign: {sign: commit}";
const MERGE: &str = "- merge: {merge: commit}";

#[test]
fn the_loader_refuses_each_kind_of_unsound_line() {
    let unsigned = "no `sign` after the last write";
    for (stations, said) in [
        (&[BUILD, MERGE][..], unsigned),
        (&[SIGN, BUILD, MERGE], unsigned),
        (&["- build: {agent: build, out: [commit], routes: {easy: merge}}", SIGN, MERGE], unsigned),
        (&[BUILD, "- sign: {sign: commit, routes: {rejected: merge}}", MERGE], unsigned),
        (&[BUILD, SIGN, "- format: {command: format, out: [commit]}", MERGE], unsigned),
        (&[BUILD, "- sign: {sign: notes}", MERGE], unsigned),
        (&[BUILD, BUILD], "two stations have this name"),
        (&["- done: {ask: owner}"], "a meaning of its own"),
        (&["- build: {agent: build, routes: {again: biuld}}"], "did you mean `build`?"),
        (&["- build: {agent: build, sign: commit}"], "exactly one of"),
        (&["- build: {agent: ../../etc}"], "is not a name"),
        (&["- build: {agent: build, attempts: 0}"], "`attempts`"),
        (
            &["- look: {agent: look, tools: [read], routes: {bad: manual}}"],
            "cannot write its verdict",
        ),
        (&["- tasks: {split: task}"], "the list of tickets"),
        (&["  []"], "from 1 to 100 stations"),
    ] {
        let text = format!("stations:\n{}\n", stations.join("\n"));
        let refusal = Line::parse("own", "own.yml", text.as_bytes()).unwrap_err().to_string();
        assert!(refusal.starts_with("own.yml:") && refusal.contains(said), "{text}{refusal}");
    }
}

#[test]
fn a_line_that_can_reach_itself_is_refused() {
    let own = line("stations:\n- tasks: {split: child, in: [plan]}");
    let with_child = |route: &str| {
        let child = format!("stations:\n- work: {{command: work, routes: {{big: {route}}}}}");
        refuse_cycles::<Problem>(&own, |name| {
            Ok((name == "child").then(|| Line::parse(name, name, child.as_bytes()).unwrap()))
        })
    };
    assert!(with_child("line/own").unwrap_err().message.contains("own -> child -> own"));
    assert_eq!(with_child("line/missing"), Ok(()));
}

#[test]
fn a_route_for_flawed_cannot_carry_red_gates_forward() {
    let forward = line(&format!(
        "stations:\n- build: {{agent: build, out: [commit], routes: {{flawed: sign}}}}\n{SIGN}"
    ));
    assert_eq!(walk(&forward, "red red red"), "build build flawed");
    assert_eq!(walk(&forward, "flawed"), "sign");
}

#[test]
fn a_halt_uses_no_attempt_and_takes_no_route() {
    let own = line("stations:\n- build: {agent: build, routes: {blocked: dropped}}");
    let (place, _) = decide(&own, 3, &Place::default(), &Fact::Filed);
    let (place, step) = decide(
        &own,
        3,
        &place,
        &Fact::Halted { outcome: Outcome::Blocked, reason: "no key".into() },
    );
    assert_eq!(
        (place.entries["build"], step),
        (0, Step::End { outcome: Outcome::Blocked, reason: "no key".into() })
    );
}

const RESULTS: [&str; 5] = ["pass", "pass", "other", "rejected", "flawed"];

fn any_line() -> impl Strategy<Value = Option<Line>> {
    let kinds = [
        "agent: a, out: [commit]",
        "agent: a, in: [commit]",
        "command: c",
        "ask: owner",
        "sign: commit",
        "sign: commit",
        "merge: commit",
    ];
    let route = (prop::sample::select(&RESULTS[1..]), 0..8_usize);
    let station = (prop::sample::select(kinds.to_vec()), prop::option::of(route));
    prop::collection::vec(station, 1..7).prop_map(|stations| {
        let written = stations.iter().enumerate().map(|(position, (kind, route))| {
            let route = route.map(|(result, to)| format!("{result}: s{}", to % stations.len()));
            format!("- s{position}: {{{kind}, routes: {{{}}}}}", route.unwrap_or_default())
        });
        Line::parse(
            "own",
            "own.yml",
            format!("stations:\n{}", written.collect::<Vec<_>>().join("\n")).as_bytes(),
        )
        .ok()
    })
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn on_any_line_every_run_is_bounded_red_never_goes_on_and_only_signed_work_merges(
        line in any_line(),
        script in prop::collection::vec((prop::sample::select(&RESULTS[..]), prop::bool::weighted(0.2)), 200),
    ) {
        let Some(line) = line else { return Ok(()) };
        let (mut place, mut step) = decide(&line, 3, &Place::default(), &Fact::Filed);
        let (mut signed, mut unattended) = (false, 0);
        for (result, goes_wrong) in script {
            if let Step::End { .. } = step {
                (place, step) = decide(&line, 3, &place, &Fact::Iterated(goes_wrong.then(|| "again".into())));
                unattended = 0;
            }
            if step != Step::Work {
                break;
            }
            let (before, station) = (place.station, &line.stations[place.station]);
            let failure = Failure { summary: String::new(), detail: String::new(), signature: None };
            let mut fact = Fact::Reported { verdict: Verdict::new(result, ""), red: None };
            match station.kind {
                Kind::Merge { .. } => {
                    prop_assert!(signed, "{line:?}");
                    fact = if goes_wrong { Fact::SentBack(failure) } else { Fact::Reported { verdict: Verdict::pass(), red: None } };
                    signed = goes_wrong;
                }
                Kind::Sign { .. } => (signed, unattended) = (result == "pass", 0),
                Kind::Ask { .. } => unattended = 0,
                _ => {
                    signed &= !line.writes_tree(station);
                    fact = Fact::Reported { verdict: Verdict::new(result, ""), red: goes_wrong.then_some(failure) };
                }
            }
            (place, step) = decide(&line, 3, &place, &fact);
            unattended += 1;
            prop_assert!(unattended <= 3 * line.stations.len() + 1);
            if matches!(fact, Fact::Reported { red: Some(_), .. }) {
                prop_assert!(place.station <= before && step != Step::Done, "{line:?}");
            }
        }
    }
}
