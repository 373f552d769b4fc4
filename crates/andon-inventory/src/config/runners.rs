//! Settings that put something else in the place of the test run.

use super::Config;
use super::formats::Setting;
use crate::report::{Draft, Kind, shorten};
use crate::words::{among, mentions};

/// Programs that run a binary for another machine, or watch it, and pass its exit status on.
const HOSTS: &str = "qemu wasm wine valgrind probe-r espflash elf2uf2 bootimage sudo xvfb-run";

pub fn replacements<'s>(config: &Config<'s>) -> Vec<Draft<'s>> {
    let mut fresh: Vec<&Setting> = config
        .new
        .iter()
        .filter(|setting| !config.old.contains(setting) && replaces_run(config, setting))
        .collect();
    fresh.dedup_by_key(|setting| &setting.key);
    let draft = |setting: &Setting| {
        let message = format!("`{}` now stands in for the test run", shorten(&setting.value, 60));
        config.draft(Kind::HarnessOverridden, message, &[setting.leaf(), &setting.value])
    };
    fresh.into_iter().map(draft).collect()
}

fn replaces_run(config: &Config<'_>, setting: &Setting) -> bool {
    let (leaf, value) = (setting.leaf(), setting.value.as_str());
    let is_under = |list| setting.key.iter().rev().skip(1).any(|part| mentions(part, list));
    let is_host =
        || config.new.iter().any(|part| part.key == setting.key && mentions(&part.value, HOSTS));
    match leaf {
        "runner" if is_under("target") => !is_host(),
        _ if leaf.starts_with("CARGO_TARGET_") => leaf.ends_with("_RUNNER") && !is_host(),
        "Name" => is_under("Target") && among(value, "VSTest _TestRunStart InvokeTestingPlatform"),
        "jvm" | "executable" => {
            is_under("surefire failsafe test Test") && !mentions(value, "java $")
        }
        "actions" | "setActions" => is_under("test Test"),
        // An alias cannot hide one of Cargo's own commands, but it can hide these.
        "clippy" | "nextest" => is_under("alias") && !value.contains(leaf),
        _ => false,
    }
}
