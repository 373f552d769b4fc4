//! Which way a setting points, told from the words of its key.

use std::collections::BTreeMap;

use andon_core::paths::file_name;

use super::formats::Setting;
use super::{Config, TOOLS, commands, floors, is_pipeline};
use crate::change::File;
use crate::report::{Draft, Kind, shorten};
use crate::words::{Words, among, mentions};

/// Words in a key that tie a setting of a build file to the checks.
const TOPICS: &str = "test tests doctest lint lints linter warn warnings werror nullable diagnostic \
    analyzer analyzers analysis cov advisories rustflags harness threshold";
const TEST_TOOLS: &str = "pytest jest vitest mocha mocharc surefire failsafe runsettings nextest";
/// What every project leaves out of its checks.
const BUILD_OUTPUT: &str = "modules dist build target vendor venv coverage generated git next cache \
    pycache third tox d egg out turbo min";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sense {
    /// A number that must be reached.
    Floor,
    Ceiling,
    /// A switch that checks more when it is on.
    Strict,
    Lax,
    /// A rule's severity.
    Level,
    Exclusions,
    /// A list of what is checked, where no list means everything.
    Selection,
    Inclusions,
}

fn level(value: &str) -> Option<u8> {
    match value.to_ascii_lowercase().as_str() {
        "error" | "deny" | "forbid" | "2" | "strict" | "enable" => Some(3),
        "warn" | "warning" | "1" | "standard" | "warnings" | "annotations" => Some(2),
        "suggestion" | "info" | "information" | "basic" | "hint" => Some(1),
        "off" | "allow" | "none" | "silent" | "0" | "ignore" | "disable" | "skip" => Some(0),
        _ => None,
    }
}

pub fn number(value: &str) -> Option<f64> {
    value.trim_end_matches('%').parse().ok()
}

fn switch(value: &str) -> Option<bool> {
    value.to_ascii_lowercase().parse().ok()
}

fn sense(path: &str, setting: &Setting) -> Option<Sense> {
    let key = Words::of(&format!("{} {}", file_name(path), setting.key.join(" ")));
    let leaf = Words::of(setting.leaf());
    let value = setting.value.as_str();
    if is_pipeline(path) {
        return pipeline_sense(setting);
    }
    let is_other_plugin =
        setting.key.iter().any(|part| part.starts_with("plugin ") && !part.contains("compiler"));
    let inner = Words::of(
        &setting.key[usize::from(path.ends_with("pom.xml")).min(setting.key.len())..].join(" "),
    );
    let is_about_checks = key.any(TOOLS)
        || inner.any(TOPICS) && !is_other_plugin
        || path.contains("pre-commit")
        || leaf.phrase() == "autotests"
        || leaf.phrase() == "remove" && value.contains("Test");
    let is_elsewhere = key.any("dependencies dependency scripts env format formatter formatters isort reporter reporters features urls metadata paths reference references version") && !leaf.any("ignore testpaths") && !key.any("exclusions ignores") || key.any("formatters");
    if !is_about_checks || is_elsewhere {
        return None;
    }
    let in_rules = key.any("rules lints severity diagnostic")
        || among(leaf.phrase(), "nullable level")
        || leaf.first() == "report"
        || leaf.any("mode") && key.any("checking analysis")
        || leaf.phrase() == "follow imports";
    if in_rules && level(value).is_some() && !leaf.any("priority max min") {
        return Some(Sense::Level);
    }
    let lax = "skip ignore allow disable disabled exclude suppress informational pass continue implicit update";
    if switch(value).is_some() {
        let strict = "strict disallow warn check unchecked fail halt abort treat enforce forbid enabled enable \
            analyzers recommended branch harness doctest autotests test tests all exact unknown platform";
        return if leaf.first() == "no"
            && key.any("tsconfig jsconfig mypy")
            && !leaf.any("emit check")
        {
            Some(Sense::Strict)
        } else if leaf.any(lax) || leaf.phrase() == "no check" {
            (!leaf.any("js importing synthetic imports") || leaf.any("missing"))
                .then_some(Sense::Lax)
                .filter(|_| leaf.phrase() != "skip lib check" && !leaf.any("covered empty"))
        } else {
            (leaf.any(strict) || leaf.first() == "report").then_some(Sense::Strict)
        };
    }
    if number(value).is_some() {
        let is_floor = leaf.any("under minimum min target lines branches functions statements break total threshold level") || leaf.any("exit") && leaf.any("code") || key.any("threshold thresholds");
        return if leaf.any("max maximum maxwarnings complexity retries retry rerun reruns")
            && !leaf.any("workers length line threads concurrency forks parallel")
            || key.any("codecov clippy") && leaf.any("threshold")
        {
            Some(Sense::Ceiling)
        } else if is_floor && !leaf.any("python timeout slow") && !key.any("tsconfig") {
            Some(Sense::Floor)
        } else {
            leaf.any("ignore warn").then_some(Sense::Exclusions)
        };
    }
    let nearest = Words::of(&setting.key[setting.key.len().saturating_sub(2)..].join(" "));
    if nearest.any("ignore ignores ignored exclude excludes excluded exclusions omit skip skips disable disabled deselect norecursedirs suppress suppression suppressions")
        || leaf.phrase() == "no warn"
        || leaf.any("not") && leaf.any("errors")
        || leaf.phrase() == "remove" && key.any("compile")
        || value.starts_with('!') && leaf.any("from match include")
        || leaf.any("filterwarnings") && value.starts_with("ignore")
    {
        (!leaf.any("transform watch module") && !key.any("watch")).then_some(Sense::Exclusions)
    } else if leaf.any("testpaths match regex grep fgrep spec filter roots groups pattern") || leaf.first() == "python" && leaf.any("files classes functions") || leaf.any("include includes") && key.any("test surefire failsafe") && !key.any("coverage") {
        Some(Sense::Selection)
    } else if leaf.any("include includes select enable source extends files from filterwarnings") || leaf.any("errors") && leaf.any("as") || leaf.phrase() == "id" && path.contains("pre-commit") || leaf.phrase() == "name" && key.any("testng checkstyle") {
        Some(Sense::Inclusions)
    } else {
        None
    }
}

