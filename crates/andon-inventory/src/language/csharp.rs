//! C#: `xUnit`, `NUnit` and `MSTest`.

use ast_grep_language::SupportLang;

use super::{Declaration, Family, Language};
use crate::code::Code;
use crate::syntax::Role;
use crate::words::ends_with_any;

pub static CSHARP: Language = Language {
    family: Family::CSharp,
    grammar: SupportLang::CSharp,
    extensions: "cs",
    roles: &[
        (Role::Container, "class_declaration record_declaration"),
        (Role::Function, "method_declaration constructor_declaration local_function_statement"),
        (Role::Lambda, "lambda_expression anonymous_method_expression"),
        (Role::Attribute, "attribute"),
        (Role::If, "if_statement preproc_if"),
        (Role::Case, "switch_section"),
        (Role::Loop, "for_statement foreach_statement while_statement"),
        (Role::Try, "try_statement"),
        (Role::Catch, "catch_clause"),
        (Role::Exit, "return_statement break_statement continue_statement"),
        (Role::Throw, "throw_statement"),
        (Role::Call, "invocation_expression"),
        (Role::Binding, "variable_declarator assignment_expression property_declaration"),
        (
            Role::Text,
            "string_literal verbatim_string_literal raw_string_literal character_literal \
            interpolated_string_expression",
        ),
        (Role::Comment, "comment preproc_pragma preproc_nullable preproc_region preproc_endregion"),
    ],
    expected_first: true,
    collects_file: |_| true,
    collects,
    suites: "",
    cases: "",
};

fn collects(method: &Declaration<'_, '_>) -> bool {
    let Some(class) = method.container else { return false };
    let is_fact = method.has_attribute(|name| ends_with_any(name, "Fact Theory"));
    let is_case = method.has_attribute(|name| ends_with_any(name, "Test TestCase TestCaseSource"));
    let is_method = method.has_attribute(|name| name.ends_with("TestMethod"))
        && class.header.has("public")
        && (class.has_attribute(|name| name.ends_with("TestClass"))
            || class.header.has("abstract partial"));
    is_fact && class.header.has("public partial")
        || (is_case || is_method) && method.header.has("public")
}
