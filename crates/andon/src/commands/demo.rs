//! `demo`: a sample project and a scripted agent, through the real engine, sandbox and gates.

use std::fs;
use std::path::{Path, PathBuf};

use andon_core::config::PIPELINE_PATH;
use andon_core::problem::Problem;
use andon_core::ticket::Request;
use andon_detect::Machine;
use andon_engine::Standing;
use andon_git::Repo;
use anyhow::Result;
use serde::Serialize;

use super::{Context, work};
use crate::Exit;
use crate::built_in::DEFAULT_LINE;
use crate::print::{BOLD, DIM, PLAIN, Page, quoted};

const TICKET: &str = "`plural 0 file` prints \"0 file\"; it should print \"0 files\"";
const FILES: [(&str, &str); 4] = [
    ("plural.sh", include_str!("../../built-in/demo/plural.sh")),
    ("tests/plural.sh", include_str!("../../built-in/demo/test.sh")),
    (PIPELINE_PATH, include_str!("../../built-in/demo/pipeline.yml")),
    ("factory/scripted-agent.sh", include_str!("../../built-in/demo/scripted-agent.sh")),
];

#[derive(Serialize)]
struct Demo<'a> {
    #[serde(flatten)]
    standing: &'a Standing,
    repository: &'a Path,
}

pub fn demo(context: &Context, dir: Option<PathBuf>) -> Result<Exit> {
    let dir = match dir {
        Some(dir) => context.folder.join(dir),
        None => tempfile::Builder::new().prefix("andon-demo-").tempdir()?.keep(),
    };
    if dir.is_file() || fs::read_dir(&dir).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Problem::usage(format!("{} is not an empty folder", dir.display())).into());
    }
    for (path, text) in FILES {
        let file = dir.join(path);
        fs::create_dir_all(file.parent().unwrap_or(&dir))?;
        fs::write(file, text)?;
    }
    Repo::create(&dir, "Add a sample project")?;
    Page::default()
        .line(PLAIN, format!("A sample project is in {}. Its ticket:", dir.display()))
        .indented(2, BOLD, TICKET)
        .line(PLAIN, "The agent is scripted: it calls no model, and it will try a shortcut first.")
        .line(PLAIN, "The engine, the sandbox and the gates are the real ones.\n")
        .eprint();

    let factory = context.factory_in(&dir)?;
    let target = factory.target(None)?;
    let rules = factory.rules(&target)?;
    let request = Request {
        text: TICKET.into(),
        owner: factory.user(),
        target,
        write_set: Vec::new(),
        line: DEFAULT_LINE.into(),
    };
    context.progress.catch_signals()?;
    let standing = factory.standing(&factory.run(request, rules)?)?;

    let this = std::env::current_exe()?;
    let is_on_path =
        Machine::new(&factory.home.env).which("andon").and_then(|found| found.canonicalize().ok())
            == Some(this.clone());
    let andon = if is_on_path { "andon".to_owned() } else { quoted(&this) };
    context.answer(&Demo { standing: &standing, repository: &dir }, |page| {
        work::summarise(page.line(PLAIN, ""), &standing);
        if let Some(command) = standing.next.as_ref().and_then(|next| next.strip_prefix("andon ")) {
            page.put(DIM, "next: ").line(BOLD, format!("cd {} && {andon} {command}", quoted(&dir)));
        }
    });
    Ok(standing.outcome.map_or(Exit::Blocked, Exit::from))
}
