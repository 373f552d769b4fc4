//! What model calls use, and the meter that holds them to their caps.

use std::fmt;
use std::ops::Add;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// US dollars, held in whole nanodollars so that sums are exact.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "f64", into = "f64")]
pub struct Usd(pub u64);

impl Usd {
    pub const fn dollars(dollars: u64) -> Self {
        Self(dollars * 1_000_000_000)
    }
}

impl TryFrom<f64> for Usd {
    type Error = String;

    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "range checked")]
    fn try_from(dollars: f64) -> Result<Self, String> {
        if !(0.0..=1e9).contains(&dollars) {
            return Err(format!("{dollars} is not an amount of dollars from 0 to a billion"));
        }
        Ok(Self((dollars * 1e9).round() as u64))
    }
}

impl From<Usd> for f64 {
    #[expect(clippy::cast_precision_loss, reason = "exact below nine million dollars")]
    fn from(usd: Usd) -> Self {
        usd.0 as Self / 1e9
    }
}

impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = if (1..100_000_000).contains(&self.0) { 4 } else { 2 };
        write!(f, "${:.digits$}", f64::from(*self))
    }
}

/// What one call, run or day used. The four kinds of token do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Model calls that were answered.
    pub turns: u64,
    /// Input tokens that were neither read from a cache nor written to one.
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// Output tokens, reasoning included.
    pub output: u64,
    /// The cost of the tokens that have a price.
    pub priced_usd: Usd,
    /// How many of the tokens have no known price.
    pub unpriced_tokens: u64,
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        [self.cache_read, self.cache_write, self.output]
            .into_iter()
            .fold(self.input, u64::saturating_add)
    }

    /// The whole cost, which is unknown once a model without a price took part.
    pub fn usd(&self) -> Option<Usd> {
        (self.unpriced_tokens == 0).then_some(self.priced_usd)
    }

    /// This usage with `part` taken out again.
    pub fn without(self, part: Self) -> Self {
        self.combine(part, u64::saturating_sub)
    }

    fn combine(self, other: Self, with: fn(u64, u64) -> u64) -> Self {
        Self {
            turns: with(self.turns, other.turns),
            input: with(self.input, other.input),
            cache_read: with(self.cache_read, other.cache_read),
            cache_write: with(self.cache_write, other.cache_write),
            output: with(self.output, other.output),
            priced_usd: Usd(with(self.priced_usd.0, other.priced_usd.0)),
            unpriced_tokens: with(self.unpriced_tokens, other.unpriced_tokens),
        }
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.priced_usd, self.unpriced_tokens) {
            (usd, 0) => write!(f, "{usd}"),
            (Usd(0), tokens) => write!(f, "unpriced ({tokens} tokens)"),
            (usd, tokens) => write!(f, "{usd} and {tokens} unpriced tokens"),
        }
    }
}

/// A model call that the gateway is about to forward.
#[derive(Clone, Debug)]
pub struct Call {
    pub provider: String,
    pub model: String,
    /// The most that the call can use.
    pub reserve: Usage,
}

/// The meter's answer to a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Admission {
    /// The reserve is held under this number until the call is settled.
    Admitted(i64),
    /// Only the reserves of calls in flight stand in the way. Ask again shortly.
    Wait,
    /// A cap is reached. The text says which.
    Capped(String),
}

/// The ledger, as one job's broker sees it.
pub trait Meter: Send + Sync {
    fn reserve(&self, call: &Call) -> anyhow::Result<Admission>;
    /// Replaces a reserve by what was used. A call that is never settled keeps its reserve.
    fn settle(&self, call: i64, used: Usage) -> anyhow::Result<()>;
    /// Logs a request that the broker refused: a host, a path or a provider-side tool.
    fn refused(&self, what: &str, why: &str) -> anyhow::Result<()>;
}
