//! The supply chain: what a diff newly installs, from where, and what runs when it does.

mod file;
mod licence;
mod locks;
mod settings;
mod source;

use std::collections::{BTreeSet, HashSet};

use andon_core::finding::{Finding, Level};
use andon_core::paths::file_name;
use andon_core::snapshot::Diff;
use andon_core::text::headline;
use anyhow::Result;
use rayon::prelude::*;

use self::file::{File, ecosystem};
use self::licence::Allowlist;
use self::source::{Source, redact};
use crate::discover::{Manifests, Side};
use crate::document::{Parsed, line_of};
use crate::link::Linker;
use crate::location::{ancestors, child, is_aside, parent};
use crate::manifest::{Dependency, Ecosystem, Hook, Origin};
use crate::{DEPENDENCY_ADDED, DEPENDENCY_SOURCE, INSTALL_SCRIPT, LICENCE, finding};

/// The most characters of a command or an address that a finding shows.
const EXCERPT_WIDTH: usize = 200;

/// With no `allowed_licences`, licences are not checked.
pub fn supply_chain(diff: Diff<'_>, allowed_licences: &[String]) -> Result<Vec<Finding>> {
    let allowed = Allowlist::new(allowed_licences)?;
    let paths = diff.paths.iter().filter_map(|path| Some((path.as_str(), ecosystem(path)?)));
    let paths: Vec<_> = paths.collect();
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let read = |&(path, ecosystem)| Sides::read(diff, path, ecosystem);
    let files: Vec<Sides> = paths.par_iter().map(read).collect::<Result<_>>()?;

    let (mut findings, mut added) = (Vec::new(), Vec::new());
    let nothing = File::default();
    for file in &files {
        let (path, ecosystem) = (file.path, file.ecosystem);
        match &file.after {
            None => {}
            // Test data is often broken on purpose.
            Some(Err(_)) if parent(path).split('/').any(|it| is_aside(it) && it != ".cargo") => {}
            Some(Err(why)) => {
                let message = format!("the file {}, so what it installs cannot be told", why.0);
                findings.push(finding(DEPENDENCY_SOURCE, path, &[], message));
            }
            Some(Ok(after)) => {
                let before = file.before.as_ref().or_else(|| file.moved_from(after, &files));
                let change = Change { path, ecosystem, before: before.unwrap_or(&nothing), after };
                findings.extend(change.scripts());
                findings.extend(change.sources(diff, &files)?);
                findings.extend(change.licences(&allowed));
                added.extend(change.dependencies().map(|wanted| (change, wanted)));
            }
        }
    }
    if !added.is_empty() {
        let found = Manifests::find(Side::alone(diff.head))?;
        let linker = Linker::new(&found);
        added.retain(|(at, wanted)| linker.projects(at.path, at.ecosystem, wanted).is_empty());
        findings.extend(added.iter().map(|(change, wanted)| change.note(wanted)));
    }
    let mut ids = HashSet::new();
    findings.retain(|finding| ids.insert(finding.id.clone()));
    Ok(findings)
}

/// A changed file. One that the base has in an unreadable form counts as new.
struct Sides<'a> {
    path: &'a str,
    ecosystem: Ecosystem,
    before: Option<File>,
    after: Option<Parsed<File>>,
}

impl<'a> Sides<'a> {
    fn read(diff: Diff<'_>, path: &'a str, ecosystem: Ecosystem) -> Result<Self> {
        let (before, after) =
            rayon::join(|| File::read(diff.base, path), || File::read(diff.head, path));
        Ok(Self { path, ecosystem, before: before?.and_then(Result::ok), after: after? })
    }

    /// The removed file that this new one stands in for.
    fn moved_from<'f>(&self, after: &File, files: &'f [Sides]) -> Option<&'f File> {
        let removed = files.iter().filter(|other| other.after.is_none());
        let mut removed = removed.filter_map(|other| Some((other.path, other.before.as_ref()?)));
        let (_, before) = removed.find(|(path, before)| {
            let is_namesake = file_name(path) == file_name(self.path)
                && before.manifest.name == after.manifest.name;
            is_namesake || before.text == after.text
        })?;
        Some(before)
    }
}

#[derive(Clone, Copy)]
struct Change<'a> {
    path: &'a str,
    ecosystem: Ecosystem,
    before: &'a File,
    after: &'a File,
}

impl<'a> Change<'a> {
    fn finding(self, kind: &str, subject: &[&str], mark: &str, message: String) -> Finding {
        Finding {
            line: line_of(&self.after.text, mark),
            ..finding(kind, self.path, subject, message)
        }
    }

