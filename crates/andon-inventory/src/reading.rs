//! Reads one test of an outline into the inventory.

use std::rc::Rc;

use crate::body::Walk;
use crate::check::{Check, Relation};
use crate::code::{Bag, Code, Token};
use crate::inventory::{Effect, Guard, Obstacle, Row, Test};
use crate::outline::{Outline, Unit};
use crate::scope::Scope;
use crate::syntax::{Role, Span};
use crate::words::{among, starts_with_any};
use crate::{gates, table};

impl<'t, 's> Outline<'t, 's> {
    /// Everything that one test or helper checks.
    pub fn read(&self, unit: &Unit<'t, 's>, is_helper: bool) -> Test<'s> {
        let (syntax, body) = (self.syntax, self.body(unit.node));
        let scope = Rc::clone(&unit.scope);
        let discards = body.windows(2).filter(|pair| {
            pair[0].text == "_" && among(pair[1].text, "= :=")
                || pair[0].is_dot() && starts_with_any(pair[1].text, "ok unwrap_or")
        });
        let mut test = Test {
            name: unit.name.clone(),
            scope: unit.around.names.clone(),
            is_helper,
            span: syntax.span(&syntax.tokens[unit.range.clone()]),
            body: unit.digest,
            bag: Bag::of(body),
            gates: if is_helper { Vec::new() } else { unit.around.gates.clone() },
            discards: discards.count(),
            errors: body
                .windows(2)
                .filter(|pair| pair[0].text == "err" && among(pair[1].text, "= :="))
                .count(),
            ..Test::default()
        };
        for source in &unit.around.tables {
            if source.has("parametrize") {
                test.rows.extend(self.attribute_rows(source, &scope));
            } else {
                test.rows.extend(table::rows(syntax, &scope, source));
            }
        }
        test.rows.extend(
            unit.attributes.iter().flat_map(|attribute| self.attribute_rows(attribute, &scope)),
        );
        let sources = unit.attributes.iter().filter_map(|attribute| {
            attribute
                .chain()
                .pop()
                .filter(|link| link.name == "parametrize")?
                .arguments()
                .get(1)
                .copied()
        });
        for source in sources
            .chain(unit.around.tables.iter().copied())
            .filter(|source| table::is_cut_short(source))
        {
            test.gates.push(Guard::new(Obstacle::ShortLoop, source, syntax.span(source)));
        }
        let mut walk = Walk::new(self, &scope, test);
        for attribute in &unit.attributes {
            walk.stub(attribute);
            let gates = gates::of_attribute(attribute, Span::default());
            if gates.iter().any(|gate| gate.obstacle == Obstacle::Inverted)
                && !attribute.has("xfail expectedFailure")
            {
                let expected =
                    attribute.chain().pop().and_then(|link| link.inside).unwrap_or_default();
                let expected: Vec<Token<'s>> = expected
                    .iter()
                    .filter(|token| !among(token.text, "expected = typeof"))
                    .copied()
                    .collect();
                walk.record(vec![Check::new(Relation::Throws, &[], &expected)], attribute);
            }
        }
        if unit.node.role == Role::Call {
            let arguments = body.chain().pop().map(|link| link.arguments()).unwrap_or_default();
            if unit.node.children.is_empty() && arguments.len() > 1 && !body.has("| ||") {
                walk.record(vec![Check::new(Relation::Named, &[], &arguments[1..].concat())], body);
            }
        }
        // The runner itself compares what such a test returns.
        let is_judged = unit.attributes.iter().any(|attribute| attribute.has("ExpectedResult =>"))
            || !is_helper
                && syntax
                    .header(unit.node)
                    .iter()
                    .take_while(|token| token.text != unit.name)
                    .any(|token| among(token.text, "bool boolean"));
        if unit.node.role == Role::Call || body.has("?") || is_judged {
            walk.test.effect = Effect::Runs;
        }
        walk.run(unit.node)
    }

    fn attribute_rows(&self, attribute: &'t [Token<'s>], scope: &Scope<'t, 's>) -> Vec<Row<'s>> {
        let syntax = self.syntax;
        let chain = attribute.chain();
        let Some(link) = chain.last().filter(|link| link.inside.is_some()) else {
            return Vec::new();
        };
        let (arguments, inside) = (link.arguments(), link.inside.unwrap_or_default());
        let value = |index: usize| {
            arguments.get(index).map_or(&[][..], |a| a.keyed().map_or(*a, |key| key.1))
        };
        let each = || arguments.iter().map(|item| table::row(syntax, scope, item)).collect();
        match link.name {
            _ if chain[0].name == "case" => vec![table::row(syntax, scope, inside)],
            "test_case" => {
                vec![table::row(syntax, scope, inside.parts(";").first().unwrap_or(&inside))]
            }
            "InlineData" | "TestCase" | "DataRow" | "Arguments" | "example" => {
                vec![table::row(syntax, scope, inside)]
            }
            "Entry" => vec![table::row(syntax, scope, inside.get(1..).unwrap_or_default())],
            "values" | "Values" | "data" => each(),
            "parametrize" => table::rows(syntax, scope, value(1)),
            "expand" | "ValueSource" | "EnumSource" => table::rows(syntax, scope, value(0)),
            "CsvSource" => {
                let mut rows = table::rows(syntax, scope, value(0));
                for row in &mut rows {
                    row.values = table::cells(row.span.text);
                }
                rows
            }
            "MethodSource" | "MemberData" | "TestCaseSource" | "DynamicData" | "Test" => {
                let names = inside.iter().filter(|token| token.is_word() || token.is_text());
                names.flat_map(|name| self.provided(&name.value(), scope)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The rows of a method, field or property that provides a test's cases.
    fn provided(&self, name: &str, scope: &Scope<'t, 's>) -> Vec<Row<'s>> {
        let Some(provider) = self.helper(name, 0) else {
            return scope
                .definition(name)
                .map(|code| table::rows(self.syntax, scope, code))
                .unwrap_or_default();
        };
        let statements = self.body(provider.node).enclosed(0).parts(";");
        let rows = |statement: &'t [Token<'s>]| match statement[0].text {
            "yield" => vec![table::row(self.syntax, scope, statement)],
            _ => table::rows(self.syntax, scope, &statement[1..]),
        };
        statements.into_iter().flat_map(rows).collect()
    }
}
