//! Expressions as runs of tokens. Brackets, commas and call chains look the same in every
//! language, and inside Rust's macros, where the grammar gives no more than tokens.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::words::{among, is_capitalised};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Word,
    /// True, false or nothing, however the language spells it.
    Constant,
    Text,
    Number,
    /// A large literal, kept whole.
    Bulk,
    Symbol,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'s> {
    pub text: &'s str,
    pub class: Class,
    /// The offset in the file, in bytes.
    pub at: usize,
}

impl<'s> Token<'s> {
    pub fn new(text: &'s str, at: usize) -> Self {
        let class = match text {
            "true" | "True" | "false" | "False" | "null" | "nil" | "None" | "undefined" => {
                Class::Constant
            }
            _ if text.starts_with(|c: char| c.is_ascii_digit()) => Class::Number,
            _ if text.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '$') => {
                Class::Word
            }
            _ => Class::Symbol,
        };
        Self { text, class, at }
    }

    pub fn end(&self) -> usize {
        self.at + self.text.len()
    }

    pub fn is_word(&self) -> bool {
        self.class == Class::Word
    }

    pub fn is_text(&self) -> bool {
        self.class == Class::Text
    }

    pub fn is_literal(&self) -> bool {
        !matches!(self.class, Class::Word | Class::Symbol)
    }

    pub fn opens(&self) -> bool {
        matches!(self.text, "(" | "[" | "{")
    }

    pub fn closes(&self) -> bool {
        matches!(self.text, ")" | "]" | "}")
    }

    pub fn is_not(&self) -> bool {
        matches!(self.text, "!" | "not")
    }

    pub fn is_dot(&self) -> bool {
        matches!(self.text, "." | "::" | "?.")
    }

    pub fn number(&self) -> Option<f64> {
        if self.class != Class::Number {
            return None;
        }
        let digits = self.text.replace(['_', ' '], "").to_ascii_lowercase();
        if let Some(hex) = digits.strip_prefix("0x") {
            return u32::from_str_radix(hex, 16).ok().map(f64::from);
        }
        digits.split(['u', 'i', 'f', 'l', 'd', 'm', 'n']).next()?.parse().ok()
    }

    /// What the token means, without the choices that a formatter makes.
    pub fn value(&self) -> Cow<'s, str> {
        match (self.class, self.text) {
            (Class::Constant, "True") => "true".into(),
            (Class::Constant, "False") => "false".into(),
            (Class::Constant, "nil" | "None") => "null".into(),
            // Longer numbers do not survive the trip through a float.
            (Class::Number, text) if text.bytes().filter(u8::is_ascii_digit).count() > 15 => {
                text.replace('_', "").into()
            }
            (Class::Number, text) => self.number().map_or(text.into(), |n| n.to_string().into()),
            (Class::Text, text) => unquote(text),
            (Class::Bulk, text) => {
                text.replace(|c: char| c.is_whitespace() || ",'\"".contains(c), "").into()
            }
            (_, text) => text.into(),
        }
    }
}

fn unquote(text: &str) -> Cow<'_, str> {
    let Some(start) = text.find(['"', '\'', '`']) else { return text.into() };
    let quoted = text[start..].trim_end_matches('#');
    let triple = quoted.len() >= 6 && (quoted.starts_with("\"\"\"") || quoted.starts_with("'''"));
    let width = if triple { 3 } else { 1 };
    let inside = quoted.get(width..quoted.len().saturating_sub(width)).unwrap_or_default();
    if inside.contains('\n') {
        let lines: Vec<&str> = inside.trim().lines().map(str::trim).collect();
        lines.join("\\n").into()
    } else if inside.contains('\\') {
        let mut pieces = inside.split("\\x");
        let start = pieces.next().unwrap_or_default().to_owned();
        let inside = pieces.fold(start, |text, piece| {
            let (digits, rest) = piece.split_at(piece.floor_char_boundary(2));
            text + "\\x" + &digits.to_ascii_lowercase() + rest
        });
        inside.replace("\\'", "'").replace("\\\"", "\"").replace("\\\\", "\\").into()
    } else {
        inside.into()
    }
}