    fn scripts(self) -> Vec<Finding> {
        let (old, new) = (&self.before.manifest.hooks, &self.after.manifest.hooks);
        let shown = |hook: &Hook| Some(excerpt(&redact(&hook.value))).filter(|it| !it.is_empty());
        let mut findings = Vec::new();
        for hook in new.iter().filter(|hook| !old.contains(hook)) {
            let Hook { name, value } = hook;
            let earlier = old.iter().find(|old| old.name == *name && !new.contains(old));
            let verb = if earlier.is_some() { "changed" } else { "is new" };
            let message = format!("`{name}` {verb}, and makes an install or a build run code");
            findings.push(Finding {
                before: earlier.and_then(shown),
                after: shown(hook),
                ..self.finding(INSTALL_SCRIPT, &[name, value], name, message)
            });
        }
        let scripted = |file: &'a File| file.packages.iter().filter(|package| package.has_script);
        let old: HashSet<&String> = scripted(self.before).map(|package| &package.name).collect();
        for package in scripted(self.after).filter(|package| !old.contains(&package.name)) {
            let message = format!("`{}` brings a new install script", package.name);
            findings.push(self.finding(INSTALL_SCRIPT, &[&package.name], &package.mark, message));
        }
        findings
    }

    fn sources(self, diff: Diff<'_>, files: &[Sides]) -> Result<Vec<Finding>> {
        let mut known = Known::default();
        known.add(self.before);
        let mut new: Vec<(&str, Source)> = self.after.sources().collect();
        new.retain(|(_, source)| !known.addresses.contains(&source.address));
        if !new.is_empty() {
            let related = files.iter().filter(|file| file.ecosystem == self.ecosystem);
            related.filter_map(|file| file.before.as_ref()).for_each(|file| known.add(file));
            known.add_around(diff, self.path, self.ecosystem)?;
        }
        let mut findings = Vec::new();
        for (package, source) in new {
            if !known.addresses.insert(source.address.clone()) {
                continue;
            }
            let address = excerpt(&source.address);
            let what = if package.is_empty() {
                "packages come".into()
            } else {
                format!("`{package}` comes")
            };
            let (level, message) = if source.may_be_usual && !known.has_registry {
                (
                    Level::Note,
                    format!("packages come from `{address}`, the first registry named here"),
                )
            } else {
                (
                    Level::Error,
                    format!("{what} from `{address}`, a source that the base does not use"),
                )
            };
            let found =
                self.finding(DEPENDENCY_SOURCE, &[&source.address], source.as_written(), message);
            findings.push(Finding { level, after: Some(address), ..found });
        }
        Ok(findings)
    }

    /// A package that takes another licence counts as new.
    fn licences(self, allowed: &Allowlist) -> Vec<Finding> {
        let old = self.before.packages.iter().map(|it| (&it.name, it.licence.as_ref()));
        let old: HashSet<_> = old.collect();
        let mut findings = Vec::new();
        for package in &self.after.packages {
            let (name, Some(licence)) = (&package.name, &package.licence) else { continue };
            let is_old = old.contains(&(name, Some(licence))) || old.contains(&(name, None));
            if !is_old && !allowed.allows(licence) {
                let shown = excerpt(&redact(licence));
                let message = format!("`{name}` is licensed as `{shown}`, which is not allowed");
                let found = self.finding(LICENCE, &[name, licence], &package.mark, message);
                findings.push(Finding { after: Some(shown), ..found });
            }
        }
        findings
    }

    /// The direct dependencies that are new to the file and name no source.
    fn dependencies(self) -> impl Iterator<Item = &'a Dependency> {
        let direct = |file: &'a File| {
            let listed = file.manifest.dependencies.iter().chain(&file.manifest.catalog);
            listed.filter(|wanted| wanted.is_direct)
        };
        let identity = move |wanted: &Dependency| {
            let group = (self.ecosystem == Ecosystem::Maven).then(|| wanted.qualifier.clone());
            (self.ecosystem.canonical(&wanted.name), group)
        };
        let old: HashSet<_> = direct(self.before).map(identity).collect();
        let placed =
            self.after.manifest.overrides.iter().filter(|it| it.origin != Origin::Registry);
        let placed: HashSet<&String> = placed.map(|it| &it.name).collect();
        direct(self.after).filter(move |wanted| {
            wanted.origin == Origin::Registry
                && !placed.contains(&wanted.name)
                && !old.contains(&identity(wanted))
        })
    }

    fn note(self, wanted: &Dependency) -> Finding {
        let message = format!("`{}` is a new dependency", wanted.name);
        let found = self.finding(DEPENDENCY_ADDED, &[&wanted.name], &wanted.key, message);
        Finding { level: Level::Note, ..found }
    }
}

/// The sources that the base has.
#[derive(Default)]
struct Known {
    addresses: BTreeSet<String>,
    has_registry: bool,
}

impl Known {
    fn add(&mut self, file: &File) {
        for (_, source) in file.sources() {
            self.has_registry |= source.may_be_usual;
            self.addresses.insert(source.address);
        }
    }

    /// Adds the ecosystem's files in the folders that hold `path`.
    fn add_around(&mut self, diff: Diff<'_>, path: &str, wanted: Ecosystem) -> Result<()> {
        for folder in ancestors(path) {
            for entry in diff.base.children(folder)? {
                let path = child(folder, &entry.name);
                if ecosystem(&path) == Some(wanted)
                    && !diff.paths.contains(&path)
                    && let Some(Ok(file)) = File::read(diff.base, &path)?
                {
                    self.add(&file);
                }
            }
        }
        Ok(())
    }
}

fn excerpt(text: &str) -> String {
    headline(&text.replace('\n', " "), EXCERPT_WIDTH)
}
