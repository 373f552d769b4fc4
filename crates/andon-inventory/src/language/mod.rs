//! What differs between languages: the grammar's names, and which tests a runner collects.

mod csharp;
mod go;
mod java;
mod javascript;
mod python;
mod rust;

use ast_grep_language::SupportLang;

use crate::code::{Code, Token};
use crate::syntax::Role;
use crate::words::among;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Rust,
    Python,
    JavaScript,
    Go,
    Java,
    CSharp,
}

pub struct Language {
    pub family: Family,
    pub grammar: SupportLang,
    extensions: &'static str,
    /// The grammar's kinds of node that play each role.
    pub roles: &'static [(Role, &'static str)],
    /// Whether `equal(a, b)` takes the expected value first, by custom.
    pub expected_first: bool,
    /// Whether the usual runners look for tests in a file at this path.
    pub collects_file: fn(&str) -> bool,
    /// Whether they run this function as a test.
    pub collects: fn(&Declaration<'_, '_>) -> bool,
    /// Calls that declare a group of tests.
    pub suites: &'static str,
    /// Calls that declare a test.
    pub cases: &'static str,
}

static LANGUAGES: [&Language; 8] = [
    &rust::RUST,
    &python::PYTHON,
    &javascript::JAVASCRIPT,
    &javascript::TYPESCRIPT,
    &javascript::TSX,
    &go::GO,
    &java::JAVA,
    &csharp::CSHARP,
];

impl Language {
    pub fn of(path: &str) -> Option<&'static Self> {
        let (_, extension) = path.rsplit_once('.')?;
        LANGUAGES.into_iter().find(|language| among(extension, language.extensions))
    }
}

/// A function or a container, as a runner sees it.
#[derive(Clone, Debug, Default)]
pub struct Declaration<'t, 's> {
    pub name: &'s str,
    /// From the first modifier to the body.
    pub header: &'t [Token<'s>],
    pub attributes: Vec<&'t [Token<'s>]>,
    pub container: Option<&'t Declaration<'t, 's>>,
}

impl Declaration<'_, '_> {
    pub fn has_attribute(&self, matches: impl Fn(&str) -> bool) -> bool {
        let named = |attribute: &&[Token<'_>]| {
            attribute.chain().last().is_some_and(|link| matches(link.name))
        };
        self.attributes.iter().any(named)
    }
}
