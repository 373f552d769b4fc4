//! The project graph, and the sensors that read manifests: module boundaries and the supply chain.
//!
//! Every ecosystem's manifest is read into one shape. All that follows is the same for each, and
//! nothing is executed.

mod affected;
mod boundaries;
mod discover;
mod document;
mod graph;
mod link;
mod location;
mod manifest;
mod members;
mod supply;

use andon_core::finding::Finding;
use andon_core::id::short_digest;

pub use affected::{Affected, affected};
pub use boundaries::boundaries;
pub use graph::Graph;
pub use supply::supply_chain;

const MODULE_BOUNDARY: &str = "module-boundary";
const INSTALL_SCRIPT: &str = "install-script";
const DEPENDENCY_SOURCE: &str = "dependency-source";
const LICENCE: &str = "licence";
const DEPENDENCY_ADDED: &str = "dependency-added";

/// Each kind of finding, with why it matters.
pub const KINDS: [(&str, &str); 5] = [
    (
        MODULE_BOUNDARY,
        "The team keeps these projects apart, and a dependency is hard to take back.",
    ),
    (INSTALL_SCRIPT, "It runs with the rights of whoever installs or builds, before any test."),
    (DEPENDENCY_SOURCE, "Whoever controls a source decides what code is installed from it."),
    (LICENCE, "A dependency's licence binds whoever ships it."),
    (DEPENDENCY_ADDED, "A new dependency is code that nobody here has read."),
];

/// A finding whose `subject` tells it from the others of its kind in the file.
fn finding(kind: &str, path: &str, subject: &[&str], message: String) -> Finding {
    let id = short_digest([kind, path].iter().chain(subject));
    Finding { id, ..Finding::at(kind, path, message) }
}
