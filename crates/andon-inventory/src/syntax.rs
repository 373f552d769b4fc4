//! Turns a source file into tokens and a small tree that is the same for every language.

use std::ops::Range;

use ast_grep_language::LanguageExt;
use tree_sitter::{InputEdit, Parser, Point, Tree, TreeCursor};

use crate::code::{Class, Code, Token};
use crate::language::Language;
use crate::words::among;

/// How deep brackets, calls, blocks and functions may nest. It bounds every recursion over the tree.
pub const MAX_DEPTH: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A class, module or namespace.
    Container,
    Function,
    Lambda,
    Attribute,
    If,
    /// One arm of a switch or match.
    Case,
    Loop,
    Try,
    Catch,
    With,
    /// `return`, `break` or `continue`.
    Exit,
    Throw,
    Assert,
    Call,
    Binding,
    /// The tokens of a macro.
    Tokens,
    Text,
    Comment,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Name,
    Parameters,
    Condition,
    Body,
}

#[derive(Debug)]
pub struct Node {
    pub role: Role,
    pub tokens: Range<usize>,
    pub children: Vec<Node>,
    parts: [Option<Range<usize>>; 4],
}

impl Node {
    fn new(role: Role, start: usize) -> Self {
        Self { role, tokens: start..start, children: Vec::new(), parts: Default::default() }
    }

    pub fn part(&self, part: Part) -> Option<Range<usize>> {
        self.parts[part as usize].clone()
    }

    /// The children that start in the body, or all of them when the grammar names no body.
    pub fn body(&self) -> &[Node] {
        let body = self.part(Part::Body).unwrap_or(self.tokens.clone());
        let before = |end: usize| self.children.partition_point(|child| child.tokens.start < end);
        &self.children[before(body.start)..before(body.end)]
    }

    /// This node and every node in it.
    pub fn descendants(&self) -> impl Iterator<Item = &Node> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            pending.extend(node.children.iter().rev());
            Some(node)
        })
    }
}

pub struct Syntax<'s> {
    pub language: &'static Language,
    pub source: &'s str,
    pub tokens: Vec<Token<'s>>,
    pub comments: Vec<Token<'s>>,
    pub root: Node,
    /// The offset of the first thing that the grammar could not read.
    pub error: Option<usize>,
}

impl<'s> Syntax<'s> {
    pub fn parse(language: &'static Language, source: &'s str) -> Self {
        Self::lower(language, source, tree(language, source, None).as_ref())
    }

    /// Two versions of a file. When most of the text is shared, so is the work of parsing it.
    pub fn parse_both(language: &'static Language, old: &'s str, new: &'s str) -> (Self, Self) {
        let edit = edit_between(old, new);
        if 2 * (edit.new_end_byte - edit.start_byte) >= new.len() {
            return rayon::join(|| Self::parse(language, old), || Self::parse(language, new));
        }
        let old_tree = tree(language, old, None);
        // Recovery from an error depends on what was parsed before, and the result must not.
        let mut edited = old_tree.clone().filter(|tree| !tree.root_node().has_error());
        if let Some(tree) = &mut edited {
            tree.edit(&edit);
        }
        rayon::join(
            || Self::lower(language, old, old_tree.as_ref()),
            || Self::lower(language, new, tree(language, new, edited.as_ref()).as_ref()),
        )
    }

    fn lower(language: &'static Language, source: &'s str, tree: Option<&Tree>) -> Self {
        let mut lowering = Lowering {
            language,
            source,
            roles: Vec::new(),
            tokens: Vec::with_capacity(source.len() / 5),
            comments: Vec::new(),
            root: Node::new(Role::Container, 0),
            open: Vec::new(),
            error: None,
        };
        lowering.error = lowering.read(tree, 0).or(lowering.error);
        let Lowering { mut tokens, comments, mut root, mut error, .. } = lowering;
        let mut depth = 0_usize;
        let is_too_deep = |token: &&Token<'_>| {
            depth = (depth + usize::from(token.opens())).saturating_sub(token.closes().into());
            depth > MAX_DEPTH
        };
        if let Some(token) = tokens.iter().find(is_too_deep) {
            error = Some(token.at);
            tokens.clear();
            root.children.clear();
        }
        root.tokens.end = tokens.len();
        Self { language, source, tokens, comments, root, error }
    }

    pub fn code(&self, node: &Node) -> &[Token<'s>] {
        &self.tokens[node.tokens.clone()]
    }

    pub fn part(&self, node: &Node, part: Part) -> &[Token<'s>] {
        node.part(part).map_or(&[], |range| &self.tokens[range])
    }

    pub fn name(&self, node: &Node) -> &'s str {
        self.part(node, Part::Name).last().map_or("", |token| token.text)
    }

    /// What stands before the body, such as `for x in xs`.
    pub fn header(&self, node: &Node) -> &[Token<'s>] {
        let end = node.part(Part::Body).map_or(node.tokens.end, |body| body.start);
        &self.tokens[node.tokens.start..end]
    }

    /// Whether a function is a pytest fixture that every test gets.
    pub fn is_autouse(&self, function: &Node) -> bool {
        self.tokens[function.tokens.start.saturating_sub(10)..function.tokens.start].has("autouse")
    }

    pub fn token_before(&self, node: &Node) -> &'s str {
        self.tokens[..node.tokens.start].last().map_or("", |token| token.text)
    }

    /// The bytes of the file that some of its tokens span.
    pub fn span(&self, code: &[Token<'s>]) -> Span<'s> {
        let (start, end) = code.first().zip(code.last()).map_or((0, 0), |(a, z)| (a.at, z.end()));
        Span { at: start, text: self.source.get(start..end).unwrap_or_default() }
    }
}

/// A piece of a file.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span<'s> {
    pub at: usize,
    pub text: &'s str,
}

