//! A station's typed result, and how a run ends.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How a run ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// It did its job, with every gate green.
    Success,
    /// Wrong output.
    Flawed,
    /// Something was missing.
    Blocked,
    /// It met a boundary drawn on purpose.
    Manual,
}

impl Outcome {
    pub const ALL: [Self; 4] = [Self::Success, Self::Flawed, Self::Blocked, Self::Manual];

    pub fn word(self) -> &'static str {
        match self {
            Self::Success => "success",
            Self::Flawed => "flawed",
            Self::Blocked => "blocked",
            Self::Manual => "manual",
        }
    }

    pub fn from_word(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|outcome| outcome.word() == word)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.word())
    }
}

/// The result that moves a ticket to the next station.
pub const PASS: &str = "pass";
/// The result of a person's refusal.
pub const REJECTED: &str = "rejected";

/// What a job writes to `$ANDON_OUT/verdict.json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    /// `pass`, `flawed`, `blocked`, `manual`, or a result that the station routes.
    pub result: String,
    /// Why, for the person or the station that reads it next.
    #[serde(default)]
    pub reason: String,
    /// Fields that a skill adds. They travel with the verdict as feedback; routes never read them.
    #[serde(flatten)]
    pub more: serde_json::Map<String, serde_json::Value>,
}

impl Verdict {
    pub fn new(result: &str, reason: impl Into<String>) -> Self {
        Self { result: result.to_owned(), reason: reason.into(), more: serde_json::Map::new() }
    }

    pub fn pass() -> Self {
        Self::new(PASS, "")
    }

    /// Why the job kept a finding: its entry under `findings`, or else the verdict's own reason.
    pub fn reason_for(&self, finding: &str) -> Option<&str> {
        let listed = self.more.get("findings").and_then(|findings| findings.as_array());
        let own = listed.into_iter().flatten().find(|entry| entry["id"] == finding);
        let reason = own.and_then(|entry| entry["reason"].as_str()).unwrap_or(&self.reason);
        Some(reason.trim()).filter(|reason| !reason.is_empty())
    }

    /// Reads a verdict file: one JSON object and nothing around it.
    pub fn parse(bytes: &[u8]) -> Result<Self, serde_json::Error> {
        serde_json::from_str(&crate::text::plain(&String::from_utf8_lossy(bytes)))
    }
}
