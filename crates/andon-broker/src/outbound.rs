//! How the broker itself gets out: the company proxy, if there is one, and TLS.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use andon_core::config::Environment;
use anyhow::{Context, anyhow, ensure};
use hyper::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use reqwest::{Client, Proxy, Url, redirect};
use rustls::{ClientConfig, ConfigBuilder, RootCertStore, WantsVerifier};
use rustls_platform_verifier::BuilderVerifierExt;

pub const CONNECT_TIME: Duration = Duration::from_secs(15);
/// How long a provider may send nothing. An answer that is not streamed can take ten minutes.
const SILENCE: Duration = Duration::from_mins(15);
/// Shorter than servers keep an idle connection, so that a call does not meet a closing one.
const POOL_TIME: Duration = Duration::from_secs(30);

pub struct Outbound {
    /// `None` if a proxy variable cannot be read. Going round the proxy would be the wrong guess.
    proxies: Option<Matcher>,
    tls: OnceLock<Result<ClientConfig, rustls::Error>>,
}

impl Outbound {
    pub fn new(env: &Environment) -> Self {
        let read = |name: &str| {
            let values = [env.get(name), env.get(&name.to_lowercase())];
            values
                .into_iter()
                .flatten()
                .find(|value| !value.is_empty())
                .cloned()
                .unwrap_or_default()
        };
        let proxies = Matcher::builder()
            .http(read("HTTP_PROXY"))
            .https(read("HTTPS_PROXY"))
            // The proxy's loopback is another machine's.
            .no(format!("localhost,127.0.0.0/8,::1,{}", read("NO_PROXY")))
            .build_strict();
        Self { proxies: proxies.ok(), tls: OnceLock::new() }
    }

    /// The company proxy that stands before `target`.
    pub fn proxy(&self, target: &Uri) -> anyhow::Result<Option<Intercept>> {
        let wrong = "HTTP_PROXY and HTTPS_PROXY must be http:// addresses";
        let proxy = self.proxies.as_ref().context(wrong)?.intercept(target);
        ensure!(proxy.as_ref().is_none_or(|proxy| proxy.uri().scheme_str() == Some("http")), wrong);
        Ok(proxy)
    }

    /// A client, with its own pool, for the provider at `url`.
    pub fn client(&self, url: &Url) -> anyhow::Result<Client> {
        let tls = if url.scheme() == "https" {
            let load = || Ok(tls_builder()?.with_platform_verifier()?.with_no_client_auth());
            self.tls.get_or_init(load).clone().map_err(|why| anyhow!("no TLS roots: {why}"))?
        } else {
            tls_builder()?.with_root_certificates(RootCertStore::empty()).with_no_client_auth()
        };
        let mut builder = Client::builder()
            .tls_backend_preconfigured(tls)
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIME)
            .read_timeout(SILENCE)
            .pool_idle_timeout(POOL_TIME)
            .tcp_nodelay(true)
            .no_proxy();
        if let Some(intercept) = self.proxy(&url.as_str().parse()?)? {
            let mut proxy = Proxy::all(intercept.uri().to_string())?;
            if let Some(credentials) = intercept.basic_auth() {
                proxy = proxy.custom_http_auth(credentials.clone());
            }
            builder = builder.proxy(proxy);
        }
        Ok(builder.build()?)
    }
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds far faster")]
fn tls_builder() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>, rustls::Error> {
    ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .with_safe_default_protocol_versions()
}
