//! Examples in documentation that run as tests.

use super::Mark;
use crate::change::lines;
use crate::language::Family;
use crate::report::Kind;
use crate::syntax::Syntax;
use crate::words::{identifiers, mentions};

pub fn find<'s>(syntax: &Syntax<'s>) -> Vec<Mark<'s>> {
    let checked = |text: &str, at: usize| {
        let message = "an example that runs as a test no longer checks this result".to_owned();
        Mark::new(Kind::ExpectationChanged, "doctest", message, syntax.source, at)
            .for_rule(text)
            .protecting()
    };
    let mut marks = Vec::new();
    match syntax.language.family {
        Family::Rust => {
            let mut runs = None;
            for comment in syntax
                .comments
                .iter()
                .filter(|c| c.text.starts_with("///") || c.text.starts_with("//!"))
            {
                let text = comment.text[3..].trim();
                if let Some(options) = text.strip_prefix("```") {
                    runs = runs.is_none().then(|| {
                        !mentions(options, "ignore no_run text should_panic compile_fail")
                    });
                } else if runs == Some(true) && text.starts_with("assert") {
                    marks.push(checked(&literals(text), comment.at));
                }
            }
        }
        Family::Python => {
            for token in
                syntax.tokens.iter().filter(|token| token.is_text() && token.text.contains(">>> "))
            {
                let lines: Vec<_> = lines(token.text).collect();
                for pair in lines.windows(2).filter(|pair| {
                    pair[0].text.starts_with(">>> ") && !pair[0].text.contains("+SKIP")
                }) {
                    let output = pair[1].text.trim_end_matches("\"\"\"");
                    if !output.is_empty()
                        && !output.starts_with(">>>")
                        && !output.starts_with("...")
                    {
                        marks.push(checked(output, token.at + pair[1].at));
                    }
                }
            }
        }
        Family::Go => {
            let mut end = None;
            for comment in &syntax.comments {
                let text = comment.text.trim_start_matches('/').trim();
                let goes_on =
                    end.is_some_and(|end| syntax.source[end..comment.at].trim().is_empty());
                end = (goes_on || text.starts_with("Output:")).then_some(comment.end());
                marks.extend(
                    end.filter(|_| syntax.source.contains("func Example"))
                        .map(|_| checked(text, comment.at)),
                );
            }
        }
        _ => {}
    }
    marks
}

/// The numbers and quoted texts of a line, which a rename leaves alone.
fn literals(line: &str) -> String {
    let numbers = identifiers(line).filter(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    numbers.chain(line.split('"').skip(1).step_by(2)).collect::<Vec<_>>().join(" ")
}
