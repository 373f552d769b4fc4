//! Finds the projects in a repository, and joins their commands into one set-up and its checks.

mod cargo;
mod dotnet;
mod end_to_end;
mod go;
mod jvm;
mod node;
mod python;
mod requirements;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use andon_core::config::Environment;

use crate::files::{Files, Folder};
use crate::machine::Machine;

/// How many files [`source_to_break`] offers.
const SOURCES: usize = 5;

/// How a repository is set up and tested.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Project {
    /// Its build tools, such as `Cargo` and `pnpm`.
    pub kinds: Vec<String>,
    pub setup: Option<String>,
    /// Names and commands.
    pub checks: Vec<(String, String)>,
    pub env: BTreeMap<String, String>,
    /// Globs of its end-to-end test folders.
    pub protected: Vec<String>,
    /// The executables that the commands need from the machine.
    pub programs: Vec<String>,
}

/// The commands for one folder's project. They run in that folder.
#[derive(Default)]
struct Plan {
    kind: &'static str,
    setup: Vec<String>,
    check: Option<String>,
    env: Vec<(&'static str, String)>,
    programs: Vec<&'static str>,
}

/// One family of build tools.
struct Ecosystem {
    /// The folders that may hold a project, nearest to the root first.
    folders: for<'a> fn(&Folder<'a>) -> Vec<Folder<'a>>,
    plan: fn(&Folder, &Machine) -> Plan,
    /// Production files that the check loads, the surest first.
    sources: for<'a> fn(&Folder<'a>) -> Vec<&'a str>,
    /// Whether a project's check also covers the projects in the folders below it.
    covers_nested: bool,
}

const ECOSYSTEMS: [&Ecosystem; 7] = [
    &cargo::CARGO,
    &go::GO,
    &python::PYTHON,
    &node::NODE,
    &jvm::MAVEN,
    &jvm::GRADLE,
    &dotnet::DOTNET,
];

struct Part<'a> {
    ecosystem: &'static Ecosystem,
    folder: Folder<'a>,
    plan: Plan,
}

/// The projects that have a check. If none has, those at the root, for their set-up.
fn parts<'a>(root: &Folder<'a>, host: &Machine) -> Vec<Part<'a>> {
    let (mut tested, mut untested) = (Vec::<Part>::new(), Vec::new());
    for ecosystem in ECOSYSTEMS {
        let first = tested.len();
        for folder in (ecosystem.folders)(root) {
            let is_nested = tested[first..].iter().any(|part| folder.is_within(&part.folder));
            if is_nested && ecosystem.covers_nested {
                continue;
            }
            let part = Part { ecosystem, plan: (ecosystem.plan)(&folder, host), folder };
            if part.plan.check.is_some() {
                tested.push(part);
            } else if part.folder.name().is_empty() {
                untested.push(part);
            }
        }
    }
    if tested.is_empty() { untested } else { tested }
}

/// Reads a repository. `host` only decides whether `setup` must first install a package manager.
pub fn project(files: &dyn Files, host: &Machine) -> Project {
    let root = Folder::root(files);
    let parts = parts(&root, host);
    let is_alone = parts.len() == 1;
    let mut project = Project { protected: end_to_end::globs(&root), ..Project::default() };
    let mut setup = Vec::new();
    for Part { folder, plan, .. } in parts {
        let is_root = folder.name().is_empty();
        let enter = format!("cd {}", quote(&format!("./{}", folder.name())));
        if is_root {
            setup.extend(plan.setup);
        } else if !plan.setup.is_empty() {
            setup.push(format!("({enter} && {})", plan.setup.join(" && ")));
        }
        if let Some(check) = plan.check {
            let label = if is_root { plan.kind } else { folder.name() };
            let name = if is_alone { "test".to_owned() } else { slug(&format!("test {label}")) };
            let check = if is_root { check } else { format!("{enter} && {check}") };
            project.checks.push((unused(&name, &project.checks), check));
        }
        project.env.extend(plan.env.into_iter().map(|(name, value)| (name.to_owned(), value)));
        add(&mut project.kinds, plan.kind);
        for program in plan.programs {
            add(&mut project.programs, program);
        }
    }
    project.setup = (!setup.is_empty()).then(|| setup.join("\n"));
    project
}

/// A few production files that the checks load, the surest first. Filling one with garbage should
/// turn a check red.
pub fn source_to_break(files: &dyn Files) -> Vec<String> {
    let mut ranked = Vec::new();
    for part in parts(&Folder::root(files), &Machine::new(&Environment::new())) {
        let sources = (part.ecosystem.sources)(&part.folder).into_iter();
        ranked.extend(sources.take(SOURCES).map(|path| part.folder.full(path)).enumerate());
    }
    // Every project's best file comes before any project's second best.
    ranked.sort_by_key(|(rank, _)| *rank);
    let mut sources = Vec::new();
    for (_, path) in &ranked {
        add(&mut sources, path);
    }
    sources.truncate(SOURCES);
    sources
}

/// Adds `item` unless it is there, and tells whether it was new.
fn add(list: &mut Vec<String>, item: &str) -> bool {
    let is_new = !list.iter().any(|known| known == item);
    if is_new {
        list.push(item.to_owned());
    }
    is_new
}

/// `name`, with a number added if a check has it already.
fn unused(name: &str, checks: &[(String, String)]) -> String {
    let (mut candidate, mut number) = (name.to_owned(), 1);
    while checks.iter().any(|(taken, _)| *taken == candidate) {
        number += 1;
        candidate = format!("{name}-{number}");
    }
    candidate
}

/// The lower-case letters and digits of `text`, with a hyphen for each run of anything else.
fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
}

/// Text from the repository as one shell word. A shell has no way to spell NUL, so it is dropped.
fn quote(word: &str) -> String {
    shlex::try_quote(&word.replace('\0', "")).unwrap_or_default().into_owned()
}
