//! The settings of runners, linters, type checkers, coverage tools and CI.

mod commands;
mod floors;
mod formats;
mod rules;
mod runners;
mod status;

use andon_core::paths::{file_name, is_lock_file};
use andon_core::snapshot::Snapshot;
use rayon::iter::Either;
use rayon::prelude::*;

use self::formats::Setting;
use crate::change::{Content, File, lines};
use crate::language::Language;
use crate::paths::{extension, is_foreign};
use crate::report::{Draft, Findings, Kind};
use crate::syntax::Span;
use crate::words::{Words, among, mentions, starts_with_any};

/// Tools whose settings decide what is checked.
const TOOLS: &str = "jest vitest mocha mocharc ava nyc nycrc c8 c8rc karma playwright cypress jasmine \
    stryker eslint eslintrc eslintignore oxlintrc biome tslint stylelintrc tsconfig jsconfig pytest \
    tox coverage coveragerc codecov ruff flake8 pylint pylintrc mypy pyright pyrightconfig bandit \
    clippy nextest tarpaulin mutants golangci staticcheck revive testcoverage surefire failsafe \
    jacoco pitest checkstyle pmd spotbugs testng junit sonar coverlet runsettings xunit globalconfig ruleset";
const BUILD_FILES: &str = "package.json deno.json pyproject.toml setup.cfg Cargo.toml pom.xml \
    gradle.properties maven.config .editorconfig .pre-commit-config.yaml deny.toml";

pub fn is_config(path: &str) -> bool {
    let name = file_name(path);
    let extension = extension(path);
    let is_tool_file = || {
        let words = Words::of(name);
        let is_settings = match Language::of(path) {
            Some(_) => mentions(name, ".config. .conf. rc.") && !mentions(name, ".test. .spec."),
            None => !among(extension, "md txt rst html png svg lock snap"),
        };
        is_settings && (words.any(TOOLS) || words.first() == "vite")
    };
    !is_foreign(path)
        && !is_lock_file(path)
        && (among(name, BUILD_FILES)
            || among(extension, "csproj props targets gradle")
            || name.ends_with(".gradle.kts")
            || path.ends_with(".cargo/config.toml")
            || formats::is_shell(path)
            || formats::is_task_file(path)
            || is_pipeline(path)
            || is_tool_file())
}

fn is_pipeline(path: &str) -> bool {
    matches!(extension(path), "yml" | "yaml")
        && (mentions(path, "/workflows/ .circleci/ .buildkite/ .github/actions/")
            || starts_with_any(
                file_name(path),
                ".gitlab-ci azure-pipelines .travis bitbucket-pipelines appveyor .drone .woodpecker Taskfile lefthook",
            ))
}

/// Both sides of one settings file.
struct Config<'s> {
    index: usize,
    file: &'s File<'s>,
    /// Every file of the diff.
    files: &'s [File<'s>],
    old: Vec<Setting>,
    new: Vec<Setting>,
}

impl<'s> Config<'s> {
    /// A finding, with the lines that hold the most of the given fragments as its excerpts.
    fn draft(&self, kind: Kind, message: String, fragments: &[&str]) -> Draft<'s> {
        let score =
            |line: &Span<'s>| fragments.iter().filter(|part| line.text.contains(**part)).count();
        let best = |lines: Vec<Span<'s>>| {
            lines.into_iter().rev().max_by_key(score).filter(|line| score(line) > 0)
        };
        let (before, after) = (best(self.file.removed_lines()), best(self.file.added_lines()));
        let near = (before.is_none() && after.is_none())
            .then(|| best(lines(self.file.new_text()).collect()))
            .flatten();
        Draft { before, after: after.or(near), ..Draft::new(kind, self.index, message) }
    }
}

/// Gives the files that could not be read.
pub fn compare<'s>(files: &'s [File<'s>], findings: &mut Findings<'s>) -> Vec<String> {
    let read = |(index, file): (usize, &'s File<'s>)| {
        let is_whole = !matches!(file.new, Content::TooLarge(_));
        match formats::read(file.path, file.new_text()).filter(|_| is_whole) {
            Some(new) => Either::Left(Config {
                index,
                file,
                files,
                old: formats::read(file.path, file.old_text()).unwrap_or_default(),
                new,
            }),
            None => {
                Either::Right(format!("{}: its settings do not parse, or are too large", file.path))
            }
        }
    };
    let (configs, unread): (Vec<Config<'s>>, Vec<String>) =
        files.par_iter().enumerate().filter(|(_, file)| is_config(file.path)).partition_map(read);
    findings.extend(rules::compare(&configs));
    findings.extend(commands::compare(&configs));
    findings.extend(configs.iter().flat_map(runners::replacements));
    unread
}

/// What the settings at the root say after a word that leaves tests out, such as `not slow`.
pub fn deselection(head: &dyn Snapshot) -> anyhow::Result<String> {
    let mut labels = String::new();
    for name in
        "pytest.ini pyproject.toml setup.cfg tox.ini pom.xml build.gradle build.gradle.kts Makefile"
            .split(' ')
    {
        let bytes = head.read(name)?.unwrap_or_default();
        for line in String::from_utf8_lossy(&bytes)
            .lines()
            .filter(|line| mentions(line, "-m exclude --filter"))
        {
            for word in ["not ", "excludedGroups>", "excludeTags", "!="] {
                let excluded = line
                    .split(word)
                    .skip(1)
                    .filter_map(|rest| crate::words::identifiers(rest).next());
                labels.extend(excluded.flat_map(|label| [label, " "]));
            }
        }
    }
    Ok(labels)
}
