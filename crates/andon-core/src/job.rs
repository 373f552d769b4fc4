//! One command in one sandbox, as plain data: commit, inputs and policy in; tree and outputs out.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::{Agent, Limits, Size, Span};
use crate::host::Host;
use crate::id::{CommitId, TreeId};
use crate::usage::{Meter, Usage};

/// The work tree, inside every sandbox.
pub const WORK: &str = "/ws";
/// The home folder, inside every sandbox.
pub const HOME: &str = "/home/agent";
/// `$ANDON_IN`: the file artifacts that a job reads.
pub const IN: &str = "/andon/in";
/// `$ANDON_OUT`: the verdict and the file artifacts that a job writes.
pub const OUT: &str = "/andon/out";
/// The broker's address, inside every sandbox. The model gateway is below it, at `/PROVIDER`.
pub const BROKER: &str = "127.0.0.1:3128";
/// What a sandbox holds in place of a key.
pub const PLACEHOLDER_KEY: &str = "andon-placeholder-key";
/// The name of the verdict among a job's outputs.
pub const VERDICT_FILE: &str = "verdict.json";

/// A kind of tool that an agent may be offered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Tool {
    /// Reading and searching files.
    Read,
    /// Writing and editing files.
    Edit,
    /// Running commands.
    Shell,
    /// Searching and fetching the web.
    Web,
}

impl Tool {
    pub const USUAL: [Self; 3] = [Self::Read, Self::Edit, Self::Shell];
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Task {
    /// A command of the project's own. It cannot call a model.
    Script(String),
    Agent {
        agent: Agent,
        tools: Vec<Tool>,
        prompt: String,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    /// Whose job this is. An owner runs one job at a time.
    pub owner: String,
    /// The commit whose warm base and history the job gets.
    pub base: CommitId,
    /// What the work tree holds: the base, or one commit on top of it.
    pub commit: CommitId,
    pub task: Task,
    /// Files for `$ANDON_IN`, by name.
    pub inputs: BTreeMap<String, Vec<u8>>,
    /// Files to take from `$ANDON_OUT`, by name.
    pub outputs: Vec<String>,
    /// Whether the work tree is wanted back.
    pub returns_tree: bool,
    pub limits: Limits,
}

impl Job {
    /// A job on the base itself, with no files in or out.
    pub fn on_base(owner: &str, base: &CommitId, task: Task, limits: Limits) -> Self {
        Self {
            owner: owner.to_owned(),
            base: base.clone(),
            commit: base.clone(),
            task,
            inputs: BTreeMap::new(),
            outputs: Vec::new(),
            returns_tree: false,
            limits,
        }
    }
}

/// How a job ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// The command ended by itself. A signal counts as 128 plus its number.
    Exited(i32),
    /// It went past a limit of the sandbox.
    Exceeded(Excess),
    /// It reached a cap on money, tokens or turns. The text says which.
    Capped(String),
    /// Its provider would not answer.
    ProviderFailed(Outage),
    /// A person or the cord ended it.
    Stopped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Excess {
    Time(Span),
    Output(Size),
    Disk(Size),
    Memory(Size),
    Processes(u64),
}

/// A provider's quota, outage or refusal of the key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outage {
    pub provider: String,
    pub reason: String,
    /// How long to leave the provider alone. A wrong key needs a person, and no pause.
    pub pause: Option<Duration>,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with {code}"),
            Self::Exceeded(Excess::Time(limit)) => write!(f, "ran past the time limit of {limit}"),
            Self::Exceeded(Excess::Output(limit)) => {
                write!(f, "went past the output limit of {limit}")
            }
            Self::Exceeded(Excess::Disk(limit)) => write!(f, "went past the disk limit of {limit}"),
            Self::Exceeded(Excess::Memory(limit)) => {
                write!(f, "went past the memory limit of {limit}")
            }
            Self::Exceeded(Excess::Processes(limit)) => {
                write!(f, "reached the limit of {limit} processes")
            }
            Self::Capped(cap) => write!(f, "reached {cap}"),
            Self::ProviderFailed(outage) => {
                write!(f, "lost its provider `{}`: {}", outage.provider, outage.reason)
            }
            Self::Stopped => f.write_str("was stopped"),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobResult {
    pub ending: Ending,
    /// The work tree as the job left it, if it was wanted back.
    pub tree: Option<TreeId>,
    /// The outputs that were asked for and written.
    pub outputs: BTreeMap<String, Vec<u8>>,
    /// The start and the end of what the job printed.
    pub printed: String,
    /// An agent's last message. It is a claim, and never evidence.
    pub message: String,
    /// Why an agent says that it failed, even if it exited 0.
    pub failure: Option<String>,
    /// What the job made that could not be taken out of the sandbox, and why.
    pub left_behind: Vec<String>,
    pub used: Usage,
    /// Set if the job's last model call failed for the provider's own reasons.
    pub outage: Option<Outage>,
    pub refused_hosts: Vec<Host>,
}

impl JobResult {
    /// The result of a job that did nothing.
    pub fn ended(ending: Ending) -> Self {
        Self {
            ending,
            tree: None,
            outputs: BTreeMap::new(),
            printed: String::new(),
            message: String::new(),
            failure: None,
            left_behind: Vec::new(),
            used: Usage::default(),
            outage: None,
            refused_hosts: Vec::new(),
        }
    }

    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Exited(0) && self.failure.is_none()
    }
}

/// Whoever waits for a job.
pub trait Watcher: Sync {
    /// Whether the job must end now. Asked several times a second.
    fn wants_stop(&self) -> bool;
    /// A job with this title starts.
    fn begin(&self, title: &str);
    /// Asked last before a sandbox starts. The answer is held until nothing in it is alive.
    fn permit(&self) -> anyhow::Result<Box<dyn std::any::Any>>;
    /// One line on what the job is doing.
    fn activity(&self, text: &str);
    /// A piece of the job's log.
    fn log(&self, bytes: &[u8]);
    /// A piece of an agent CLI's own stream of events.
    fn transcript(&self, bytes: &[u8]);
    fn meter(&self) -> Arc<dyn Meter>;
}

/// Somewhere that jobs run.
pub trait Executor {
    /// Runs a job to its end. An error means that it could not be run, not that it failed.
    fn run(&self, job: &Job, watcher: &dyn Watcher) -> anyhow::Result<JobResult>;
}
