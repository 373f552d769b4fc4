//! The operator's files: `config.yml` for the whole factory, and a grant for each repository.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{LimitsFile, Size, Span};
use crate::host::Host;
use crate::usage::Usd;

/// The settings of whoever runs the factory and holds its keys.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Operator {
    /// Model providers by name. `anthropic`, `openai` and `gemini` exist without being listed.
    pub providers: BTreeMap<String, Provider>,
    /// Prices by model name. They add to the built-in ones and replace them.
    pub prices: BTreeMap<String, Price>,
    /// Folders and files that every job of every repository sees, read-only, at the same path.
    pub mounts: Vec<PathBuf>,
    /// Public hosts that every job of every repository may reach.
    pub hosts: Vec<Host>,
    /// What all runs together may spend in one UTC day.
    pub usd_per_day: Usd,
    /// Tokens that all runs together may use in one UTC day.
    pub tokens_per_day: u64,
    /// Each limit given here is both the default and the cap for every repository.
    pub limits: LimitsFile,
    /// How a job gets its work tree.
    pub layers: Layers,
    /// How long the logs and unpublished commits of a closed ticket are kept.
    pub keep: Span,
    /// What all logs together may take. Those of closed tickets go first, oldest first.
    pub logs_disk: Size,
}

impl Default for Operator {
    fn default() -> Self {
        Self {
            providers: BTreeMap::new(),
            prices: BTreeMap::new(),
            mounts: Vec::new(),
            hosts: Vec::new(),
            usd_per_day: Usd::dollars(50),
            tokens_per_day: 200_000_000,
            limits: LimitsFile::default(),
            layers: Layers::Auto,
            keep: Span::days(30),
            logs_disk: Size::gigabytes(2),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Layers {
    /// Overlays where they work, else copies.
    Auto,
    /// Always a plain copy.
    Copy,
}

/// Where model calls go, and with which key.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Provider {
    /// The protocol that it speaks. The three built-in providers need none.
    pub api: Option<Api>,
    /// Its address, with or without the protocol's version at the end.
    pub url: Option<String>,
    /// The variable that holds its key or token.
    pub key_env: Option<String>,
    /// How the key is sent. By default, as the protocol's vendor expects it.
    pub auth: Option<Auth>,
}

/// A family of model protocols.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    /// Anthropic Messages.
    Anthropic,
    /// OpenAI Responses and Chat Completions.
    Openai,
    /// Gemini `generateContent`.
    Gemini,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Auth {
    /// In the protocol's own key header.
    Key,
    /// As `Authorization: Bearer`.
    Bearer,
}

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    /// Input tokens.
    pub input: Usd,
    /// Output tokens.
    pub output: Usd,
    /// Tokens read from the provider's cache. By default, the price of input.
    pub cache_read: Option<Usd>,
    /// Tokens written to the provider's cache. By default, the price of input.
    pub cache_write: Option<Usd>,
}

/// A tool that runs on the provider's side, and so reaches past the sandbox.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum ProviderTool {
    /// Searching and fetching the web, and any other tool that the provider runs.
    Web,
    /// Remote MCP servers.
    Mcp,
}

/// What the operator lets one repository's jobs see and reach.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Grant {
    /// Hosts that jobs may reach, as long as they resolve to public addresses.
    pub hosts: BTreeSet<Host>,
    /// Hosts that jobs may reach even at a private or loopback address, such as a company mirror.
    pub private_hosts: BTreeSet<Host>,
    /// Folders and files that jobs see, read-only, at the same path.
    pub mounts: BTreeSet<PathBuf>,
    /// Folders at the front of a job's `PATH`.
    pub path: Vec<PathBuf>,
    /// Variables for jobs, such as a toolchain's home or a mirror's address. Never a secret.
    pub env: BTreeMap<String, String>,
    /// Files to put in a job's home folder, by relative path, such as a mirror's settings.
    pub home_files: BTreeMap<String, String>,
    /// Provider-side tools that the gateway lets through.
    pub provider_tools: BTreeSet<ProviderTool>,
}

impl Grant {
    /// Adds what `more` grants. Values that are already set stay.
    pub fn extend(&mut self, more: Self) {
        self.hosts.extend(more.hosts);
        self.private_hosts.extend(more.private_hosts);
        self.mounts.extend(more.mounts);
        for folder in more.path {
            if !self.path.contains(&folder) {
                self.path.push(folder);
            }
        }
        for (name, value) in more.env {
            self.env.entry(name).or_insert(value);
        }
        for (name, text) in more.home_files {
            self.home_files.entry(name).or_insert(text);
        }
        self.provider_tools.extend(more.provider_tools);
    }
}
