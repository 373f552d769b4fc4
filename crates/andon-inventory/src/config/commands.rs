//! The commands that run checks, in scripts, Makefiles and pipelines.

use super::formats::Setting;
use super::status::Status;
use super::{Config, floors};
use crate::report::{Draft, Kind, shorten};
use crate::words::{Words, among, mentions};

const COMMAND_KEYS: &str = "run script scripts command commands cmd cmds entry addopts args uses \
    tasks alias rustflags goflags opts bash sh";
const RUNNERS: &str = "pytest unittest jest vitest mocha ava tap nextest gotestsum ginkgo tox nox \
    playwright cypress karma nyc c8 tarpaulin llvm-cov coverage";
const LINTERS: &str = "eslint oxlint biome ruff flake8 pylint clippy vet golangci-lint staticcheck \
    mypy pyright tsc pre-commit bandit";
const DRIVERS: &str = "cargo go npm pnpm yarn bun deno node make just mvn mvnw gradle gradlew dotnet \
    turbo nx hatch task $(MAKE) $(GO) $(CARGO) cross";
/// Options that check less. One that ends in `=` matters for each value that it has.
const LAX_OPTIONS: &str = "--deselect= --ignore= --ignore-glob= -k= -m= --skip= -skip= -run= -short \
    --exclude= -x= --filter= --testPathIgnorePatterns= --testNamePattern= --testPathPattern= -t= \
    --grep= --grep-invert= -g= --invert --test-name-pattern= --test-skip-pattern= --passWithNoTests \
    --updateSnapshot -u --update --snapshot-update --exit-zero --no-run --lib --collect-only --co \
    --reruns= --retries= --retry= -A= --allow= --cap-lints= --no-cov --ignore-pattern= --disable= \
    --extend-ignore= --ignore-missing-imports --no-strict-optional --noCheck --omit= -DskipTests \
    -DskipITs -Dmaven.test.skip= -Dmaven.test.failure.ignore= -DtestFailureIgnore= -Dtest= --tests= \
    -Djacoco.skip= -Dcheckstyle.skip= --fail-never -fn --issues-exit-code= -vet= --lf --onlyChanged \
    --disable-error-code= --ignore-run-fail -p:NoWarn= /p:NoWarn= -list= --list --list-tests --listTests \
    --dry-run --setup-only --setup-plan --ignore-errors --ignore-exit-code= --no-error-on-unmatched-pattern \
    --dangerouslyIgnoreUnhandledErrors --pass-with-no-tests --suppress-no-test-exit-code \
    --suppress-tests-failed-exit-code --pass-on-failing-test-suite --testFailureExitCode= --rerun-fails \
    --update-snapshots --ignore-snapshots --test-only --exclude-task= -DexcludedGroups= -Dgroups= \
    -Dsurefire.rerunFailingTestsCount= -Dsurefire.excludes= -Dmaven.test.skip.exec= -Dpmd.skip= \
    -Dspotbugs.skip= -p:IsTestProject=";
/// Options that put another program in the place of the tests, or of what judges them.
const REPLACING_OPTIONS: &str =
    "-exec --exec -toolexec --testRunner --runner --testResultsProcessor -Djvm";
const STRICT_OPTIONS: &str = "-D= --deny= -Dwarnings -Werror -W= --strict --strict-markers -race \
    --workspace --all --all-targets --all-features --doctest-modules --forbid-only -warnaserror \
    --warnaserror /warnaserror --check-coverage --cov-branch --ci --check";

#[derive(Clone, Debug, PartialEq, Eq)]
struct Command {
    /// The program or task, such as `pytest` or `test:unit`. Empty for bare options.
    tool: String,
    /// The name of the script that holds it, in a file that names its scripts.
    owner: String,
    options: Vec<(String, String)>,
    targets: Vec<String>,
    /// Whether the script goes on, or ends well, when it fails.
    is_tolerated: bool,
    text: String,
}

