//! Java: JUnit 3, 4 and 5, `TestNG` and jqwik.

use andon_core::paths::file_name;
use ast_grep_language::SupportLang;

use super::{Declaration, Family, Language};
use crate::code::Code;
use crate::syntax::Role;
use crate::words::{among, ends_with_any};

pub static JAVA: Language = Language {
    family: Family::Java,
    grammar: SupportLang::Java,
    extensions: "java",
    roles: &[
        (Role::Container, "class_declaration interface_declaration"),
        (Role::Function, "method_declaration constructor_declaration"),
        (Role::Lambda, "lambda_expression"),
        (Role::Attribute, "annotation marker_annotation"),
        (Role::If, "if_statement"),
        (Role::Case, "switch_block_statement_group switch_rule"),
        (Role::Loop, "for_statement enhanced_for_statement while_statement"),
        (Role::Try, "try_statement try_with_resources_statement"),
        (Role::Catch, "catch_clause"),
        (Role::Exit, "return_statement break_statement continue_statement"),
        (Role::Throw, "throw_statement"),
        (Role::Assert, "assert_statement"),
        (Role::Call, "method_invocation"),
        (Role::Binding, "variable_declarator assignment_expression"),
        (Role::Text, "string_literal character_literal"),
        (Role::Comment, "line_comment block_comment"),
    ],
    expected_first: true,
    collects_file: |path| {
        !path.contains("src/main/")
            && (file_name(path).starts_with("Test")
                || ends_with_any(path, "Test.java Tests.java TestCase.java IT.java"))
    },
    collects,
    suites: "",
    cases: "",
};

fn collects(method: &Declaration<'_, '_>) -> bool {
    let Some(class) = method.container else { return false };
    let is_test = |name: &str| {
        name.ends_with("Test") && !name.starts_with("Before") && !name.starts_with("After")
            || among(name, "TestFactory TestTemplate Property Theory")
    };
    let is_public = method.header.has("public") && method.header.has("void");
    let by_name = method.name.starts_with("test") && class.header.has("TestCase");
    let by_class = class.has_attribute(|name| name == "Test") && method.attributes.is_empty();
    let is_reached = class.container.is_none()
        || class.header.has("static")
        || class.has_attribute(|name| name == "Nested");
    (method.has_attribute(is_test) || is_public && (by_name || by_class))
        && is_reached
        && !method.header.has("private static")
}
