//! The command line.

use std::path::PathBuf;

use andon_core::host::Host;
use andon_core::paths::Glob;
use andon_core::usage::Usd;
use clap::{Parser, Subcommand, ValueEnum};

use crate::built_in::DEFAULT_LINE;

/// Tickets go in. Small pull requests come out, gated by checks that their author cannot touch.
#[derive(Parser)]
#[command(name = "andon", version, disable_help_subcommand = true)]
#[command(
    after_help = "Exit codes: 0 success, 1 flawed, 2 wrong usage or config, 3 blocked, 4 manual."
)]
pub struct Args {
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Work as if started in this folder
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub folder: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Take a ticket to a pull request
    Run(Run),
    /// Show a ticket's gates, cost and diff
    Review {
        /// By default, the one that has waited longest
        ticket: Option<String>,
    },
    /// Sign a ticket's change, and merge it
    Approve {
        ticket: String,
        /// Sign only if the change is still this commit
        #[arg(long)]
        commit: Option<String>,
        /// Also waive every finding that `review` lists, for this reason
        #[arg(long, value_name = "REASON")]
        waive: Option<String>,
    },
    /// Accept findings of a ticket's pull request
    Waive {
        ticket: String,
        /// Their ids, as `review` shows them
        #[arg(required = true)]
        findings: Vec<String>,
        /// Why they are right
        #[arg(long)]
        reason: String,
    },
    /// Refuse a ticket's change
    Reject { ticket: String, reason: Option<String> },
    /// Go on with a ticket, with an answer, feedback or a higher cap
    Iterate {
        ticket: String,
        /// An answer or feedback for the agent; `-` reads stdin
        text: Option<String>,
        /// What this run may spend, in place of `usd_per_run`
        #[arg(long, value_name = "DOLLARS", value_parser = dollars)]
        usd: Option<Usd>,
    },
    /// List this repository's tickets, and what each waits for
    Status,
    /// Print what a ticket's jobs printed
    Logs {
        /// By default, the latest
        ticket: Option<String>,
        /// Keep printing until its run ends
        #[arg(short, long)]
        follow: bool,
        /// Print the agent's raw events instead
        #[arg(long)]
        transcript: bool,
    },
    /// Find weakened checks, secrets and broken rules in a diff
    Scan(Scan),
    /// List the projects that a diff touches, and all that depend on them
    Affected(Range),
    /// Pull the cord: end every job, and start none
    Stop { reason: Option<String> },
    /// Let go of the cord, and lift the pause of every provider
    Resume,
    /// Set this repository up
    Init {
        /// Ask nothing: commit the config, and grant the public hosts that `setup` asks for
        #[arg(short, long)]
        yes: bool,
    },
    /// Prove that the sandbox, the agent and the checks work
    Doctor {
        #[command(flatten)]
        base: Base,
        /// Do not start the agents, which saves one small model call each
        #[arg(long)]
        no_agent: bool,
    },
    /// Watch a scripted agent go through the line; needs no key
    Demo {
        /// Where to put the sample project; by default, a temporary folder
        dir: Option<PathBuf>,
    },
    /// show | cancel | shell
    #[command(subcommand)]
    Ticket(Ticket),
    /// list | show | eject | validate | test
    #[command(subcommand)]
    Lines(Lines),
    /// grant | gc | schema
    #[command(subcommand)]
    Admin(Admin),
}

#[derive(clap::Args)]
pub struct Base {
    /// The branch to start from and merge into; by default, the one that is checked out
    #[arg(long = "base", value_name = "BRANCH")]
    pub branch: Option<String>,
}

#[derive(clap::Args)]
pub struct Run {
    /// What should change; `-` reads stdin
    pub text: String,
    /// The line to take
    #[arg(long, value_name = "NAME", default_value = DEFAULT_LINE)]
    pub line: String,
    /// A path or project that the ticket may touch; by default, any that is not protected
    #[arg(long, value_name = "GLOB")]
    pub write: Vec<Glob>,
    #[command(flatten)]
    pub base: Base,
}

#[derive(clap::Args)]
pub struct Range {
    /// What to compare with; by default, the default branch, or on that branch its last commit
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    /// The commit to judge; by default, the work tree with its untracked files
    #[arg(long, value_name = "REV")]
    pub head: Option<String>,
    /// Judge what is staged
    #[arg(long, conflicts_with = "head")]
    pub staged: bool,
}

#[derive(clap::Args)]
pub struct Scan {
    #[command(flatten)]
    pub range: Range,
    /// Who made the change; a person's protected paths are left to code owners
    #[arg(long, value_name = "WHO", default_value = "agent")]
    pub by: Author,
    /// A path or project that the change may touch; by default, any
    #[arg(long, value_name = "GLOB")]
    pub write: Vec<Glob>,
    /// How to print the findings
    #[arg(long)]
    pub format: Option<Format>,
    /// Answer an agent's stop hook, so that it cannot finish with open findings
    #[arg(long, conflicts_with = "format")]
    pub hook: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Author {
    Agent,
    Person,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Sarif,
    Github,
}

#[derive(Subcommand)]
pub enum Ticket {
    /// Show a ticket and what has happened to it
    Show { ticket: String },
    /// End a ticket's job and close it; its edits stay as a commit
    Cancel { ticket: String },
    /// Open a shell in a ticket's sandbox; edits made there are thrown away
    Shell { ticket: String },
}

#[derive(Subcommand)]
pub enum Lines {
    /// List the built-in lines and this repository's own
    List,
    /// Print a line
    Show { name: String },
    /// Copy a built-in line and its skills into factory/
    Eject { name: String },
    /// Check lines and the pipeline as they are in the work tree
    Validate {
        /// Names or files; by default, every line
        lines: Vec<String>,
    },
    /// Play scripted verdicts through a line; runs no job
    Test {
        /// A name or a file
        line: String,
        /// Results in order, or: red, conflict, iterate, news, expired. STATION=WORD also checks the station
        script: Vec<String>,
        /// Exit 1 unless the script ends here: a station, an outcome, done, dropped or line/NAME
        #[arg(long, value_name = "END")]
        expect: Option<String>,
    },
}

#[derive(Subcommand)]
pub enum Admin {
    /// Show or add to what this repository's jobs may see and reach
    Grant(Grant),
    /// Free disk: idle layers, and the logs and commits of tickets that closed long ago
    Gc {
        /// Also remove warm bases, and the logs and commits of every closed ticket
        #[arg(long)]
        all: bool,
    },
    /// Print the JSON Schema of a file
    Schema { file: SchemaOf },
}

#[derive(clap::Args)]
pub struct Grant {
    /// A host with a public address
    #[arg(long)]
    pub host: Vec<Host>,
    /// A host that may have a private address, such as a company mirror
    #[arg(long, value_name = "HOST")]
    pub private_host: Vec<Host>,
    /// A program on your PATH, with its toolchain
    #[arg(long, value_name = "PROGRAM")]
    pub tool: Vec<String>,
    /// A folder or file, read-only, at the same path
    #[arg(long, value_name = "PATH")]
    pub mount: Vec<PathBuf>,
    /// A tool that runs on the provider's side
    #[arg(long, value_name = "TOOL")]
    pub provider_tool: Vec<ProviderTool>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ProviderTool {
    Web,
    Mcp,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SchemaOf {
    Pipeline,
    Line,
    Config,
    Grant,
}

fn dollars(text: &str) -> Result<Usd, String> {
    text.trim_start_matches('$').parse::<f64>().map_err(|error| error.to_string())?.try_into()
}