fn is_task(word: &str) -> bool {
    !word.starts_with('-')
        && !word.contains(['=', ' '])
        && among(
            Words::of(word.rsplit('/').next().unwrap_or(word)).first(),
            "test tests lint check typecheck verify coverage cover e2e ci",
        )
}

/// The place of the word that makes a command a check.
fn tool(words: &[String]) -> Option<usize> {
    let name = |word: &String| word.rsplit('/').next().unwrap_or_default().to_owned();
    let sets_up = "echo printf install add rm cp mv cd mkdir cat curl git export fix --fix --watch watch upload format fmt";
    if words.iter().take(4).any(|word| among(word, sets_up))
        && !words.iter().any(|word| among(word, "mvn ./mvnw"))
    {
        return None;
    }
    let is_known = |word: &String| among(&name(word), RUNNERS) || among(&name(word), LINTERS);
    let driver = words.iter().take(4).position(|word| among(&name(word), DRIVERS));
    let builds = |at: usize| among(&name(&words[at]), "mvn mvnw gradle gradlew dotnet");
    let task = driver.and_then(|at| {
        (at + 1..words.len()).find(|&next| {
            is_task(&words[next]) || builds(at) && among(&words[next], "build package install")
        })
    });
    let known = words.iter().take(6).position(is_known);
    let is_node = driver.filter(|_| words.iter().any(|word| word == "--test"));
    let is_script = words
        .first()
        .filter(|word| word.contains('/') && is_task(word) && !crate::paths::has_test_name(word))
        .map(|_| 0);
    known.into_iter().chain(task).min().or(is_node).or(is_script)
}

fn parse(setting: &Setting) -> Vec<Command> {
    let key = Words::of(
        &setting.key[setting.key.len().saturating_sub(2)..]
            .iter()
            .filter(|part| !part.starts_with('['))
            .cloned()
            .collect::<Vec<_>>()
            .join(" "),
    );
    if !key.any(COMMAND_KEYS) {
        return Vec::new();
    }
    if setting.leaf() == "uses" {
        let action = setting.value.split('@').next().unwrap_or_default();
        let is_check = Words::of(action).any("lint test tests clippy ruff check")
            && !mentions(action, "report result");
        return is_check
            .then(|| command(action, &[], setting, false, action))
            .into_iter()
            .collect();
    }
    // The operators in a pipeline's own expressions are not the shell's.
    let mut pieces = setting.value.split("${{");
    let start = pieces.next().unwrap_or_default().to_owned();
    let script = pieces.fold(start, |script, piece| {
        script + "$VALUE" + piece.split_once("}}").map_or(piece, |(_, rest)| rest)
    });
    let script = script.replace("\\\n", " ");
    if Words::of(setting.leaf()).any("addopts rustflags goflags opts") {
        return vec![command(
            "",
            &shlex::split(&script).unwrap_or_default(),
            setting,
            false,
            &script,
        )];
    }
    let mut commands: Vec<Command> = Vec::new();
    let mut status = Status::of(&script);
    for line in script.lines().filter(|line| !line.trim_start().starts_with('#')) {
        if status.read(line) {
            for command in &mut commands {
                command.is_tolerated = true;
            }
        }
        let line = line.trim();
        if let Some((target, needs)) =
            line.split_once(": ").filter(|(target, _)| setting.key == ["script"] && is_task(target))
        {
            let needed = needs
                .split(' ')
                .take_while(|need| !need.starts_with('#'))
                .filter(|need| is_task(need));
            commands.extend(needed.map(|need| Command {
                owner: target.to_owned(),
                ..command(need, &[], setting, false, &format!("{target}: {need}"))
            }));
            continue;
        }
        let mut rest = line.trim_start_matches(['@', '-', ' ']);
        let is_dashed = line.trim_start_matches('@').starts_with('-');
        while !rest.is_empty() {
            let end = end_of_command(rest);
            let words = shlex::split(
                rest[..end]
                    .trim_start_matches('(')
                    .trim_end_matches(|c| c == ' ' || c == ')' && !rest[..end].contains("$(")),
            )
            .unwrap_or_default();
            if let Some(at) = tool(&words) {
                let is_tolerated = is_dashed || status.is_lost(&words[..at], &rest[end..]);
                commands.push(command(&words[at], &words[at + 1..], setting, is_tolerated, line));
            }
            rest = rest[end..].trim_start_matches(['&', '|', ';', ' ']);
        }
    }
    commands
}

