//! Go: the testing package, testify and Ginkgo.

use ast_grep_language::SupportLang;

use super::{Declaration, Family, Language};
use crate::syntax::Role;
use crate::words::ends_with_any;

pub static GO: Language = Language {
    family: Family::Go,
    grammar: SupportLang::Go,
    extensions: "go",
    roles: &[
        (Role::Function, "function_declaration method_declaration"),
        (Role::Lambda, "func_literal"),
        (Role::If, "if_statement"),
        (Role::Case, "expression_case type_case default_case communication_case"),
        (Role::Loop, "for_statement"),
        (Role::Exit, "return_statement break_statement continue_statement goto_statement"),
        (Role::Call, "call_expression"),
        (Role::Binding, "short_var_declaration assignment_statement var_spec const_spec"),
        (Role::Text, "interpreted_string_literal raw_string_literal rune_literal"),
        (Role::Comment, "comment"),
    ],
    expected_first: true,
    collects_file: |path| {
        let is_passed_over = |part: &str| part == "testdata" || part.starts_with(['_', '.']);
        let is_for_one_system = |stem: &str| {
            ends_with_any(stem, "_windows _darwin _plan9 _js _wasm _freebsd _aix _solaris")
        };
        path.strip_suffix("_test.go").is_some_and(|stem| !is_for_one_system(stem))
            && !path.split('/').any(is_passed_over)
    },
    collects,
    suites: "Describe Context When FDescribe FContext FWhen XDescribe XContext XWhen PDescribe \
        PContext PWhen",
    cases: "It Specify DescribeTable FIt FSpecify FDescribeTable XIt XSpecify XDescribeTable PIt \
        PSpecify PDescribeTable",
};

fn collects(function: &Declaration<'_, '_>) -> bool {
    let mut rests = ["Test", "Fuzz"].iter().filter_map(|start| function.name.strip_prefix(start));
    function.name != "TestMain" && rests.any(|rest| !rest.starts_with(char::is_lowercase))
}
