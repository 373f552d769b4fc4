//! Reads a settings file of any format into a flat list of keys and values.

use andon_core::paths::file_name;
use configparser::ini::{Ini, IniDefault};
use serde_json::Value;

use crate::code::{Code, Token};
use crate::language::Language;
use crate::paths::extension;
use crate::syntax::{Role, Syntax};
use crate::words::{among, ends_with_any, starts_with_any};

/// How deep settings are followed.
const MAX_DEPTH: usize = 40;

/// One value. A list gives one setting for each item, all with the same key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Setting {
    pub key: Vec<String>,
    pub value: String,
}

impl Setting {
    pub fn leaf(&self) -> &str {
        self.key.last().map_or("", String::as_str)
    }
}

#[derive(Default)]
struct Flat {
    key: Vec<String>,
    settings: Vec<Setting>,
}

/// `None` when the text is not valid in its format.
pub fn read(path: &str, text: &str) -> Option<Vec<Setting>> {
    let name = file_name(path);
    let mut flat = Flat::default();
    match extension(path) {
        _ if text.trim().is_empty() => {}
        _ if let Some(language) = Language::of(path) => {
            let syntax = Syntax::parse(language, text);
            if is_task_file(path) {
                flat.tasks(&syntax);
            } else {
                flat.script(&syntax.tokens);
            }
        }
        "toml" => flat.value(&toml::from_str(text).ok()?),
        "yml" | "yaml" => flat.value(&serde_saphyr::from_str(text).ok()?),
        "xml" | "csproj" | "props" | "targets" | "runsettings" | "ruleset" => {
            // This parser recurses without a limit too.
            let depths = text.split('<').skip(1).scan(0_usize, |depth, tag| {
                let opens = tag.starts_with(char::is_alphabetic) && !tag.contains("/>");
                *depth = (*depth + usize::from(opens)).saturating_sub(tag.starts_with('/').into());
                Some(*depth)
            });
            (depths.max()? <= MAX_DEPTH).then_some(())?;
            flat.element(roxmltree::Document::parse(text).ok()?.root_element());
        }
        "gradle" | "kts" => flat.blocks(text),
        _ if name.ends_with("ignore") => {
            flat.under("ignore", |flat| {
                text.lines()
                    .filter(|line| !line.starts_with(['#', '!']))
                    .for_each(|line| flat.push(line));
            });
        }
        _ if is_shell(path) => flat.recipes(text),
        _ if text.trim_start().starts_with(['{', '/']) => {
            // The parser recurses on brackets without a limit of its own.
            let depths = text.bytes().scan(0_usize, |depth, byte| {
                *depth = (*depth + usize::from(b"[{".contains(&byte)))
                    .saturating_sub(b"]}".contains(&byte).into());
                Some(*depth)
            });
            (depths.max()? <= MAX_DEPTH).then_some(())?;
            flat.value(&json5::from_str(text).ok()?);
        }
        _ => {
            let mut dialect = IniDefault::default();
            (dialect.delimiters, dialect.multiline, dialect.case_sensitive) =
                (vec!['='], true, true);
            dialect.inline_comment_symbols = Some(vec!['#']);
            let sections = Ini::new_from_defaults(dialect).read(text.to_owned()).ok()?;
            let sorted: std::collections::BTreeMap<_, std::collections::BTreeMap<_, _>> = sections
                .into_iter()
                .map(|(name, keys)| (name, keys.into_iter().collect()))
                .collect();
            flat.value(&serde_json::to_value(sorted).ok()?);
        }
    }
    Some(flat.settings)
}

pub fn is_shell(path: &str) -> bool {
    let name = file_name(path);
    ends_with_any(name, ".sh .bash .mk .ps1")
        || starts_with_any(
            name,
            "Makefile makefile GNUmakefile justfile Justfile Jenkinsfile Dockerfile",
        )
        || among(name, "pre-commit pre-push")
}

/// A program whose job is to run the project's commands.
pub fn is_task_file(path: &str) -> bool {
    among(file_name(path), "noxfile.py tasks.py dodo.py fabfile.py magefile.go gulpfile.js")
}

impl Flat {
    fn push(&mut self, value: &str) {
        // Coverlet takes one floor for each measure: `90,80`.
        if self.key.last().is_some_and(|leaf| leaf == "Threshold")
            && let Some((earlier, last)) = value.rsplit_once(',')
            && value.len() < MAX_DEPTH
        {
            self.push(earlier);
            let mut key = self.key.clone();
            key.insert(key.len() - 1, format!("[{}]", value.matches(',').count()));
            self.settings.push(Setting { key, value: last.trim().to_owned() });
        } else if !value.trim().is_empty() {
            self.settings.push(Setting { key: self.key.clone(), value: value.trim().to_owned() });
        }
    }

    fn under(&mut self, key: &str, fill: impl FnOnce(&mut Self)) {
        if self.key.len() < MAX_DEPTH {
            self.key.push(key.to_owned());
            fill(self);
            self.key.pop();
        }
    }