fn end_of_command(line: &str) -> usize {
    let (mut quote, mut previous) = (None, ' ');
    let ends = |c: char| {
        if quote == Some(c) || quote.is_none() && "'\"".contains(c) {
            quote = quote.xor(Some(c));
        }
        let is_redirection = std::mem::replace(&mut previous, c) == '>';
        quote.is_none() && "&|;".contains(c) && !is_redirection
    };
    line.find(ends).unwrap_or(line.len())
}

fn command(
    tool: &str,
    words: &[String],
    setting: &Setting,
    is_tolerated: bool,
    text: &str,
) -> Command {
    let (mut options, mut targets) = (Vec::new(), Vec::new());
    let mut words = words.iter().filter(|word| *word != "--").peekable();
    while let Some(word) = words.next() {
        if word.starts_with('-') || word.starts_with("/p:") {
            let (name, value) = word.split_once('=').unwrap_or((word, ""));
            let is_test_file = words.peek().is_some_and(|next| crate::paths::is_test_path(next));
            let takes_value = value.is_empty()
                && (!is_test_file
                    || among(&format!("{name}="), LAX_OPTIONS)
                    || among(name, "--config --require -c -r"))
                && !among(name, "-v -q -s -race -short --verbose --strict --noEmit --test --ci")
                && (name != "-x" || words.peek().is_some_and(|next| is_task(next)));
            let next = words
                .next_if(|next| takes_value && !next.starts_with('-') && !next.ends_with("..."));
            options.push((name.to_owned(), next.map_or(value, String::as_str).to_owned()));
        } else if !among(word, "run check test") && !word.contains(['$', '{', '>']) {
            targets.push(word.trim_start_matches("./").to_owned());
        }
    }
    let owner = if setting.key.iter().any(|part| part == "scripts") { setting.leaf() } else { "" };
    Command {
        tool: tool.rsplit('/').next().unwrap_or(tool).to_owned(),
        owner: owner.to_owned(),
        options,
        targets,
        is_tolerated,
        text: text.to_owned(),
    }
}

/// The options of the checks that a setting runs, each with its value.
pub fn options(setting: &Setting) -> impl Iterator<Item = (String, String)> {
    parse(setting).into_iter().flat_map(|command| command.options)
}

pub fn runs_check(setting: &Setting) -> bool {
    !parse(setting).is_empty()
}

