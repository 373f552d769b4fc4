//! Taking measurements, and printing them as rows of one table.

use std::fmt;
use std::process::Command;
use std::time::Instant;

use andon_testkit::world::{Done, Running, World};

/// Times in milliseconds.
#[derive(Clone, Default)]
pub struct Sample(pub Vec<f64>);

impl Sample {
    /// Times one command, which must exit with one of `codes`. The disk is flushed first, so that
    /// neither side pays for what the other wrote.
    pub fn time(&mut self, world: &World, command: &mut Command, codes: &[i32]) -> Done {
        world.sh("sync");
        let started = Instant::now();
        let done = Done::of(command);
        self.0.push(started.elapsed().as_secs_f64() * 1000.0);
        assert!(done.code.is_some_and(|code| codes.contains(&code)), "{done:?}");
        done
    }

    pub fn median(&self) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[sorted.len() / 2]
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (median, worst) = (self.median(), self.0.iter().copied().fold(0.0, f64::max));
        let digits = if median < 10.0 { 2 } else { 0 };
        write!(f, "{median:.digits$} ms (worst of {}: {worst:.0})", self.0.len())
    }
}

/// The most memory that a process ever holds, in MB, and how it ended.
pub fn peak_memory(running: Running) -> (f64, Done) {
    let status = format!("/proc/{}/status", running.id());
    let read = || {
        let text = std::fs::read_to_string(&status).ok()?;
        text.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse::<f64>().ok()
    };
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| running.wait());
        let readings = std::iter::from_fn(|| {
            read().inspect(|_| std::thread::sleep(std::time::Duration::from_millis(2)))
        });
        (readings.fold(0.0, f64::max) * 1024.0 / 1e6, waiting.join().expect("the process ends"))
    })
}

pub fn row(
    case: &str,
    own: impl fmt::Display,
    peer: impl fmt::Display,
    result: &str,
    target: &str,
    met: bool,
) {
    println!(
        "| {case} | {own} | {peer} | {result} | {target} | {} |",
        if met { "yes" } else { "NO" }
    );
}

pub fn ratio(case: &str, own: &Sample, peer: &Sample, target: f64) {
    let ratio = peer.median() / own.median();
    row(case, own, peer, &format!("{ratio:.1}x"), &format!("{target}x"), ratio >= target);
}