    fn value(&mut self, value: &Value) {
        match value {
            // A lint is set by `name = "deny"` or by `name = { level = "deny" }`.
            Value::Object(entries)
                if entries.len() <= 3
                    && let Some(level) = entries.get("level").filter(|level| level.is_string()) =>
            {
                self.value(level);
            }
            Value::Object(entries) => {
                entries.iter().for_each(|(key, value)| self.under(key, |flat| flat.value(value)));
            }
            Value::Array(items) => {
                for item in items {
                    // A step of a pipeline is known by what it runs.
                    match ["run", "uses", "id", "script"]
                        .iter()
                        .find_map(|key| item.get(key)?.as_str())
                    {
                        Some(step) => self.under(&format!("[{step}]"), |flat| flat.value(item)),
                        None => self.value(item),
                    }
                }
            }
            Value::String(text) => self.push(text),
            Value::Null => {}
            other => self.push(&other.to_string()),
        }
    }

    fn element(&mut self, element: roxmltree::Node<'_, '_>) {
        let child_text = |name| element.children().find(|child| child.has_tag_name(name))?.text();
        let label =
            child_text("artifactId").or(child_text("counter")).or(element.attribute("name"));
        let name = element.tag_name().name();
        self.under(&label.map_or(name.to_owned(), |label| format!("{name} {label}")), |flat| {
            for attribute in element.attributes() {
                flat.under(attribute.name(), |flat| flat.push(attribute.value()));
            }
            flat.push(element.text().unwrap_or_default());
            element
                .children()
                .filter(roxmltree::Node::is_element)
                .for_each(|child| flat.element(child));
        });
    }

    /// The object literals in JavaScript.
    fn script(&mut self, code: &[Token<'_>]) {
        let mut pending = vec![(code, self.key.clone())];
        while let Some((code, key)) = pending.pop() {
            for item in code.parts(", ;") {
                self.key.clone_from(&key);
                let value =
                    item.keyed().filter(|_| item[1].text == ":").map_or(item, |(name, value)| {
                        self.key.push(name.into_owned());
                        value
                    });
                match value {
                    [only] if !self.key.is_empty() => self.push(&only.value()),
                    _ if self.key.len() < MAX_DEPTH => {
                        let groups = value.outermost().filter(|&at| value[at].opens());
                        pending.extend(groups.map(|at| (value.enclosed(at), self.key.clone())));
                    }
                    _ => {}
                }
            }
        }
    }

    /// The commands that calls such as `session.run("pytest", "-q")` start, as lines of a script.
    fn tasks(&mut self, syntax: &Syntax<'_>) {
        for node in syntax.root.descendants().filter(|node| node.role == Role::Call) {
            let starts = "run call check_call system Run RunV Command exec execSync spawnSync";
            let Some(call) =
                syntax.code(node).chain().pop().filter(|link| among(link.name, starts))
            else {
                continue;
            };
            let (options, words): (Vec<_>, Vec<_>) =
                call.arguments().into_iter().partition(|item| item.keyed().is_some());
            let words: Vec<_> = words
                .into_iter()
                .flatten()
                .filter(|token| token.is_text())
                .map(Token::value)
                .collect();
            let tolerates =
                options.into_iter().filter_map(Code::keyed).any(|(key, value)| match &*key {
                    "success_codes" => value.has("1 range"),
                    "warn" | "ignore_errors" => value.is_one("true"),
                    "check" => value.is_one("false"),
                    _ => false,
                });
            let line = match &words[..] {
                [line] => line.to_string(),
                words => shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_default(),
            };
            self.under("run", |flat| flat.push(&(line + if tolerates { " || true" } else { "" })));
        }
    }

    /// Gradle's blocks, in Groovy or Kotlin. No parser for either is at hand.
    fn blocks(&mut self, text: &str) {
        let code: Vec<&str> =
            text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        for piece in code.join("\n").split_inclusive(['{', '}', '\n']) {
            let statement = piece.trim_end_matches(['{', '}', '\n']).trim();
            if statement.starts_with("useJUnitPlatform") {
                self.under("useJUnitPlatform", |flat| flat.push("true"));
            }
            if piece.ends_with('{') {
                self.key.push(statement.to_owned());
            } else if let Some((name, value)) = statement.split_once(['=', '(', ' ']) {
                let value = value.replace(".toBigDecimal()", "");
                self.under(name.trim().trim_end_matches(".set"), |flat| {
                    value
                        .split(',')
                        .for_each(|item| flat.push(item.trim_matches(|c| " =<+()'\"".contains(c))));
                });
            }
            if piece.ends_with('}') {
                self.key.pop();
            }
        }
    }

    /// A Makefile or a shell script: its variables, and all its lines as one script.
    fn recipes(&mut self, text: &str) {
        for (name, value) in text.lines().filter_map(|line| line.split_once('=')) {
            let name = name.trim_end_matches([' ', ':', '?']).trim_start_matches("export ");
            if !name.contains([' ', '\t', '#']) {
                self.under(name, |flat| flat.push(value.trim_matches([' ', '"'])));
            }
        }
        self.under("script", |flat| flat.push(text));
    }
}
