//! A station that runs a job: an agent's attempt, or a command.

use andon_core::decide::{Fact, goes_on};
use andon_core::job::{Ending, Executor, Watcher};
use andon_core::line::Station;
use andon_core::problem::Problem;
use andon_core::text::{clip, headline};
use andon_core::ticket::{Change, Finished, State};
use andon_core::verdict::{Outcome, PASS, Verdict};
use andon_sensors::mask;
use andon_store::EventKind;
use anyhow::Result;

use super::excuses::Defence;
use super::gates::{Trial, checks_of};
use super::pauses::outage;
use super::{Run, halted};
use crate::{Rules, explain};

impl Run<'_> {
    /// Runs the station's job and then its gates. A job that finished before a crash is not run again.
    pub(super) fn attempt(&mut self) -> Result<Fact> {
        let station = self.station().clone();
        if self.ticket.ungated.is_none() && self.line.writes_tree(&station) {
            self.salvage()?;
            self.rebase()?;
        }
        let rules = self.rules_of_change()?;
        let checks = checks_of(&station.gates, &rules)?;
        let Finished { verdict, breaches } = match self.ticket.ungated.clone() {
            Some(finished) => finished,
            None => match self.run_job(
                &station,
                &rules,
                checks.iter().map(|check| check.name).collect(),
            )? {
                Ok(finished) => finished,
                Err(halt) => return Ok(halt),
            },
        };

        let is_empty =
            self.line.writes_tree(&station) && self.ticket.change.is_none() && breaches.is_empty();
        let verdict = verdict.map(|verdict| {
            if is_empty && verdict.result == PASS { self.nothing_changed() } else { verdict }
        });
        let goes_on = verdict
            .as_ref()
            .is_ok_and(|verdict| goes_on(&self.line, self.ticket.place.station, &verdict.result));
        let mut red = None;
        if self.line.writes_tree(&station) || (goes_on && !checks.is_empty()) {
            let unchanged = || Change {
                base: rules.commit.clone(),
                commit: rules.commit.clone(),
                tree: rules.tree.clone(),
            };
            let (change, undone) =
                (self.ticket.change.clone().unwrap_or_else(unchanged), !breaches.is_empty());
            let is_last =
                self.attempt_number(&station) >= station.attempt_limit(rules.limits.attempts.get());
            let defence = Defence::Agent { verdict: verdict.as_ref().ok(), is_last };
            red = self.gate(
                &rules,
                &change,
                &Trial { checks: &checks, runs_checks: goes_on, defence },
                breaches,
            )?;
            if let Some(red) = red.as_mut().filter(|_| undone) {
                red.detail.push_str(
                    "\n\nYour edits to those paths were undone. The rest of your work was kept.",
                );
            }
        }
        self.ticket.ungated = None;
        Ok(match verdict {
            Ok(verdict) => {
                if station.routes.contains_key(&verdict.result) {
                    let said =
                        format!("`{}` says {}: {}", station.name, verdict.result, verdict.reason);
                    self.note(EventKind::Step, headline(said.trim_end_matches([':', ' ']), 300));
                }
                self.ticket.verdicts.insert(station.name.clone(), verdict.clone());
                Fact::Reported { verdict, red }
            }
            Err(failure) => {
                self.note(EventKind::Red, failure.summary.clone());
                Fact::Failed(failure)
            }
        })
    }

    fn attempt_number(&self, station: &Station) -> u32 {
        self.ticket.place.entries.get(&station.name).copied().unwrap_or(1)
    }

    fn nothing_changed(&self) -> Verdict {
        let said = match self.ticket.claim.trim() {
            "" => String::new(),
            claim => format!(". The agent said: {}", clip(claim, 1000)),
        };
        Verdict::new(
            Outcome::Flawed.word(),
            format!("the diff is empty: `{}` changed nothing{said}", self.station().name),
        )
    }

    /// Records what the job left, before any gate runs. `Err` is a job that could not finish.
    fn run_job(
        &mut self,
        station: &Station,
        rules: &Rules,
        checks: Vec<&str>,
    ) -> Result<Result<Finished, Fact>> {
        let (job, agent) = self.job(station, rules, checks)?;
        let warm = self.warm(rules, agent.is_some())?;
        self.refuse_if_stopped()?;
        self.watch.enforce(self.factory, &job.limits);
        self.watch.begin(&match &agent {
            Some(_) => {
                let attempt = self.attempt_number(station);
                format!(
                    "{}, attempt {attempt} of {}",
                    station.name,
                    station.attempt_limit(rules.limits.attempts.get())
                )
            }
            None => station.name.clone(),
        });
        let result = warm.run(&job, &self.watch)?;

        let before = self.ticket.change.clone();
        let breaches = result
            .tree
            .as_ref()
            .map(|tree| self.keep(rules, tree))
            .transpose()?
            .unwrap_or_default();
        let is_idle =
            before == self.ticket.change && breaches.is_empty() && result.outputs.is_empty();
        let outage = agent.as_deref().and_then(|agent| outage(&result, agent, is_idle));
        let counts = agent.is_some()
            && outage.is_none()
            && result.ending != Ending::Stopped
            && !(is_idle && explain::cannot_run(&result));
        self.ticket.run.attempts += u32::from(counts);
        let end = match (&result.ending, outage) {
            (Ending::Stopped, _) => Err(anyhow::anyhow!("stopped")),
            (Ending::Capped(cap), _) => Ok(Err(halted(Outcome::Manual, self.capped(cap)))),
            (_, Some(outage)) => Err(self.pause(&outage, agent.as_deref())?.into()),
            _ if is_idle && explain::cannot_run(&result) => Err(explain::trouble(
                &format!("`{}` cannot run: it", station.name),
                &result,
                "mend its command, and commit it",
            )
            .into()),
            _ => {
                if job.returns_tree {
                    self.ticket.claim = mask(&clip(result.message.trim(), 8000));
                }
                let finished = Finished { verdict: self.take_outputs(station, &result)?, breaches };
                Ok(Ok(self.ticket.ungated.insert(finished).clone()))
            }
        };
        self.record(State::Running)?;
        self.factory.sandbox.release(&job.owner)?;
        end
    }

    fn capped(&self, cap: &str) -> String {
        let hint = if cap.contains("_per_day") {
            format!(
                "wait for the next UTC day, or raise the cap in {}",
                self.factory.home.config_file().display()
            )
        } else if cap.contains("usd") {
            "each run has a budget of its own, and `--usd DOLLARS` gives the next a higher cap"
                .to_owned()
        } else {
            "each run has a budget of its own, which `limits` in factory/pipeline.yml can raise"
                .to_owned()
        };
        Problem::blocked(format!("the run reached {cap}. Its edits so far are kept"))
            .hint(hint)
            .to_string()
    }
}