/// One step of `a.b(c).d`.
#[derive(Clone, Copy, Debug)]
pub struct Link<'t, 's> {
    pub name: &'s str,
    /// Everything before the dot that leads here.
    pub receiver: &'t [Token<'s>],
    pub generics: &'t [Token<'s>],
    /// What the last pair of brackets holds, if this step is a call.
    pub inside: Option<&'t [Token<'s>]>,
    /// The table of `each(table)(...)`.
    pub earlier: Option<&'t [Token<'s>]>,
}

impl<'t, 's> Link<'t, 's> {
    pub fn arguments(&self) -> Vec<&'t [Token<'s>]> {
        self.inside.map(Code::items).unwrap_or_default()
    }
}

pub trait Code<'s> {
    fn tokens(&self) -> &[Token<'s>];

    /// The place after the token at `start`, or after the brackets that it opens.
    fn step(&self, start: usize) -> usize {
        let tokens = self.tokens();
        if tokens[start].text == "<" {
            return generics_end(tokens, start).unwrap_or(start + 1);
        }
        let mut depth = 0_usize;
        for (index, token) in tokens.iter().enumerate().skip(start) {
            depth = (depth + usize::from(token.opens())).saturating_sub(token.closes().into());
            if depth == 0 {
                return index + 1;
            }
        }
        tokens.len()
    }

    /// The places of the tokens that no bracket encloses.
    fn outermost(&self) -> impl Iterator<Item = usize> {
        let length = self.tokens().len();
        let next = move |&index: &usize| Some(self.step(index)).filter(|&next| next < length);
        std::iter::successors((length > 0).then_some(0), next)
    }

    /// The first of the listed operators outside all brackets.
    fn operator(&self, operators: &str) -> Option<usize> {
        let tokens = self.tokens();
        self.outermost().find(|&at| among(tokens[at].text, operators) && self.step(at) == at + 1)
    }

    fn parts(&self, separators: &str) -> Vec<&[Token<'s>]> {
        let tokens = self.tokens();
        let cuts = self.outermost().filter(|&at| among(tokens[at].text, separators));
        let mut start = 0;
        let part = |end: usize| &tokens[std::mem::replace(&mut start, end + 1)..end];
        cuts.chain([tokens.len()]).map(part).filter(|part| !part.is_empty()).collect()
    }

    fn items(&self) -> Vec<&[Token<'s>]> {
        self.parts(",")
    }

    /// What the brackets at `start` hold.
    fn enclosed(&self, start: usize) -> &[Token<'s>] {
        self.tokens().get(start + 1..self.step(start) - 1).unwrap_or_default()
    }

    /// The same code without enclosing parentheses, borrows and `await`.
    fn bare(&self) -> &[Token<'s>] {
        let mut code = self.tokens();
        loop {
            code = match code {
                [first, rest @ ..] if matches!(first.text, "&" | "await") => rest,
                [first, inside @ .., _] if first.text == "(" && code.step(0) == code.len() => {
                    inside
                }
                _ => return code,
            };
        }
    }

    fn chain(&self) -> Vec<Link<'_, 's>> {
        let tokens = self.tokens();
        let empty = Link { name: "", receiver: &[], generics: &[], inside: None, earlier: None };
        let mut links = Vec::new();
        let mut link = empty;
        for at in self.outermost() {
            let token = &tokens[at];
            let is_macro = at > 0 && tokens[at - 1].text == "!";
            if token.is_dot() && tokens.get(at + 1).is_none_or(|next| next.text != "<") {
                links.push(std::mem::replace(&mut link, Link { receiver: &tokens[..at], ..empty }));
            } else if token.text == "(" || (token.opens() && is_macro) {
                link.earlier = link.inside.replace(self.enclosed(at)).or(link.earlier);
            } else if let ("[", [key]) = (token.text, self.enclosed(at))
                && key.is_text()
                && among(&key.value(), "skip only todo")
            {
                let name = key.text.trim_matches(['"', '\'', '`']);
                links.push(std::mem::replace(
                    &mut link,
                    Link { name, receiver: &tokens[..at], ..empty },
                ));
            } else if token.text == "<" {
                link.generics = self.enclosed(at);
            } else if token.is_text() && !link.name.is_empty() {
                link.inside = Some(&tokens[at..=at]);
            } else if link.inside.is_none() && (token.is_word() || token.class == Class::Constant) {
                link.name = token.text;
            }
        }
        links.push(link);
        links
    }

    /// The name and value of `name = value` or `name: value`.
    fn keyed(&self) -> Option<(Cow<'s, str>, &[Token<'s>])> {
        match self.tokens() {
            [key, sign, ..] if key.text == "lambda" && sign.text == ":" => None,
            [key, sign, value @ ..] if matches!(sign.text, "=" | ":") => Some((key.value(), value)),
            _ => None,
        }
    }

    fn has(&self, list: &str) -> bool {
        self.tokens().iter().any(|token| among(token.text, list))
    }

    fn count(&self, list: &str) -> usize {
        self.tokens().iter().filter(|token| among(token.text, list)).count()
    }

    fn is_one(&self, value: &str) -> bool {
        matches!(self.tokens(), [only] if !only.is_text() && among(&only.value(), value))
    }

    fn number(&self) -> Option<f64> {
        match self.bare() {
            [only] => only.number(),
            _ => None,
        }
    }

    fn literals(&self) -> Vec<Cow<'s, str>> {
        self.tokens().iter().filter(|token| token.is_literal()).map(Token::value).collect()
    }

    /// Whether this only spells out a value: literals, constructors, constants and keys.
    fn is_data(&self) -> bool {
        let tokens = self.tokens();
        tokens.iter().enumerate().all(|(index, token)| {
            let next = tokens.get(index + 1).map_or("", |next| next.text);
            !token.is_word()
                || matches!(next, ":" | "=" | "!" | "::")
                || (is_capitalised(token.text) && next != ".")
                || (next == "." && tokens.get(index + 2).is_some_and(is_constant_name))
                || among(token.text, VALUE_WORDS)
        })
    }

    /// Equal for two runs of code that differ only in layout.
    fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for token in self.tokens() {
            if !matches!(token.text, "," | ";" | "(" | ")") {
                (token.is_text(), token.value()).hash(&mut hasher);
            }
        }
        hasher.finish()
    }
}

