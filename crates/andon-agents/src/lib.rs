//! How to start each coding agent, and how to read what it prints.
//!
//! Each agent has one module, which holds both. Nothing here touches a file, a process or the
//! environment: the sandbox carries out a [`Launch`] and feeds a [`Transcript`].

mod claude;
mod codex;
mod command;
mod event;
mod gemini;
mod launch;
mod limit;
mod opencode;
mod transcript;

pub use launch::{Endpoint, Launch, launch};
pub use limit::is_limit_notice;
pub use transcript::{Said, Transcript};
