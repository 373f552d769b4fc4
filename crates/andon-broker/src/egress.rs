//! The egress proxy: which hosts a job may reach, and at which of their addresses.

mod address;
mod carry;
mod questions;

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;

use andon_core::host::Host;
use hyper::body::Incoming;
use hyper::{Method, Request, Uri};

pub use self::address::Reach;
use self::address::classify;
use self::carry::Way;
use self::questions::Questions;
use crate::Policy;
use crate::outbound::Outbound;
use crate::reply::{Denial, Response};
use crate::session::{Books, Slot};

const UNGRANTED: &str = "the operator has not granted this host";
const PRIVATE: &str = "its address is private, and the host is not granted in `private_hosts`";
const FORBIDDEN: &str = "its address is link-local, multicast or reserved, and no grant covers it";

pub struct Egress {
    hosts: BTreeSet<Host>,
    private_hosts: BTreeSet<Host>,
    questions: Option<Arc<Questions>>,
    books: Arc<Books>,
    outbound: Arc<Outbound>,
}

impl Egress {
    pub fn new(policy: Policy, books: Arc<Books>, outbound: Arc<Outbound>) -> Self {
        let Policy { hosts, private_hosts, ask, .. } = policy;
        Self { hosts, private_hosts, questions: ask.map(Questions::new), books, outbound }
    }

    pub async fn answer(&self, request: Request<Incoming>, slot: Slot) -> Result<Response, Denial> {
        let tunnel = request.method() == Method::CONNECT;
        let host = target(request.uri(), tunnel).map_err(|why| {
            self.books.refuse(request.uri().host().unwrap_or("a request without a host"), why);
            Denial::malformed(why)
        })?;
        let way = self.find_way(&host, if tunnel { "https" } else { "http" }).await?;
        let carried = if tunnel {
            carry::tunnel(request, &host, &way, slot).await
        } else {
            carry::exchange(request, &host, &way).await
        };
        carried.map_err(|error| unreachable(&host, &error))
    }

    async fn find_way(&self, host: &Host, scheme: &str) -> Result<Way, Denial> {
        let refuse = |why: &str| {
            self.books.refuse_host(host, why);
            Denial::forbidden(format!("refused {}: {why}", host.as_grant()))
        };
        let covers = |grants: &BTreeSet<Host>| grants.iter().any(|grant| grant.covers(host));
        let mut granted = (covers(&self.private_hosts).then_some(Reach::Private))
            .or(covers(&self.hosts).then_some(Reach::Public));
        // Even a lookup would carry the name, and any data in it, to a server outside.
        if granted.is_none() && self.questions.is_none() {
            return Err(refuse(UNGRANTED));
        }
        let proxy = Uri::try_from(format!("{scheme}://{host}"))
            .map_err(anyhow::Error::from)
            .and_then(|uri| self.outbound.proxy(&uri))
            .map_err(|error| unreachable(host, &error))?;
        let lookup = tokio::net::lookup_host((host.name(), host.port().unwrap_or(80))).await;
        let addresses: Vec<SocketAddr> = match lookup {
            Ok(addresses) => addresses.collect(),
            // Behind a company proxy, outside names often resolve at the proxy alone.
            Err(_) if proxy.is_some() => Vec::new(),
            Err(_) if granted.is_none() => return Err(refuse(UNGRANTED)),
            Err(error) => return Err(unreachable(host, &error.into())),
        };
        let needed = needed(&addresses, proxy.is_some()).ok_or_else(|| refuse(FORBIDDEN))?;
        if granted < Some(needed)
            && let Some(questions) = &self.questions
        {
            granted = granted.max(questions.clone().grant(host.as_grant(), needed).await);
        }
        match (granted, proxy) {
            (None, _) => Err(refuse(UNGRANTED)),
            (Some(granted), _) if granted < needed => Err(refuse(PRIVATE)),
            (Some(granted), None) => Ok(Way::Direct(within(granted, addresses))),
            (Some(_), Some(proxy)) => Ok(Way::Proxy(proxy)),
        }
    }
}

fn unreachable(host: &Host, error: &anyhow::Error) -> Denial {
    Denial::unreachable(format!("cannot reach {host}: {error:#}"))
}

/// The host and port that a request asks for.
fn target(uri: &Uri, tunnel: bool) -> Result<Host, &'static str> {
    let parse = |text: &str| text.parse::<Host>().map_err(|_| "this is not a host name and port");
    let host = parse(uri.authority().map_or("", |authority| authority.as_str()))?;
    match (tunnel, uri.scheme_str(), host.port()) {
        (true, None, Some(_)) | (false, Some("http"), Some(_)) => Ok(host),
        (false, Some("http"), None) => parse(&format!("{host}:80")),
        _ => Err("the proxy takes `CONNECT host:port` and http:// addresses only"),
    }
}

/// The least grant that gets a connection to a host with these addresses.
fn needed(addresses: &[SocketAddr], proxied: bool) -> Option<Reach> {
    let mut reaches = addresses.iter().map(|address| classify(address.ip()));
    if proxied {
        // The proxy picks the address, so every one must do.
        reaches.try_fold(Reach::Public, |most, reach| Some(most.max(reach?)))
    } else {
        reaches.flatten().min()
    }
}

fn within(granted: Reach, mut addresses: Vec<SocketAddr>) -> Vec<SocketAddr> {
    addresses.retain(|address| classify(address.ip()).is_some_and(|reach| reach <= granted));
    addresses
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_one_host_and_one_port() {
        for (uri, tunnel, host) in [
            ("Example.COM.:443", true, Some("example.com:443")),
            ("[2001:db8::1]:443", true, Some("[2001:db8::1]:443")),
            ("http://example.com/a?b", false, Some("example.com:80")),
            ("http://example.com:8080", false, Some("example.com:8080")),
            ("example.com", true, None),
            ("/path", true, None),
            ("https://example.com/", false, None),
            ("http://example.com@example.org/", false, None),
            ("http://example.com:0/", false, None),
            ("http://example.com:65616/", false, None),
        ] {
            let found = uri.parse().ok().and_then(|uri| target(&uri, tunnel).ok());
            assert_eq!(found.map(String::from).as_deref(), host, "{uri}");
        }
    }

    #[test]
    fn of_mixed_addresses_only_the_granted_ones_are_dialled() {
        let [never, private, public] =
            ["169.254.0.1:80", "10.0.0.1:80", "203.0.113.7:80"].map(|text| text.parse().unwrap());
        let all = vec![never, private, public];
        assert_eq!(needed(&all, false), Some(Reach::Public));
        assert_eq!(needed(&[never, private], false), Some(Reach::Private));
        assert_eq!(needed(&[never], false), None);
        assert_eq!(within(Reach::Public, all.clone()), [public]);
        assert_eq!(within(Reach::Private, all), [private, public]);
    }

    #[test]
    fn behind_a_proxy_every_address_must_be_granted() {
        let [never, private, public] =
            ["169.254.0.1:80", "10.0.0.1:80", "203.0.113.7:80"].map(|text| text.parse().unwrap());
        assert_eq!(needed(&[], true), Some(Reach::Public));
        assert_eq!(needed(&[public, private], true), Some(Reach::Private));
        assert_eq!(needed(&[public, never], true), None);
    }
}
