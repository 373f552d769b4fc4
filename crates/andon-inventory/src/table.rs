//! The rows of table-driven tests: what a loop, `each` or `parametrize` goes through.

use crate::code::{Class, Code, Token};
use crate::inventory::Row;
use crate::scope::Scope;
use crate::syntax::Syntax;
use crate::words::{among, is_capitalised, starts_with_any};

/// The most tokens that the type of an empty collection may take.
const MAX_EMPTY_TOKENS: usize = 60;
const LABELS: &str = "name Name desc description Description title label id ids msg message \
    reason TestName DisplayName testName scenario comment";

/// The rows of the table that `code` spells out or names.
pub fn rows<'t, 's>(
    syntax: &Syntax<'s>,
    scope: &Scope<'t, 's>,
    mut code: &'t [Token<'s>],
) -> Vec<Row<'s>> {
    for _ in 0..3 {
        let mut names =
            code.iter().take(6).take_while(|token| !token.closes() && token.text != "[");
        match names.find_map(|token| scope.definition(token.text)) {
            Some(definition) => code = definition,
            None => break,
        }
    }
    if let [text] = code
        && text.is_text()
    {
        return text_rows(syntax, text);
    }
    let is_labelled = code
        .iter()
        .position(|token| token.text == "struct")
        .is_some_and(|at| code.get(at + 2).is_some_and(|field| among(field.text, LABELS)));
    let Some(list) = list(code) else { return Vec::new() };
    let row = |item: &[Token<'s>]| {
        let mut row = row(syntax, scope, item);
        let has_label_key = item.first().is_some_and(Token::is_text) && item.keyed().is_some();
        let starts_with_label = is_labelled && item.get(1).is_some_and(Token::is_text);
        if (starts_with_label || has_label_key && item.has("{")) && !row.values.is_empty() {
            row.values.remove(0);
        }
        row
    };
    list.items().into_iter().map(row).collect()
}

/// The elements of the first list in `code`.
fn list<'t, 's>(mut code: &'t [Token<'s>]) -> Option<&'t [Token<'s>]> {
    for _ in 0..3 {
        let mut groups = code.outermost().filter(|&at| code[at].opens());
        let follows = |at: usize, list| at > 0 && among(code[at - 1].text, list);
        let start = groups.find(|&at| {
            let is_type = follows(at, "struct interface map") || code.enclosed(at).is_empty();
            let is_index = code[at].text == "[" && at > 0 && code[at - 1].is_word();
            let is_call = code[at].text == "(" && at > 0 && code[at - 1].is_word();
            let builds = "of asList list tuple set enumerate entries from sorted";
            !is_type && !is_index && (!is_call || follows(at, builds))
        })?;
        let inside = code.enclosed(start);
        if code[start].text != "("
            || inside.items().len() > 1
            || among(inside[0].text, "Arguments arguments")
        {
            return Some(inside);
        }
        code = inside;
    }
    None
}

pub fn row<'s>(syntax: &Syntax<'s>, scope: &Scope<'_, 's>, code: &[Token<'s>]) -> Row<'s> {
    let resolved = scope.resolve(code);
    let text = |index: Option<usize>| index.and_then(|at| resolved.get(at)).map_or("", |t| t.text);
    let values = resolved.iter().enumerate().filter(|(at, token)| {
        let (key, sign, next) =
            (text(at.checked_sub(2)), text(at.checked_sub(1)), text(Some(at + 1)));
        let is_label = matches!(sign, ":" | "=") && among(key, LABELS) && token.is_text();
        let is_constant = token.class == Class::Word
            && is_capitalised(token.text)
            && matches!(next, "" | "," | ")" | "]" | "}");
        token.is_literal() && !is_label
            || is_constant
            || among(token.text, "skip xfail Skip Ignore")
    });
    let group =
        code.outermost().filter(|&at| code[at].opens()).last().filter(|_| code.items().len() == 1);
    let columns = group.map_or(code, |at| code.enclosed(at)).items().len();
    Row {
        values: values.map(|(_, token)| token.value()).collect(),
        columns,
        span: syntax.span(code),
    }
}

/// The rows of a table that is written as lines of text.
fn text_rows<'s>(syntax: &Syntax<'s>, text: &Token<'s>) -> Vec<Row<'s>> {
    let span = syntax.span(std::slice::from_ref(text));
    let lines = text.text.lines().filter(|line| line.contains(['|', ',']));
    lines
        .map(|line| Row {
            values: cells(line),
            columns: cells(line).len(),
            span: crate::syntax::Span { text: line, ..span },
        })
        .collect()
}

pub fn cells(line: &str) -> Vec<std::borrow::Cow<'_, str>> {
    let cells = line.split(['|', ',']).map(|cell| cell.trim_matches(|c| " \t${}'\"`".contains(c)));
    cells.filter(|cell| !cell.is_empty()).map(Into::into).collect()
}

