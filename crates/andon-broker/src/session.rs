//! One job's time with the broker: its thread, its connections and its end.
//!
//! Each session has a single-threaded runtime of its own. So a job that floods its socket or waits
//! for the ledger slows no other job, and stopping the runtime closes all that the job had open.

mod books;

use std::convert::Infallible;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use andon_core::host::Host;
use andon_core::job::{BROKER, Ending, Outage};
use andon_core::usage::{Meter, Usage};
use anyhow::Context;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

pub(crate) use self::books::Books;
use crate::Policy;
use crate::egress::Egress;
use crate::gateway::Gateway;
use crate::outbound::Outbound;
use crate::reply::{Denial, Response};

/// Further connections wait in the listener's queue.
const CONNECTIONS: usize = 128;
/// What one connection may buffer, which is also the limit on a request's headers.
const BUFFER: usize = 128 * 1024;
/// The wait after a failed `accept`, such as when the process has no descriptor left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// A connection's place among [`CONNECTIONS`]. A tunnel keeps it.
pub(crate) type Slot = Arc<OwnedSemaphorePermit>;

/// What a job did through the broker.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// Why the job had to be ended.
    pub halt: Option<Ending>,
    /// Set if the last model call failed for the provider's reasons.
    pub outage: Option<Outage>,
    pub used: Usage,
    /// Each as the grant that would allow it, in the order of refusal.
    pub refused_hosts: Vec<Host>,
}

/// The broker at work for one job. Dropping it closes every connection.
pub struct Session {
    books: Arc<Books>,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Session {
    pub(crate) fn start(
        listener: std::net::TcpListener,
        policy: Policy,
        meter: Arc<dyn Meter>,
        outbound: Arc<Outbound>,
    ) -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .context("cannot start the broker")?;
        let listener = {
            let _inside = runtime.enter();
            listener
                .set_nonblocking(true)
                .and_then(|()| TcpListener::from_std(listener))
                .context("cannot listen on the sandbox's socket")?
        };
        let books = Arc::new(Books::new(meter));
        let doors = Doors {
            gateway: Gateway::new(&policy, books.clone(), outbound.clone()),
            egress: Egress::new(policy, books.clone(), outbound),
        };
        runtime.spawn(accept(listener, Arc::new(doors)));
        let (stop, stopped) = oneshot::channel();
        let thread = thread::Builder::new()
            .name("broker".into())
            .spawn(move || {
                let _ = runtime.block_on(stopped);
                // This drops every task, and with it settles every call. It does not wait for a
                // name lookup or for a person who has not answered.
                runtime.shutdown_background();
            })
            .context("cannot start the broker's thread")?;
        Ok(Self { books, running: Some((stop, thread)) })
    }

    /// Why the job must be ended now, if it must.
    pub fn halt(&self) -> Option<Ending> {
        self.books.halt()
    }

    /// Closes every connection, and settles the calls that were open.
    pub fn finish(self) -> Summary {
        let books = self.books.clone();
        drop(self);
        books.summary()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

struct Doors {
    gateway: Gateway,
    egress: Egress,
}

impl Doors {
    async fn answer(&self, request: Request<Incoming>, slot: Slot) -> Response {
        // A client that ignores NO_PROXY asks the proxy for the gateway's own address.
        let elsewhere = request.uri().authority().is_some_and(|authority| authority != BROKER);
        if elsewhere || request.method() == Method::CONNECT {
            self.egress.answer(request, slot).await.unwrap_or_else(Denial::into_text)
        } else {
            self.gateway.answer(request).await.unwrap_or_else(Denial::into_json)
        }
    }
}

async fn accept(listener: TcpListener, doors: Arc<Doors>) {
    let slots = Arc::new(Semaphore::new(CONNECTIONS));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((socket, _)) => drop(tokio::spawn(converse(socket, Arc::new(slot), doors.clone()))),
            Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
        }
    }
}

async fn converse(socket: TcpStream, slot: Slot, doors: Arc<Doors>) -> anyhow::Result<()> {
    socket.set_nodelay(true)?;
    let service = service_fn(|request| async {
        Ok::<_, Infallible>(doors.answer(request, slot.clone()).await)
    });
    let connection =
        http1::Builder::new().max_buf_size(BUFFER).serve_connection(TokioIo::new(socket), service);
    Ok(connection.with_upgrades().await?)
}
