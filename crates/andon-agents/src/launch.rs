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
    /// Folders and files of the work tree to hide behind empty ones, if they exist.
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

    pub(crate) fn masks(mut self, paths: &[&str]) -> Self {
        self.masks.extend(paths.iter().map(|&path| path.to_owned()));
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

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn cli(cli: Cli, model: Option<&str>) -> Agent {
        Agent::Cli { cli, model: model.map(str::to_owned), provider: "corp".to_owned() }
    }

    fn command() -> Agent {
        Agent::Command { command: "sh agent.sh".into(), model: Some("m".into()), provider: None }
    }

    fn corp(api: Api) -> Vec<Endpoint> {
        vec![Endpoint { name: "corp".to_owned(), api }]
    }

    #[test]
    fn what_a_cli_cannot_do_is_refused() {
        let usual = &Tool::USUAL[..];
        for (agent, tools, endpoints, expected) in [
            (cli(Cli::Claude, None), usual, corp(Api::Openai), "`corp` speaks `openai`"),
            (cli(Cli::Codex, None), usual, corp(Api::Gemini), "`corp` speaks `gemini`"),
            (cli(Cli::Gemini, None), usual, corp(Api::Anthropic), "`corp` speaks `anthropic`"),
            (cli(Cli::Claude, None), usual, Vec::new(), "exactly one provider"),
            (cli(Cli::Claude, Some("a\0")), usual, corp(Api::Anthropic), "not a model's name"),
            (cli(Cli::Opencode, None), usual, corp(Api::Openai), "no default model"),
            (cli(Cli::Codex, None), &[Tool::Read, Tool::Shell], corp(Api::Openai), "cannot work"),
            (command(), &[Tool::Read, Tool::Edit], Vec::new(), "cannot narrow"),
        ] {
            let problem = launch(&agent, tools, &endpoints).unwrap_err();
            assert!(problem.message.contains(expected), "{agent}: {problem}");
        }
    }

    #[test]
    fn a_cli_is_offered_only_the_listed_tools() {
        let start = |which, api| launch(&cli(which, None), &[Tool::Shell], &corp(api)).unwrap();
        assert!(start(Cli::Claude, Api::Anthropic).argv.contains(&"--tools=Bash".to_owned()));

        let gemini = start(Cli::Gemini, Api::Gemini);
        let settings: Value = gemini.home_files[".gemini/settings.json"].parse().unwrap();
        assert_eq!(settings["tools"]["core"], json!(["run_shell_command"]));

        // The order matters: the last rule that matches wins.
        let rules = r#""permission":{"*":"deny","external_directory":"allow","bash":"allow"}"#;
        assert!(
            start(Cli::Opencode, Api::Anthropic).env["OPENCODE_CONFIG_CONTENT"].contains(rules)
        );
    }

    #[test]
    fn codex_distrusts_the_project_and_searches_only_when_asked() {
        for (more, search) in [(Tool::Read, "disabled"), (Tool::Web, "live")] {
            let tools = [Tool::Edit, Tool::Shell, more];
            let codex = launch(&cli(Cli::Codex, None), &tools, &corp(Api::Openai)).unwrap();
            let config: Value = toml::from_str(&codex.home_files[".codex/config.toml"]).unwrap();
            assert_eq!(config["web_search"], search);
            assert_eq!(config["projects"]["/ws"]["trust_level"], "untrusted");
            let provider = &config["model_providers"]["andon"];
            assert_eq!(provider["base_url"], "http://127.0.0.1:3128/corp/v1");
        }
    }

    #[test]
    fn a_models_name_stays_data() {
        let name = "--help \"{file:/etc/passwd}{env:HOME}";
        let start = |which| launch(&cli(which, Some(name)), &Tool::USUAL, &corp(Api::Openai));
        assert_eq!(start(Cli::Codex).unwrap().argv.pop(), Some(format!("--model={name}")));

        let text = &start(Cli::Opencode).unwrap().env["OPENCODE_CONFIG_CONTENT"];
        assert!(!text.contains("{file:") && !text.contains("{env:"));
        let config: Value = text.parse().unwrap();
        assert_eq!(config["provider"]["andon"]["models"], json!({ name: {} }));
    }

    #[test]
    fn a_command_gets_the_variables_of_each_protocol_that_it_may_call() {
        let mut endpoints = corp(Api::Openai);
        endpoints.push(Endpoint { name: "openai".to_owned(), api: Api::Openai });
        endpoints.push(Endpoint { name: "local".to_owned(), api: Api::Anthropic });
        let started = launch(&command(), &Tool::USUAL, &endpoints).unwrap();
        assert_eq!(started.argv, ["sh", "-c", "sh agent.sh"]);
        assert_eq!(
            json!(started.env),
            json!({
                "ANDON_MODEL": "m",
                "ANTHROPIC_API_KEY": "andon-placeholder-key",
                "ANTHROPIC_BASE_URL": "http://127.0.0.1:3128/local",
                "OPENAI_API_BASE": "http://127.0.0.1:3128/openai/v1",
                "OPENAI_API_KEY": "andon-placeholder-key",
                "OPENAI_BASE_URL": "http://127.0.0.1:3128/openai/v1",
            })
        );
    }
}
