//! What a station's job is given: its task, its agent and the artifacts that it lists.

use std::collections::BTreeMap;

use andon_core::config::{Agent, Limits, PIPELINE_PATH};
use andon_core::job::{Job, Task, VERDICT_FILE};
use andon_core::line::{Kind, Station};
use andon_core::problem::Problem;
use anyhow::Result;

use super::Run;
use crate::Rules;
use crate::prompt::Briefing;

/// Among a job's inputs. No artifact can have this name.
const TICKET_FILE: &str = "ticket.md";

impl Run<'_> {
    /// The station's job. For an agent, also the name under which it is paused.
    pub(super) fn job(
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
                let paused_as = agent.provider().map_or_else(
                    || format!("agent {name} of {}", self.factory.name),
                    str::to_owned,
                );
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

    pub(super) fn artifact_so_far(&self, name: &str) -> Result<Vec<u8>> {
        self.ticket
            .artifacts
            .get(name)
            .map_or(Ok(Vec::new()), |id| self.factory.home.store.artifact(id))
    }
}
