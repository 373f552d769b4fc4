//! The values that names stand for, so that moving a value into a variable changes nothing and
//! editing that variable does.

use std::collections::HashMap;
use std::rc::Rc;

use crate::code::{Class, Code, Token};
use crate::syntax::Syntax;
use crate::words::among;

/// The most tokens that a name is replaced with.
const MAX_VALUE: usize = 120;

#[derive(Clone)]
struct Binding<'t, 's> {
    written: &'t [Token<'s>],
    value: Rc<[Token<'s>]>,
}

#[derive(Clone)]
pub struct Scope<'t, 's> {
    syntax: &'t Syntax<'s>,
    names: HashMap<&'s str, Binding<'t, 's>>,
    outer: Option<Rc<Scope<'t, 's>>>,
}

impl<'t, 's> Scope<'t, 's> {
    pub fn new(syntax: &'t Syntax<'s>, outer: Option<Rc<Self>>) -> Self {
        Self { syntax, names: HashMap::new(), outer }
    }

    fn find(&self, name: &str) -> Option<&Binding<'t, 's>> {
        std::iter::successors(Some(self), |scope| scope.outer.as_deref())
            .find_map(|scope| scope.names.get(name))
    }

    /// What a name was last set to, as it is written there.
    pub fn definition(&self, name: &str) -> Option<&'t [Token<'s>]> {
        self.find(name).map(|binding| binding.written)
    }

    pub fn is_local(&self, name: &str) -> bool {
        self.names.contains_key(name)
    }

    /// Records a declaration or an assignment.
    pub fn bind(&mut self, code: &'t [Token<'s>]) {
        let Some((names, value)) = assignment(code) else { return };
        let values = value.items();
        for (index, name) in names.iter().enumerate() {
            let is_paired = names.len() == values.len();
            let written = if is_paired { values[index] } else { value };
            let mut value = self.resolve(written);
            if !is_paired && index > 0 {
                value.push(Token { class: Class::Symbol, text: "#other", at: 0 });
            }
            self.set(name, written, value);
        }
    }

    pub fn set(&mut self, name: &'s str, written: &'t [Token<'s>], mut value: Vec<Token<'s>>) {
        if value.len() > MAX_VALUE {
            let span = self.syntax.span(written);
            value = if written.len() <= MAX_VALUE {
                written.to_vec()
            } else {
                vec![Token { text: span.text, class: Class::Bulk, at: span.at }]
            };
        }
        self.names.insert(name, Binding { written, value: value.into() });
    }

    /// The code with each known name replaced by its value.
    pub fn resolve(&self, code: &[Token<'s>]) -> Vec<Token<'s>> {
        let mut resolved = Vec::with_capacity(code.len());
        for (index, token) in code.iter().enumerate() {
            let is_member = index > 0 && code[index - 1].is_dot();
            let is_own = is_member && index > 1 && among(code[index - 2].text, "self this cls");
            let is_key = code.get(index + 1).is_some_and(|next| matches!(next.text, ":" | "="));
            let is_variable = token.is_word() && (is_own || !is_member) && !is_key;
            let has_room = resolved.len() < code.len() + 8 * MAX_VALUE;
            match (is_variable && has_room).then(|| self.find(token.text)).flatten() {
                Some(binding) => {
                    resolved.truncate(resolved.len().saturating_sub(if is_own { 2 } else { 0 }));
                    resolved.extend(binding.value.iter());
                }
                None => resolved.push(*token),
            }
        }
        resolved
    }
}

/// The names that a statement sets, and the value. Setting a field or an element sets no name.
pub fn assignment<'t, 's>(code: &'t [Token<'s>]) -> Option<(Vec<&'s str>, &'t [Token<'s>])> {
    let sign = code.operator("= := =>")?;
    let (left, value) = (&code[..sign], &code[sign + 1..]);
    let value = value.parts(";").first().copied()?;
    let left = &left[..left.operator(":").unwrap_or(left.len())];
    let keywords = "let mut const static pub crate ref self this";
    let words = left.iter().filter(|token| token.is_word() && !among(token.text, keywords));
    let mut names: Vec<&str> = words.map(|token| token.text).collect();
    if left.has("public private internal") {
        names.retain(|name| !among(name, "get set"));
        names.drain(..names.len().saturating_sub(1));
    } else if matches!(left, [name, next, ..] if name.is_word() && !among(name.text, keywords) && (next.is_dot() || next.text == "["))
    {
        return None;
    } else if !left.has(",") && !left.has("(") {
        names.truncate(1);
    }
    Some((names, value))
}