/// Whether `code` spells out a collection with nothing in it.
pub fn is_empty(code: &[Token<'_>]) -> bool {
    if code.len() > MAX_EMPTY_TOKENS {
        return false;
    }
    let text: String = code.iter().map(|token| token.text).collect();
    let text = [".iter()", ".into_iter()", ".stream()"]
        .iter()
        .fold(text.as_str(), |text, step| text.trim_end_matches(step));
    let makers = "List.of Set.of Stream.of Stream.empty Arrays.asList Collections.empty Array.Empty \
        Enumerable.Empty Vec::new Vec::< newList< newArrayList newHashSet";
    among(text, "[] () {} &[] vec![] range(0) 0..0 (0..0) list() set() dict() tuple()")
        || starts_with_any(text, "[] map[ new") && text.ends_with("{}")
        || code.first().is_some_and(|first| first.text == "new")
            && text.ends_with("[0]")
            && !text.contains(['(', '{'])
        || starts_with_any(text, makers)
            && text.ends_with("()")
            && code.count("(") == 1
            && !text.contains('{')
}

/// What a loop in `function` goes through, if that surely or possibly leaves rows out.
pub fn shortened<'t, 's>(
    source: &'t [Token<'s>],
    scope: &Scope<'t, 's>,
    function: &[Token<'s>],
) -> Option<&'t [Token<'s>]> {
    let [name] = source else { return is_cut_short(source).then_some(source) };
    // Any other mention of the variable may fill it.
    let value = scope.definition(name.text).filter(|_| function.count(name.text) == 2)?;
    if is_empty(value) {
        scope.is_local(name.text).then_some(value)
    } else {
        is_cut_short(value).then_some(source)
    }
}

/// Whether going through `code` surely or possibly leaves rows out.
pub fn is_cut_short(code: &[Token<'_>]) -> bool {
    let cuts = "slice filter take skip Take Skip Where limit subList step_by islice";
    let is_sliced = |at: usize| {
        code[at].text == "[" && at > 0 && code[at - 1].is_word() && {
            let inside = code.enclosed(at);
            inside.len() > 1 && inside.operator(": ..").is_some()
        }
    };
    is_empty(code) || code.outermost().any(|at| among(code[at].text, cuts) || is_sliced(at))
}

/// The limit of a loop that counts, such as `for i in range(100)`.
pub fn rounds(header: &[Token<'_>]) -> Option<f64> {
    let at = header.iter().position(|token| among(token.text, "range < <= .. ..="))?;
    let mut numbers = header[at..]
        .iter()
        .take_while(|token| !among(token.text, "; [ {"))
        .filter_map(Token::number);
    numbers.next().map(|first| numbers.next().map_or(first, |end| end - first))
}

/// What a loop with this header goes through.
pub fn iterated<'t, 's>(header: &'t [Token<'s>]) -> &'t [Token<'s>] {
    let header = header.get(1..).unwrap_or_default();
    let header = match header {
        [rest @ .., colon] if colon.text == ":" => rest,
        _ => header.bare(),
    };
    header.operator("in of range :").map_or(&[], |at| &header[at + 1..])
}
