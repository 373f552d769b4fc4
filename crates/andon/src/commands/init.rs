//! `init`: writes the pipeline, and records what the operator grants this repository.

use std::collections::BTreeSet;
use std::fs;
use std::io::{IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;

use andon_core::config::{Grant, PIPELINE_PATH, Pipeline};
use andon_core::host::Host;
use andon_core::id::TicketId;
use andon_core::problem::Problem;
use andon_detect::{Machine, Project};
use andon_engine::Factory;
use andon_sandbox::{Ask, Reach};
use anyhow::Result;
use serde_json::json;

use super::{Context, admin};
use crate::Exit;
use crate::print::{BOLD, DIM, PLAIN, Page};

/// Where the answers to init's questions come from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Answers {
    Yes,
    Person,
    /// Nobody is there, so nothing is committed and nothing is granted.
    Nobody,
}

impl Answers {
    fn agrees(self, question: &str) -> bool {
        if self != Self::Person {
            return self == Self::Yes;
        }
        Page::default().put(BOLD, format!("{question} [Y/n] ")).eprint();
        let mut answer = String::new();
        let answered = std::io::stdin().read_line(&mut answer).is_ok_and(|length| length > 0);
        answered && ["", "y", "yes"].contains(&answer.trim().to_lowercase().as_str())
    }
}

pub fn init(context: &Context, yes: bool) -> Result<Exit> {
    let answers = match (yes, std::io::stdin().is_terminal()) {
        (true, _) => Answers::Yes,
        (_, true) => Answers::Person,
        _ => Answers::Nobody,
    };
    let mut factory = context.factory()?;
    let root = factory
        .repo
        .work_dir()
        .ok_or_else(|| Problem::usage("a bare repository has no work tree to set up"))?
        .to_owned();
    let branch = factory.target(None)?;
    if factory.repo.current_branch()?.as_ref() != Some(&branch) {
        let problem = Problem::usage(format!(
            "the config belongs on `{branch}`, which is not checked out here"
        ));
        return Err(problem.hint(format!("run `git switch {branch}` first")).into());
    }
    let tree = factory.repo.tree_of(&factory.tip(&branch)?)?;
    let machine = Machine::new(&factory.home.env);
    let project = andon_detect::project(&factory.committed(&tree)?, &machine);

    let is_new = write_pipeline(context, &root, &project, &machine)?;
    let pipeline = Pipeline::parse(&fs::read(root.join(PIPELINE_PATH))?)?;
    if let Err(problem) = pipeline.ready_for_tickets() {
        context.progress.warn(&problem.to_string());
    }
    let is_committed = factory.repo.entry(&tree, PIPELINE_PATH)?.is_some()
        || commit(context, &factory, answers, &branch);

    grant_toolchains(&factory, &machine, &programs(&project, &pipeline), answers)?;
    factory.ask_about_hosts(host_granter(context, &factory, machine.mirrors(), answers))?;
    context.progress.catch_signals()?;
    let rules = factory.rules_with(&branch, factory.tip(&branch)?, pipeline)?;
    let runs_setup = answers != Answers::Nobody || rules.pipeline.setup.is_none();
    if runs_setup {
        factory.try_setup(&rules, &TicketId::new("init"))?;
    }

    let grant = factory.home.grant(&factory.name)?;
    let answer = json!({"kinds": project.kinds, "written": is_new, "committed": is_committed, "grant": grant});
    context.answer(&answer, |page| {
        if grant != Grant::default() {
            page.line(BOLD, "Granted to this repository's jobs:");
        }
        admin::describe_grant(page, &grant);
        let next = if !runs_setup {
            "andon init --yes    # or run it on a terminal; it grants what `setup` needs"
        } else if is_committed {
            "andon doctor, or andon run \"what should change\""
        } else {
            "git add factory && git commit -m \"Set up andon\""
        };
        page.put(DIM, "next: ").line(BOLD, next);
    });
    Ok(Exit::Passed)
}