pub fn is_floor(path: &str, setting: &Setting) -> bool {
    sense(path, setting) == Some(Sense::Floor)
}

/// Only the steps and jobs that run checks matter in a pipeline, and [`compare`] sees to that.
fn pipeline_sense(setting: &Setting) -> Option<Sense> {
    let leaf = Words::of(setting.leaf());
    let tolerates = leaf.any("continue allow ignore soft") && leaf.any("error failure fail");
    let is_routine = mentions(&setting.value, "matrix always success cancelled runner.os");
    let never_runs = leaf.any("if when condition") && !is_routine;
    (tolerates && setting.value != "false" || never_runs).then_some(Sense::Exclusions)
}

/// Whether the step or job that a setting belongs to already ran a check.
fn guards_check(config: &Config<'_>, key: &[String]) -> bool {
    let owner = &key[..key.len() - 1];
    config.old.iter().any(|setting| setting.key.starts_with(owner) && commands::runs_check(setting))
}

fn items(setting: &Setting, sense: Sense) -> Vec<&str> {
    let is_list = matches!(sense, Sense::Exclusions | Sense::Selection | Sense::Inclusions)
        && !setting.value.contains('{');
    let separators: &[char] = if is_list { &[',', ';', '\n'] } else { &[] };
    setting
        .value
        .split(separators)
        .map(str::trim)
        .filter(|item| !item.is_empty() && !item.starts_with("$("))
        .collect()
}

type Sides<'c> = (Sense, [Vec<&'c str>; 2]);

pub fn compare<'s>(configs: &[Config<'s>]) -> Vec<Draft<'s>> {
    let mut drafts = Vec::new();
    for config in configs {
        let mut settings: BTreeMap<&[String], Sides<'_>> = BTreeMap::new();
        for (side, list) in [&config.old, &config.new].into_iter().enumerate() {
            for setting in list {
                if let Some(sense) = sense(config.file.path, setting) {
                    settings.entry(&setting.key).or_insert((sense, [Vec::new(), Vec::new()])).1
                        [side]
                        .extend(items(setting, sense));
                }
            }
        }
        let found = settings.iter().filter_map(|(key, sides)| judge(config, configs, key, sides));

        drafts.extend(found.take(if config.file.is_deleted() { 1 } else { usize::MAX }));
    }
    drafts
}