impl<'s> Span<'s> {
    pub fn line_at(source: &'s str, offset: usize) -> Self {
        let offset = source.floor_char_boundary(offset);
        let at = source[..offset].rfind('\n').map_or(0, |end| end + 1);
        Self { at, text: source[at..].lines().next().unwrap_or_default() }
    }
}

struct Lowering<'s> {
    language: &'static Language,
    source: &'s str,
    /// By the grammar's number for each kind of node.
    roles: Vec<Option<Role>>,
    tokens: Vec<Token<'s>>,
    comments: Vec<Token<'s>>,
    root: Node,
    open: Vec<Node>,
    error: Option<usize>,
}

/// What to finish when the cursor leaves a node.
struct Entered {
    opened: bool,
    part: Option<Part>,
    start: usize,
}

impl<'s> Lowering<'s> {
    /// Reads the tree of a text that stands at `offset` in the source, and gives its first error.
    fn read(&mut self, tree: Option<&Tree>, offset: usize) -> Option<usize> {
        let Some(tree) = tree else { return Some(offset) };
        let mut cursor = tree.walk();
        let mut path: Vec<Entered> = Vec::new();
        loop {
            let is_part = path.last().is_some_and(|parent| parent.opened);
            let (entered, descend) = self.enter(&cursor, offset, is_part);
            path.push(entered);
            if descend && cursor.goto_first_child() {
                continue;
            }
            while let Some(entered) = path.pop() {
                self.leave(&entered);
                if cursor.goto_next_sibling() {
                    break;
                }
                cursor.goto_parent();
            }
            if path.is_empty() {
                return first_error(tree.root_node()).map(|at| at + offset);
            }
        }
    }

    fn role(&mut self, node: tree_sitter::Node<'_>) -> Role {
        if !node.is_named() || node.is_error() {
            return Role::Other;
        }
        let id = usize::from(node.kind_id());
        if self.roles.len() <= id {
            self.roles.resize(id + 1, None);
        }
        *self.roles[id].get_or_insert_with(|| {
            let listed = self.language.roles.iter().find(|(_, kinds)| among(node.kind(), kinds));
            listed.map_or(Role::Other, |(role, _)| *role)
        })
    }

    fn enter(&mut self, cursor: &TreeCursor<'_>, offset: usize, is_part: bool) -> (Entered, bool) {
        let node = cursor.node();
        let part = match is_part.then(|| cursor.field_name()).flatten() {
            Some("name") => Some(Part::Name),
            Some("parameters") => Some(Part::Parameters),
            Some("condition") => Some(Part::Condition),
            Some("body" | "consequence") => Some(Part::Body),
            _ => None,
        };
        let mut entered = Entered { opened: false, part, start: self.tokens.len() };
        let role = self.role(node);
        let is_leaf = node.child_count() == 0;
        if role == Role::Other && !is_leaf {
            return (entered, true);
        }
        let at = node.start_byte() + offset;
        let text = self.source.get(at..node.end_byte() + offset).unwrap_or_default();
        match role {
            Role::Comment => self.comments.push(Token { text, class: Class::Text, at }),
            Role::Text => self.tokens.push(Token { text, class: Class::Text, at }),
            _ if is_leaf => self.push(text, at),
            Role::Tokens => {
                let is_macro = matches!(self.tokens[..], [.., name, bang] if name.is_word() && bang.text == "!");
                let start = entered.start.saturating_sub(2);
                let is_nested = self.open.last().is_some_and(|call| {
                    call.role != Role::Call
                        || self.tokens[call.tokens.start..].iter().any(Token::opens)
                });
                if is_macro && offset == 0 && self.read_items(node, text) {
                    return (entered, false);
                }
                entered.opened = is_macro && is_nested && self.open(Role::Call, start, at);
                return (entered, true);
            }
            _ => {
                entered.opened = self.open(role, entered.start, at);
                return (entered, true);
            }
        }
        (entered, false)
    }

