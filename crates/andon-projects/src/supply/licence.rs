//! The licences that a repository allows.

use andon_core::config::PIPELINE_PATH;
use andon_core::problem::Problem;
use spdx::{Expression, Licensee, ParseMode};

/// The longest expression that is parsed.
const LENGTH_LIMIT: usize = 1000;

pub struct Allowlist<'a> {
    written: &'a [String],
    licences: Vec<Licensee>,
}

impl<'a> Allowlist<'a> {
    pub fn new(written: &'a [String]) -> Result<Self, Problem> {
        let mut licences = Vec::new();
        // npm's word for a package that grants no licence is no SPDX name, but may be listed.
        for name in written.iter().filter(|name| *name != "UNLICENSED") {
            licences.push(Licensee::parse_mode(name, mode()).map_err(|_| {
                Problem::usage(format!("{PIPELINE_PATH}: `{name}` is not an SPDX licence"))
                    .hint("name one licence in each entry, such as `MIT` or `Apache-2.0`")
            })?);
        }
        Ok(Self { written, licences })
    }

    /// Whether the expression can be met with allowed licences alone. An empty list allows all.
    pub fn allows(&self, expression: &str) -> bool {
        if self.written.is_empty() || self.written.iter().any(|name| name == expression) {
            return true;
        }
        expression.len() <= LENGTH_LIMIT
            && Expression::parse_mode(expression, mode()).is_ok_and(|expression| {
                expression.evaluate(|need| self.licences.iter().any(|have| have.satisfies(need)))
            })
    }
}

/// Old spellings are read, but no licence is guessed from the start of a name.
fn mode() -> ParseMode {
    ParseMode { allow_imprecise_license_names: false, allow_unknown: false, ..ParseMode::LAX }
}
