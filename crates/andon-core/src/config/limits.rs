//! The bounds on a run. A repository can lower the operator's caps and never raise them.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Size, Span};
use crate::usage::Usd;

const fn at_least_one(number: u32) -> NonZeroU32 {
    NonZeroU32::new(number).expect("built-in limits are not zero")
}

macro_rules! limits {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $default:expr, at most $ceiling:expr;)*) => {
        /// Limits as a file gives them.
        #[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct LimitsFile {
            $($(#[$doc])* pub $name: Option<$type>,)*
        }

        /// The limits in force.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub struct Limits {
            $($(#[$doc])* pub $name: $type,)*
        }

        impl Limits {
            /// The operator's value is both the default and the cap. Where the operator gives
            /// none, a built-in default and a built-in cap apply.
            pub fn resolve(repository: &LimitsFile, operator: &LimitsFile) -> Self {
                Self {$(
                    $name: repository.$name.or(operator.$name).unwrap_or($default)
                        .min(operator.$name.unwrap_or($ceiling)),
                )*}
            }

            /// The limits that the repository set higher than it may, with the value in force.
            pub fn lowered(&self, repository: &LimitsFile) -> Vec<(&'static str, String)> {
                let mut lowered = Vec::new();
                $(if repository.$name.is_some_and(|asked| asked > self.$name) {
                    lowered.push((stringify!($name), self.$name.to_string()));
                })*
                lowered
            }

            /// Each limit's name, default and built-in cap.
            pub fn table() -> Vec<[String; 3]> {
                vec![$([stringify!($name).to_owned(), $default.to_string(), $ceiling.to_string()],)*]
            }
        }
    };
}

limits! {
    /// How often one run may enter a station.
    attempts: NonZeroU32 = at_least_one(3), at most at_least_one(10);
    /// How long an agent may work on one attempt.
    attempt_time: Span = Span::minutes(30), at most Span::minutes(240);
    /// How long `setup`, a check or a command may take.
    check_time: Span = Span::minutes(30), at most Span::minutes(240);
    /// What one run may spend on models.
    usd_per_run: Usd = Usd::dollars(5), at most Usd::dollars(25);
    /// Tokens in one run, cached ones included. This also holds a model that has no price.
    tokens_per_run: u64 = 20_000_000, at most 100_000_000;
    /// Model calls in one run.
    turns_per_run: u64 = 500, at most 2000;
    /// Open pull requests of one owner before `andon run` warns.
    open_prs_per_owner: u64 = 2, at most 1000;
    /// Added plus removed lines in one change. Lock files do not count.
    changed_lines: u64 = 500, at most 1_000_000;
    /// Files in one change.
    changed_files: u64 = 50, at most 100_000;
    /// Processes and threads in one job.
    processes: u64 = 2048, at most 8192;
    /// Memory of one job, where cgroups allow a limit.
    memory: Size = Size::gigabytes(8), at most Size::gigabytes(32);
    /// What one job may write to disk.
    disk: Size = Size::gigabytes(20), at most Size::gigabytes(50);
    /// What one job may print.
    output: Size = Size::gigabytes(2), at most Size::gigabytes(4);
}

impl Default for Limits {
    fn default() -> Self {
        Self::resolve(&LimitsFile::default(), &LimitsFile::default())
    }
}
