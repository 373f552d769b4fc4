//! What the broker adds to a call and to a job. Run with `--nocapture` to see the figures.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::wire::Peer;
use crate::world::{Job, MESSAGES, MODEL, policy_for};

/// Far above the true figures, so that a busy machine passes, and below the 40 ms of a delayed ACK.
const CEILING: Duration = Duration::from_millis(30);

fn median(mut work: impl FnMut()) -> Duration {
    let mut times = [(); 41].map(|()| {
        let start = Instant::now();
        work();
        start.elapsed()
    });
    times.sort();
    times[times.len() / 2]
}

#[test]
fn a_streamed_call_is_not_held_up() {
    for (turns, ceiling) in [(50, CEILING), (500, 10 * CEILING)] {
        let (model, job) = Job::with_model();
        let text = "let answer = \"text\";\n".repeat(40);
        let turn = json!({"role": "user", "content": [{"type": "text", "text": text}]});
        let body = json!({"model": MODEL, "stream": true, "messages": vec![turn; turns]});
        let body = body.to_string();
        let direct = Peer::connect(model.url().trim_start_matches("http://").parse().unwrap());
        let [direct, through] = [direct, job.connect()]
            .map(|mut peer| median(|| assert!(peer.post(MESSAGES, "", &body).answer().whole)));
        println!("{} kB: {direct:?} direct, {through:?} through the gateway", body.len() / 1000);
        assert!(through < direct + ceiling);
    }
}

#[test]
fn a_job_that_never_connects_costs_next_to_nothing() {
    let policy = policy_for("https://127.0.0.1");
    let time = median(|| drop(Job::start(policy.clone()).session.finish()));
    println!("{time:?} to start and finish a session");
    assert!(time < CEILING);
}
