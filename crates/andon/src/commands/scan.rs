//! `scan` and `affected`: they read a diff, and need no config, key, ledger or sandbox.

mod annotations;
mod hook;
mod sarif;

use andon_core::config::{Limits, LimitsFile, PIPELINE_PATH, Pipeline};
use andon_core::finding::Finding;
use andon_core::id::{CommitId, TreeId};
use andon_core::problem::{Cause, Problem};
use andon_core::snapshot::Snapshot;
use andon_core::text::count;
use andon_git::{Comparison, Head, Repo};
use andon_sensors::{Policy, Scope};
use anyhow::Result;
use serde::Serialize;

use super::Context;
use crate::args::{self, Author, Format, Range};
use crate::print::{self, DIM, GREEN, PLAIN, Page, RED, YELLOW};
use crate::{Exit, findings};

const MORE_HISTORY: &str =
    "fetch the history (`git fetch --unshallow`), and name the target with `--base`";

#[derive(Serialize)]
struct Scanned {
    /// What stops the change.
    findings: Vec<Finding>,
    /// What is only shown.
    notes: Vec<Finding>,
    not_understood: Vec<String>,
    files: usize,
    /// The commit that the diff starts from.
    base: Option<CommitId>,
}

/// A diff, and the rules of its base.
struct Subject<'repo> {
    comparison: Comparison<'repo>,
    start: Option<CommitId>,
    rules: TreeId,
}

pub fn scan(context: &Context, args: &args::Scan) -> Result<Exit> {
    if args.hook {
        return Ok(hook::answer(context, args));
    }
    let scanned = run(&Repo::discover(&context.folder)?, args)?;
    match args.format.unwrap_or(if context.json { Format::Json } else { Format::Text }) {
        Format::Text => describe(&scanned, print::width()).print(),
        Format::Json => print::json(&scanned),
        Format::Sarif => print::json(&sarif::log(&scanned)),
        Format::Github => annotations::page(&scanned).print(),
    }
    Ok(if scanned.findings.is_empty() { Exit::Passed } else { Exit::Flawed })
}

fn run(repo: &Repo, args: &args::Scan) -> Result<Scanned> {
    let subject = subject(repo, &args.range)?;
    let (diff, tree) = (subject.comparison.diff(), &subject.rules);
    let judge_by = |files: &dyn Snapshot| {
        let pipeline = &pipeline_in(files)?;
        let write_set = andon_sensors::write_set(&args.write, files, pipeline)?;
        let scope =
            Scope::new(&pipeline.protected, (!write_set.is_empty()).then_some(&write_set), &[])?;
        let mut scope = scope.following_links(repo, tree)?;
        scope.protects = args.by == Author::Agent;
        let limits = &Limits::resolve(&pipeline.limits, &LimitsFile::default());
        andon_sensors::scan(repo, diff, &Policy { files, tree, pipeline, limits, scope: &scope })
    };
    // Rules that cannot be read must not stop a person from mending them.
    let report =
        judge_by(&repo.snapshot(tree)?).or_else(|error| match (args.by, Cause::of(&error)) {
            (Author::Person, Cause::Usage) => judge_by(diff.head),
            _ => Err(error),
        })?;
    let (findings, notes) = report.findings.into_iter().partition(Finding::stops);
    Ok(Scanned {
        findings,
        notes,
        not_understood: report.not_understood,
        files: diff.paths.len(),
        base: subject.start.clone(),
    })
}

fn pipeline_in(files: &dyn Snapshot) -> Result<Pipeline> {
    Ok(files
        .read(PIPELINE_PATH)?
        .map(|bytes| Pipeline::parse(&bytes))
        .transpose()?
        .unwrap_or_default())
}

fn describe(scanned: &Scanned, width: usize) -> Page {
    let mut page = Page::default();
    for finding in scanned.findings.iter().chain(&scanned.notes) {
        findings::describe(&mut page, finding, width);
        page.line(PLAIN, "");
    }
    for text in &scanned.not_understood {
        page.line(DIM, format!("not understood: {text}"));
    }
    let since =
        scanned.base.as_ref().map(|base| format!(" since {}", base.short())).unwrap_or_default();
    let files = count(scanned.files, "changed file") + &since;
    match scanned.findings.len() {
        0 => page.line(GREEN, format!("no findings in {files}")),
        found => page.line(RED.bold(), format!("{} in {files}", count(found, "finding"))),
    };
    page
}

