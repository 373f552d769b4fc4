//! Everything that reaches the terminal. Outside text is made printable here, and only here.

use std::fmt::Write as _;
use std::io::Write;

use andon_core::text::printable;
use andon_core::verdict::Outcome;
use anstyle::{AnsiColor, Style};
use serde::Serialize;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

pub fn style_of(outcome: Outcome) -> Style {
    match outcome {
        Outcome::Success => GREEN,
        Outcome::Flawed => RED,
        Outcome::Blocked | Outcome::Manual => YELLOW,
    }
    .bold()
}

/// Text on its way to a terminal.
#[derive(Default)]
pub struct Page(String);

impl Page {
    pub fn put(&mut self, style: Style, text: impl AsRef<str>) -> &mut Self {
        let _ = write!(self.0, "{style}{}{style:#}", printable(text.as_ref()));
        self
    }

    pub fn line(&mut self, style: Style, text: impl AsRef<str>) -> &mut Self {
        self.put(style, text).0.push('\n');
        self
    }

    /// Lines that start `width` columns in, so that outside text cannot pass for andon's own.
    pub fn indented(&mut self, width: usize, style: Style, text: &str) -> &mut Self {
        for line in text.lines() {
            self.line(style, format!("{:width$}{line}", ""));
        }
        self
    }

    /// Ends a line that is `width` columns long so far, and indents any further ones to match.
    pub fn hanging(&mut self, width: usize, style: Style, text: &str) -> &mut Self {
        let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
        self.line(style, first).indented(width, style, rest)
    }

    // A reader that has gone, such as `head`, is no error.
    pub fn print(&self) {
        let _ = anstream::stdout().write_all(self.0.as_bytes());
    }

    pub fn eprint(&self) {
        let _ = anstream::stderr().write_all(self.0.as_bytes());
    }
}

pub fn json(value: &impl Serialize) {
    let text = serde_json::to_string_pretty(value).unwrap_or_default() + "\n";
    let _ = std::io::stdout().write_all(text.as_bytes());
}

pub fn error(text: &str) {
    Page::default().put(RED.bold(), "error: ").line(PLAIN, text).eprint();
}

/// A word that a shell reads back as it is.
pub fn quoted(path: &std::path::Path) -> String {
    let path = path.to_string_lossy();
    shlex::try_quote(&path).map_or_else(|_| path.to_string(), std::borrow::Cow::into_owned)
}

/// The terminal's columns, or a width that suits a log.
pub fn width() -> usize {
    console::Term::stdout().size_checked().map_or(100, |(_, columns)| columns.into())
}
