//! The broker as a job meets it: over a socket, with scripted servers on loopback behind it.

#![expect(clippy::unwrap_used, reason = "the harness fails a test by panicking")]

mod egress;
mod forwarding;
mod metering;
mod outages;
mod providers;
mod wire;
mod world;
