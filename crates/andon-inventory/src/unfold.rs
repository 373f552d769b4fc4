//! What a call to a helper of the same file stands for, so that a value may move into a helper.

use std::rc::Rc;

use crate::code::{Class, Code, Token, hash};
use crate::outline::{Outline, Unit};
use crate::scope::Scope;
use crate::syntax::Role;
use crate::words::among;

/// The most tokens in a value or a helper that is unfolded.
const MAX_TOKENS: usize = 200;
/// Steps that join a path, convert a type or pass an error on, and leave the value as it is.
const PLUMBING: &str = "string String Join join Combine filepath path os Path Paths of get resolve \
    unwrap to_string to_owned";

impl<'t, 's> Outline<'t, 's> {
    /// The scope inside a helper, with its parameters set to the arguments of a call.
    pub fn enter<'a>(
        &self,
        helper: &Unit<'t, 's>,
        arguments: &[&'a [Token<'s>]],
        resolve: impl Fn(&[Token<'s>]) -> Vec<Token<'s>>,
    ) -> Scope<'a, 's>
    where
        't: 'a,
    {
        let mut scope = Scope::new(self.syntax, Some(Rc::clone(&helper.scope)));
        for (index, &argument) in arguments.iter().enumerate() {
            let (name, value) = match argument.keyed() {
                Some((key, value)) => (helper.parameters.iter().find(|name| **name == key), value),
                None => (helper.parameters.get(index), argument),
            };
            if let Some(name) = name {
                scope.set(name, value, resolve(value));
            }
        }
        scope
    }

    /// Equal for two values that differ only in which parts stand in a helper, and in how their
    /// texts are pieced together.
    pub fn unfolded(&self, value: &[Token<'s>]) -> Option<u64> {
        if value.len() > MAX_TOKENS {
            return None;
        }
        let (mut tokens, mut at) = (Vec::new(), 0);
        while let Some(token) = value.get(at) {
            let is_call = token.is_word() && value.get(at + 1).is_some_and(|next| next.text == "(");
            if is_call && let Some(result) = self.result(token.text, value.enclosed(at + 1)) {
                tokens.extend(result);
                at = value.step(at + 1);
            } else {
                tokens.push(*token);
                at += 1;
            }
        }
        // Only the pieces of a path may be joined in another way.
        let is_read = tokens
            .iter()
            .any(|token| token.is_word() && token.text.to_ascii_lowercase().starts_with("read"));
        if !is_read {
            return Some(tokens.digest());
        }
        let pieces = tokens
            .iter()
            .filter(|token| token.class != Class::Symbol && !among(token.text, PLUMBING));
        Some(hash(&pieces.map(|token| token.value().replace('/', "")).collect::<String>()))
    }

    /// What a helper returns, if it has one way out.
    fn result(&self, name: &str, inside: &[Token<'s>]) -> Option<Vec<Token<'s>>> {
        let arguments = inside.items();
        let helper = self.helper(name, arguments.len())?;
        let body = self.body(helper.node);
        if body.len() > MAX_TOKENS || body.count("return") > 1 {
            return None;
        }
        let mut scope = self.enter(helper, &arguments, <[_]>::to_vec);
        for node in helper.node.body() {
            let code = self.syntax.code(node);
            match node.role {
                Role::Binding => scope.bind(code),
                Role::Exit => return Some(scope.resolve(code[1..].parts(";").first()?)),
                _ => {}
            }
        }
        // Rust's functions and arrows end in their value.
        let block = if body.first()?.text == "{" { body.enclosed(0) } else { body };
        (!body.has("return")).then(|| block.parts("; =>").last().map(|last| scope.resolve(last)))?
    }
}
