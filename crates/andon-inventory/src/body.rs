//! Walks a test, and the helpers that it calls, for its assertions and what guards each.

use std::rc::Rc;

use crate::calls::{self, delegates, is_output};
use crate::check::{Check, Relation, is_deferred};
use crate::code::{Class, Code, Link, Token};
use crate::inventory::{Assertion, Effect, Guard, HelperCall, Obstacle, Rounds, Test};
use crate::language::Family;
use crate::outline::Outline;
use crate::scope::{Scope, assignment};
use crate::syntax::{Node, Part, Role, Syntax};
use crate::table::{self, iterated};
use crate::words::{Words, among};

/// How many helpers deep a call is followed.
const MAX_HELPER_DEPTH: usize = 2;
/// How many tokens of helpers one test may pull in.
const HELPER_BUDGET: usize = 20_000;
/// The methods that call a function for each element.
const EACH: &str = "forEach for_each ForEach";

pub struct Walk<'o, 't, 's> {
    outline: &'o Outline<'t, 's>,
    syntax: &'t Syntax<'s>,
    pub scope: Scope<'t, 's>,
    pub test: Test<'s>,
    /// The function being walked.
    code: &'t [Token<'s>],
    /// What the test calls the handle that its runner passes in.
    handle: &'s str,
    guards: Vec<Guard<'s>>,
    /// Exits passed so far, each with whether it ends only the loop around it.
    exits: Vec<(Guard<'s>, bool)>,
    lambdas: usize,
    stubs: Vec<Guard<'s>>,
    helpers: Vec<HelperCall<'s>>,
    budget: usize,
}

impl<'o, 't, 's> Walk<'o, 't, 's> {
    pub fn new(outline: &'o Outline<'t, 's>, outer: &Rc<Scope<'t, 's>>, test: Test<'s>) -> Self {
        let syntax = outline.syntax;
        Self {
            outline,
            syntax,
            scope: Scope::new(syntax, Some(Rc::clone(outer))),
            test,
            code: &[],
            handle: "",
            guards: Vec::new(),
            exits: Vec::new(),
            lambdas: 0,
            stubs: Vec::new(),
            helpers: Vec::new(),
            budget: HELPER_BUDGET,
        }
    }

    pub fn run(mut self, function: &'t Node) -> Test<'s> {
        self.code = self.syntax.code(function);
        self.handle = calls::handle(self.syntax, function).unwrap_or_default();
        self.visit_all(function.body(), true);
        if self.test.assertions.is_empty() && !self.test.is_helper {
            let end = self.syntax.span(self.code);
            let is_early = |exit: &Guard<'s>| {
                exit.span.at + exit.span.text.len() + 8 < end.at + end.text.len()
            };
            self.test.gates.extend(self.exits.into_iter().map(|exit| exit.0).filter(is_early));
        }
        self.test.assertions.shrink_to_fit();
        self.test
    }

    fn note_work(&mut self, effect: Effect) {
        let is_swallowed = self.guards.iter().any(|guard| guard.obstacle == Obstacle::Swallowed);
        self.test.effect =
            self.test.effect.max(if is_swallowed { Effect::Swallowed } else { effect });
    }

