//! Finds the tests and helpers of a file, with everything that they inherit from around them.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use crate::code::{Code, Link, Token, hash};
use crate::inventory::{Guard, Obstacle};
use crate::language::{Declaration, Family};
use crate::scope::{Scope, assignment};
use crate::syntax::{Node, Part, Role, Span, Syntax};
use crate::table::iterated;
use crate::words::{Words, among, starts_with_any};
use crate::{calls, gates};

/// A function of test code.
pub struct Unit<'t, 's> {
    pub name: String,
    pub node: &'t Node,
    /// With its attributes, or the whole call that declares it.
    pub range: Range<usize>,
    /// The digest of its body.
    pub digest: u64,
    /// Equal for two tests with the same text in the same place.
    pub identity: u64,
    pub parameters: Vec<&'s str>,
    pub scope: Rc<Scope<'t, 's>>,
    pub attributes: Vec<&'t [Token<'s>]>,
    pub around: Around<'t, 's>,
}

#[derive(Clone, Default)]
pub struct Around<'t, 's> {
    pub names: String,
    pub gates: Vec<Guard<'s>>,
    pub tables: Vec<&'t [Token<'s>]>,
    is_test_code: bool,
}

pub struct Outline<'t, 's> {
    pub syntax: &'t Syntax<'s>,
    pub tests: Vec<Unit<'t, 's>>,
    pub helpers: Vec<Unit<'t, 's>>,
    by_name: HashMap<String, Vec<usize>>,
    /// The variables and constants outside every function.
    values: Vec<(&'s str, &'t [Token<'s>])>,
    /// The tokens of a Rust file that only tests compile.
    pub test_code: Vec<Range<usize>>,
}

impl<'t, 's> Outline<'t, 's> {
    pub fn new(syntax: &'t Syntax<'s>, is_test_file: bool) -> Self {
        let mut outline = Self {
            syntax,
            tests: Vec::new(),
            helpers: Vec::new(),
            by_name: HashMap::new(),
            values: Vec::new(),
            test_code: Vec::new(),
        };
        let mut around = Around { is_test_code: is_test_file, ..Around::default() };
        let constraints = syntax.comments.iter().filter(|c| {
            c.text.starts_with("//go:build")
                || c.text.starts_with("// +build") && !syntax.source.contains("//go:build")
        });
        for comment in constraints {
            let span = Span { at: comment.at, text: comment.text };
            around.gates.push(Guard::new(
                Obstacle::SkipSometimes,
                &[Token::new(comment.text, 0)],
                span,
            ));
        }
        outline.group(&syntax.root.children, around, None, None);
        if syntax.language.family == Family::Python {
            // A later definition replaces an earlier one of the same name.
            let mut seen = HashSet::new();
            outline.tests.reverse();
            outline
                .tests
                .retain(|test| seen.insert((test.around.names.clone(), test.name.clone())));
            outline.tests.reverse();
        }
        for (index, helper) in outline.helpers.iter().enumerate() {
            outline.by_name.entry(helper.name.clone()).or_default().push(index);
        }
        outline
    }

    pub fn helper(&self, name: &str, arguments: usize) -> Option<&Unit<'t, 's>> {
        let mut overloads = self.by_name.get(name)?.iter().map(|&index| &self.helpers[index]);
        overloads.clone().find(|helper| helper.parameters.len() == arguments).or(overloads.next())
    }

    /// Each value and helper that a test can refer to, with its code.
    pub fn definitions(&self) -> Vec<(&str, &[Token<'s>])> {
        let helpers =
            self.helpers.iter().map(|unit| (unit.name.as_str(), self.syntax.code(unit.node)));
        helpers.chain(self.values.iter().copied()).collect()
    }

    /// The code of a test, and of the tables around it.
    pub fn tokens(&self, unit: &Unit<'t, 's>) -> impl Iterator<Item = &'t Token<'s>> {
        self.syntax.tokens[unit.range.clone()]
            .iter()
            .chain(unit.around.tables.iter().copied().flatten())
    }

    fn group(
        &mut self,
        nodes: &'t [Node],
        mut around: Around<'t, 's>,
        container: Option<&Declaration<'_, 's>>,
        outer: Option<Rc<Scope<'t, 's>>>,
    ) {
        let syntax = self.syntax;
        let mut scope = Scope::new(syntax, outer);
        for node in nodes {
            let is_shared = around.is_test_code;
            if is_shared
                && node.role == Role::Binding
                && !node.children.iter().any(|child| child.role == Role::Lambda)
            {
                let code = syntax.code(node);
                scope.bind(code);
                let names = assignment(code).map(|(names, _)| names).unwrap_or_default();
                self.values.extend(names.into_iter().map(|name| (name, code)));
            }
            if self.is_set_up(node) {
                self.bind_fixtures(node, &mut scope);
            }
            around.gates.extend(self.shared_gates(node));
        }
        let scope = Rc::new(scope);
        for (index, node) in nodes.iter().enumerate() {
            let attributes = self.attributes(&nodes[..index], node);
            self.item(node, &attributes, &around, container, &scope);
        }
    }

    fn is_set_up(&self, node: &Node) -> bool {
        let syntax = self.syntax;
        match node.role {
            Role::Function => {
                let name = Words::of(syntax.name(node));
                among(name.first(), "set setup before init")
                    || syntax.is_autouse(node)
                    || syntax
                        .header(node)
                        .iter()
                        .any(|token| starts_with_any(token.text, "Before SetUp TestInitialize"))
            }
            Role::Call => Words::of(syntax.code(node)[0].text).first() == "before",
            _ => false,
        }
    }

    /// Records the results of calls that a set-up leaves in fields or shared variables.
    fn bind_fixtures(&self, set_up: &'t Node, scope: &mut Scope<'t, 's>) {
        let assigns_outward = self.syntax.language.family != Family::Python;
        for node in set_up.descendants().filter(|node| node.role == Role::Binding) {
            let code = self.syntax.code(node);
            let value = match code {
                [owner, _, _, sign, value @ ..]
                    if among(owner.text, "self this cls") && sign.text == "=" =>
                {
                    value
                }
                [_, sign, value @ ..] if assigns_outward && sign.text == "=" => value,
                _ => continue,
            };
            if value.has("(") && !value.is_data() {
                scope.bind(code);
            }
        }
    }

    /// The gates that a statement puts on every test beside it.
    fn shared_gates(&self, node: &'t Node) -> Vec<Guard<'s>> {
        let syntax = self.syntax;
        let code = syntax.code(node);
        let span = syntax.span(code);

        let skip = |node: &Node| {
            let chain = syntax.code(node).chain();
            let declares = node.children.iter().any(|child| child.role == Role::Lambda)
                || chain.last().is_some_and(|link| link.name == "todo");
            let skip =
                (node.role == Role::Call && !declares).then(|| calls::skips(&chain)).flatten();
            skip.map(|(_, condition)| {
                Guard::new(Obstacle::SkipSometimes, condition, syntax.span(syntax.code(node)))
            })
        };
        match node.role {
            Role::Attribute if self.is_inner(node) => gates::of_attribute(code, span),
            Role::Binding if code[0].text == "__test__" && code.has("False") => {
                vec![Guard::new(Obstacle::Skip, &[], span)]
            }
            Role::Binding if code[0].text == "pytestmark" => {
                let marks = code.get(2..).unwrap_or_default();
                let marks =
                    if marks.first().is_some_and(Token::opens) { marks.enclosed(0) } else { marks };
                marks.items().into_iter().flat_map(|mark| gates::of_attribute(mark, span)).collect()
            }
            Role::Binding
                if among(code[0].text, syntax.language.cases)
                    || among(code[0].text, syntax.language.suites) =>
            {
                let is_off = code[1..].has("skip todo xit xdescribe");
                is_off
                    .then(|| Guard::new(Obstacle::SkipSometimes, code, span))
                    .into_iter()
                    .collect()
            }
            Role::Function if syntax.name(node) == "__init__" && !code.has("super") => {
                vec![Guard::new(Obstacle::SkipSometimes, &[], span)]
            }
            Role::Exit if code.len() <= 2 => vec![Guard::new(Obstacle::Exit, &[], span)],
            Role::Throw if code.has("SkipTest") => vec![Guard::new(Obstacle::Skip, &[], span)],
            Role::If => node.children.iter().flat_map(|child| self.shared_gates(child)).collect(),
            _ if self.is_set_up(node) => node.descendants().filter_map(skip).collect(),
            Role::Call | Role::Binding => {
                node.children.iter().chain([node]).filter_map(skip).collect()
            }
            _ => Vec::new(),
        }
    }

    fn gates(&self, attribute: &[Token<'s>], scope: &Scope<'t, 's>) -> Vec<Guard<'s>> {
        // A mark may be kept in a variable: `needs_db = pytest.mark.skipif(...)`.
        let named = attribute.last().and_then(|name| scope.definition(name.text));
        gates::of_attribute(named.unwrap_or(attribute), self.syntax.span(attribute))
    }

    fn is_inner(&self, attribute: &Node) -> bool {
        matches!(self.syntax.tokens[..attribute.tokens.start], [.., bang, _] if bang.text == "!")
    }

    /// The attributes right before a node, and those in its header.
    fn attributes(&self, earlier: &'t [Node], node: &'t Node) -> Vec<&'t Node> {
        if node.role == Role::Attribute {
            return Vec::new();
        }
        let mut start = node.tokens.start;
        let adjoins = |attribute: &&Node| {
            let gap = std::mem::replace(&mut start, attribute.tokens.start) - attribute.tokens.end;
            attribute.role == Role::Attribute && gap <= 3 && !self.is_inner(attribute)
        };
        let mut attributes: Vec<&Node> = earlier.iter().rev().take_while(adjoins).collect();
        attributes.reverse();
        let body = node.part(Part::Body).map_or(node.tokens.end, |body| body.start);
        attributes.extend(
            node.children
                .iter()
                .filter(|child| child.role == Role::Attribute && child.tokens.start < body),
        );
        attributes
    }

    fn item(
        &mut self,
        node: &'t Node,
        attributes: &[&'t Node],
        around: &Around<'t, 's>,
        container: Option<&Declaration<'_, 's>>,
        scope: &Rc<Scope<'t, 's>>,
    ) {
        let syntax = self.syntax;
        let code = syntax.code(node);
        let mut around = around.clone();
        let start = attributes
            .first()
            .map_or(node.tokens.start, |first| first.tokens.start.min(node.tokens.start));
        let start = start - 2 * usize::from(start >= 2 && syntax.tokens[start - 2].text == "#");
        let attributes: Vec<&[Token<'s>]> =
            attributes.iter().map(|node| syntax.code(node)).collect();
        around.gates.extend(attributes.iter().flat_map(|attribute| self.gates(attribute, scope)));
        let declaration = Declaration {
            name: syntax.name(node),
            header: syntax.header(node),
            attributes: attributes.clone(),
            container,
        };
        let is_test = node.role == Role::Function && (syntax.language.collects)(&declaration);
        around.gates.extend(gates::of_modifiers(syntax, node.role, &declaration));
        let only_for_tests = |attribute: &&[Token<'s>]| {
            attribute[0].text == "cfg" && attribute.has("test") && !attribute.has("not any")
        };
        if !around.is_test_code && (is_test || attributes.iter().any(only_for_tests)) {
            around.is_test_code = true;
            self.test_code.push(start..node.tokens.end);
        }

        match node.role {
            Role::Container => {
                around.names = format!("{} {}", around.names, declaration.name);

                around
                    .tables
                    .extend(attributes.iter().filter(|attribute| attribute.has("parametrize")));
                return self.group(node.body(), around, Some(&declaration), Some(Rc::clone(scope)));
            }
            Role::Function if around.is_test_code => {
                let unit = self.unit(
                    declaration.name.to_owned(),
                    node,
                    start..node.tokens.end,
                    &around,
                    scope,
                );
                if is_test { &mut self.tests } else { &mut self.helpers }
                    .push(Unit { attributes, ..unit });
                if is_test || syntax.language.cases.is_empty() {
                    return;
                }
            }
            Role::Function | Role::Attribute => return,
            Role::Binding if around.is_test_code => {
                if let [lambda] = &node.children[..]
                    && lambda.role == Role::Lambda
                    && let Some((names, _)) = assignment(code)
                {
                    self.helpers.push(self.unit(
                        names.concat(),
                        lambda,
                        node.tokens.clone(),
                        &around,
                        scope,
                    ));
                }
            }
            Role::Call if around.is_test_code && self.declare(node, &mut around, scope) => return,
            Role::If => {
                let condition = syntax.part(node, Part::Condition);
                around.gates.push(Guard::new(
                    Obstacle::SkipSometimes,
                    condition,
                    syntax.span(code),
                ));
            }
            Role::Loop => around.tables.push(iterated(syntax.header(node))),
            _ => {}
        }
        if matches!(node.role, Role::Lambda | Role::Function) {
            around
                .gates
                .retain(|gate| gate.obstacle != Obstacle::Exit || gate.span.at < code[0].at);
            return self.group(&node.children, around, container, Some(Rc::clone(scope)));
        }
        for (index, child) in node.children.iter().enumerate() {
            let attributes = self.attributes(&node.children[..index], child);
            self.item(child, &attributes, &around, container, scope);
        }
    }

    /// Reads a call that may declare tests. Gives whether it is a test, so that the walk ends.
    fn declare(
        &mut self,
        node: &'t Node,
        around: &mut Around<'t, 's>,
        scope: &Rc<Scope<'t, 's>>,
    ) -> bool {
        let (syntax, language) = (self.syntax, self.syntax.language);
        let code = syntax.code(node);
        let chain = code.chain();
        let Some(last) = chain.last().filter(|link| link.inside.is_some()) else { return false };
        let arguments = last.arguments();
        let name = arguments
            .first()
            .map(|name| name.iter().map(Token::value).collect::<String>())
            .unwrap_or_default();
        if language.family == Family::Rust {
            // A macro among tests, such as `case!(name, input, output)`, expands to a test.
            let is_case = arguments.len() > 1
                && node.children.iter().all(|child| child.role == Role::Call)
                && matches!(arguments[0], [name] if name.is_word())
                && among(syntax.token_before(node), "; } { ]");
            if is_case {
                self.tests.push(self.unit(name, node, node.tokens.clone(), around, scope));
            }
            return is_case;
        }
        if let Some(each) = chain.iter().find(|link| link.name == "forEach") {
            around.tables.push(each.receiver);
        }
        let root = usize::from(chain.len() > 1 && among(chain[0].name, "t tap Deno QUnit ginkgo"));
        let is_suite = chain.iter().take(2).any(|link| among(link.name, language.suites));
        if starts_with_any(last.name, "beforeEach afterEach")
            && let [hook] = &node.children[..]
        {
            self.helpers.push(self.unit(
                last.name.to_owned(),
                hook,
                node.tokens.clone(),
                around,
                scope,
            ));
        }
        let is_hook =
            starts_with_any(last.name, "before after use extend step configure set slow info");
        if is_hook
            || !is_suite
                && (chain[root].name.is_empty() || !among(chain[root].name, language.cases))
        {
            return false;
        }
        let lambda = node.children.iter().rfind(|child| child.role == Role::Lambda);
        around.gates.extend(gates::of_call(&chain, syntax.span(code)));
        if among(syntax.token_before(node), "&& || ?") {
            around.gates.push(Guard::new(Obstacle::SkipSometimes, &[], syntax.span(code)));
        }
        let each = |link: &Link<'t, 's>| {
            among(link.name, "each for").then(|| link.earlier.or(link.inside)).flatten()
        };
        around.tables.extend(chain.iter().filter_map(each));
        if is_suite {
            around.names = format!("{} {name}", around.names);
            return false;
        }
        if lambda.is_none() && arguments.len() < 2 {
            around.gates.push(Guard::new(Obstacle::SkipSometimes, &[], syntax.span(code)));
        }
        let is_table = last.name.ends_with("Table");
        let body = if is_table {
            node.children.iter().find(|child| child.role == Role::Lambda)
        } else {
            lambda
        };
        let mut unit = self.unit(name, body.unwrap_or(node), node.tokens.clone(), around, scope);
        unit.attributes
            .extend(arguments.iter().filter(|argument| is_table && argument[0].text == "Entry"));
        self.tests.push(unit);
        true
    }

    fn unit(
        &self,
        name: String,
        node: &'t Node,
        range: Range<usize>,
        around: &Around<'t, 's>,
        scope: &Rc<Scope<'t, 's>>,
    ) -> Unit<'t, 's> {
        let syntax = self.syntax;
        let type_first = matches!(syntax.language.family, Family::Java | Family::CSharp);
        let parameter = |item: &[Token<'s>]| {
            let item = &item[..item.operator("=").unwrap_or(item.len())];
            let mut words = item.iter().filter(|token| token.is_word() && token.text != "mut");
            if type_first { words.next_back() } else { words.next() }.map(|token| token.text)
        };
        let parameters =
            syntax.part(node, Part::Parameters).bare().items().into_iter().filter_map(parameter);
        let mut around = around.clone();
        around.gates.retain(|gate| {
            gate.obstacle != Obstacle::Exit || gate.span.at < syntax.tokens[range.start].at
        });
        let tables = around.tables.iter().map(|table| table.digest());
        let gates: Vec<u64> = around.gates.iter().map(Guard::digest).chain(tables).collect();
        Unit {
            name,
            node,
            identity: hash(&(
                &around.names,
                gates,
                syntax.span(&syntax.tokens[range.clone()]).text,
            )),
            range,
            digest: self.body(node).digest(),
            parameters: parameters.filter(|name| !among(name, "self cls")).collect(),
            scope: Rc::clone(scope),
            attributes: Vec::new(),
            around,
        }
    }

    pub fn body(&self, node: &Node) -> &'t [Token<'s>] {
        &self.syntax.tokens[node.part(Part::Body).unwrap_or(node.tokens.clone())]
    }
}