    /// Reads the functions in a macro such as `proptest!` as the code that they become.
    fn read_items(&mut self, tokens: tree_sitter::Node<'_>, text: &str) -> bool {
        if !text.starts_with('{') || !text.contains("test]") {
            return false;
        }
        let children: Vec<_> = tokens.children(&mut tokens.walk()).collect();
        let mut items = text.to_owned();
        for window in children.windows(3).filter(|window| window[0].kind() == "fn") {
            // Parameters in such macros are not Rust.
            let inside = window[2].start_byte() + 1 - tokens.start_byte()
                ..window[2].end_byte() - 1 - tokens.start_byte();
            if let Some(parameters) = text.get(inside.clone()) {
                items.replace_range(inside, &" ".repeat(parameters.len()));
            }
        }
        self.read(tree(self.language, &items, None).as_ref(), tokens.start_byte());
        true
    }

    fn push(&mut self, text: &'s str, at: usize) {
        let token = Token::new(text, at);
        if token.class == Class::Number
            && let [.., before, minus] = &mut self.tokens[..]
            && minus.text == "-"
            && before.class == Class::Symbol
            && !before.closes()
        {
            *minus = Token { text: &self.source[minus.at..token.end()], at: minus.at, ..token };
        } else if !text.trim().is_empty() {
            self.tokens.push(token);
        }
    }

    fn open(&mut self, role: Role, start: usize, at: usize) -> bool {
        let continues_chain = |top: &Node| top.role == role && top.tokens.start == start;
        if self.open.last().is_some_and(continues_chain) {
            return false;
        }
        if self.open.len() >= MAX_DEPTH {
            self.error.get_or_insert(at);
            return false;
        }
        self.open.push(Node::new(role, start));
        true
    }

    fn leave(&mut self, entered: &Entered) {
        let end = self.tokens.len();
        let closed = if entered.opened { self.open.pop() } else { None };
        let parent = self.open.last_mut().unwrap_or(&mut self.root);
        if let Some(mut node) = closed {
            node.tokens.end = end;
            if !self.tokens[node.tokens.clone()].is_empty() {
                parent.children.push(node);
            }
        }
        if let Some(part) = entered.part {
            let range = parent.parts[part as usize].get_or_insert(entered.start..end);
            range.end = end;
        }
    }
}

fn tree(language: &Language, text: &str, earlier: Option<&Tree>) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&language.grammar.get_ts_language()).ok()?;
    parser.parse(text, earlier)
}

/// The one replacement of whole lines that turns one text into the other.
fn edit_between(old: &str, new: &str) -> InputEdit {
    let (old, new) = (
        old.split_inclusive('\n').collect::<Vec<_>>(),
        new.split_inclusive('\n').collect::<Vec<_>>(),
    );
    let is_shared = |(a, b): &(&&str, &&str)| a == b;
    let head = old.iter().zip(&new).take_while(is_shared).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(is_shared).count();
    let end_of = |lines: &[&str]| {
        let unfinished = lines.last().filter(|line| !line.ends_with('\n'));
        let point = Point::new(
            lines.len() - usize::from(unfinished.is_some()),
            unfinished.map_or(0, |line| line.len()),
        );
        (lines.iter().map(|line| line.len()).sum(), point)
    };
    let (start_byte, start_position) = end_of(&old[..head]);
    let (old_end_byte, old_end_position) = end_of(&old[..old.len() - tail]);
    let (new_end_byte, new_end_position) = end_of(&new[..new.len() - tail]);
    InputEdit {
        start_byte,
        old_end_byte,
        new_end_byte,
        start_position,
        old_end_position,
        new_end_position,
    }
}

fn first_error(root: tree_sitter::Node<'_>) -> Option<usize> {
    let broken_child = |node: &tree_sitter::Node<'_>| node.has_error();
    let mut node = Some(root).filter(broken_child)?;
    while let Some(child) = node.children(&mut node.walk()).find(broken_child) {
        node = child;
    }
    Some(node.start_byte())
}
