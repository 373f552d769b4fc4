//! `factory/pipeline.yml`: what a repository asks of the factory. It grants nothing.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Boundary, DeclaredProject, LimitsFile};
use crate::paths::Glob;
use crate::problem::Problem;
use crate::yaml;

pub const PIPELINE_PATH: &str = "factory/pipeline.yml";

/// A repository's settings. They are read from the base, never from the change that they judge.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Pipeline {
    /// Agents by name. A station uses the one it names in `with`, else the one with the
    /// station's name, else `default`.
    pub agents: BTreeMap<String, Agent>,
    /// A shell command that installs the dependencies. Its results become the warm base.
    pub setup: Option<String>,
    /// Files that make `setup` run again when they change, besides manifests, lock files and
    /// files that the command names.
    pub setup_inputs: Vec<Glob>,
    /// Folders that a check builds and that may stay in the warm base, besides those that mark
    /// themselves as caches. Their tool must notice a source file that has gone.
    pub caches: Vec<Glob>,
    /// The project's own checks by name. They run in this order, and each must exit 0.
    pub checks: IndexMap<String, Script>,
    /// Commands by name, for `command` stations.
    pub commands: BTreeMap<String, Script>,
    /// Variables for every job.
    pub env: BTreeMap<String, String>,
    /// Paths that no agent may change, besides the built-in ones.
    pub protected: Vec<Glob>,
    /// Projects by name, besides those that workspace files declare.
    pub projects: BTreeMap<String, DeclaredProject>,
    /// Dependencies between projects that a change may not add.
    pub boundaries: Vec<Boundary>,
    /// The SPDX licences that a new package may have. An empty list allows all.
    pub licences: Vec<String>,
    /// Bounds on a run, within the operator's caps.
    pub limits: LimitsFile,
}

impl Pipeline {
    pub fn parse(bytes: &[u8]) -> Result<Self, Problem> {
        yaml::parse(PIPELINE_PATH, bytes)
    }

    /// Refuses settings with which no ticket can run.
    pub fn ready_for_tickets(&self) -> Result<(), Problem> {
        if !self.agents.contains_key("default") {
            return Err(Problem::usage(format!("{PIPELINE_PATH}: `agents.default` is missing"))
                .hint("add `agents: { default: { cli: claude } }` and commit it"));
        }
        if self.checks.is_empty() {
            return Err(Problem::usage(format!("{PIPELINE_PATH}: `checks` names no check"))
                .hint("add one, such as `checks: { test: { run: make test } }`, and commit it"));
        }
        Ok(())
    }
}

/// A shell command of the project's own.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "ScriptFile")]
pub struct Script {
    pub run: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ScriptFile {
    /// The command, run by `sh -ec` at the repository's root.
    run: String,
}

impl TryFrom<ScriptFile> for Script {
    type Error = &'static str;

    fn try_from(file: ScriptFile) -> Result<Self, Self::Error> {
        if file.run.trim().is_empty() {
            return Err("`run` is empty, so it could never fail");
        }
        Ok(Self { run: file.run })
    }
}

/// A coding agent that andon knows how to drive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Cli {
    Claude,
    Codex,
    Gemini,
    Opencode,
}

impl Cli {
    pub const ALL: [Self; 4] = [Self::Claude, Self::Codex, Self::Gemini, Self::Opencode];

    /// The name of its executable, which is also its name in the config.
    pub fn program(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
        }
    }

    /// The provider that it calls unless the agent names another.
    pub fn usual_provider(self) -> &'static str {
        match self {
            Self::Claude | Self::Opencode => "anthropic",
            Self::Codex => "openai",
            Self::Gemini => "gemini",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "AgentFile", into = "AgentFile")]
pub enum Agent {
    Cli { cli: Cli, model: Option<String>, provider: String },
    Command { command: String, model: Option<String>, provider: Option<String> },
}

impl Agent {
    /// The one provider that it may call. A command that names none may call any.
    pub fn provider(&self) -> Option<&str> {
        match self {
            Self::Cli { provider, .. } => Some(provider),
            Self::Command { provider, .. } => provider.as_deref(),
        }
    }
}

impl std::fmt::Display for Agent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Cli { cli, model: Some(model), .. } => write!(f, "{} ({model})", cli.program()),
            Self::Cli { cli, .. } => f.write_str(cli.program()),
            Self::Command { command, .. } => write!(f, "`{}`", crate::text::headline(command, 60)),
        }
    }
}

/// Either `cli` or `command`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AgentFile {
    /// An installed coding agent.
    cli: Option<Cli>,
    /// Any program: the prompt comes on stdin, and its last message goes to stdout.
    command: Option<String>,
    /// The model to ask for. A command gets it as `$ANDON_MODEL`.
    model: Option<String>,
    /// One of the operator's providers, in place of the CLI's usual one.
    provider: Option<String>,
}

impl TryFrom<AgentFile> for Agent {
    type Error = &'static str;

    fn try_from(file: AgentFile) -> Result<Self, Self::Error> {
        let AgentFile { model, provider, .. } = file;
        match (file.cli, file.command) {
            (Some(cli), None) => {
                let provider = provider.unwrap_or_else(|| cli.usual_provider().to_owned());
                Ok(Self::Cli { cli, model, provider })
            }
            (None, Some(command)) => Ok(Self::Command { command, model, provider }),
            _ => Err("an agent needs either `cli` or `command`, and not both"),
        }
    }
}

impl From<Agent> for AgentFile {
    fn from(agent: Agent) -> Self {
        match agent {
            Agent::Cli { cli, model, provider } => {
                Self { cli: Some(cli), command: None, model, provider: Some(provider) }
            }
            Agent::Command { command, model, provider } => {
                Self { cli: None, command: Some(command), model, provider }
            }
        }
    }
}
