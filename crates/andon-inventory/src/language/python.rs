//! Python: pytest and unittest.

use andon_core::paths::file_name;
use ast_grep_language::SupportLang;

use super::{Declaration, Family, Language};
use crate::code::Code;
use crate::syntax::Role;
use crate::words::ends_with_any;

pub static PYTHON: Language = Language {
    family: Family::Python,
    grammar: SupportLang::Python,
    extensions: "py pyi",
    roles: &[
        (Role::Container, "class_definition"),
        (Role::Function, "function_definition"),
        (Role::Lambda, "lambda"),
        (Role::Attribute, "decorator"),
        (Role::If, "if_statement elif_clause conditional_expression"),
        (Role::Case, "case_clause"),
        (Role::Loop, "for_statement while_statement"),
        (Role::Try, "try_statement"),
        (Role::Catch, "except_clause"),
        (Role::With, "with_statement"),
        (Role::Exit, "return_statement break_statement continue_statement"),
        (Role::Throw, "raise_statement"),
        (Role::Assert, "assert_statement"),
        (Role::Call, "call"),
        (Role::Binding, "assignment delete_statement"),
        (Role::Text, "string"),
        (Role::Comment, "comment line_continuation"),
    ],
    expected_first: false,
    collects_file: |path| {
        file_name(path).starts_with("test") || ends_with_any(path, "_test.py _tests.py")
    },
    collects,
    suites: "",
    cases: "",
};

fn collects(function: &Declaration<'_, '_>) -> bool {
    // A mixin's tests run in the classes that inherit them.
    let class_is_collected = |class: &Declaration<'_, '_>| {
        let parents = class.header.iter().skip(2);
        class.name.starts_with("Test")
            || class.name.contains("Mixin")
            || (parents.filter(|token| token.is_word()).count() > class.header.count("object"))
    };
    function.name.starts_with("test")
        && !function.has_attribute(|name| name == "fixture" || name == "property")
        && function.container.is_none_or(class_is_collected)
}
