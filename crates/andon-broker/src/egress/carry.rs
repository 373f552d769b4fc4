//! Carries an allowed request to its host: as a tunnel, or as one plain HTTP exchange.

use std::io;
use std::net::SocketAddr;

use andon_core::host::Host;
use anyhow::{Context, ensure};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper::header::{CONNECTION, HOST, PROXY_AUTHORIZATION};
use hyper::{HeaderMap, Request, Version, upgrade};
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, copy_bidirectional};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::outbound::CONNECT_TIME;
use crate::reply::{self, Body, Response};
use crate::session::Slot;

/// Headers that speak of one connection, and end with it.
const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// The next hop.
pub enum Way {
    /// Addresses that passed the check.
    Direct(Vec<SocketAddr>),
    Proxy(Intercept),
}

impl Way {
    async fn dial(&self) -> anyhow::Result<TcpStream> {
        let socket = match self {
            Self::Direct(addresses) => dial_any(addresses).await?,
            Self::Proxy(proxy) => {
                let (name, port) = (proxy.uri().host(), proxy.uri().port_u16());
                let address = format!("{}:{}", name.unwrap_or_default(), port.unwrap_or(80));
                let dialled = timeout(CONNECT_TIME, TcpStream::connect(address)).await;
                dialled?.context("the company proxy does not answer")?
            }
        };
        socket.set_nodelay(true)?;
        Ok(socket)
    }

    async fn send(&self, mut request: Request<Body>) -> anyhow::Result<hyper::Response<Incoming>> {
        if let Self::Proxy(proxy) = self
            && let Some(credentials) = proxy.basic_auth()
        {
            request.headers_mut().insert(PROXY_AUTHORIZATION, credentials.clone());
        }
        let (mut sender, connection) = http1::handshake(TokioIo::new(self.dial().await?)).await?;
        tokio::spawn(connection.with_upgrades());
        Ok(sender.send_request(request).await?)
    }
}

/// Shares the time among the addresses, so that a dead IPv6 route leaves some for IPv4.
async fn dial_any(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let share = CONNECT_TIME / u32::try_from(addresses.len()).unwrap_or(u32::MAX).clamp(1, 5);
    let mut failure = io::ErrorKind::TimedOut.into();
    for address in addresses {
        match timeout(share, TcpStream::connect(address)).await {
            Ok(Ok(socket)) => return Ok(socket),
            Ok(Err(error)) => failure = error,
            Err(_) => {}
        }
    }
    Err(failure)
}

pub async fn tunnel(
    request: Request<Incoming>,
    host: &Host,
    way: &Way,
    slot: Slot,
) -> anyhow::Result<Response> {
    if let Way::Direct(_) = way {
        tokio::spawn(splice(request, way.dial().await?, slot));
    } else {
        let connect = Request::connect(host.to_string()).header(HOST, host.to_string());
        let response = way.send(connect.body(reply::whole(""))?).await?;
        ensure!(response.status().is_success(), "the company proxy answered {}", response.status());
        tokio::spawn(splice(request, TokioIo::new(upgrade::on(response).await?), slot));
    }
    Ok(Response::new(reply::whole("")))
}

async fn splice(
    request: Request<Incoming>,
    mut far: impl AsyncRead + AsyncWrite + Unpin,
    _slot: Slot,
) -> anyhow::Result<()> {
    let mut near = TokioIo::new(upgrade::on(request).await?);
    copy_bidirectional(&mut near, &mut far).await?;
    Ok(())
}

pub async fn exchange(
    request: Request<Incoming>,
    host: &Host,
    way: &Way,
) -> anyhow::Result<Response> {
    let mut request = request.map(pass_on);
    // The checked name replaces the client's, which could pick another site at the same address.
    let name = host.to_string();
    let name = name.strip_suffix(":80").unwrap_or(&name);
    let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
    let target = format!("{}{query}", request.uri().path());
    *request.uri_mut() = match way {
        Way::Direct(_) => target.parse()?,
        Way::Proxy(_) => format!("http://{name}{target}").parse()?,
    };
    *request.version_mut() = Version::HTTP_11;
    end_hop(request.headers_mut());
    request.headers_mut().insert(HOST, name.parse()?);
    let mut response = way.send(request).await?.map(pass_on);
    end_hop(response.headers_mut());
    Ok(response)
}

fn pass_on(body: Incoming) -> Body {
    body.map_err(io::Error::other).boxed_unsync()
}

fn end_hop(headers: &mut HeaderMap) {
    let listed = headers.get_all(CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let listed: Vec<String> = listed.flat_map(|list| list.split(',')).map(Into::into).collect();
    for name in listed.iter().map(|name| name.trim()).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}
