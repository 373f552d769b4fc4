//! Reads `factory/rules/`.

use std::collections::HashSet;

use andon_core::problem::Problem;
use andon_core::snapshot::Snapshot;
use andon_core::yaml;
use anyhow::Result;
use ast_grep_config::{
    GlobalRules, RuleCollection, RuleConfig, SerializableRuleConfig, Severity, from_multiple,
};
use ast_grep_language::SupportLang;
use serde::Deserialize;
use serde::de::DeserializeOwned;

const FOLDER: &str = "factory/rules";

/// The languages whose parsers are built in. ast-grep panics on any other.
const LANGUAGES: [SupportLang; 8] = [
    SupportLang::CSharp,
    SupportLang::Go,
    SupportLang::Java,
    SupportLang::JavaScript,
    SupportLang::Python,
    SupportLang::Rust,
    SupportLang::Tsx,
    SupportLang::TypeScript,
];

pub(crate) type Rule = RuleConfig<SupportLang>;

pub struct Rules {
    /// One collection for each file, so that a wrong glob can be traced to it.
    files: Vec<RuleCollection<SupportLang>>,
}

impl Rules {
    pub fn read(base: &dyn Snapshot) -> Result<Self> {
        let (mut files, mut ids) = (Vec::new(), HashSet::new());
        for entry in base.children(FOLDER)? {
            let Some((stem, "yml" | "yaml")) = entry.name.rsplit_once('.') else { continue };
            let path = format!("{FOLDER}/{}", entry.name);
            let Some(bytes) = base.read(&path)? else {
                return Err(Problem::usage(format!("{path}: this is not a regular file")).into());
            };
            let file = RuleFile { path: &path, stem, source: &yaml::decode(&path, &bytes)? };
            files.push(file.rules(&mut ids)?);
        }
        Ok(Self { files })
    }

    /// The rules that hold for a file. They share its language.
    pub(crate) fn for_path(&self, path: &str) -> Vec<&Rule> {
        self.files.iter().flat_map(|rules| rules.for_path(path)).collect()
    }
}

/// ast-grep's own type does not tell a missing severity from `hint`.
#[derive(Deserialize)]
struct Stated {
    severity: Option<Severity>,
}

struct RuleFile<'a> {
    path: &'a str,
    stem: &'a str,
    source: &'a str,
}

impl RuleFile<'_> {
    fn rules(&self, ids: &mut HashSet<String>) -> Result<RuleCollection<SupportLang>, Problem> {
        let written: Vec<SerializableRuleConfig<SupportLang>> = self.documents()?;
        let mut rules = Vec::new();
        for (mut rule, stated) in written.into_iter().zip(self.documents::<Stated>()?) {
            rule.severity = stated.severity.unwrap_or(Severity::Error);
            if rule.id.is_empty() {
                self.stem.clone_into(&mut rule.id);
            }
            if !ids.insert(rule.id.clone()) {
                return Err(self.problem(&rule.id, "another rule has the same id"));
            }
            rules.push(self.compile(rule)?);
        }
        RuleCollection::try_new(rules).map_err(|error| {
            let glob = error.glob().unwrap_or_default();
            let line = self.source.lines().position(|line| line.contains(glob));
            self.at(line.map_or(1, |index| index + 1), &error.to_string())
        })
    }

    fn documents<T: DeserializeOwned>(&self) -> Result<Vec<T>, Problem> {
        from_multiple(self.source).map_err(|error| {
            let error = error.without_snippet();
            let rendered = error.to_string();
            let message = rendered.rsplit_once(" at line ").map_or(&*rendered, |(text, _)| text);
            // Rules are buffered before their keys are checked, which loses a wrong key's place.
            let key = message.strip_prefix("unknown field `").and_then(|it| it.split('`').next());
            let line = key.map(|key| yaml::line_of(self.source, key));
            let line = line.or_else(|| usize::try_from(error.location()?.line()).ok());
            self.at(line.unwrap_or(1).max(1), message)
        })
    }

    fn compile(&self, rule: SerializableRuleConfig<SupportLang>) -> Result<Rule, Problem> {
        let id = rule.id.clone();
        if !LANGUAGES.contains(&rule.language) {
            let known = LANGUAGES.map(|language| language.to_string()).join(", ");
            let problem = self.problem(&id, &format!("andon has no parser for {}", rule.language));
            return Err(problem.hint(format!("use one of: {known}")));
        }
        if rule.message.trim().is_empty() && rule.note.as_deref().unwrap_or("").trim().is_empty() {
            let problem = self.problem(&id, "it gives no reason");
            return Err(problem.hint("say in `message` or `note` why it exists and what to do"));
        }
        Rule::try_from(rule, &GlobalRules::default())
            .map_err(|error| self.problem(&id, &format!("{:#}", anyhow::Error::from(error))))
    }

    fn problem(&self, id: &str, message: &str) -> Problem {
        self.at(yaml::line_of(self.source, id), &format!("rule `{id}`: {message}"))
    }

    fn at(&self, line: usize, message: &str) -> Problem {
        Problem::usage(format!("{}:{line}: {message}", self.path))
    }
}
