//! A sandbox's only way out: one socket that is both the model gateway and the egress proxy.
//!
//! The gateway swaps the placeholder key for the real one, holds each call to the job's
//! [`Meter`] and reads its usage off the wire. The proxy dials granted hosts only.

mod egress;
mod gateway;
mod outbound;
mod prices;
mod providers;
mod reply;
mod session;

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::sync::Arc;

use andon_core::config::{Environment, ProviderTool};
use andon_core::host::Host;
use andon_core::usage::Meter;

pub use egress::Reach;
use outbound::Outbound;
pub use prices::Prices;
pub use providers::{Providers, Upstream};
pub use session::{Session, Summary};

/// Decides on a host that has no grant. It may wait for a person.
pub type Ask = Arc<dyn Fn(&Host, Reach) -> bool + Send + Sync>;

/// What one job may reach. The default allows nothing.
#[derive(Clone, Default)]
pub struct Policy {
    pub providers: Vec<Upstream>,
    pub prices: Prices,
    pub provider_tools: BTreeSet<ProviderTool>,
    /// Hosts that may be dialled at public addresses.
    pub hosts: BTreeSet<Host>,
    /// Hosts that may be dialled at private and loopback addresses too.
    pub private_hosts: BTreeSet<Host>,
    pub ask: Option<Ask>,
}

/// What all jobs share: the company proxy and, once a call needs them, the TLS roots.
pub struct Broker {
    outbound: Arc<Outbound>,
}

impl Broker {
    pub fn new(env: &Environment) -> Self {
        Self { outbound: Arc::new(Outbound::new(env)) }
    }

    /// Serves one job on `listener` until the session is finished or dropped.
    pub fn serve(
        &self,
        listener: TcpListener,
        policy: Policy,
        meter: Arc<dyn Meter>,
    ) -> anyhow::Result<Session> {
        Session::start(listener, policy, meter, self.outbound.clone())
    }
}
