//! Where model calls go and with which key: the vendors' defaults under the operator's settings.

use std::collections::BTreeMap;
use std::fmt;

use andon_core::config::{Api, Auth, Environment, Operator, Provider};
use andon_core::problem::Problem;
use hyper::header::{AUTHORIZATION, HeaderName};
use reqwest::Url;

struct Vendor {
    name: &'static str,
    url: &'static str,
    version: &'static str,
    /// The usual key variables. The first that is set wins.
    variables: &'static [(&'static str, Auth)],
}

fn vendor(api: Api) -> Vendor {
    match api {
        Api::Anthropic => Vendor {
            name: "anthropic",
            url: "https://api.anthropic.com",
            version: "v1",
            variables: &[("ANTHROPIC_API_KEY", Auth::Key), ("ANTHROPIC_AUTH_TOKEN", Auth::Bearer)],
        },
        Api::Openai => Vendor {
            name: "openai",
            url: "https://api.openai.com",
            version: "v1",
            variables: &[("OPENAI_API_KEY", Auth::Bearer)],
        },
        Api::Gemini => Vendor {
            name: "gemini",
            url: "https://generativelanguage.googleapis.com",
            version: "v1beta",
            variables: &[("GEMINI_API_KEY", Auth::Key), ("GOOGLE_API_KEY", Auth::Key)],
        },
    }
}

const APIS: [Api; 3] = [Api::Anthropic, Api::Openai, Api::Gemini];

/// A provider that can be called.
#[derive(Clone)]
pub struct Upstream {
    pub name: String,
    pub api: Api,
    /// Ends with the protocol's version.
    url: Url,
    key: Option<Key>,
}

#[derive(Clone)]
pub(crate) struct Key {
    pub secret: String,
    pub variable: String,
    auth: Auth,
}

impl Upstream {
    pub(crate) fn url(&self) -> &Url {
        &self.url
    }

    pub(crate) fn key(&self) -> Option<&Key> {
        self.key.as_ref()
    }

    /// The header that carries the key.
    pub(crate) fn credentials(&self) -> Option<(HeaderName, String)> {
        let Key { secret, auth, .. } = self.key.as_ref()?;
        let own = |name| (HeaderName::from_static(name), secret.clone());
        Some(match (auth, self.api) {
            (Auth::Bearer, _) | (_, Api::Openai) => (AUTHORIZATION, format!("Bearer {secret}")),
            (Auth::Key, Api::Anthropic) => own("x-api-key"),
            (Auth::Key, Api::Gemini) => own("x-goog-api-key"),
        })
    }
}

impl fmt::Debug for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upstream")
            .field("name", &self.name)
            .field("api", &self.api)
            .field("url", &self.url.as_str())
            .field("key_from", &self.key.as_ref().map(|key| &key.variable))
            .finish()
    }
}

/// The built-in providers and the operator's. One that lacks its key is a problem only when used.
#[derive(Clone, Debug)]
pub struct Providers(BTreeMap<String, Result<Upstream, Problem>>);

impl Providers {
    /// Fails on settings that no key could mend.
    pub fn new(operator: &Operator, env: &Environment) -> Result<Self, Problem> {
        let mut settings = operator.providers.clone();
        for api in APIS {
            settings.entry(vendor(api).name.to_owned()).or_default();
        }
        let mut providers = BTreeMap::new();
        for (name, provider) in settings {
            let (api, url) = locate(&name, &provider).map_err(|why| {
                Problem::usage(format!("the provider `{}` {why}", name.escape_default()))
                    .hint("mend it under `providers` in the operator's config.yml")
            })?;
            let upstream = find_key(&name, api, &provider, env).map(|key| Upstream {
                name: name.clone(),
                api,
                url,
                key,
            });
            providers.insert(name, upstream);
        }
        Ok(Self(providers))
    }

    pub fn get(&self, name: &str) -> Result<Upstream, Problem> {
        self.0.get(name).cloned().unwrap_or_else(|| {
            Err(Problem::usage(format!("there is no provider `{}`", name.escape_default()))
                .suggest(name, self.0.keys().map(String::as_str)))
        })
    }

    /// The providers that have their key or need none.
    pub fn usable(&self) -> Vec<Upstream> {
        self.0.values().flatten().cloned().collect()
    }
}

/// A provider's protocol and address. The error never quotes the address, which may hold a secret.
fn locate(name: &str, provider: &Provider) -> Result<(Api, Url), &'static str> {
    if name.is_empty() || !name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b)) {
        return Err("needs a name of letters, digits, `-` and `_`");
    }
    let api = provider
        .api
        .or(APIS.into_iter().find(|api| vendor(*api).name == name))
        .ok_or("needs `api`: anthropic, openai or gemini")?;
    let vendor = vendor(api);
    if name != vendor.name && provider.url.is_none() && provider.key_env.is_none() {
        return Err("needs `url` or `key_env`");
    }
    let mut url = Url::parse(provider.url.as_deref().unwrap_or(vendor.url))
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()))
        .ok_or("needs a `url` that starts with http:// or https:// and names a host")?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err("has credentials in its `url`, which belong in the variable of `key_env`");
    }
    if url.query().is_some() || url.fragment().is_some() {
        return Err("has a query or a fragment in its `url`");
    }
    let path = url.path().trim_end_matches('/').to_owned();
    let version = path.rsplit('/').next().and_then(|last| last.strip_prefix('v'));
    if version.is_some_and(|number| number.starts_with(|c: char| c.is_ascii_digit())) {
        url.set_path(&path);
    } else {
        url.set_path(&format!("{path}/{}", vendor.version));
    }
    Ok((api, url))
}

fn find_key(
    name: &str,
    api: Api,
    provider: &Provider,
    env: &Environment,
) -> Result<Option<Key>, Problem> {
    let vendor = vendor(api);
    let variables = match &provider.key_env {
        Some(variable) => {
            let usual = vendor.variables.iter().find(|(usual, _)| usual == variable);
            vec![(variable.as_str(), usual.map_or(Auth::Key, |(_, auth)| *auth))]
        }
        None if name == vendor.name => vendor.variables.to_vec(),
        None => Vec::new(),
    };
    let key = variables.iter().find_map(|(variable, auth)| {
        let secret = env.get(*variable).map(|key| key.trim()).filter(|key| !key.is_empty())?;
        let auth = provider.auth.unwrap_or(*auth);
        Some(Key { secret: secret.to_owned(), variable: (*variable).to_owned(), auth })
    });
    match key {
        Some(Key { secret, variable, .. }) if !secret.bytes().all(|b| b.is_ascii_graphic()) => {
            Err(Problem::blocked(format!("{variable} holds characters that no key has"))
                .hint(format!("set {variable} to the key alone, without spaces or line breaks")))
        }
        None if provider.url.is_none() || provider.key_env.is_some() => {
            let names: Vec<&str> = variables.iter().map(|(variable, _)| *variable).collect();
            Err(Problem::blocked(format!("the provider `{name}` has no key")).hint(format!(
                "set {}, or name another variable in `providers.{name}.key_env` \
                 in the operator's config.yml",
                names.join(" or ")
            )))
        }
        key => Ok(key),
    }
}
