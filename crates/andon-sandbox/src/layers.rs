//! Work trees as stacks of immutable layers.
//!
//! A layer is a folder with `work` and `home` in overlayfs format. A job mounts its base's
//! layers under a top of its own, so it starts as fast with 50,000 files as with 50. Where
//! overlays do not work, every layer is a whole tree, and a job gets a copy of it.

pub(crate) mod bases;
pub(crate) mod collect;
pub(crate) mod files;
pub(crate) mod top;

use serde::{Deserialize, Serialize};

/// The two trees of a layer.
pub(crate) const PARTS: [&str; 2] = ["work", "home"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Mode {
    Overlay,
    Copy,
}
