//! Tells new violations from old ones, across the whole diff.

use std::collections::HashMap;

use andon_core::finding::{Finding, Level};
use andon_core::id::short_digest;
use andon_core::snapshot::Diff;
use anyhow::Result;
use rayon::prelude::*;

use crate::CONVENTION;
use crate::rules::{Rule, Rules};
use crate::scan::{Violation, level, scan};

/// What two violations must share to be one, from the closest likeness to the loosest.
const LIKENESSES: [for<'v> fn(&'v Violation) -> [&'v str; 4]; 4] = [
    |it| [&it.rule.id, &it.shape, it.path, &it.surroundings],
    |it| [&it.rule.id, &it.shape, "", &it.surroundings],
    |it| [&it.rule.id, &it.shape, it.path, ""],
    |it| [&it.rule.id, &it.shape, "", ""],
];

impl Rules {
    /// Each violation of the base excuses one like it in the head, in any changed file.
    pub fn violations(&self, diff: Diff<'_>) -> Result<Vec<Finding>> {
        let files = diff.paths.iter().map(|path| (path.as_str(), self.for_path(path)));
        let files: Vec<_> = files.filter(|(_, rules)| !rules.is_empty()).collect();
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let (mut new, mut findings) = (Vec::new(), Vec::new());
        let heads = files.par_iter().map(|(path, rules)| scan(diff.head, path, rules));
        for ((path, rules), head) in files.iter().zip(heads.collect::<Result<Vec<_>>>()?) {
            match head {
                Ok(violations) => new.extend(violations),
                Err(why) => findings.push(unchecked(path, rules, why)),
            }
        }
        if new.is_empty() {
            return Ok(findings);
        }
        let bases = files.par_iter().map(|(path, rules)| scan(diff.base, path, rules));
        let mut old = bases.collect::<Result<Vec<_>>>()?.into_iter().flatten().flatten().collect();
        for likeness in LIKENESSES {
            pair_off(&mut old, &mut new, |violation| short_digest(likeness(violation)));
        }

        let mut repeats: HashMap<String, usize> = HashMap::new();
        for violation in new {
            let Violation { rule, path, shape, line, message, excerpt, .. } = violation;
            let subject = short_digest([CONVENTION, &rule.id, path, &shape]);
            let repeat =
                repeats.entry(subject.clone()).and_modify(|count| *count += 1).or_default();
            findings.push(Finding {
                id: short_digest([subject, repeat.to_string()]),
                level: level(rule),
                line,
                after: Some(excerpt),
                ..Finding::at(CONVENTION, path, message)
            });
        }
        Ok(findings)
    }
}

/// Takes from both lists the violations that have a partner in the other.
fn pair_off<T>(old: &mut Vec<T>, new: &mut Vec<T>, key: impl Fn(&T) -> String) {
    let mut waiting: HashMap<String, Vec<T>> = HashMap::new();
    for violation in old.drain(..) {
        waiting.entry(key(&violation)).or_default().push(violation);
    }
    new.retain(|violation| waiting.get_mut(&key(violation)).and_then(Vec::pop).is_none());
    let mut left: Vec<_> = waiting.into_iter().collect();
    left.sort_by(|a, b| a.0.cmp(&b.0));
    old.extend(left.into_iter().flat_map(|(_, violations)| violations));
}

fn unchecked(path: &str, rules: &[&Rule], why: &str) -> Finding {
    let stops = rules.iter().any(|rule| level(rule) == Level::Error);
    Finding {
        level: if stops { Level::Error } else { Level::Note },
        ..Finding::at(CONVENTION, path, format!("the file {why}, so no rule can check it"))
    }
}
