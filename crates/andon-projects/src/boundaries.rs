//! Module boundaries: dependencies between projects that no change may add.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use andon_core::config::{Boundary, DeclaredProject, PIPELINE_PATH};
use andon_core::finding::Finding;
use andon_core::problem::Problem;
use andon_core::snapshot::Diff;
use anyhow::Result;
use globset::{Glob, GlobMatcher};

use crate::document::{self, line_of};
use crate::graph::{Graph, Graphs, require};
use crate::{MODULE_BOUNDARY, finding};

/// Reports each pair of projects that a rule keeps apart and the diff connects.
pub fn boundaries(
    diff: Diff<'_>,
    declared: &BTreeMap<String, DeclaredProject>,
    rules: &[Boundary],
) -> Result<Vec<Finding>> {
    if rules.is_empty() {
        return Ok(Vec::new());
    }
    let graphs = Graphs::read(diff, declared)?;
    let rules = rules.iter().map(|rule| Rule::new(&graphs, rule)).collect::<Result<Vec<_>, _>>()?;
    let Some(head) = &graphs.changed else { return Ok(Vec::new()) };
    let change = Change::new(&graphs.base, head);

    let mut findings = Vec::new();
    for (path, why) in head.found.unreadable.iter().filter(|(path, _)| diff.paths.contains(path)) {
        let message = format!("the file {}, so its boundaries cannot be checked", why.0);
        findings.push(finding(MODULE_BOUNDARY, path, &[], message));
    }
    for from in head.names() {
        let binding: Vec<&Rule> = rules.iter().filter(|rule| change.is(from, &rule.from)).collect();
        if binding.is_empty() {
            continue;
        }
        let (old_routes, routes) = (routes(change.base, change.was(from)), routes(head, from));
        for (to, step) in &routes {
            let forbids = |rule: &&&Rule| rule.not_on.iter().any(|names| change.is(to, names));
            let is_new = !old_routes.contains_key(change.was(to))
                || (*step == from && change.adds(from, to));
            if let Some(rule) = binding.iter().find(forbids).filter(|_| is_new) {
                findings.push(change.report(diff, &chain(&routes, to), rule)?);
            }
        }
    }
    Ok(findings)
}

struct Rule<'a> {
    from: GlobMatcher,
    not_on: Vec<GlobMatcher>,
    reason: Option<&'a str>,
}

impl<'a> Rule<'a> {
    fn new(graphs: &Graphs, rule: &'a Boundary) -> Result<Self, Problem> {
        let names = |key: &str, glob: &str| {
            let wrong = |error| Problem::usage(format!("{PIPELINE_PATH}: `{key}`: {error}"));
            let names = Glob::new(glob).map_err(wrong)?.compile_matcher();
            require(&graphs.sides(), key, glob, |name| names.is_match(name))?;
            Ok::<_, Problem>(names)
        };
        let not_on = rule.not_on.iter().map(|glob| names("boundaries.not_on", glob));
        Ok(Self {
            from: names("boundaries.from", &rule.from)?,
            not_on: not_on.collect::<Result<_, _>>()?,
            reason: rule.reason.as_deref(),
        })
    }
}

/// Both graphs, seen from the head. A project that the diff renames is still bound by its old name.
struct Change<'a> {
    base: &'a Graph,
    head: &'a Graph,
    renamed: HashMap<&'a str, &'a str>,
}

impl<'a> Change<'a> {
    fn new(base: &'a Graph, head: &'a Graph) -> Self {
        let names = |path: &String| head.found.project(path).zip(base.found.project(path));
        let renamed = head.found.files.keys().filter_map(names).filter(|(new, old)| new != old);
        Self { base, head, renamed: renamed.collect() }
    }

    fn was(&self, name: &'a str) -> &'a str {
        self.renamed.get(name).copied().unwrap_or(name)
    }

    fn is(&self, name: &'a str, names: &GlobMatcher) -> bool {
        names.is_match(name) || names.is_match(self.was(name))
    }

    fn adds(&self, from: &'a str, to: &'a str) -> bool {
        let before = self.base.projects.get(self.was(from));
        !before.is_some_and(|project| project.needs.contains_key(self.was(to)))
    }

    /// The finding stands where the first new link of the chain is written.
    fn report(&self, diff: Diff<'_>, chain: &[&'a str], rule: &Rule) -> Result<Finding> {
        let (from, to) = (chain[0], chain[chain.len() - 1]);
        let link = chain.windows(2).find(|link| self.adds(link[0], link[1])).unwrap_or(chain);
        let edge = &self.head.projects[link[0]].needs[link[1]];
        let route = chain.join(" -> ");
        let reason = rule.reason.map(|reason| format!(": {reason}")).unwrap_or_default();
        let message = format!("`{from}` may not depend on `{to}` ({route}){reason}");
        let text = document::load(diff.head, &edge.path)?.and_then(Result::ok);
        Ok(Finding {
            line: text.and_then(|text| line_of(&text, &edge.key)),
            after: Some(route),
            ..finding(MODULE_BOUNDARY, &edge.path, &[from, to], message)
        })
    }
}

/// Every project that `from` depends on, with the one before it on a shortest route.
fn routes<'a>(graph: &'a Graph, from: &'a str) -> BTreeMap<&'a str, &'a str> {
    let mut routes = BTreeMap::new();
    let mut seen = BTreeSet::from([from]);
    let mut pending = VecDeque::from([from]);
    while let Some(name) = pending.pop_front() {
        for need in graph.projects.get(name).into_iter().flat_map(|project| project.needs.keys()) {
            if seen.insert(need) {
                routes.insert(need.as_str(), name);
                pending.push_back(need);
            }
        }
    }
    routes
}

/// The route to a project, from its start. It has two names or more.
fn chain<'a>(routes: &BTreeMap<&'a str, &'a str>, to: &'a str) -> Vec<&'a str> {
    let mut chain: Vec<&str> =
        std::iter::successors(Some(to), |at| routes.get(at).copied()).collect();
    chain.reverse();
    chain
}
