//! Errors that a person can mend, as opposed to faults of the machine or of andon.

use std::fmt;

/// Whether the request was wrong, or right but not possible now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Wrong usage or config.
    Usage,
    /// Something is missing.
    Blocked,
    /// A person must decide something first.
    Manual,
}

impl Cause {
    /// Whatever is not a person's mistake blocks.
    pub fn of(error: &anyhow::Error) -> Self {
        error.downcast_ref::<Problem>().map_or(Self::Blocked, |problem| problem.cause)
    }
}

/// What failed, and what to do next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub cause: Cause,
    pub message: String,
    pub hint: Option<String>,
}

impl Problem {
    pub fn usage(message: impl Into<String>) -> Self {
        Self { cause: Cause::Usage, message: message.into(), hint: None }
    }

    pub fn blocked(message: impl Into<String>) -> Self {
        Self { cause: Cause::Blocked, message: message.into(), hint: None }
    }

    pub fn manual(message: impl Into<String>) -> Self {
        Self { cause: Cause::Manual, message: message.into(), hint: None }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Suggests the one of `known` that `name` most likely stands for, or lists them all.
    pub fn suggest<'a>(self, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let known: Vec<&str> = known.into_iter().collect();
        match nearest(name, &known) {
            Some(near) => self.hint(format!("did you mean `{near}`?")),
            None if known.is_empty() => self,
            None => self.hint(format!("use one of: {}", known.join(", "))),
        }
    }
}

/// The closest of `known`, if one is close enough to be a slip of the finger.
pub fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let name = name.to_lowercase();
    known
        .iter()
        .map(|known| (strsim::jaro_winkler(&name, known), *known))
        .filter(|(likeness, _)| *likeness > 0.78)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, known)| known)
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "\nhint: {hint}"))
    }
}

impl std::error::Error for Problem {}
