//! Judges a change: sensors first, then each check on a clean layer of its own.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Instant;

use andon_core::decide::Failure;
use andon_core::finding::{Finding, GateResult, GateStatus};
use andon_core::job::{Executor, Job, Task, Watcher};
use andon_core::line::{CHECKS, Gate};
use andon_core::problem::Problem;
use andon_core::ticket::{Change, Gated};
use andon_git::Head;
use andon_sandbox::{Recipe, Warm, Warmed};
use andon_sensors::{Policy, Sensor};
use andon_store::EventKind;
use anyhow::Result;

use super::Run;
use super::excuses::Defence;
use crate::{Rules, explain};

/// The most findings that a ticket stores of a red change.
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

/// What a change faces, besides the sensors.
pub(super) struct Trial<'a> {
    pub checks: &'a [Check<'a>],
    /// Unset for a change that goes no further whatever the checks would say.
    pub runs_checks: bool,
    pub defence: Defence<'a>,
}

impl<'f> Run<'f> {
    /// A change that its station's gates passed is cleared. Any other faces every gate now.
    pub(super) fn clear_for_signing(&mut self, change: Change) -> Result<Result<Cleared, Failure>> {
        let may_go_on =
            |gate: &GateResult| matches!(gate.status, GateStatus::Passed | GateStatus::Excused);
        if self.gated(&change).is_some_and(|gated| gated.gates.iter().all(may_go_on)) {
            return Ok(Ok(Cleared(change)));
        }
        let rules = self.rules_of_change()?;
        self.clear(&rules, change, Defence::Person)
    }

    /// Puts a change through every sensor and every check of these rules.
    pub(super) fn clear(
        &mut self,
        rules: &Rules,
        change: Change,
        defence: Defence<'_>,
    ) -> Result<Result<Cleared, Failure>> {
        let trial = Trial { checks: &all_checks(rules), runs_checks: true, defence };
        Ok(self.gate(rules, &change, &trial, Vec::new())?.map_or(Ok(Cleared(change)), Err))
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
        trial: &Trial<'_>,
        mut findings: Vec<Finding>,
    ) -> Result<Option<Failure>> {
        findings.extend(self.sense(rules, change)?);
        self.excuse(&mut findings, trial.defence)?;
        let mut failure = explain::findings_failure(&findings);
        let mut gates: Vec<GateResult> =
            Sensor::ALL.iter().map(|sensor| sensor_result(sensor, &findings)).collect();
        let mut passed_checks =
            self.gated(change).map(|old| old.passed_checks.clone()).unwrap_or_default();

        let mut ground = None;
        for check in trial.checks {
            // What a check says about an artifact cannot be remembered by tree.
            let known = passed_checks.get(check.name).filter(|_| check.artifact.is_none());
            let (status, millis) = match known {
                Some(millis) => (GateStatus::Passed, *millis),
                None if failure.is_some() || !trial.runs_checks => (GateStatus::NotRun, 0),
                None => {
                    let warm = ground.take().map_or_else(|| self.ground(rules, change), Ok)?;
                    let started = Instant::now();
                    failure = match ground.insert(warm) {
                        Ok(warm) => self.check(warm, rules, change, check)?,
                        Err(failure) => Some(failure.clone()),
                    };
                    findings.extend(
                        failure
                            .iter()
                            .map(|red| Finding::about("check-failed", check.name, &red.summary)),
                    );
                    let status =
                        if failure.is_some() { GateStatus::Failed } else { GateStatus::Passed };
                    (status, u64::try_from(started.elapsed().as_millis()).unwrap_or(u64::MAX))
                }
            };
            if status == GateStatus::Passed && check.artifact.is_none() {
                passed_checks.insert(check.name.to_owned(), millis);
            }
            gates.push(check_result(check.name, status, millis));
        }
        let earlier = passed_checks
            .iter()
            .filter(|(name, _)| trial.checks.iter().all(|check| check.name != *name));
        gates.extend(earlier.map(|(name, millis)| check_result(name, GateStatus::Passed, *millis)));

        if let Some(failure) = &failure {
            findings.truncate(MOST_FINDINGS);
            self.note(EventKind::Red, failure.summary.clone());
        }
        let (base, tree) = (change.base.clone(), change.tree.clone());
        self.ticket.gated = Some(Gated { base, tree, gates, findings, passed_checks });
        Ok(failure)
    }

    fn sense(&self, rules: &Rules, change: &Change) -> Result<Vec<Finding>> {
        let (repo, scope) = (&self.factory.repo, self.scope(rules, &self.line.stations)?);
        let comparison = repo.compare(&rules.tree, Head::Tree(&change.tree))?;
        let Rules { tree, pipeline, limits, .. } = rules;
        let policy =
            Policy { files: comparison.diff().base, tree, pipeline, limits, scope: &scope };
        let mut report = andon_sensors::scan(repo, comparison.diff(), &policy)?;
        andon_sensors::bind(comparison.diff(), &mut report.findings)?;
        let unread = report
            .not_understood
            .iter()
            .map(|text| Finding::about("not-understood", text, text).noted());
        Ok(report.findings.into_iter().chain(unread).collect())
    }

    /// Where a change's checks run. One that alters what `setup` reads gets a `setup` of its own,
    /// or it would be judged with the base's dependencies.
    fn ground(&mut self, rules: &Rules, change: &Change) -> Result<Result<Rc<Warm<'f>>, Failure>> {
        let (shared, sandbox) = (self.warm(rules, false)?, &self.factory.sandbox);
        if !sandbox.changes_setup(&rules.pipeline, &rules.tree, &change.tree)? {
            return Ok(Ok(shared));
        }
        let recipe = Recipe { commit: &change.commit, is_private: true, ..rules.recipe(false) };
        let warmed = sandbox.warm(&recipe, &self.watch)?;
        self.refuse_if_stopped()?;
        Ok(match warmed {
            Warmed::Ready(warm) | Warmed::Red { warm, .. } => Ok(Rc::new(warm)),
            Warmed::NoSetup(result) => {
                Err(explain::job_failure("on this change, `setup`", &result))
            }
        })
    }

    fn check(
        &self,
        warm: &Warm<'_>,
        rules: &Rules,
        change: &Change,
        check: &Check<'_>,
    ) -> Result<Option<Failure>> {
        let mut inputs = BTreeMap::new();
        if let Some(name) = check.artifact.filter(|name| !self.line.in_tree(name)) {
            inputs.insert(name.to_owned(), self.artifact(name)?);
        }
        let task = Task::Script(check.run.to_owned());
        let job = Job::on_base(self.ticket.id.as_str(), warm.commit(), task, rules.limits);
        self.watch.begin(&format!("check `{}`", check.name));
        let result =
            warm.run(&Job { commit: change.commit.clone(), inputs, ..job }, &self.watch)?;
        self.refuse_if_stopped()?;
        Ok((!result.succeeded())
            .then(|| explain::job_failure(&format!("the check `{}`", check.name), &result)))
    }
}

fn sensor_result(sensor: &Sensor, findings: &[Finding]) -> GateResult {
    let own = findings.iter().filter(|finding| finding.stops() && sensor.reports(&finding.kind));
    let status = match own.map(|finding| finding.reason.is_some()).min() {
        None => GateStatus::Passed,
        Some(true) => GateStatus::Excused,
        Some(false) => GateStatus::Failed,
    };
    GateResult { name: sensor.name.to_owned(), status, millis: 0 }
}

fn check_result(name: &str, status: GateStatus, millis: u64) -> GateResult {
    GateResult { name: format!("check {name}"), status, millis }
}
