//! `go.mod` and `go.work`, which share one grammar: a directive on each line, or a block of them.

use super::{Dependency, Manifest, Origin, Workspace};
use crate::document::{Parsed, Unreadable};

const MALFORMED: Unreadable = Unreadable("cannot be read as Go directives");

pub fn module(path: &str, text: &str) -> Parsed<Manifest> {
    let mut manifest = Manifest::default();
    let mut block = None;
    for line in text.lines() {
        let (code, comment) = line.split_once("//").unwrap_or((line, ""));
        let words = words(code);
        let (verb, arguments) = match (block, words.as_slice()) {
            (_, []) | (None, [_, "(", ")"]) => continue,
            (None, [verb, "("]) => {
                block = Some(*verb);
                continue;
            }
            (Some(_), [")"]) => {
                block = None;
                continue;
            }
            (Some(verb), arguments) => (verb, arguments),
            (None, [verb, arguments @ ..]) => (*verb, arguments),
        };
        match (verb, arguments) {
            ("module", [name]) => manifest.name = Some((*name).to_owned()),
            ("require", [name, _]) => manifest.dependencies.push(Dependency {
                is_direct: !comment.trim_start().starts_with("indirect"),
                ..Dependency::new(name, Origin::Registry)
            }),
            ("replace", [name, .., "=>", folder]) => {
                manifest.overrides.push(Dependency::new(name, Origin::path(path, folder)));
            }
            ("replace", [name, .., "=>", other, _]) if name != other => {
                manifest.overrides.push(Dependency::new(name, Origin::Remote((*other).to_owned())));
            }
            ("use", [folder]) => {
                let workspace = manifest.workspace.get_or_insert_with(Workspace::default);
                workspace.members.push(format!("{}/go.mod", globset::escape(folder)));
            }
            ("replace", [_, .., "=>", _, _]) => {}
            ("module" | "require" | "replace" | "use", _) => return Err(MALFORMED),
            _ if verb.chars().all(|c| c.is_ascii_lowercase()) => {}
            _ => return Err(MALFORMED),
        }
    }
    if block.is_some() { Err(MALFORMED) } else { Ok(manifest) }
}

/// A quoted string and a bracket are each one word.
fn words(code: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for (index, part) in code.split(['"', '`']).enumerate() {
        if index % 2 == 1 {
            words.push(part);
            continue;
        }
        for run in part.split_whitespace().flat_map(|run| run.split_inclusive(['(', ')'])) {
            let (word, bracket) = run.split_at(run.find(['(', ')']).unwrap_or(run.len()));
            words.extend([word, bracket].into_iter().filter(|word| !word.is_empty()));
        }
    }
    words
}
