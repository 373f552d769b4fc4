//! The pure core: lines, routing and the values that users write.
#![cfg(test)]

mod routing;
mod shared_lines;
mod values;

use andon_core::line::{Line, play};

fn line(yaml: &str) -> Line {
    Line::parse("own", "own.yml", yaml.as_bytes()).unwrap()
}

/// Where a ticket stands after each word of a script.
fn walk(line: &Line, script: &str) -> String {
    let moves = play::play(line, 3, &script.split(' ').collect::<Vec<_>>()).unwrap();
    moves.into_iter().map(|step| step.next).collect::<Vec<_>>().join(" ")
}

fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
