//! A station that runs a job: an agent's attempt, or a command.

use std::collections::BTreeMap;
use std::time::Duration;

use andon_core::config::{Agent, Limits, PIPELINE_PATH};
use andon_core::decide::{Fact, Failure, goes_on};
use andon_core::job::{Ending, Executor, Job, JobResult, Outage, Task, VERDICT_FILE, Watcher};
use andon_core::line::{Kind, Station};
use andon_core::problem::Problem;
use andon_core::text::{clip, headline};
use andon_core::ticket::{Change, Finished, State};
use andon_core::verdict::{Outcome, PASS, Verdict};
use andon_store::{EventKind, Hold, HoldOn};
use anyhow::Result;
use jiff::Timestamp;

use super::gates::checks_of;
use super::{Run, halted};
use crate::prompt::Briefing;
use crate::{Rules, explain};

/// Among a job's inputs. No artifact can have this name.
const TICKET_FILE: &str = "ticket.md";
/// How long a provider rests after an agent says that it has met its limit.
const NOTICE_PAUSE: Duration = Duration::from_mins(15);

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
            red = self.gate(&rules, &change, &checks, goes_on, breaches)?;
            if let Some(red) = red.as_mut().filter(|_| undone) {
                red.detail.push_str(
                    "\n\nYour edits to those paths were undone. The rest of your work was kept.",
                );
            }
        }
        self.ticket.ungated = None;
        Ok(match verdict {
            Ok(verdict) => Fact::Reported { verdict, red },
            Err(failure) => {
                self.note(EventKind::Red, failure.summary.clone());
                Fact::Failed(failure)
            }
        })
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
                let attempt = self.ticket.place.entries.get(&station.name).unwrap_or(&1);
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
                    self.ticket.claim = clip(result.message.trim(), 8000).into_owned();
                }
                let finished = Finished { verdict: self.take_outputs(station, &result)?, breaches };
                Ok(Ok(self.ticket.ungated.insert(finished).clone()))
            }
        };
        self.record(State::Running)?;
        self.factory.sandbox.release(&job.owner)?;
        end
    }

    /// The station's job. For an agent, also the name under which it is paused.
    fn job(
        &mut self,
        station: &Station,
        rules: &Rules,
        checks: Vec<&str>,
    ) -> Result<(Job, Option<String>)> {
        let listed = || station.reads.iter().chain(&station.writes);
        let change = self
            .ticket
            .change
            .as_ref()
            .filter(|_| listed().any(|artifact| self.line.in_tree(artifact)));
        let commit = change.map_or(&rules.commit, |change| &change.commit).clone();
        let mut inputs =
            BTreeMap::from([(TICKET_FILE.to_owned(), self.ticket.text.clone().into_bytes())]);
        for name in station.reads.iter().filter(|name| !self.line.in_tree(name)) {
            inputs.insert(name.clone(), self.artifact(name)?);
        }
        for name in &station.adds {
            inputs.insert(name.clone(), self.artifact_so_far(name)?);
        }
        let files = station.produces().filter(|name| !self.line.in_tree(name));
        let outputs = files.chain([VERDICT_FILE]).map(str::to_owned).collect();

        let (task, paused_as) = match &station.kind {
            Kind::Agent { skill } => {
                let (name, agent) = self.agent_for(station, rules)?;
                let paused_as = agent
                    .provider()
                    .map_or_else(|| format!("{}/{name}", self.factory.name), str::to_owned);
                self.refuse_if_paused(&paused_as)?;
                self.factory.sandbox.check_agent(agent, &station.tools)?;
                self.ticket.agents.insert(station.name.clone(), name.to_owned());
                let briefing = Briefing {
                    ticket: &self.ticket,
                    line: &self.line,
                    station,
                    rules,
                    skill: &self.factory.lines_at(&rules.tree).skill(skill)?,
                    instructions: self.factory.instructions(&rules.tree)?,
                    checks,
                    has_edits: commit != rules.commit,
                };
                (
                    Task::Agent {
                        agent: agent.clone(),
                        tools: station.tools.clone(),
                        prompt: briefing.prompt(),
                    },
                    Some(paused_as),
                )
            }
            Kind::Command { name } => {
                let missing = || {
                    Problem::blocked(format!("there is no command `{name}`"))
                        .hint(format!("add it under `commands` in {PIPELINE_PATH}"))
                };
                (
                    Task::Script(
                        rules.pipeline.commands.get(name).ok_or_else(missing)?.run.clone(),
                    ),
                    None,
                )
            }
            other => anyhow::bail!("`{other}` runs no job"),
        };
        let limits = Limits {
            usd_per_run: self.ticket.run.usd_cap.unwrap_or(rules.limits.usd_per_run),
            ..rules.limits
        };
        let job = Job::on_base(self.ticket.id.as_str(), &rules.commit, task, limits);
        Ok((
            Job { commit, inputs, outputs, returns_tree: self.line.writes_tree(station), ..job },
            paused_as,
        ))
    }

    fn agent_for<'a>(
        &self,
        station: &Station,
        rules: &'a Rules,
    ) -> Result<(&'a str, &'a Agent), Problem> {
        let agents = &rules.pipeline.agents;
        let avoided = station.unlike.as_ref().and_then(|other| self.ticket.agents.get(other));
        let found = if let Some(name) = &station.with {
            agents.get_key_value(name)
        } else {
            let usual = || {
                [&*station.name, "default"]
                    .into_iter()
                    .filter_map(|name| agents.get_key_value(name))
            };
            usual()
                .chain(avoided.iter().flat_map(|_| agents))
                .find(|(name, _)| Some(*name) != avoided)
                .or_else(|| usual().next())
        };
        found.map(|(name, agent)| (name.as_str(), agent)).ok_or_else(|| {
            let name = station.with.as_deref().unwrap_or("default");
            Problem::blocked(format!("{PIPELINE_PATH} has no agent `{name}`"))
                .suggest(name, agents.keys().map(String::as_str))
        })
    }

    /// The content of a file artifact that an earlier station must have written.
    pub(super) fn artifact(&self, name: &str) -> Result<Vec<u8>> {
        if !self.ticket.artifacts.contains_key(name) {
            return Err(
                Problem::blocked(format!("no station has written the artifact `{name}`")).into()
            );
        }
        self.artifact_so_far(name)
    }

    fn artifact_so_far(&self, name: &str) -> Result<Vec<u8>> {
        self.ticket
            .artifacts
            .get(name)
            .map_or(Ok(Vec::new()), |id| self.factory.home.store.artifact(id))
    }

    /// Stores the file artifacts of a job whose verdict counts, and returns that verdict.
    fn take_outputs(
        &mut self,
        station: &Station,
        result: &JobResult,
    ) -> Result<Result<Verdict, Failure>> {
        let verdict = verdict_of(station, result).and_then(|verdict| {
            let is_missing = |name: &&String| {
                verdict.result == PASS
                    && !self.line.in_tree(name)
                    && !result.outputs.contains_key(*name)
            };
            match station.writes.iter().find(is_missing) {
                Some(name) => Err(plain_failure(format!(
                    "`{}` did not write $ANDON_OUT/{name}",
                    station.name
                ))),
                None => Ok(verdict),
            }
        });
        for (name, written) in
            result.outputs.iter().filter(|(name, _)| verdict.is_ok() && *name != VERDICT_FILE)
        {
            let mut content =
                if station.adds.contains(name) { self.artifact_so_far(name)? } else { Vec::new() };
            content.extend(content.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
            content.extend(written);
            self.ticket
                .artifacts
                .insert(name.clone(), self.factory.home.store.put_artifact(&content)?);
        }
        Ok(verdict)
    }

    fn capped(&self, cap: &str) -> String {
        let hint = if cap.contains("_per_day") {
            format!(
                "wait for the next UTC day, or raise the cap in {}",
                self.factory.home.config_file().display()
            )
        } else {
            "each run has a budget of its own, and `--usd DOLLARS` gives the next a higher cap"
                .to_owned()
        };
        Problem::blocked(format!("the run reached {cap}. Its edits so far are kept"))
            .hint(hint)
            .to_string()
    }

    fn refuse_if_paused(&self, name: &str) -> Result<()> {
        match self.factory.home.store.hold(HoldOn::Provider(name))? {
            Some(hold) => Err(paused(name, &hold).into()),
            None => Ok(()),
        }
    }

    /// Rests the provider, and the agent that called it, and says why the run is blocked.
    fn pause(&self, outage: &Outage, agent: Option<&str>) -> Result<Problem> {
        let Some(pause) = outage.pause else {
            return Ok(Problem::blocked(format!(
                "the provider `{}` refused the call: {}",
                outage.provider, outage.reason
            ))
            .hint("check its key, then go on with `andon iterate`"));
        };
        let hold =
            Hold { reason: outage.reason.clone(), until: Timestamp::now().checked_add(pause).ok() };
        for name in agent.into_iter().chain([outage.provider.as_str()]) {
            self.factory.home.store.place_hold(HoldOn::Provider(name), &hold)?;
        }
        Ok(paused(&outage.provider, &hold))
    }
}

