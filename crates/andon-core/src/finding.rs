//! What gates report.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::id::short_digest;

/// Whether a finding stops a change or is only shown to the signer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    Error,
    Note,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// Made from what is wrong and not from commits or line numbers, so it survives rebases.
    pub id: String,
    pub kind: String,
    pub level: Level,
    pub path: Option<String>,
    pub line: Option<u32>,
    pub message: String,
    /// The text that it is about, as the base has it.
    pub before: Option<String>,
    /// The same place, as the change has it.
    pub after: Option<String>,
    /// A digest of all that the change does to its file. A waiver is bound to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edit: Option<String>,
    /// Why the change keeps it. With a reason it can go to a person, who must still waive it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Finding {
    /// A finding about something other than a file. `subject` tells it from others of its kind.
    pub fn about(kind: &str, subject: &str, message: impl Into<String>) -> Self {
        Self {
            id: short_digest([kind, subject]),
            kind: kind.to_owned(),
            level: Level::Error,
            path: None,
            line: None,
            message: message.into(),
            before: None,
            after: None,
            edit: None,
            reason: None,
        }
    }

    pub fn at(kind: &str, path: &str, message: impl Into<String>) -> Self {
        Self { path: Some(path.to_owned()), ..Self::about(kind, path, message) }
    }

    /// The same, but only to be shown.
    pub fn noted(self) -> Self {
        Self { level: Level::Note, ..self }
    }

    pub fn stops(&self) -> bool {
        self.level == Level::Error
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.kind)?;
        match (&self.path, self.line) {
            (Some(path), Some(line)) => write!(f, "{path}:{line}: ")?,
            (Some(path), None) => write!(f, "{path}: ")?,
            (None, _) => {}
        }
        f.write_str(&self.message)
    }
}

/// How one gate judged one tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GateResult {
    pub name: String,
    pub status: GateStatus,
    pub millis: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GateStatus {
    Passed,
    Failed,
    /// Each of its findings has a reason, and needs a person's waiver.
    Excused,
    /// An earlier gate was red. This is not a pass.
    NotRun,
}
