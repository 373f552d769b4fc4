//! Turns an agent, its tools and its providers into a command for the sandbox.

use std::collections::BTreeMap;

use andon_core::config::{Agent, Api, Cli};
use andon_core::job::{BROKER, Tool};
use andon_core::problem::Problem;

use crate::{claude, codex, command, gemini, opencode};

/// A provider, as a sandbox reaches it through the model gateway.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub name: String,
    pub api: Api,
}

impl Endpoint {
    /// The address that the vendor's paths, such as `/v1/messages`, are added to.
    pub(crate) fn url(&self) -> String {
        format!("http://{BROKER}/{}", self.name)
    }

    /// Whether this is the built-in provider of its protocol.
    pub(crate) fn is_built_in(&self) -> bool {
        self.name == api_name(self.api)
    }
}

fn api_name(api: Api) -> &'static str {
    match api {
        Api::Anthropic => "anthropic",
        Api::Openai => "openai",
        Api::Gemini => "gemini",
    }
}

/// What a sandbox needs to start an agent. The prompt goes to its stdin.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Files to write, by path from the home folder.
    pub home_files: BTreeMap<String, String>,
    /// Folders of the work tree to hide behind an empty one, if they exist.
    pub masks: Vec<String>,
}

impl Launch {
    pub(crate) fn new(argv: &[&str]) -> Self {
        Self { argv: argv.iter().map(|&word| word.to_owned()).collect(), ..Self::default() }
    }

    /// Adds `--name=value` as one word, so that no value can pass for another option.
    pub(crate) fn option(mut self, name: &str, value: Option<&str>) -> Self {
        self.argv.extend(value.map(|value| format!("--{name}={value}")));
        self
    }

    pub(crate) fn variable(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.to_owned(), value.to_owned());
        self
    }

    /// Sets each of these variables to `1`.
    pub(crate) fn switches(self, names: &[&str]) -> Self {
        names.iter().fold(self, |launch, name| launch.variable(name, "1"))
    }

    pub(crate) fn home_file(mut self, path: &str, text: &str) -> Self {
        self.home_files.insert(path.to_owned(), text.to_owned());
        self
    }

    pub(crate) fn mask(mut self, folder: &str) -> Self {
        self.masks.push(folder.to_owned());
        self
    }
}

/// What is asked of one CLI.
pub(crate) struct Request<'a> {
    pub cli: Cli,
    pub model: Option<&'a str>,
    pub tools: &'a [Tool],
    pub endpoint: &'a Endpoint,
}

impl Request<'_> {
    /// Refuses a provider that speaks another protocol than `api`.
    pub fn require(&self, api: Api) -> Result<(), Problem> {
        if self.endpoint.api == api {
            return Ok(());
        }
        Err(Problem::usage(format!(
            "`{}` speaks the `{}` protocol, but the provider `{}` speaks `{}`",
            self.cli.program(),
            api_name(api),
            self.endpoint.name,
            api_name(self.endpoint.api),
        ))
        .hint("give the agent another `provider`, or use `cli: opencode`, which speaks them all"))
    }

    /// The CLI's own names for the tools that were asked for.
    pub fn tool_names(&self, names_of: fn(Tool) -> &'static [&'static str]) -> Vec<&'static str> {
        let all = Tool::USUAL.into_iter().chain([Tool::Web]);
        all.filter(|tool| self.tools.contains(tool)).flat_map(names_of).copied().collect()
    }
}

/// How to start `agent` with these tools and no others.
///
/// A CLI takes exactly one endpoint, and a command any number.
pub fn launch(agent: &Agent, tools: &[Tool], endpoints: &[Endpoint]) -> Result<Launch, Problem> {
    let (Agent::Cli { model, .. } | Agent::Command { model, .. }) = agent;
    let model = model.as_deref();
    if let Some(name) = model.filter(|name| name.is_empty() || name.contains(char::is_control)) {
        return Err(Problem::usage(format!("`{}` is not a model's name", name.escape_debug()))
            .hint("correct the agent's `model`, or leave it out"));
    }
    match (agent, endpoints) {
        (Agent::Command { command, .. }, _) => command::launch(command, model, tools, endpoints),
        (&Agent::Cli { cli, .. }, [endpoint]) => {
            let request = Request { cli, model, tools, endpoint };
            match cli {
                Cli::Claude => claude::launch(&request),
                Cli::Codex => codex::launch(&request),
                Cli::Gemini => gemini::launch(&request),
                Cli::Opencode => opencode::launch(&request),
            }
        }
        (Agent::Cli { cli, .. }, _) => Err(Problem::usage(format!(
            "`{}` needs exactly one provider, and was given {}",
            cli.program(),
            endpoints.len()
        ))),
    }
}