pub fn affected(context: &Context, range: &Range) -> Result<Exit> {
    let repo = Repo::discover(&context.folder)?;
    let subject = subject(&repo, range)?;
    let affected = andon_projects::affected(
        subject.comparison.diff(),
        &pipeline_in(&repo.snapshot(&subject.rules)?)?.projects,
    )?;
    context.answer(
        &serde_json::json!({"projects": affected.projects, "everything": affected.everything}),
        |page| {
            if let Some(why) = &affected.everything {
                Page::default().line(DIM, format!("everything is affected: {why}")).eprint();
            }
            for project in &affected.projects {
                page.line(PLAIN, project);
            }
        },
    );
    Ok(Exit::Passed)
}

fn subject<'repo>(repo: &'repo Repo, range: &Range) -> Result<Subject<'repo>> {
    let revision = |text: &String| {
        repo.revision(text).ok_or_else(|| {
            let problem = Problem::usage(format!("`{text}` is not a commit of this repository"));
            problem.hint("check the spelling, or fetch it if this is a shallow clone")
        })
    };
    let named_head = range.head.as_ref().map(revision).transpose()?;
    let tip = named_head.clone().or_else(|| repo.revision("HEAD"));
    let base = match &range.base {
        Some(base) => Some(revision(base)?),
        None if range.staged => tip.clone(),
        None => usual_base(repo, tip.as_ref(), named_head.is_some())?,
    };
    // As in a pull request, what the base has gained since the two parted is not this change's doing.
    let fork = base
        .as_ref()
        .zip(tip.as_ref())
        .map(|(base, tip)| repo.merge_base(base, tip))
        .transpose()?
        .flatten();
    let is_shallow = || repo.history_ends().map(|ends| !ends.is_empty());
    if fork.is_none() && is_shallow()? {
        return Err(Problem::usage("this clone is too shallow to tell where the change starts")
            .hint(MORE_HISTORY)
            .into());
    }
    let start = fork.filter(|fork| Some(fork) != named_head.as_ref()).or(base.clone());
    let tree = |commit: Option<CommitId>| {
        commit.map_or_else(|| Ok(repo.empty_tree()), |commit| repo.tree_of(&commit))
    };

    let (head_tree, index) = (
        named_head.map(|head| repo.tree_of(&head)).transpose()?,
        std::env::var_os("GIT_INDEX_FILE"),
    );
    let head = match &head_tree {
        Some(tree) => Head::Tree(tree),
        None if range.staged => Head::Index(index.as_ref().map(AsRef::as_ref)),
        None => Head::WorkTree,
    };
    let rules = tree(base)?;
    let comparison = repo.compare(&tree(start.clone())?, head)?;
    let is_guess = range.base.is_none() && !range.staged && default_tip(repo)?.is_none();
    if is_guess && comparison.diff().paths.is_empty() {
        let text = "found no default branch to compare with, and nothing has changed since the last commit";
        if is_shallow()? {
            return Err(Problem::usage(text).hint(MORE_HISTORY).into());
        }
        Page::default()
            .put(YELLOW.bold(), "warning: ")
            .line(PLAIN, format!("{text}; name one with `--base`"))
            .eprint();
    }
    Ok(Subject { comparison, start, rules })
}

fn default_tip(repo: &Repo) -> Result<Option<CommitId>> {
    let local = repo.default_branch()?.map(|branch| repo.tip(&branch)).transpose()?.flatten();
    Ok(local.or_else(|| {
        ["origin/HEAD", "origin/main", "origin/master"].iter().find_map(|name| repo.revision(name))
    }))
}

/// The default branch, for work that has left it. On that branch itself, it is the last commit
/// for the work tree, and the parent for a commit that was named.
fn usual_base(repo: &Repo, tip: Option<&CommitId>, is_named: bool) -> Result<Option<CommitId>> {
    let Some(tip) = tip else { return Ok(None) };
    Ok(match default_tip(repo)? {
        Some(default) if !repo.is_ancestor(tip, &default)? => Some(default),
        _ if is_named => repo.revision(&format!("{tip}^")),
        _ => Some(tip.clone()),
    })
}
