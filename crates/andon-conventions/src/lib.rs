//! The conventions sensor: a team's own ast-grep rules, of which only new violations count.

mod compare;
mod rules;
mod scan;

pub use rules::Rules;

const CONVENTION: &str = "convention";

/// Each kind of finding, with why it matters.
pub const KINDS: [(&str, &str); 1] =
    [(CONVENTION, "The team wrote this rule down so that no reviewer has to repeat it.")];