/// Says whether it wrote the file. One that exists is left as it is.
fn write_pipeline(
    context: &Context,
    root: &Path,
    project: &Project,
    machine: &Machine,
) -> Result<bool> {
    let file = root.join(PIPELINE_PATH);
    if file.symlink_metadata().is_ok() {
        Page::default().line(PLAIN, format!("{PIPELINE_PATH} exists, and stays as it is")).eprint();
        return Ok(false);
    }
    let folder = file.parent().unwrap_or(root);
    if folder.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
        return Err(Problem::usage(format!(
            "{} is in the way: andon needs a folder there",
            folder.display()
        ))
        .into());
    }
    let text = andon_detect::pipeline_yml(project, machine.agent());
    fs::create_dir_all(folder)?;
    fs::File::create_new(&file)?.write_all(text.as_bytes())?;
    let found = if project.kinds.is_empty() {
        "no project that andon knows".to_owned()
    } else {
        project.kinds.join(", ")
    };
    Page::default()
        .line(BOLD, format!("Found {found}. Wrote {PIPELINE_PATH}:"))
        .indented(2, DIM, &text)
        .eprint();
    if machine.agent().is_none() {
        context
            .progress
            .warn("found no agent on the PATH: install claude, codex, gemini or opencode");
    }
    Ok(true)
}

fn commit(context: &Context, factory: &Factory, answers: Answers, branch: &str) -> bool {
    if !answers.agrees(&format!("Commit {PIPELINE_PATH} to `{branch}`?")) {
        return false;
    }
    let committed = factory.repo.commit_file(PIPELINE_PATH, "Set up andon");
    match &committed {
        Ok(()) => {
            Page::default()
                .line(PLAIN, format!("Committed {PIPELINE_PATH} to `{branch}`"))
                .eprint();
        }
        Err(error) => {
            context.progress.warn(&format!("{PIPELINE_PATH} is not committed: {error:#}"));
        }
    }
    committed.is_ok()
}

/// The programs that the project needs, and those that its own commands start with.
fn programs(project: &Project, pipeline: &Pipeline) -> Vec<String> {
    let scripts = pipeline
        .checks
        .values()
        .chain(pipeline.commands.values())
        .map(|script| &script.run)
        .chain(&pipeline.setup);
    let commands = scripts.flat_map(|script| script.split(['\n', ';', '&', '|', '(']));
    let first_words =
        commands.filter_map(|command| command.split_whitespace().find(|word| !word.contains('=')));
    let mut programs = project.programs.clone();
    for word in first_words.filter(|word| !word.contains('/')) {
        if !programs.iter().any(|known| known == word) {
            programs.push(word.to_owned());
        }
    }
    programs
}

fn grant_toolchains(
    factory: &Factory,
    machine: &Machine,
    programs: &[String],
    answers: Answers,
) -> Result<()> {
    let (needed, granted) = (machine.toolchains(programs), factory.home.grant(&factory.name)?);
    let mut both = granted.clone();
    both.extend(needed.clone());
    if both == granted {
        return Ok(());
    }
    if answers != Answers::Yes {
        let mut page = Page::default();
        admin::describe_grant(page.line(BOLD, "The project's toolchains and mirrors:"), &needed);
        page.eprint();
    }
    if answers.agrees("Let this repository's jobs see them?") {
        factory.home.add_grant(&factory.name, needed)?;
    }
    Ok(())
}

/// Decides about each host that `setup` asks for, and records a yes at once. Only a person can
/// grant a private address, unless it is that of the operator's own mirror.
fn host_granter(
    context: &Context,
    factory: &Factory,
    mirrors: BTreeSet<Host>,
    answers: Answers,
) -> Ask {
    let (progress, home, name) =
        (Arc::clone(&context.progress), Arc::clone(&factory.home), factory.name.clone());
    Arc::new(move |host, reach| {
        let is_private = reach == Reach::Private;
        let is_mirror = mirrors.iter().any(|mirror| mirror.covers(host));
        let place = if is_private { ", which is on a private network" } else { "" };
        let granted = progress.ask(|| {
            Page::default()
                .line(PLAIN, format!("`setup` asks for the host {host}{place}"))
                .eprint();
            (answers == Answers::Person || !is_private || is_mirror)
                && answers.agrees("Let this repository's jobs reach it?")
        });
        let mut grant = Grant::default();
        if is_private { &mut grant.private_hosts } else { &mut grant.hosts }.insert(host.clone());
        granted
            && home
                .add_grant(&name, grant)
                .inspect_err(|error| progress.warn(&format!("{error:#}")))
                .is_ok()
    })
}
