//! What andon adds around a job: delay on model calls, memory, and time to stop.

use std::path::Path;

use andon_testkit::model::Model;
use andon_testkit::world::{World, eventually};
use anyhow::Result;

use super::sample::{Sample, peak_memory, row};

/// The ticket's text is the agent's script.
const PIPELINE: &str =
    "agents: {default: {command: sh -e $ANDON_IN/ticket.md}}\nchecks: {test: {run: 'true'}}\n";

pub fn all(andon: &Path) -> Result<()> {
    let (mut world, model) = (World::new(andon), Model::start(Vec::new()));
    world.use_model(&model);
    // As large as a real agent's first request.
    let messages = [serde_json::json!({"role": "user", "content": "word ".repeat(10_000)})];
    let request =
        serde_json::json!({"model": "m", "max_tokens": 100, "stream": true, "messages": messages});
    world
        .write("request.json", request.to_string())
        .write("factory/pipeline.yml", PIPELINE)
        .commit();
    gateway(&world, &model)?;

    let (peak, done) = peak_memory(
        world.start(&["run", "yes 'a line of output' | head -c 1000000000; touch new"]),
    );
    done.exits(0);
    row(
        "Memory while an agent prints 1 GB",
        format!("{peak:.0} MB"),
        "",
        "",
        "under 60 MB",
        peak < 60.0,
    );
    cord(&world);
    Ok(())
}

/// The same `curl` makes 100 streamed calls on one connection, directly and from a sandbox.
fn gateway(world: &World, model: &Model) -> Result<()> {
    let calls = |base: &str| {
        let urls = format!("-o /dev/null {base}/v1/messages ").repeat(100);
        format!(
            "curl -sSf -H content-type:application/json -d @request.json -w '%{{time_total}}\\n' {urls}"
        )
    };
    let (mut own, mut peer) = (Sample::default(), Sample::default());
    for _ in 0..5 {
        let commit = world
            .andon(&["run", "--json", &(calls("$ANTHROPIC_BASE_URL") + "> times")])
            .exits(0)
            .field("commit");
        for (sample, times) in [
            (&mut own, world.git(&format!("show {commit}:times"))),
            (&mut peer, world.sh(&calls(&model.url()))),
        ] {
            for seconds in times.lines() {
                sample.0.push(seconds.parse::<f64>()? * 1000.0);
            }
        }
    }
    let added = own.median() - peer.median();
    let case = "A streamed call of 50 kB, against no gateway";
    row(case, own, peer, &format!("+{added:.2} ms"), "under 2 ms", added < 2.0);
    Ok(())
}

fn cord(world: &World) {
    let mut own = Sample::default();
    for round in 0..5 {
        let mark = format!("round-{round}");
        let runs: Vec<_> =
            (0..16).map(|_| world.start(&["run", &format!("echo {mark}; sleep 600")])).collect();
        eventually("all agents run", || {
            world.sh(&format!("grep -lx {mark} ../andon/logs/* | wc -l")) == "16"
        });
        own.time(world, world.command(&world.binary).arg("stop"), &[0]).says("no job is running");
        for run in runs {
            run.wait().exits(3);
        }
        world.andon(&["resume"]).exits(0);
    }
    row("`andon stop` with 16 jobs running", &own, "", "", "under 2 s", own.median() < 2000.0);
}
