//! Money, tokens and turns, and providers that fail.

use std::time::Duration;

use andon_testkit::model::{Fault, Model, Tokens};
use andon_testkit::world::World;
use andon_testkit::{components, need};

use crate::support::{Project, call};

/// Each call to the model `priced` costs exactly 1 cent.
fn with_model(world: &mut World) -> Model {
    let model = Model::start(Vec::new());
    model.set_usage(Tokens { input: 800, cache_read: 1000, cache_write: 0, output: 50 });
    world.use_model(&model);
    world.configure("prices: {priced: {input: 10, cache_read: 1, output: 20}}");
    model
}

fn calls_for_ever(model: &str) -> String {
    format!("echo more >> a.txt; while true; do {} || true; done", call(model))
}

#[test]
fn a_run_ends_at_its_cap_with_its_edits_kept_and_goes_on_with_a_higher_one() {
    need!(components::program("curl"));
    let mut world = project!("limits: {usd_per_run: 0.03}");
    let model = with_model(&mut world);
    let run = world
        .run(&format!(
            "echo more >> a.txt; for n in 1 2 3 4 5; do {} || sleep 600; done",
            call("priced")
        ))
        .exits(4)
        .says("usd_per_run");
    assert_eq!((&run.json()["usd"], model.requests().len()), (&0.03.into(), 3));
    let resumed = world.andon(&["iterate", "--json", "--usd", "1", &run.field("ticket")]).exits(0);
    assert_eq!(
        (&resumed.json()["usd"], &resumed.json()["usage"]["cache_read"]),
        (&0.05.into(), &5000.into())
    );
    assert_eq!(world.git(&format!("show {}:a.txt", resumed.field("commit"))), "a\nmore\nmore");
    world.andon(&["review"]).says("$0.0800 for 8 model calls");
}

#[test]
fn sixteen_parallel_runs_pass_the_daily_cap_by_one_call_at_most() {
    need!(components::program("curl"));
    let mut world = project!();
    let model = with_model(&mut world);
    model.set_delay(Duration::from_millis(30));
    world.configure("usd_per_day: 0.255");
    let runs: Vec<_> = (0..16).map(|_| world.start(&["run", &calls_for_ever("priced")])).collect();
    for run in runs {
        run.wait().exits(4).says("usd_per_day");
    }
    assert_eq!(model.requests().len(), 26);
    world.andon(&["status"]).says("spent today: $0.26");
}

#[test]
fn a_model_without_a_price_is_capped_by_tokens_and_never_shown_as_free() {
    need!(components::program("curl"));
    let mut world = project!("limits: {tokens_per_run: 5000}");
    let model = with_model(&mut world);
    let run = world.run(&calls_for_ever("home-made")).exits(4).says("tokens_per_run");
    assert_eq!((&run.json()["usd"], model.requests().len()), (&serde_json::Value::Null, 3));
    world.andon(&["review"]).says("unpriced (5550 tokens)");
    world.set_up("limits: {turns_per_run: 2}");
    assert_eq!(
        world.run(&calls_for_ever("priced")).exits(4).says("turns_per_run").json()["usage"]["turns"],
        2
    );
}

#[test]
fn a_cut_stream_keeps_its_reserve() {
    need!(components::program("curl"));
    let mut world = project!();
    let model = with_model(&mut world);
    model.fail(Fault::Cut, Some(1));
    let usd =
        world.run(&format!("{} || true; echo x > a.txt", call("priced"))).exits(0).json()["usd"]
            .as_f64()
            .unwrap();
    assert!(usd > 0.01, "{usd}");
}

#[test]
fn a_quota_or_an_outage_blocks_uses_no_attempt_and_pauses_the_provider() {
    need!(components::program("curl"));
    for fault in [Fault::status(402), Fault::status(429), Fault::status(529)] {
        let mut world = project!();
        let model = with_model(&mut world);
        model.fail(fault, None);
        let script = format!("{}; echo x > a.txt", call("priced"));
        let run = world.run(&script).exits(3).says("`anthropic` is paused until");
        assert_eq!((&run.json()["attempts"], &run.json()["usd"]), (&0.into(), &0.0.into()));

        model.recover();
        world.run(&script).exits(3).says("andon resume");
        assert_eq!(model.requests().len(), 1);
        world.andon(&["status"]).says("`anthropic` is paused");
        world.andon(&["resume"]).exits(0);
        world.iterate(&run.field("ticket")).exits(0);
    }
}

/// Field failure 10.
#[test]
fn a_limit_notice_with_exit_0_is_no_success() {
    let world = project!();
    let run = world.run("echo \"You've hit your limit · resets 3pm\"").exits(3).says("resets 3pm");
    assert_eq!((run.field("outcome"), &run.json()["attempts"]), ("blocked".into(), &0.into()));
    world.run("echo x > a.txt").exits(3).says("is paused");
    world.andon(&["resume"]).exits(0);
    world.run("echo x > a.txt; echo I handled the error: usage limit reached").exits(0);
}

#[test]
fn routing_signing_and_merging_call_no_model() {
    let mut world = project!();
    let model = with_model(&mut world);
    let ticket = world.open("if [ -e broken ]; then mv broken a.txt; else echo x > broken; fi");
    world.write("c.txt", "moved on\n").commit();
    world.approve(&ticket).exits(0);
    assert!(model.requests().is_empty());
}