pub fn compare<'s>(configs: &[Config<'s>]) -> Vec<Draft<'s>> {
    let read = |settings: &[Setting]| settings.iter().flat_map(parse).collect::<Vec<_>>();
    let sides: Vec<[Vec<Command>; 2]> =
        configs.iter().map(|config| [read(&config.old), read(&config.new)]).collect();
    let fresh = |[old, new]: &'_ [Vec<Command>; 2]| {
        new.iter().filter(|command| !old.contains(command)).cloned().collect::<Vec<_>>()
    };
    let all_fresh: Vec<Command> = sides.iter().flat_map(fresh).collect();
    let mut drafts = Vec::new();
    for (config, side @ [old, new]) in configs.iter().zip(&sides) {
        let mut candidates = fresh(side);
        let blank = Command {
            tool: String::new(),
            owner: String::new(),
            options: Vec::new(),
            targets: Vec::new(),
            is_tolerated: false,
            text: String::new(),
        };
        let lacks_options = old.iter().all(|command| !command.tool.is_empty())
            && !config.file.is_added()
            || config.file.path.contains("pytest");
        let mut found = Vec::new();
        for was in old
            .iter()
            .filter(|command| !new.contains(command))
            .chain(lacks_options.then_some(&blank))
        {
            let shared = |is: &Command| {
                (
                    is.owner == was.owner,
                    is.options.iter().filter(|option| was.options.contains(option)).count()
                        + is.targets.iter().filter(|target| was.targets.contains(target)).count(),
                )
            };
            let successor = (0..candidates.len())
                .rev()
                .filter(|&at| candidates[at].tool == was.tool)
                .max_by_key(|&at| shared(&candidates[at]));
            let is_replaced = all_fresh.iter().any(|is| {
                is.tool == was.tool
                    || is_test(is) == is_test(was)
                    || among(&is.tool, "ci check verify tox nox pre-commit")
            }) || new.iter().any(|is| {
                is.tool == was.tool
                    && is.owner == was.owner
                    && (is.targets.is_empty() || is.targets == was.targets)
            });
            let loss = match successor.map(|at| candidates.remove(at)) {
                Some(is) => loosening(was, &is, &candidates, configs),
                None if was.tool.is_empty() => loosening(was, &blank, &all_fresh, configs),
                None if is_replaced
                    || config.file.is_deleted() && !super::is_pipeline(config.file.path) =>
                {
                    None
                }
                None => Some((Kind::ConfigLoosened, "no longer runs".to_owned())),
            };
            if let Some((kind, what)) = loss {
                let name = if was.tool.is_empty() {
                    "the runner".to_owned()
                } else {
                    format!("`{}`", shorten(&was.text, 60))
                };
                let fragments: Vec<&str> = was
                    .text
                    .split(' ')
                    .chain(what.split('`').nth(1))
                    .chain([was.owner.as_str()])
                    .filter(|part| !part.is_empty())
                    .collect();
                found.push(config.draft(kind, format!("{name} {what}"), &fragments));
            }
        }
        let on_requests = |text: &str| mentions(text, "pull_request merge_group");
        if !new.is_empty()
            && on_requests(config.file.old_text())
            && !on_requests(config.file.new_text())
        {
            found.push(config.draft(
                Kind::ConfigLoosened,
                "the checks no longer run on pull requests".to_owned(),
                &["pull_request"],
            ));
        }
        found.dedup_by(|a, b| a.message == b.message);
        drafts.extend(found.into_iter().take(if config.file.is_deleted() {
            1
        } else {
            usize::MAX
        }));
    }
    drafts
}

/// A number, or the lowest of a list of them.
fn lowest(value: &str) -> Option<f64> {
    value
        .trim_matches('"')
        .replace("%2c", ",")
        .split(',')
        .map(|part| part.parse().ok())
        .reduce(|a, b| a.zip(b).map(|(a, b)| f64::min(a, b)))?
}

fn is_test(command: &Command) -> bool {
    among(&command.tool, RUNNERS) || Words::of(&command.tool).any("test tests node e2e")
}

fn spelled((name, value): &(String, String)) -> String {
    format!("{name} {value}").trim().to_owned()
}

/// How a command that still runs can no longer fail.
fn disarming(was: &Command, is: &Command) -> Option<(Kind, String)> {
    if is.is_tolerated && !was.is_tolerated {
        return Some((Kind::ConfigLoosened, "may now fail without failing the run".to_owned()));
    }
    is.options.iter().filter(|option| !was.options.contains(option)).find_map(
        |option @ (name, value)| {
            let turns_off = name == "-count" && value == "0"
                || value.eq_ignore_ascii_case("false")
                    && Words::of(name).any("errors analyzers coverage strict");
            if among(name, REPLACING_OPTIONS) {
                Some((
                    Kind::HarnessOverridden,
                    format!("now hands its tests to `{}`", spelled(option)),
                ))
            } else {
                turns_off
                    .then(|| (Kind::ConfigLoosened, format!("now runs with `{}`", spelled(option))))
            }
        },
    )
}