    /// Notes the function that a call such as `patch("shop.total")` replaces.
    pub fn stub(&mut self, code: &[Token<'s>]) {
        let chain = code.chain();
        let stubs = |link: &&Link<'_, 's>| {
            among(link.name, "patch object setattr stub method")
                || link.name == "spyOn" && chain.len() > 2
        };
        let name = chain
            .iter()
            .find(stubs)
            .and_then(|link| link.inside?.iter().find(|token| token.is_text()));
        self.stubs.extend(
            name.map(|name| Guard::new(Obstacle::Stubbed, &[*name], self.syntax.span(code))),
        );
    }

    fn is_printing(&self, node: &Node) -> bool {
        node.role == Role::Call && is_output(&self.syntax.code(node).chain())
    }

    fn visit_all(&mut self, nodes: &'t [Node], stands_alone: bool) {
        let mut nodes = nodes.iter().peekable();
        while let Some(node) = nodes.next() {
            if nodes.next_if(|next| self.returns_on_throw(node) && self.is_failure(next)).is_some()
            {
                let exits = self.exits.len();
                self.attempt(node, true);
                self.exits.truncate(exits);
            } else {
                self.visit(node, stands_alone);
            }
        }
    }

    /// Whether the statement after this `try` is reached only when nothing is thrown.
    fn returns_on_throw(&self, node: &Node) -> bool {
        let leaves = |nodes: &[Node]| nodes.last().is_some_and(|last| last.role == Role::Exit);
        node.role == Role::Try
            && node
                .children
                .iter()
                .any(|child| child.role == Role::Catch && leaves(&child.children))
            && !leaves(node.body())
            && !self.asserts(node.body())
    }

    fn guard(&self, obstacle: Obstacle, condition: &[Token<'s>], node: &Node) -> Guard<'s> {
        Guard::new(obstacle, condition, self.syntax.span(self.syntax.code(node)))
    }

    fn guarded(&mut self, guard: Option<Guard<'s>>, walk: impl FnOnce(&mut Self)) {
        let depth = self.guards.len();
        self.guards.extend(guard);
        walk(self);
        self.guards.truncate(depth);
    }

    fn visit(&mut self, node: &'t Node, stands_alone: bool) {
        let code = self.syntax.code(node);
        match node.role {
            Role::Call => self.call(node, stands_alone),
            Role::Assert => {
                let condition = code[1..].parts(", : ;").first().copied().unwrap_or_default();
                // A tuple is always true.
                let is_tuple = condition.bare().len() < condition.len() && condition.bare().items().len() > 1;
                let checks = if is_tuple {
                    vec![Check::new(Relation::Always, condition, &[])]
                } else {
                    Check::of_condition(condition, false, self.syntax.language)
                };

                self.record(checks, code);
            }
            Role::Binding => {
                let name = assignment(code).and_then(|(names, _)| names.first().copied());
                let is_lambda = matches!(&node.children[..], [only] if only.role == Role::Lambda && only.tokens.end + 1 >= node.tokens.end);
                let unused = name.filter(|_| is_lambda).and_then(|name| self.unused(name, node));
                self.guarded(unused, |walk| walk.visit_all(&node.children, false));
                self.scope.bind(code);
 if let (None, [field, value]) = (name, &code.parts("=")[..]) && value.is_data() {
   self.stubs.push(self.guard(Obstacle::Stubbed, field, node)); }
            }
            Role::If => self.branch(node),
            Role::Case => {
                let arm = code.parts("=> : ->").first().copied().unwrap_or_default();
                let guard = self.guard(Obstacle::Branch, arm, node);
                let exits = self.exits.len();
                self.guarded(Some(guard), |walk| walk.visit_all(&node.children, true));
                self.end_loop(exits);
            }
            Role::Loop => self.repeat(node),
            Role::Try => self.attempt(node, false),
            Role::With => {
                let header = self.syntax.header(node);
                let swallows = header.has("suppress") || header.has("AssertionError");
                let (head, body) = node.children.split_at(node.children.len() - node.body().len());
                let raise = body.iter().find(|child| child.role == Role::Throw);
 let staged = raise.map(|raise| self.guard(Obstacle::Stubbed, &[], raise));
 self.guarded(staged, |walk| walk.visit_all(head, false));
 let guard = swallows.then(|| self.guard(Obstacle::Swallowed, &[], node));
                self.guarded(guard, |walk| walk.visit_all(body, true));
            }
            Role::Lambda | Role::Function => {
                let name = self.syntax.name(node);
                let is_plain = node.role == Role::Function && self.syntax.language.family != Family::Java;
                let unused = is_plain.then(|| self.unused(name, node)).flatten();
                let exits = self.exits.len();
                self.lambdas += 1;
                self.guarded(unused, |walk| walk.visit_all(&node.children, true));
                self.lambdas -= 1;
                self.exits.truncate(exits);
            }
            Role::Exit => {
                self.visit_all(&node.children, true);
                self.exit(Obstacle::Exit, node, code[0].text != "return");
            }
            Role::Throw if code.has("SkipTest SkipException TestAbortedException AssumptionViolatedException IgnoreException") => {
                self.skip(Obstacle::Skip, &[], node);
            }
            Role::Throw => self.note_work(Effect::Runs),
            Role::Attribute if code[0].text == "cfg" => self.exit(Obstacle::Condition, node, false),
            Role::Attribute => {}
            _ => self.visit_all(&node.children, true),
        }
    }

    fn unused(&self, name: &str, node: &Node) -> Option<Guard<'s>> {
        let uses = self.code.iter().filter(|token| token.text == name).count();
        let is_member = self.syntax.code(node).has("self")
            || self.syntax.language.family == Family::JavaScript
                && among(self.syntax.token_before(node), ", {")
                && node.role == Role::Function
                && !self.syntax.header(node).has("function");
        (uses < 2 && !is_member || name == "_").then(|| self.guard(Obstacle::NotCalled, &[], node))
    }

    fn exit(&mut self, obstacle: Obstacle, node: &Node, ends_loop: bool) {
        let guard = match self.guards.last() {
            Some(outer) if outer.obstacle == Obstacle::Branch => outer.clone(),
            Some(outer) if outer.obstacle == Obstacle::Condition => {
                Guard { obstacle, ..outer.clone() }
            }
            _ => self.guard(obstacle, &[], node),
        };
        if self.exits.len() < crate::syntax::MAX_DEPTH {
            self.exits.push((guard, ends_loop));
        }
    }

    fn end_loop(&mut self, exits: usize) {
        let inner = self.exits.split_off(exits);
        self.exits.extend(inner.into_iter().filter(|(_, ends_loop)| !ends_loop));
    }

    fn skip(&mut self, obstacle: Obstacle, condition: &[Token<'s>], node: &Node) {
        if self.lambdas > 0 {
            return self.exit(Obstacle::SkipSometimes, node, false);
        }
        let gate = match self.guards.last() {
            Some(outer) => Guard { obstacle: Obstacle::SkipSometimes, ..outer.clone() },
            None => self.guard(obstacle, condition, node),
        };
        self.test.gates.push(gate);
    }

    fn is_failure(&self, node: &Node) -> bool {
        let code = self.syntax.code(node);
        match node.role {
            Role::Throw => {
                code.iter().any(|token| token.text.contains("Assert"))
                    || self.lambdas == 0 && !code.iter().any(|token| token.text.contains("Skip"))
            }
            Role::Call => calls::fails(&code.chain(), self.syntax.language),
            _ => false,
        }
    }

    fn asserts(&self, nodes: &[Node]) -> bool {
        nodes.iter().flat_map(Node::descendants).any(|node| {
            node.role == Role::Assert
                || self.is_failure(node)
                || node.role == Role::Call
                    && !calls::checks(&self.syntax.code(node).chain(), false, self.syntax.language)
                        .is_empty()
        })
    }

    fn branch(&mut self, node: &'t Node) {
        let condition = self.syntax.part(node, Part::Condition);
        let body = node.part(Part::Body).unwrap_or(node.tokens.clone());
        let split = |end: usize| node.children.partition_point(|child| child.tokens.start < end);
        let (head, rest) = node.children.split_at(split(body.start));
        let (then, otherwise) = rest.split_at(split(body.end) - head.len());
        let assertions = self.test.assertions.len();
        self.visit_all(head, false);
        let fails = |nodes: &[Node]| nodes.iter().any(|node| self.is_failure(node));
        let (then_fails, otherwise_fails) = (fails(then), fails(otherwise));
        if then_fails || otherwise_fails {
            let checks = Check::of_condition(condition, then_fails, self.syntax.language);
            self.record(checks, self.syntax.code(node));
            return self.visit_all(if then_fails { otherwise } else { then }, true);
        }
        if matches!(rest, [only] if self.is_printing(only)) && condition.has("!= !== !") {
            return self.record(
                vec![Check::new(Relation::Always, condition, &[])],
                self.syntax.code(node),
            );
        }
        // `if assert.NoError(t, err) { ... }` has failed already when it is not taken.
        if self.test.assertions.len() > assertions {
            let exits = self.exits.len();
            self.visit_all(rest, true);
            return self.exits.truncate(exits);
        }
        let leaves = then.last().is_some_and(|last| last.role == Role::Exit);
        let both_assert = self.asserts(then) && (leaves || self.asserts(otherwise));
        let obstacle = if both_assert { Obstacle::Branch } else { Obstacle::Condition };
        let guard = self.guard(obstacle, condition, node);
        self.guarded(Some(guard), |walk| walk.visit_all(rest, true));
    }

    fn repeat(&mut self, node: &'t Node) {
        let header = self.syntax.header(node);
        let source = iterated(header);
        self.test.rows.extend(table::rows(self.syntax, &self.scope, source));
        let never = (header.len() <= 4 && header.has("false False")).then_some(source);
        let short = table::shortened(source, &self.scope, self.code).or(never);
        if let Some(count) =
            table::rounds(header).filter(|_| short.is_none() && self.asserts(node.body()))
        {
            self.test.rounds.push(Rounds { count, span: self.syntax.span(header) });
        }
        let guard = short.map(|source| self.guard(Obstacle::ShortLoop, source, node));
        let exits = self.exits.len();
        self.guarded(guard, |walk| walk.visit_all(&node.children, true));
        self.end_loop(exits);
    }

    fn attempt(&mut self, node: &'t Node, fails_after: bool) {
        let is_catch = |child: &&Node| child.role == Role::Catch;
        let body = node.body();
        let catches: Vec<&Node> = node.children.iter().filter(is_catch).collect();
        let failure = body.last().filter(|last| self.is_failure(last));
        let expects_throw = fails_after || failure.is_some();
        let mut swallowed = None;
        for catch in &catches {
            let code = self.syntax.code(catch);
            let header = &code[1..code.operator("{ :").unwrap_or(code.len())];
            let types: Vec<Token<'s>> = header
                .iter()
                .filter(|token| crate::words::is_capitalised(token.text))
                .copied()
                .collect();
            if expects_throw {
                self.record(vec![Check::new(Relation::Throws, &[], &types)], code);
            }
            let is_broad = types.is_empty()
                || types.iter().any(|name| {
                    name.text.contains("Assert")
                        || among(
                            name.text,
                            "Exception BaseException Throwable Error XunitException",
                        )
                });
            let passes_on = catch.descendants().any(|inner| {
                let code = self.syntax.code(inner);
                inner.role == Role::Throw
                    || self.is_failure(inner)
                    || inner.role == Role::Call
                        && among(code[0].text, "done reject")
                        && code.len() > 3
            });
            if !passes_on && !expects_throw && (is_broad || !self.asserts(&catch.children)) {
                let obstacle = if is_broad { Obstacle::Swallowed } else { Obstacle::Condition };
                swallowed = Some(self.guard(obstacle, &[], catch));
            }
        }
        let body_end = node.part(Part::Body).map_or(0, |body| body.end);
        let failure = failure.filter(|_| !catches.is_empty());
        for child in &node.children {
            let guard = match child.role {
                _ if failure.is_some_and(|failure| std::ptr::eq(failure, child)) => continue,
                Role::Catch if !expects_throw => Some(self.guard(Obstacle::Condition, &[], child)),
                _ if child.tokens.start < body_end => swallowed.clone(),
                _ => None,
            };
            self.guarded(guard, |walk| walk.visit(child, true));
        }
    }

    fn call(&mut self, node: &'t Node, stands_alone: bool) {
        let language = self.syntax.language;
        let code = self.syntax.code(node);
        let mut chain = code.chain();
        if let [owner, _, ..] = &mut chain[..]
            && owner.name == self.handle
            && !self.handle.is_empty()
        {
            owner.name = "t";
        }
        if calls::fails(&chain, language) {
            return self.record(vec![Check::new(Relation::Unreachable, &[], &[])], code);
        }
        let has_callback = node.children.iter().any(|child| child.role == Role::Lambda);
        if let Some((obstacle, condition)) = calls::skips(&chain).filter(|_| !has_callback) {
            return self.skip(obstacle, condition, node);
        }

        let guard = self.call_guard(node, &chain, stands_alone, has_callback);
        self.guarded(guard, |walk| {
            let checks = if walk.follow(&chain, code) {
                Vec::new()
            } else {
                calls::checks(&chain, stands_alone, language)
            };
            if checks.is_empty() && !is_output(&chain) {
                walk.note_work(if delegates(&chain) { Effect::Runs } else { Effect::Ignored });
            }
            walk.stub(code);
            if let Some(each) = chain.iter().find(|link| among(link.name, EACH)) {
                walk.test.rows.extend(table::rows(walk.syntax, &walk.scope, each.receiver));
            }
            walk.record(checks, code);
            walk.visit_all(&node.children, false);
        });
        if language.family == Family::Go
            && recovers(self.syntax, node)
            && !self.asserts(&node.children)
        {
            self.exit(Obstacle::Swallowed, node, false);
        }
    }

    /// What keeps the assertions in a call, or in its callbacks, from failing the test.
    fn call_guard(
        &self,
        node: &Node,
        chain: &[Link<'t, 's>],
        stands_alone: bool,
        has_callback: bool,
    ) -> Option<Guard<'s>> {
        let before = self.syntax.token_before(node);
        let named = |list| chain.iter().any(|link| among(link.name, list));
        let is_dropped =
            stands_alone && !among(before, "await return =>") && !named("Wait Result GetResult");
        let is_promise = named("resolves rejects ThrowsAsync ThrowAsync")
            || (named("spawn") || before == "go") && !self.code.has("join await Wait <- recv")
            || has_callback
                && named("then setTimeout setImmediate")
                && !self.code.has("done end plan resolve");
        let obstacle = if named("catch_unwind InterceptGomegaFailure InterceptGomegaFailures")
            && (stands_alone || named("catch_unwind"))
            || self.is_never_raised(chain)
            || named("catch")
                && has_callback
                && !self.syntax.code(node).has("done throw fail reject")
        {
            Obstacle::Swallowed
        } else if is_dropped && is_promise {
            Obstacle::NotAwaited
        } else if stands_alone && among(before, "&& || ? and or") {
            Obstacle::Condition
        } else if has_callback
            && (named("skip todo")
                || !crate::gates::options(&self.syntax.code(node).chain()).is_empty())
        {
            Obstacle::SkipSometimes
        } else {
            let each = chain.iter().find(|link| among(link.name, EACH))?;
            let source = table::shortened(each.receiver, &self.scope, self.code)?;
            let condition = if table::is_empty(source) { source } else { &[] };
            return Some(self.guard(Obstacle::ShortLoop, condition, node));
        };
        Some(self.guard(obstacle, &[], node))
    }

    /// Whether a call goes to a collector of soft assertions that nothing ever asks for its failures.
    fn is_never_raised(&self, chain: &[Link<'_, 's>]) -> bool {
        let name = chain[0].name;
        let users = if self.scope.is_local(name) { self.code } else { &self.syntax.tokens };
        self.scope.definition(name).is_some_and(|value| {
            value.has("new") && value.has("SoftAssert SoftAssertions BDDSoftAssertions")
        }) && !users.has("assertAll")
    }

    /// Walks a helper of this file in place of the call to it.
    fn follow(&mut self, chain: &[Link<'t, 's>], code: &'t [Token<'s>]) -> bool {
        let link = match chain {
            [owner, link, ..]
                if owner.inside.is_none() && among(owner.name, "self this cls s suite") =>
            {
                link
            }
            [link, ..] => link,
            [] => return false,
        };
        let Some(inside) = link.inside else { return false };
        let arguments = inside.items();
        let Some(helper) = self.outline.helper(link.name, arguments.len()) else { return false };
        let helper_code = self.syntax.code(helper.node);
        if self.helpers.len() >= MAX_HELPER_DEPTH || helper_code.len() > self.budget {
            return false;
        }
        self.budget -= helper_code.len();
        let scope = self.outline.enter(helper, &arguments, |value| self.scope.resolve(value));
        let (assertions, exits) = (self.test.assertions.len(), self.exits.len());
        let outer = (
            std::mem::replace(&mut self.scope, scope),
            std::mem::replace(&mut self.code, helper_code),
        );
        self.helpers.push(HelperCall { span: self.syntax.span(code), helper: helper.digest });
        self.visit_all(helper.node.body(), true);
        self.helpers.pop();
        (self.scope, self.code) = outer;
        self.exits.truncate(exits);
        // A macro's parameters are not followed, so its call stays an assertion of its own.
        self.test.assertions.len() > assertions
            && chain.len() <= 2
            && helper_code[0].text != "macro_rules!"
    }

    pub fn record(&mut self, checks: Vec<Check<'s>>, code: &[Token<'s>]) {
        for mut check in checks {
            for operand in [&mut check.subject, &mut check.expected, &mut check.tolerance] {
                operand.resolve(self.scope.resolve(&operand.written));
            }
            check.see_through_diff();
            check.expected.unfolded = self.outline.unfolded(&check.expected.value);
            if self.is_tautology(&check) || self.is_never_run(&check, code) {
                check.relation = Relation::Always;
            }
            let callee = check
                .subject
                .value
                .chain()
                .pop()
                .filter(|link| link.inside.is_some())
                .map(|link| link.name);
            let is_replaced = |stub: &&Guard<'s>| match &stub.condition[..] {
                [name] if name.is_text() => name.value().rsplit('.').next() == callee,
                field => field.digest() == check.subject.written_digest,
            };
            let exits = self
                .exits
                .iter()
                .map(|(exit, _)| exit)
                .chain(self.stubs.iter().filter(is_replaced));
            let call = self.helpers.first().zip(self.helpers.last());
            let guards = self.guards.iter().chain(exits).cloned().collect();
            self.test.assertions.push(Assertion {
                check,
                guards,
                span: self.syntax.span(code),
                call: call
                    .map(|(outer, inner)| HelperCall { span: outer.span, helper: inner.helper }),
            });
        }
    }

    /// Whether a check asks only that a function is there, and nothing calls it for its result.
    fn is_never_run(&self, check: &Check<'s>, code: &[Token<'s>]) -> bool {
        let is_present = check.relation == Relation::Truthy && !check.negated
            || check.is_equality()
                && check.negated
                && check.expected.value.is_one("null undefined");
        is_present
            && is_deferred(&check.subject.written, self.syntax.language)
            && !code.has("poll eventually")
    }

    fn is_tautology(&self, check: &Check<'s>) -> bool {
        let is_fixed = |operand: &crate::check::Operand<'s>| {
            let is_untouched = |name: &Token<'s>| {
                self.helpers.is_empty()
                    && self.scope.is_local(name.text)
                    && self.code.count(name.text) == 2
            };
            operand.value.iter().all(|token| {
                !token.is_word() && token.class != Class::Bulk && !token.text.contains('{')
            }) && operand.written.iter().filter(|token| token.is_word()).all(is_untouched)
        };
        let (subject, expected) = (&check.subject, &check.expected);
        let is_length =
            subject.written.last().is_some_and(|last| Words::of(last.text).any("length"));
        match check.relation {
            Relation::Named | Relation::Throws | Relation::Unreachable => false,
            _ if subject.written.is_empty() => false,
            Relation::Truthy if subject.value.is_one("false 0") => check.negated,
            Relation::Above if is_length && check.inclusive => expected.value.is_one("0"),
            Relation::Above if is_length => expected.value.is_one("-1"),
            Relation::Part if matches!(expected.value[..], [text] if text.is_text() && text.value().is_empty()) => {
                !check.negated
            }
            _ if is_fixed(subject) && is_fixed(expected) => true,
            _ => {
                check.is_equality()
                    && !check.negated
                    && subject.written_digest == expected.written_digest
            }
        }
    }
}

fn recovers(syntax: &Syntax<'_>, call: &Node) -> bool {
    syntax.token_before(call) == "defer" && syntax.code(call).has("recover")
}
