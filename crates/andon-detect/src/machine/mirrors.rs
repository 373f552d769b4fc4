//! Carries the operator's package mirrors into a sandbox.
//!
//! No file is copied. Settings are written anew from the addresses alone, so no token comes along.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use andon_core::config::Grant;
use andon_core::host::Host;
use serde_json::{Value, json};
use url::Url;

use super::{Machine, layout, text};
use crate::formats::{self, entries, strings};

#[derive(Default)]
pub(super) struct Mirrors {
    /// Variables and home files only.
    pub settings: Grant,
    pub hosts: BTreeSet<Host>,
}

pub(super) fn find(machine: &Machine) -> Mirrors {
    let mut mirrors = Mirrors::default();
    mirrors.pip(machine);
    mirrors.uv(machine);
    mirrors.npm(machine);
    mirrors.go(machine);
    mirrors.cargo(machine);
    mirrors
}

/// The settings files that exist among `files`.
fn read(files: impl IntoIterator<Item = Option<PathBuf>>, parse: fn(&str) -> Value) -> Vec<Value> {
    files.into_iter().flatten().map(|file| parse(&text(&file))).collect()
}

impl Mirrors {
    /// A web address without its user, password and query. Its host is noted.
    fn address(&mut self, text: &str) -> Option<String> {
        let mut url = Url::parse(text.trim().trim_matches(['"', '\''])).ok()?;
        let is_web = matches!(url.scheme().trim_start_matches("sparse+"), "http" | "https");
        // An unescaped `#` or `/` in a password makes its start look like a port.
        let is_misread = url.port().is_some() && url.username().is_empty() && text.contains('@');
        if !is_web || is_misread || text.contains("${") || url.path().split('/').any(is_token) {
            return None;
        }
        url.set_username("").ok()?;
        url.set_password(None).ok()?;
        url.set_query(None);
        url.set_fragment(None);
        self.hosts.insert(url.authority().parse::<Host>().ok()?.as_grant());
        Some(url.into())
    }

    /// Sets a variable to a list of addresses, each of which may have `name=` before it.
    fn addresses(&mut self, variable: &str, list: &str) {
        let mut clean = |item: &str| match item.split_once('=') {
            Some((name, url)) if !name.contains(':') => {
                Some(format!("{name}={}", self.address(url)?))
            }
            _ => self.address(item),
        };
        let list: Vec<_> = list.split_whitespace().filter_map(&mut clean).collect();
        self.variable(variable, &list.join(" "));
    }

    fn variable(&mut self, name: &str, value: &str) {
        if !value.is_empty() {
            self.settings.env.insert(name.to_owned(), value.to_owned());
        }
    }

    fn home_file(&mut self, path: &str, text: String) {
        if !text.is_empty() {
            self.settings.home_files.insert(path.to_owned(), text);
        }
    }

    fn pip(&mut self, machine: &Machine) {
        let files = [
            machine.path_in("PIP_CONFIG_FILE"),
            machine.in_config("pip/pip.conf"),
            machine.in_home(".pip/pip.conf"),
            Some(machine.etc.join("pip.conf")),
            Some(machine.etc.join("xdg/pip/pip.conf")),
        ];
        let files = read(files, formats::ini);
        let setting = |variable: &str| {
            let key = variable.trim_start_matches("PIP_").to_lowercase();
            let sections = files.iter().flat_map(|file| [&file["install"], &file["global"]]);
            let mut values = sections.flat_map(|all| [&all[key.replace('_', "-")], &all[&key]]);
            machine
                .variable(variable)
                .or_else(|| values.find_map(Value::as_str))
                .unwrap_or_default()
        };
        for variable in ["PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"] {
            self.addresses(variable, setting(variable));
        }
        let trusted = setting("PIP_TRUSTED_HOST").split_whitespace();
        let trusted: Vec<_> = trusted.filter(|host| host.parse::<Host>().is_ok()).collect();
        self.variable("PIP_TRUSTED_HOST", &trusted.join(" "));
    }

    fn uv(&mut self, machine: &Machine) {
        let files = [machine.in_config("uv/uv.toml"), Some(machine.etc.join("uv/uv.toml"))];
        let files = read(files, formats::toml);
        let listed = |key: &str| files.iter().flat_map(|file| strings(&file[key])).collect();
        let indexes = |is_default: bool| -> Vec<&str> {
            let all = files.iter().filter_map(|file| file["index"].as_array()).flatten();
            all.filter(|index| {
                (index["default"] == true) == is_default && index["explicit"] != true
            })
            .filter_map(|index| index["url"].as_str())
            .collect()
        };
        for (variable, urls, most) in [
            ("UV_DEFAULT_INDEX", indexes(true), 1),
            ("UV_INDEX", indexes(false), usize::MAX),
            ("UV_INDEX_URL", listed("index-url"), 1),
            ("UV_EXTRA_INDEX_URL", listed("extra-index-url"), usize::MAX),
        ] {
            let from_files = urls[..urls.len().min(most)].join(" ");
            self.addresses(variable, machine.variable(variable).unwrap_or(&from_files));
        }
    }

