//! The lines and skills that come with the binary.

use andon_engine::BuiltIn;

pub const BUILT_IN: BuiltIn = BuiltIn {
    lines: &[("change", include_str!("../built-in/lines/change.yml"))],
    skills: &[("build", include_str!("../built-in/skills/build/SKILL.md"))],
};

/// The line of `andon run`.
pub const DEFAULT_LINE: &str = "change";
