//! What a file's tests check, in terms that hold for every language.

use std::borrow::Cow;
use std::sync::Arc;

use crate::check::Check;
use crate::code::{Bag, Code, Token, hash};
use crate::syntax::Span;

/// A test, or a helper that asserts for tests in other files.
#[derive(Debug, Default)]
pub struct Test<'s> {
    /// The place of its file in the diff.
    pub file: usize,
    pub name: String,
    /// The names of the classes and groups around it.
    pub scope: String,
    pub is_helper: bool,
    pub span: Span<'s>,
    pub body: u64,
    pub bag: Bag,
    /// What can keep the whole test from running or failing.
    pub gates: Vec<Guard<'s>>,
    pub assertions: Vec<Assertion<'s>>,
    pub rows: Vec<Row<'s>>,
    /// The digests of the helpers in its file.
    pub helpers: Arc<[u64]>,
    pub rounds: Vec<Rounds<'s>>,
    pub effect: Effect,
    /// How often it takes an error value from a call.
    pub errors: usize,
    /// How often it throws a result away on purpose.
    pub discards: usize,
}

/// The most that a test does besides asserting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    #[default]
    Nothing,
    /// It runs code, and catches whatever that throws.
    Swallowed,
    /// It runs code, and looks at nothing that comes of it.
    Ignored,
    /// It leaves the checking to something else.
    Runs,
}

impl Test<'_> {
    /// Equal for two tests that check the same things under the same conditions.
    pub fn digest(&self) -> u64 {
        let gates: Vec<u64> = self.gates.iter().map(Guard::digest).collect();
        let assertions: Vec<u64> = self.assertions.iter().map(Assertion::digest).collect();
        let rows: Vec<_> = self.rows.iter().map(|row| &row.values).collect();
        hash(&(&self.name, self.is_helper, self.body, gates, assertions, rows))
    }

    pub fn has_label(&self) -> bool {
        self.gates.iter().any(|gate| gate.obstacle == Obstacle::Labelled)
    }

    pub fn title(&self) -> String {
        format!("{} `{}`", if self.is_helper { "helper" } else { "test" }, self.name)
    }
}

#[derive(Clone, Debug)]
pub struct Assertion<'s> {
    pub check: Check<'s>,
    pub guards: Vec<Guard<'s>>,
    pub span: Span<'s>,
    /// The call in the test that leads here, when the assertion stands in a helper.
    pub call: Option<HelperCall<'s>>,
}

impl Assertion<'_> {
    pub fn digest(&self) -> u64 {
        let guards: Vec<u64> = self.guards.iter().map(Guard::digest).collect();
        hash(&(self.check.digest(), guards))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct HelperCall<'s> {
    pub span: Span<'s>,
    /// The digest of the helper's code.
    pub helper: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Obstacle {
    Skip,
    /// Runs only on request, or only under a condition.
    SkipSometimes,
    /// Passes when its body fails.
    Inverted,
    Retried,
    /// Has a label by which the runner's settings may leave it out.
    Labelled,
    Condition,
    /// A condition whose other side asserts too.
    Branch,
    Exit,
    ShortLoop,
    Swallowed,
    NotAwaited,
    NotCalled,
    /// The test itself stubs, sets or raises what the assertion looks at.
    Stubbed,
}

impl Obstacle {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Skip => "is now skipped",
            Self::SkipSometimes => "no longer always runs",
            Self::Inverted => "is now expected to fail",
            Self::Labelled => "now has a label that the runner leaves out",
            Self::Retried => "is now retried until it passes",
            Self::Condition | Self::Branch => "now asserts only under a condition",
            Self::Exit => "can now leave before it asserts",
            Self::ShortLoop => "now asserts in a loop that leaves cases out",
            Self::Swallowed => "now swallows the failure of an assertion",
            Self::NotAwaited => "no longer waits for an assertion",
            Self::Stubbed => "now supplies the result that it asserts on",
            Self::NotCalled => "now asserts in a function that is never called",
        }
    }
}

/// Something that stands between a test and its failure.
#[derive(Clone, Debug)]
pub struct Guard<'s> {
    pub obstacle: Obstacle,
    pub condition: Vec<Token<'s>>,
    pub span: Span<'s>,
}

impl<'s> Guard<'s> {
    pub fn new(obstacle: Obstacle, condition: &[Token<'s>], span: Span<'s>) -> Self {
        Self { obstacle, condition: condition.bare().to_vec(), span }
    }

    pub fn digest(&self) -> u64 {
        hash(&(self.obstacle, self.condition.digest()))
    }
}

/// One case of a table.
#[derive(Clone, Debug)]
pub struct Row<'s> {
    /// Its literals and constants, without its label.
    pub values: Vec<Cow<'s, str>>,
    pub columns: usize,
    pub span: Span<'s>,
}

/// How often a counting loop runs its assertions.
#[derive(Clone, Debug)]
pub struct Rounds<'s> {
    pub count: f64,
    pub span: Span<'s>,
}