    fn npm(&mut self, machine: &Machine) {
        let variable =
            |name: &str| machine.variable(name).or_else(|| machine.variable(&name.to_uppercase()));
        let node = machine.which("node").and_then(|node| node.canonicalize().ok());
        let prefix = node.as_deref().and_then(|node| layout::prefix(machine, node));
        let user = variable("npm_config_userconfig").map(PathBuf::from);
        // Later files win.
        let files = [
            Some(machine.etc.join("npmrc")),
            prefix.map(|prefix| prefix.join("etc/npmrc")),
            user.or_else(|| machine.in_home(".npmrc")),
        ];
        let files = read(files, formats::ini);
        let is_scoped = |key: &str| key.starts_with('@') && key.ends_with(":registry");
        let registries: BTreeMap<_, _> = (files.iter().flat_map(|file| entries(&file["default"])))
            .filter(|(key, _)| *key == "registry" || is_scoped(key))
            .filter_map(|(key, url)| Some((key, url.as_str()?)))
            .chain(variable("npm_config_registry").map(|url| ("registry", url)))
            .collect();
        let line = |(key, url)| Some(format!("{key}={}\n", self.address(url)?));
        let npmrc = registries.into_iter().filter_map(line).collect();
        self.home_file(".npmrc", npmrc);

        let yarnrc = read([machine.in_home(".yarnrc.yml")], formats::yaml);
        let in_file = yarnrc.iter().find_map(|file| file["npmRegistryServer"].as_str());
        let yarn = machine.variable("YARN_NPM_REGISTRY_SERVER").or(in_file);
        if let Some(url) = yarn.and_then(|url| self.address(url)) {
            self.home_file(".yarnrc.yml", format!("npmRegistryServer: {}\n", json!(url)));
        }
        // Corepack adds a slash of its own.
        let corepack = machine.variable("COREPACK_NPM_REGISTRY").and_then(|url| self.address(url));
        self.variable("COREPACK_NPM_REGISTRY", corepack.unwrap_or_default().trim_end_matches('/'));
    }

    fn go(&mut self, machine: &Machine) {
        let file = machine.path_in("GOENV").or_else(|| machine.in_config("go/env"));
        let file = read([file], formats::ini);
        let setting = |name: &str| {
            let in_file = || file.first()?["default"][name.to_lowercase()].as_str();
            machine.variable(name).or_else(in_file).unwrap_or_default()
        };
        let mut proxies = String::new();
        for step in setting("GOPROXY").split_inclusive([',', '|']) {
            let proxy = step.trim_end_matches([',', '|']);
            let is_word = matches!(proxy, "direct" | "off");
            let clean = if is_word { Some(proxy.to_owned()) } else { self.address(proxy) };
            proxies.extend(clean.map(|clean| clean + &step[proxy.len()..]));
        }
        self.variable("GOPROXY", proxies.trim_end_matches([',', '|']));
        // These hold patterns of module paths, or a checksum database's name.
        for name in ["GONOPROXY", "GONOSUMDB", "GOPRIVATE", "GOSUMDB"] {
            if !setting(name).contains([':', '@']) {
                self.variable(name, setting(name));
            }
        }
    }

    fn cargo(&mut self, machine: &Machine) {
        let home = machine.path_in("CARGO_HOME").or_else(|| machine.in_home(".cargo"));
        // Cargo prefers the older name.
        let files = ["config", "config.toml"].map(|name| Some(home.as_ref()?.join(name)));
        let file = files.into_iter().flatten().find(|file| file.is_file());
        let config = read([file], formats::toml).pop().unwrap_or_default();
        let mut kept = Value::Null;
        for (table, key) in [("source", "registry"), ("registries", "index")] {
            for (name, settings) in entries(&config[table]) {
                if let Some(url) = settings[key].as_str().and_then(|url| self.address(url)) {
                    kept[table][name][key] = json!(url);
                }
            }
        }
        // A replacement by a folder on this machine has nothing to point at in a sandbox.
        for (name, settings) in entries(&config["source"]) {
            let is_kept =
                |to: &&str| !kept["source"][to].is_null() || !kept["registries"][to].is_null();
            if let Some(to) = settings["replace-with"].as_str().filter(is_kept) {
                kept["source"][name]["replace-with"] = json!(to);
            }
        }
        self.home_file(".cargo/config.toml", toml::to_string(&kept).unwrap_or_default());
        for (name, url) in &machine.env {
            if name.starts_with("CARGO_REGISTRIES_") && name.ends_with("_INDEX") {
                self.addresses(name, url);
            }
        }
    }
}

/// Whether a part of a path looks like a secret. Some hosted mirrors put the token there, and the
/// address is no use without it.
fn is_token(part: &str) -> bool {
    part.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| {
        let has = |test: fn(char) -> bool| run.contains(test);
        run.len() >= 16 && (has(char::is_numeric) || has(char::is_uppercase))
    })
}
