//! The words of andon as types, the [`job::Job`] that an executor runs, and [`decide::decide`].
//!
//! Nothing here touches a file, a process, the network or the clock.

pub mod config;
pub mod decide;
pub mod finding;
pub mod host;
pub mod id;
pub mod job;
pub mod line;
pub mod paths;
pub mod problem;
pub mod snapshot;
pub mod text;
pub mod ticket;
pub mod usage;
pub mod verdict;
pub mod yaml;