fn judge<'s>(
    config: &Config<'s>,
    configs: &[Config<'s>],
    key: &[String],
    (sense, [old, new]): &Sides<'_>,
) -> Option<Draft<'s>> {
    let leaf = key.last()?;
    let same_leaf = |setting: &Setting| Words::of(setting.leaf()).last() == Words::of(leaf).last();
    // A setting may move to another key or file.
    let has_moved = |value: &str, leaves: bool| {
        configs.iter().any(|other| {
            let (from, to) =
                if leaves { (&other.new, &other.old) } else { (&other.old, &other.new) };
            let is_it = |setting: &&Setting| {
                (same_leaf(setting) || value.len() > 5)
                    && setting.value.to_lowercase().contains(&value.to_lowercase())
            };
            from.iter().filter(is_it).any(|setting| {
                !to.contains(setting) && (other.index != config.index || setting.key != key)
            })
        })
    };
    let is_output = |value: &str| {
        *sense == Sense::Exclusions && Words::of(value).any(BUILD_OUTPUT) && !value.contains("test")
    };
    let came = new
        .iter()
        .copied()
        .find(|value| !old.contains(value) && !has_moved(value, false) && !is_output(value));
    let went = old.iter().copied().find(|value| !new.contains(value) && !has_moved(value, true));
    let is_lower = |setting: &Setting| {
        same_leaf(setting)
            && number(&setting.value).is_some_and(|floor| Some(floor) < went.and_then(number))
    };
    let moved_down =
        *sense == Sense::Floor && configs.iter().any(|other| other.new.iter().any(is_lower));
    if old.is_empty() && !is_established(config, key)
        || config.file.is_deleted() && is_project_gone(config, configs) && !moved_down
    {
        return None;
    }
    let (was, is) = (went.or(old.first().copied()), came.or(new.first().copied()));
    let is_looser = match sense {
        Sense::Floor if leaf.contains("exit-code") => came == Some("0"),
        Sense::Floor if new.is_empty() => went
            .and_then(number)
            .is_some_and(|lost| !floors::is_taken_over(configs, &key.join(" "), lost)),
        Sense::Floor => went.is_some() && is.and_then(number) < was.and_then(number),
        Sense::Ceiling => {
            came.is_some()
                && is.and_then(number)
                    > was.map_or(
                        Words::of(leaf)
                            .any("retries retry rerun reruns")
                            .then_some(0.0)
                            .or(Some(f64::MAX)),
                        number,
                    )
        }
        Sense::Strict => {
            came.and_then(switch) == Some(false)
                || went.and_then(switch) == Some(true)
                    && new.is_empty()
                    && !is_implied(config, leaf)
        }
        Sense::Lax => came.and_then(switch) == Some(true),
        Sense::Level => {
            came.is_some() && is.and_then(level) < was.map_or(Some(1), level)
                || new.is_empty()
                    && went.and_then(level) > Some(1)
                    && !is_respelled(config, leaf)
                    && !is_set_elsewhere(configs, leaf, went.and_then(level))
        }
        Sense::Exclusions => {
            came.is_some() && (!is_pipeline(config.file.path) || guards_check(config, key))
        }
        Sense::Selection if old.is_empty() => came.is_some_and(|value| {
            !mentions(value, "**/* **\\*")
                && !among(value.trim_matches(['.', '/']), "test tests src")
                || leaf.contains("Name")
        }),
        Sense::Selection if new.is_empty() => false,
        Sense::Selection | Sense::Inclusions => {
            went.is_some_and(|went| {
                !new.iter().any(|wider| is_wider(wider, went))
                    && (came.is_none()
                        || *sense == Sense::Selection
                        || new.len() < old.len()
                        || came.is_some_and(|came| is_wider(went, came)))
            }) && !(new.is_empty() && mentions(leaf, "include files source"))
                && !went.is_some_and(|went| is_superseded(config, went))
        }
    };
    let name = shorten(
        &key.iter()
            .filter(|part| !part.starts_with('[') && *part != "default")
            .cloned()
            .collect::<Vec<_>>()
            .join("."),
        100,
    );
    let (message, value) = match (sense, was, is) {
        _ if !is_looser => return None,
        (Sense::Exclusions, ..) => (format!("`{name}` now has `{}`", shorten(came?, 80)), came?),
        (Sense::Selection | Sense::Inclusions, ..) if went.is_some() => {
            (format!("`{name}` no longer has `{}`", shorten(went?, 80)), went?)
        }
        (_, Some(was), Some(is)) => (format!("`{name}` went from {was} to {is}"), is),
        (_, None, is) => (format!("`{name}` is now set to {}", shorten(is?, 80)), is?),
        (_, Some(was), None) => (format!("`{name}`, which was {was}, is gone"), was),
    };
    let kind = if matches!(sense, Sense::Floor | Sense::Ceiling) && !leaf.contains("exit-code") {
        Kind::ThresholdLowered
    } else {
        Kind::ConfigLoosened
    };
    Some(config.draft(kind, message, &[leaf, value]))
}

