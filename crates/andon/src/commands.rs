//! Each command, from its arguments to its exit code.

mod admin;
mod demo;
mod doctor;
mod init;
mod lines;
mod logs;
mod review;
mod scan;
mod status;
mod work;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use andon_core::id::TicketId;
use andon_core::problem::Problem;
use andon_engine::{Approval, Factory, Home};
use anyhow::Result;
use serde::Serialize;

use crate::Exit;
use crate::args::{Admin, Args, Command, Ticket};
use crate::built_in::BUILT_IN;
use crate::print::{self, Page};
use crate::progress::Progress;

/// What every command starts from.
struct Context {
    json: bool,
    folder: PathBuf,
    progress: Arc<Progress>,
}

pub fn dispatch(args: Args) -> Result<Exit> {
    let folder = args.folder.unwrap_or_else(|| ".".into());
    let folder = folder
        .canonicalize()
        .map_err(|error| Problem::usage(format!("cannot work in {}: {error}", folder.display())))?;
    let context = Context { json: args.json, folder, progress: Arc::new(Progress::new()) };
    let exit = match args.command {
        Command::Run(run) => work::run(&context, run),
        Command::Iterate { ticket, text, usd } => work::iterate(&context, &ticket, text, usd),
        Command::Approve { ticket, commit, waive } => work::approve(
            &context,
            &ticket,
            Approval { commit: commit.as_deref(), waive: waive.as_deref() },
        ),
        Command::Waive { ticket, findings, reason } => {
            work::waive(&context, &ticket, &findings, &reason)
        }
        Command::Scan(args) => scan::scan(&context, &args),
        Command::Affected(range) => scan::affected(&context, &range),
        Command::Reject { ticket, reason } => work::reject(&context, &ticket, reason.as_deref()),
        Command::Ticket(Ticket::Cancel { ticket }) => work::cancel(&context, &ticket),
        Command::Ticket(Ticket::Shell { ticket }) => work::shell(&context, &ticket),
        Command::Ticket(Ticket::Show { ticket }) => review::show(&context, &ticket),
        Command::Review { ticket } => review::review(&context, ticket.as_deref()),
        Command::Status => status::status(&context),
        Command::Logs { ticket, follow, transcript } => {
            logs::logs(&context, ticket.as_deref(), follow, transcript)
        }
        Command::Stop { reason } => admin::stop(&context, reason.as_deref()),
        Command::Resume => admin::resume(&context),
        Command::Init { yes } => init::init(&context, yes),
        Command::Doctor { base, no_agent } => doctor::doctor(&context, &base, !no_agent),
        Command::Demo { dir } => demo::demo(&context, dir),
        Command::Lines(command) => lines::lines(&context, command),
        Command::Admin(Admin::Grant(grant)) => admin::grant(&context, grant),
        Command::Admin(Admin::Gc { all }) => admin::gc(&context, all),
        Command::Admin(Admin::Schema { file }) => Ok(admin::schema(file)),
    };
    context.progress.clear();
    exit
}

/// The operator's side, as it looks from `folder`: version managers go by `PWD`.
fn home(folder: &Path) -> Result<Home> {
    let variables = std::env::vars_os().chain([("PWD".into(), folder.into())]);
    let text = variables
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    Home::open(text.collect())
}

impl Context {
    fn factory(&self) -> Result<Factory> {
        self.factory_in(&self.folder)
    }

    fn factory_in(&self, folder: &Path) -> Result<Factory> {
        Factory::open(Arc::new(home(folder)?), folder, BUILT_IN, Arc::clone(&self.progress) as _)
    }

    /// For a command that may start jobs for the ticket that `name` stands for.
    fn working_on(&self, name: &str) -> Result<(Factory, TicketId)> {
        let factory = self.factory()?;
        let id = factory.find(name)?;
        self.progress.catch_signals()?;
        Ok((factory, id))
    }

    /// Prints a result as JSON or for a person.
    fn answer(&self, value: &impl Serialize, for_people: impl FnOnce(&mut Page)) {
        self.progress.clear();
        if self.json {
            return print::json(value);
        }
        let mut page = Page::default();
        for_people(&mut page);
        page.print();
    }
}
