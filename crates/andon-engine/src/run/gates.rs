//! Judges a change: sensors first, then each check on a clean layer of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use andon_core::decide::Failure;
use andon_core::finding::{Finding, GateResult, GateStatus};
use andon_core::job::{Executor, Job, Task, Watcher};
use andon_core::line::{CHECKS, Gate};
use andon_core::problem::Problem;
use andon_core::ticket::{Change, Gated};
use andon_store::EventKind;
use anyhow::Result;

use super::Run;
use crate::{Rules, explain};

/// Each sensor, with the kinds of finding that turn it red.
const SENSORS: [(&str, &[&str]); 3] = [
    ("protected paths", &["protected-path"]),
    ("write set", &["write-set"]),
    ("size", &["size", "conflict-marker"]),
];
/// The most findings that a ticket stores.
const MOST_FINDINGS: usize = 200;

/// A change that passed its gates. Only this module can make one.
pub(crate) struct Cleared(Change);

impl Cleared {
    pub fn change(&self) -> &Change {
        &self.0
    }
}

/// A check to run, with the file artifact that it is given.
pub(super) struct Check<'a> {
    pub name: &'a str,
    run: &'a str,
    artifact: Option<&'a str>,
}

/// The checks that these gates stand for. A name that the base does not have blocks the run.
pub(super) fn checks_of<'a>(
    gates: &'a [Gate],
    rules: &'a Rules,
) -> Result<Vec<Check<'a>>, Problem> {
    let mut checks = Vec::new();
    for gate in gates {
        let named: Vec<Check<'a>> = all_checks(rules)
            .into_iter()
            .filter(|check| [CHECKS, check.name].contains(&&*gate.name))
            .collect();
        if named.is_empty() {
            let known = rules.pipeline.checks.keys().map(String::as_str).chain([CHECKS]);
            return Err(Problem::blocked(format!("there is no gate `{}`", gate.name))
                .suggest(&gate.name, known));
        }
        checks.extend(
            named.into_iter().map(|check| Check { artifact: gate.artifact.as_deref(), ..check }),
        );
    }
    Ok(checks)
}

fn all_checks(rules: &Rules) -> Vec<Check<'_>> {
    rules
        .pipeline
        .checks
        .iter()
        .map(|(name, check)| Check { name, run: &check.run, artifact: None })
        .collect()
}

impl Run<'_> {
    /// A change that its station's gates passed is cleared. Any other faces every gate now.
    pub(super) fn clear_for_signing(&mut self, change: Change) -> Result<Result<Cleared, Failure>> {
        let passed =
            |gated: &Gated| gated.gates.iter().all(|gate| gate.status == GateStatus::Passed);
        if self.gated(&change).is_some_and(passed) {
            return Ok(Ok(Cleared(change)));
        }
        let rules = self.rules_of_change()?;
        self.clear(&rules, change)
    }

    /// Puts a change through every sensor and every check of these rules.
    pub(super) fn clear(
        &mut self,
        rules: &Rules,
        change: Change,
    ) -> Result<Result<Cleared, Failure>> {
        let failure = self.gate(rules, &change, &all_checks(rules), true, Vec::new())?;
        Ok(failure.map_or(Ok(Cleared(change)), Err))
    }

    fn gated(&self, change: &Change) -> Option<&Gated> {
        self.ticket
            .gated
            .as_ref()
            .filter(|gated| (&gated.base, &gated.tree) == (&change.base, &change.tree))
    }

    /// Runs the gates and notes what they said. `findings` are those that are known already.
    pub(super) fn gate(
        &mut self,
        rules: &Rules,
        change: &Change,
        checks: &[Check<'_>],
        run_checks: bool,
        mut findings: Vec<Finding>,
    ) -> Result<Option<Failure>> {
        let mut passed_checks: BTreeSet<String> =
            self.gated(change).map(|old| old.passed_checks.clone()).unwrap_or_default();
        findings.extend(self.sense(rules, change)?);
        let mut failure = explain::findings_failure(&findings);
        let mut gates: Vec<GateResult> = SENSORS
            .iter()
            .map(|(name, kinds)| {
                let is_red = findings.iter().any(|finding| kinds.contains(&finding.kind.as_str()));
                GateResult {
                    name: (*name).to_owned(),
                    status: if is_red { GateStatus::Failed } else { GateStatus::Passed },
                    millis: 0,
                }
            })
            .collect();

        for check in checks {
            let (started, mut status) = (Instant::now(), GateStatus::NotRun);
            if run_checks && failure.is_none() {
                // What a check says about an artifact cannot be remembered by tree.
                let is_known = check.artifact.is_none() && passed_checks.contains(check.name);
                failure = if is_known { None } else { self.check(rules, change, check)? };
                status = if failure.is_some() { GateStatus::Failed } else { GateStatus::Passed };
                findings.extend(
                    failure.iter().map(|failure| {
                        Finding::about("check-failed", check.name, &failure.summary)
                    }),
                );
                passed_checks.extend(
                    (failure.is_none() && check.artifact.is_none()).then(|| check.name.to_owned()),
                );
            }
            let millis = u64::try_from(started.elapsed().as_millis()).unwrap_or(u64::MAX);
            gates.push(GateResult { name: format!("check {}", check.name), status, millis });
        }
        let already = self.gated(change).into_iter().flat_map(|old| &old.gates);
        let earlier: Vec<GateResult> =
            already.filter(|old| old.status == GateStatus::Passed).cloned().collect();
        for old in earlier {
            match gates.iter_mut().find(|gate| gate.name == old.name) {
                Some(gate) => gate.millis = gate.millis.max(old.millis),
                None => gates.push(old),
            }
        }

        findings.truncate(MOST_FINDINGS);
        self.ticket.gated = Some(Gated {
            base: change.base.clone(),
            tree: change.tree.clone(),
            gates,
            findings,
            passed_checks,
        });
        if let Some(failure) = &failure {
            self.note(EventKind::Red, failure.summary.clone());
        }
        Ok(failure)
    }

    fn sense(&self, rules: &Rules, change: &Change) -> Result<Vec<Finding>> {
        let repo = &self.factory.repo;
        let (files, scope) = (
            repo.changed_files(Some(&rules.tree), &change.tree)?,
            self.scope(rules, &self.line.stations)?,
        );
        let mut findings: Vec<Finding> =
            files.iter().filter_map(|file| scope.judge(&file.name())).collect();
        findings.extend(andon_sensors::size_findings(
            &andon_sensors::measure(repo, &files)?,
            &rules.limits,
        ));
        Ok(findings)
    }

    fn check(
        &mut self,
        rules: &Rules,
        change: &Change,
        check: &Check<'_>,
    ) -> Result<Option<Failure>> {
        let warm = self.warm(rules, false)?;
        let mut inputs = BTreeMap::new();
        if let Some(name) = check.artifact.filter(|name| !self.line.in_tree(name)) {
            inputs.insert(name.to_owned(), self.artifact(name)?);
        }
        let task = Task::Script(check.run.to_owned());
        let job = Job {
            commit: change.commit.clone(),
            inputs,
            ..Job::on_base(self.ticket.id.as_str(), &change.base, task, rules.limits)
        };
        self.refuse_if_stopped()?;
        self.watch.begin(&format!("check `{}`", check.name));
        let result = warm.run(&job, &self.watch)?;
        self.refuse_if_stopped()?;
        Ok((!result.succeeded())
            .then(|| explain::job_failure(&format!("the check `{}`", check.name), &result)))
    }
}
