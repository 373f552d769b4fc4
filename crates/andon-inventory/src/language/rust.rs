//! Rust: `#[test]` and its relatives, in any file.

use ast_grep_language::SupportLang;

use super::{Declaration, Family, Language};
use crate::code::{Code, Token};
use crate::syntax::Role;
use crate::words::among;

pub static RUST: Language = Language {
    family: Family::Rust,
    grammar: SupportLang::Rust,
    extensions: "rs",
    roles: &[
        (Role::Container, "mod_item impl_item"),
        (Role::Function, "function_item macro_definition"),
        (Role::Lambda, "closure_expression async_block"),
        (Role::Attribute, "attribute"),
        (Role::If, "if_expression"),
        (Role::Case, "match_arm"),
        (Role::Loop, "for_expression while_expression loop_expression"),
        (Role::Exit, "return_expression break_expression continue_expression"),
        (Role::Call, "call_expression macro_invocation"),
        (Role::Binding, "let_declaration const_item static_item assignment_expression"),
        (Role::Tokens, "token_tree"),
        (Role::Text, "string_literal raw_string_literal char_literal"),
        (Role::Comment, "line_comment block_comment"),
    ],
    expected_first: false,
    collects_file: |_| true,
    collects,
    suites: "",
    cases: "",
};

fn collects(function: &Declaration<'_, '_>) -> bool {
    let runs = |name: &str| {
        name.ends_with("test") || among(name, "test_case test_matrix quickcheck parameterized")
    };
    let runs_somewhere = |attribute: &&[Token<'_>]| {
        attribute.has("cfg_attr")
            && attribute.iter().rev().nth(1).is_some_and(|last| runs(last.text))
    };
    function.has_attribute(runs) || function.attributes.iter().any(runs_somewhere)
}
