//! The one door to git: gix for objects and refs, the git program for packs, merges and the
//! user's work tree.
//!
//! Only the user's own repository is ever opened. What a job leaves behind comes in as bytes.

mod attributes;
mod checkout;
mod comparison;
mod diff;
mod history;
mod index;
mod merge;
mod objects;
mod program;
mod refs;
mod repo;
mod snapshot;
mod status;

pub use attributes::{Filters, Ignores};
pub use checkout::Landing;
pub use comparison::{Comparison, Head};
pub use diff::{Delta, LineDiff};
pub use history::JobRepo;
pub use index::{Written, update_index};
pub use merge::Merged;
pub use objects::{Entry, Kind, TreeEditor, is_safe_name};
pub use repo::Repo;
pub use snapshot::TreeSnapshot;
pub use status::{Listing, Uncommitted};
