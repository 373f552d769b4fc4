//! Whether the exit status of a command reaches whoever runs the script.

use crate::words::{among, ends_with_any, mentions, starts_with_any};

/// Follows a script line by line, for what it does to the failures of its commands.
pub struct Status<'a> {
    script: &'a str,
    /// Whether the script ends with success whatever its commands from here on do.
    is_settled: bool,
    /// What the last `set -e` or `set +e` said.
    stops_on_error: Option<bool>,
    /// The last line, in a program whose status is that of its last command.
    deciding_line: Option<&'a str>,
    line: &'a str,
    reads_exit_code: bool,
}

impl<'a> Status<'a> {
    pub fn of(script: &'a str) -> Self {
        let shebang =
            script.lines().next().filter(|first| first.starts_with("#!") && first.contains("sh"));
        Self {
            script,
            is_settled: script.lines().any(forces_success),
            stops_on_error: shebang.and_then(|line| line.contains(" -e").then_some(true)),
            deciding_line: shebang.and_then(|_| {
                script.lines().rfind(|line| !line.is_empty() && !line.starts_with('#'))
            }),
            line: "",
            reads_exit_code: mentions(script, "$? LASTEXITCODE"),
        }
    }

    /// Takes in the next line, and tells whether it hides the failures of all before it.
    pub fn read(&mut self, line: &'a str) -> bool {
        if let Some(options) = line.trim().strip_prefix("set ") {
            let names_it = |word: &str| {
                word == "errexit" || word.starts_with(['-', '+']) && word.contains('e')
            };
            if options.split(' ').any(names_it) {
                self.stops_on_error = Some(options.starts_with('-'));
            }
        }
        // A line that is indented, or follows the head of a block, runs only sometimes.
        let is_certain = !ends_with_any(std::mem::replace(&mut self.line, line), "then else {");
        let exits =
            is_certain && matches!(line.trim_end_matches([';', ' ']), "exit 0" | "exit /b 0");
        self.is_settled |= exits;
        (exits || line == "true") && self.stops_on_error != Some(true) && !self.reads_exit_code
    }

    /// Whether a command may fail unnoticed, given the words before its program and what follows it.
    pub fn is_lost(&self, before: &[String], after: &str) -> bool {
        let is_piped = after.starts_with("| ") && !mentions(self.script, "pipefail PIPESTATUS");
        let is_detached = after.starts_with('&')
            && !starts_with_any(after, "&& &>")
            && !self.script.contains("wait");
        let is_only_asked = before.first().is_some_and(|first| {
            first == "!"
                || among(first, "if while until")
                    && !mentions(self.script, "exit false return die fail")
        });
        let is_followed = after.is_empty()
            && !self.line.starts_with([' ', '\t'])
            && !self.line.starts_with("exec ")
            && self.deciding_line.is_some_and(|last| last != self.line);
        let is_overwritten =
            !self.reads_exit_code && self.stops_on_error.map_or(is_followed, |stops| !stops);
        self.is_settled
            || is_overwritten
            || is_piped
            || is_detached
            || is_only_asked
            || has_fallback(after)
    }
}

/// Whether the rest of a line ends well after a failure.
fn has_fallback(rest: &str) -> bool {
    let fallback = rest.rsplit_once("||").map(|(_, fallback)| fallback.trim());
    let goes_on = |next: &str| {
        among(next, "true :")
            || next == "exit 0"
            || next.starts_with("echo")
                && !rest.contains("exit")
                && !rest.contains("||")
                && !mentions(rest, "then do")
    };
    fallback.is_some_and(|fallback| {
        let acts = fallback
            .split(['"', '\''])
            .step_by(2)
            .any(|code| mentions(code, "exit false fail die = return"));
        !acts || fallback.contains("exit 0")
    }) || rest.split(';').skip(1).map(str::trim).any(goes_on)
}

/// Whether a line makes the whole script or Makefile succeed, wherever it stands.
fn forces_success(line: &str) -> bool {
    let line = line.trim();
    let has_word = |list| line.split([' ', '=']).any(|word| among(word, list));
    line.starts_with("trap ")
        && line.contains("exit 0")
        && (has_word("EXIT ERR") || line.ends_with(" 0"))
        || line.starts_with(".IGNORE")
        || line.starts_with("MAKEFLAGS") && has_word("-i --ignore-errors")
        || line.starts_with("SHELL") && has_word("true /bin/true /usr/bin/true")
}