const VALUE_WORDS: &str = "new of asList List Arrays Set Map from into to_string to_owned string \
    int int64 float64 byte map any interface bool dict set list tuple approx";

fn is_constant_name(token: &Token<'_>) -> bool {
    token.is_word() && !token.text.contains(char::is_lowercase)
}

impl<'s> Code<'s> for [Token<'s>] {
    fn tokens(&self) -> &[Token<'s>] {
        self
    }
}

/// Where the type arguments that open at `start` end, unless the `<` there is a comparison.
fn generics_end(tokens: &[Token<'_>], start: usize) -> Option<usize> {
    let mut depth = 0_usize;
    for (index, token) in tokens.iter().enumerate().skip(start).take(40) {
        match token.text {
            "<" => depth += 1,
            ">" | ">>" => depth = depth.saturating_sub(token.text.len()),
            "," | "." | "::" | "[" | "]" | "?" | "&" | "'" => {}
            "(" | ")" if start > 0 && tokens[start - 1].text == "::" => {}
            _ if token.is_word() && !matches!(token.text, "and" | "or") => {}
            _ => return None,
        }
        if depth == 0 {
            return Some(index + 1);
        }
    }
    None
}

/// The share of names and literals that two runs of code have in common, from 0 to 1.
pub fn similarity(one: &Bag, other: &Bag) -> f64 {
    let shared = one.0.iter().filter(|item| other.0.binary_search(item).is_ok()).count();
    let float = |count: usize| f64::from(u32::try_from(count).unwrap_or(u32::MAX));
    float(2 * shared) / float((one.0.len() + other.0.len()).max(1))
}

/// The names and literals of some code, without their order.
#[derive(Clone, Debug, Default)]
pub struct Bag(Vec<u64>);

impl Bag {
    pub fn of<'t, 's: 't>(code: impl IntoIterator<Item = &'t Token<'s>>) -> Self {
        let meaningful = code.into_iter().filter(|token| token.class != Class::Symbol);
        let mut items: Vec<u64> = meaningful.map(|token| hash(&token.value())).collect();
        items.sort_unstable();
        items.dedup();
        Self(items)
    }

    /// Whether it has too little in it to exercise anything.
    pub fn is_trivial(&self) -> bool {
        self.0.len() <= 3
    }

    pub fn holds(&self, value: &str) -> bool {
        self.0.binary_search(&hash(&value)).is_ok()
    }
}

pub fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
