//! One process tree inside bubblewrap: an empty root, no network, and bounds on what it uses.
//!
//! bubblewrap starts this same binary as [`init`], process 1 of the sandbox. The two sides talk
//! over one socket. When it closes, for whatever reason, everything inside ends.

mod bwrap;
pub(crate) mod cgroup;
mod control;
pub mod init;
mod seccomp;
mod supervise;
pub(crate) mod terminal;

use std::collections::BTreeMap;
use std::path::PathBuf;

use andon_core::config::Limits;

pub(crate) use supervise::{Attendant, Stream, run};

/// One thing that a job sees.
#[derive(Clone, Debug)]
pub(crate) enum Mount {
    /// A host path, at the same path. It is skipped if it does not exist.
    ReadOnly(PathBuf),
    ReadOnlyAt {
        from: PathBuf,
        at: PathBuf,
    },
    Writable {
        from: PathBuf,
        at: PathBuf,
    },
    /// `lowers` go from the bottom up.
    Overlay {
        lowers: Vec<PathBuf>,
        upper: PathBuf,
        scratch: PathBuf,
        at: PathBuf,
    },
    /// An empty folder over whatever is there.
    Blank(PathBuf),
    /// An empty file over the one that is there.
    Emptied(PathBuf),
}

/// Everything about one start of a sandbox.
pub(crate) struct Jail<'a> {
    pub bwrap: PathBuf,
    pub mounts: Vec<Mount>,
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub limits: Limits,
    pub time: andon_core::config::Span,
    /// The job's folder on the host. What it grows by counts as the job's use of disk.
    pub dir: PathBuf,
    /// What the folder took before the job could write to it.
    pub disk_at_start: u64,
    /// Work to finish before the command starts. It is done while bubblewrap sets up.
    pub meanwhile: &'a dyn Fn() -> anyhow::Result<()>,
    /// What the command reads. Without it, the command gets this terminal.
    pub stdin: Option<&'a str>,
}