fn paused(provider: &str, hold: &Hold) -> Problem {
    Problem::blocked(format!("the provider `{provider}` is {hold}"))
        .hint("`andon resume` lifts the pause now")
}

/// Whether the job failed for want of a model. Some agents say so, and still exit 0.
fn outage(result: &JobResult, agent: &str, is_idle: bool) -> Option<Outage> {
    if let Ending::ProviderFailed(outage) = &result.ending {
        return Some(outage.clone());
    }
    let notice = || {
        let lines = [&result.message, &result.printed]
            .into_iter()
            .flat_map(|text| text.lines().rev().take(20));
        let line = lines
            .filter(|_| result.used.tokens() == 0)
            .find(|line| andon_agents::is_limit_notice(line))?;
        Some(Outage {
            provider: agent.to_owned(),
            reason: headline(line, 200),
            pause: Some(NOTICE_PAUSE),
        })
    };
    is_idle.then(|| result.outage.clone().or_else(notice)).flatten()
}

/// What the job has to say. No answer, or one that cannot be read, is never a pass.
fn verdict_of(station: &Station, result: &JobResult) -> Result<Verdict, Failure> {
    let is_agent = matches!(station.kind, Kind::Agent { .. });
    let written = result.outputs.get(VERDICT_FILE).map(|bytes| Verdict::parse(bytes));
    if !result.succeeded() {
        let gives_up = |verdict: &Verdict| {
            [Outcome::Manual, Outcome::Blocked].map(Outcome::word).contains(&&*verdict.result)
        };
        let failure = explain::job_failure(&format!("`{}`", station.name), result);
        let outcome = match (written, &result.ending) {
            (Some(Ok(verdict)), Ending::Exited(_)) if gives_up(&verdict) => return Ok(verdict),
            _ if is_agent => return Err(failure),
            (_, Ending::Exited(3)) => Outcome::Blocked,
            (_, Ending::Exited(4)) => Outcome::Manual,
            _ => Outcome::Flawed,
        };
        return Ok(Verdict::new(outcome.word(), clip(&failure.detail, 4000)));
    }
    if !result.left_behind.is_empty() {
        return Err(plain_failure(clip(&result.left_behind.join("; "), 2000).into_owned()));
    }
    match written {
        Some(Ok(verdict)) => Ok(verdict),
        Some(Err(error)) => Err(plain_failure(format!(
            "the verdict is not one JSON object with a `result`: {error}"
        ))),
        None if is_agent && !station.routes.is_empty() => Err(plain_failure(format!(
            "`{}` wrote no verdict to $ANDON_OUT/{VERDICT_FILE}",
            station.name
        ))),
        None => Ok(Verdict::pass()),
    }
}

fn plain_failure(text: String) -> Failure {
    Failure { summary: text.clone(), detail: text, signature: None }
}