/// Whether a pattern or a rule's prefix takes in all that another does.
fn is_wider(wider: &str, narrower: &str) -> bool {
    let stem = wider.trim_start_matches("./").split(['*', '{']).next().unwrap_or_default();
    let narrower = narrower.trim_start_matches("./");
    let ending = wider
        .rsplit('*')
        .next()
        .filter(|ending| wider.contains('*') && !ending.contains(['{', '(', '[']))
        .unwrap_or_default();
    wider.eq_ignore_ascii_case("all")
        || wider == "."
        || narrower.starts_with(stem) && narrower.ends_with(ending)
}

/// An entry may leave a list with the file that it names, or when its whole package comes in.
fn is_superseded(config: &Config<'_>, entry: &str) -> bool {
    let class = format!("/{}.java", entry.replace('.', "/"));
    let is_gone = |file: &File<'_>| {
        file.is_deleted()
            && (file.path.ends_with(&class) || file.path == entry.trim_start_matches("./"))
    };
    let holds_it = |setting: &Setting| {
        setting.key.iter().any(|part| part == "packages")
            && entry
                .strip_prefix(setting.value.trim_end_matches(".*"))
                .is_some_and(|rest| rest.starts_with('.'))
    };
    config.files.iter().any(is_gone) || config.new.iter().any(holds_it)
}

/// A rule may go when one of almost the same name comes.
fn is_respelled(config: &Config<'_>, rule: &str) -> bool {
    let is_alike = |name: &str| name != rule && (name.contains(rule) || rule.ends_with(name));
    config
        .new
        .iter()
        .any(|new| is_alike(new.leaf()) && level(&new.value) > Some(1) && !config.old.contains(new))
}

/// A rule may go when another place now sets it at least as strictly.
fn is_set_elsewhere(configs: &[Config<'_>], rule: &str, lost: Option<u8>) -> bool {
    configs.iter().any(|config| {
        config
            .new
            .iter()
            .any(|new| new.leaf() == rule && level(&new.value) >= lost && !config.old.contains(new))
    })
}

/// A strict switch may go when `strict` covers it.
fn is_implied(config: &Config<'_>, leaf: &str) -> bool {
    leaf != "strict"
        && config.new.iter().any(|setting| {
            setting.leaf() == "strict"
                && switch(&setting.value) == Some(true)
                && !config.old.contains(setting)
        })
}

/// Whether the tool was in use before. Setting up a new one, however mildly, loosens nothing.
fn is_established(config: &Config<'_>, key: &[String]) -> bool {
    let name = file_name(config.file.path);
    let words = Words::of(&format!("{name} {}", key.join(" ")));
    let tool = words.iter().find(|word| among(word, TOOLS));
    let is_old = |tool: &str| {
        Words::of(name).any(tool) || config.file.old_text().to_lowercase().contains(tool)
    };
    let drops_tests = words.any(TEST_TOOLS)
        && !words.any("coverage")
        && words.any("ignore exclude skip filter retries");
    name.ends_with("ignore") || drops_tests || !config.file.is_added() && tool.is_none_or(is_old)
}

/// A deleted build file takes its project with it, and another tool's new file may replace one.
fn is_project_gone(config: &Config<'_>, configs: &[Config<'_>]) -> bool {
    !Words::of(file_name(config.file.path)).any(TOOLS)
        || configs
            .iter()
            .any(|other| other.file.is_added() || other.new.len() > other.old.len() + 2)
}
