//! JavaScript and TypeScript: Jest, Vitest, Mocha, Jasmine, node:test, AVA, tap and Playwright.

use andon_core::paths::file_name;
use ast_grep_language::SupportLang;

use super::{Family, Language};
use crate::syntax::Role;
use crate::words::{Words, among};

const FACTS: Language = Language {
    family: Family::JavaScript,
    grammar: SupportLang::JavaScript,
    extensions: "js jsx mjs cjs",
    roles: &[
        (Role::Container, "class_declaration"),
        (Role::Function, "function_declaration method_definition"),
        (Role::Lambda, "arrow_function function_expression generator_function"),
        (Role::If, "if_statement"),
        (Role::Case, "switch_case switch_default"),
        (Role::Loop, "for_statement for_in_statement while_statement"),
        (Role::Try, "try_statement"),
        (Role::Catch, "catch_clause"),
        (Role::Exit, "return_statement break_statement continue_statement"),
        (Role::Throw, "throw_statement"),
        (Role::Call, "call_expression member_expression"),
        (Role::Binding, "variable_declarator assignment_expression"),
        (Role::Text, "string template_string regex"),
        (Role::Comment, "comment"),
    ],
    expected_first: false,
    collects_file,
    collects: |_| false,
    suites: "describe suite context xdescribe fdescribe xcontext",
    cases: "it test specify xit fit xtest xspecify",
};

pub static JAVASCRIPT: Language = FACTS;
pub static TYPESCRIPT: Language =
    Language { grammar: SupportLang::TypeScript, extensions: "ts mts cts", ..FACTS };
pub static TSX: Language = Language { grammar: SupportLang::Tsx, extensions: "tsx", ..FACTS };

fn collects_file(path: &str) -> bool {
    let stem = file_name(path).rsplit_once('.').map_or("", |(stem, _)| stem);
    among(Words::of(stem).last(), "test tests spec cy e2e")
        || stem.starts_with("test-")
        || path.split('/').any(|folder| among(folder, "__tests__ e2e"))
}