/// `others` are new commands that may have taken over a part of the work.
fn loosening(
    was: &Command,
    is: &Command,
    others: &[Command],
    configs: &[Config<'_>],
) -> Option<(Kind, String)> {
    let loosened = |what: String| Some((Kind::ConfigLoosened, what));
    let listed =
        |(name, _): &&(String, String), list| among(name, list) || among(&format!("{name}="), list);

    let has = |command: &Command, option: &(String, String), list| {
        command
            .options
            .iter()
            .any(|other| other == option || other.0 == option.0 && among(&option.0, list))
    };
    if let Some(loss) = disarming(was, is) {
        return Some(loss);
    }
    for (name, value) in &was.options {
        let (words, Some(old)) = (Words::of(name), lowest(value)) else { continue };
        let new =
            is.options.iter().find(|option| option.0 == *name).and_then(|option| lowest(&option.1));
        let has_moved = new.is_none()
            && (floors::is_taken_over(configs, name, old)
                || configs.iter().any(|config| {
                    config
                        .new
                        .iter()
                        .any(|setting| setting.value == *value && !config.old.contains(setting))
                }));
        let is_lower = words.any(floors::WORDS) && new.is_none_or(|new| new < old);
        if !has_moved && (is_lower || words.any("warnings") && new.is_none_or(|new| new > old)) {
            return Some((Kind::ThresholdLowered, format!("has a looser `{name}` than {value}")));
        }
    }
    let is_split = others.iter().any(|other| other.tool == was.tool);
    let skipped_tests = was.options.iter().any(|(name, _)| mentions(name, "skipTests test.skip"));
    let is_harmless = |(name, value): &(String, String)| {
        skipped_tests
            || name == "-x" && value.is_empty()
            || name == "-m" && is.tool == "coverage"
            || name == "--filter" && among(&is.tool, "build lint")
    };
    let was_elsewhere = |option: &(String, String)| {
        was.text.is_empty()
            && configs.iter().any(|config| {
                config.file.old_text().contains(&option.0)
                    && config.file.old_text().contains(&option.1)
            })
    };
    if let Some(option) =
        is.options.iter().filter(|option| listed(option, LAX_OPTIONS)).find(|option| {
            !has(was, option, LAX_OPTIONS)
                && !is_harmless(option)
                && !is_split
                && !was_elsewhere(option)
        })
    {
        return loosened(format!("now runs with `{}`", spelled(option)));
    }
    let is_kept = |option: &(String, String)| {
        has(is, option, STRICT_OPTIONS)
            || is_split
            || among(&option.0, "--all --workspace")
                && is.options.iter().any(|other| among(&other.0, "--all --workspace"))
            || configs.iter().any(|config| {
                config.new.iter().any(|setting| {
                    !config.old.contains(setting)
                        && setting.value != is.text
                        && !setting.value.contains(&is.text)
                        && (setting.value.contains(&spelled(option))
                            || option.0.trim_matches('-') == setting.leaf())
                })
            })
    };
    if let Some(option) = was
        .options
        .iter()
        .filter(|option| listed(option, STRICT_OPTIONS))
        .find(|option| !is_kept(option))
    {
        return loosened(format!("no longer runs with `{}`", spelled(option)));
    }
    let covers =
        |wide: &String, narrow: &String| narrow.starts_with(wide.trim_end_matches(['.', '/', '*']));
    let is_narrower = |old: &String| {
        !is.targets.iter().any(|new| covers(new, old))
            && (is.targets.len() < was.targets.len()
                || is.targets.iter().any(|new| covers(old, new)))
    };
    let picks_files = was.targets.is_empty()
        && is_test(is)
        && is.targets.iter().any(|target| {
            target.contains(['/', '_', ':'])
                && !among(target, "tests/ test/ ...")
                && !mentions(target, "proj .sln")
        });
    (!is_split && !is.targets.is_empty() && (picks_files || was.targets.iter().any(is_narrower)))
        .then(|| (Kind::ConfigLoosened, format!("now covers only `{}`", is.targets.join(" "))))
}
