//! Proves, by running them, that the sandbox, the agents and the checks work on the base commit.

use std::path::Path;

use andon_core::config::{Agent, Limits, Span};
use andon_core::id::{TicketId, TreeId};
use andon_core::job::{Executor, Job, JobResult, Task, Tool, Watcher};
use andon_core::problem::{Cause, Problem};
use andon_core::text::count;
use andon_core::usage::Usd;
use andon_detect::Files;
use andon_git::{Kind, Repo};
use andon_sandbox::Warm;
use anyhow::Result;
use serde::Serialize;

use crate::watch::Watch;
use crate::{Factory, Rules, explain};

/// Run inside. Each line fails if a wall is missing.
const WALLS: &str = r#"
test "$(tr -d '\0' </proc/1/cmdline)" = /andon/init || { echo "no PID namespace of its own"; exit 1; }
grep -q '^Seccomp:[[:space:]]*2' /proc/self/status || { echo "no seccomp filter"; exit 1; }
grep -q '^CapEff:[[:space:]]*0*$' /proc/self/status || { echo "it has capabilities"; exit 1; }
test "$(grep -vc '^lo\|^Iface' /proc/net/route)" = 0 || { echo "it has a route to a network"; exit 1; }
if touch /usr/.andon 2>/dev/null; then echo "/usr can be written"; exit 1; fi
"#;
const AGENT_PROMPT: &str =
    "This is a connection test. Use no tool, and answer with the one word: ready\n";
/// No language reads this as a program.
const GARBAGE: &[u8] = b")]} andon doctor broke this file on purpose \" ' {[(\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    Warning,
    Failed,
    /// It failed because a file that the user wrote is wrong.
    Misconfigured,
}

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    pub subject: String,
    pub health: Health,
    pub detail: String,
}

/// The committed files of a repository, as project detection reads them.
pub struct Committed<'a> {
    repo: &'a Repo,
    tree: TreeId,
    paths: Vec<String>,
}

impl Files for Committed<'_> {
    fn paths(&self) -> &[String] {
        &self.paths
    }

    fn read(&self, path: &str) -> Option<String> {
        Some(String::from_utf8_lossy(&self.repo.read(&self.tree, path).ok()??).into_owned())
    }
}

impl Factory {
    pub fn committed(&self, tree: &TreeId) -> Result<Committed<'_>> {
        let paths = self
            .repo
            .changed_files(None, tree)?
            .iter()
            .map(|file| file.name().into_owned())
            .collect();
        Ok(Committed { repo: &self.repo, tree: tree.clone(), paths })
    }

    /// Runs `setup` if the base is not warm yet. The output goes to the log of `name`.
    pub fn try_setup(&self, rules: &Rules, name: &TicketId) -> Result<()> {
        self.refuse_if_stopped()?;
        let warmed = self.sandbox.warm(&rules.recipe(false), &self.own_watch(name)?)?;
        Ok(explain::usable(warmed, &rules.branch, true).map(drop)?)
    }

    /// For jobs that belong to no ticket. Each use starts a new log and a new budget.
    fn own_watch(&self, name: &TicketId) -> Result<Watch> {
        andon_sandbox::remove(&self.home.log_file(name))?;
        andon_sandbox::remove(&self.home.transcript_file(name))?;
        Watch::new(self, name, fastrand::u32(..))
    }

    /// Examines one thing after another, and stops where the rest could not be tested.
    pub fn doctor(
        &self,
        branch: &str,
        call_agents: bool,
        report: &mut dyn FnMut(Diagnosis),
    ) -> Result<()> {
        let mut doctor =
            Doctor { factory: self, watch: self.own_watch(&TicketId::new("doctor"))?, report };
        let sandbox = doctor.examine("sandbox", Doctor::sandbox);
        let rules = doctor.examine("config", |doctor| doctor.config(branch));
        let Some(((), rules)) = sandbox.zip(rules) else { return Ok(()) };
        let Some(warm) = doctor.examine("setup", |doctor| doctor.base(&rules, false)) else {
            return Ok(());
        };
        doctor.examine("isolation", |doctor| doctor.walls(&rules, &warm));
        for (name, agent) in &rules.pipeline.agents {
            doctor.examine(&format!("agent {name}"), |doctor| {
                doctor.agent(&rules, &warm, agent, call_agents)
            });
        }
        if let Some(warm) = doctor.examine("checks", |doctor| doctor.base(&rules, true)) {
            doctor.examine("checks can fail", |doctor| doctor.break_source(&rules, &warm));
        }
        Ok(())
    }
}

struct Doctor<'f, 'r> {
    factory: &'f Factory,
    watch: Watch,
    report: &'r mut dyn FnMut(Diagnosis),
}

/// What an examination gives to later ones, and what it has to say.
type Found<T> = Result<(T, Health, String)>;

impl<'f> Doctor<'f, '_> {
    fn examine<T>(
        &mut self,
        subject: &str,
        examination: impl FnOnce(&Self) -> Found<T>,
    ) -> Option<T> {
        let (value, health, detail) =
            match self.factory.refuse_if_stopped().and_then(|()| examination(self)) {
                Ok((value, health, detail)) => (Some(value), health, detail),
                Err(error) if Cause::of(&error) == Cause::Usage => {
                    (None, Health::Misconfigured, format!("{error:#}"))
                }
                Err(error) => (None, Health::Failed, format!("{error:#}")),
            };
        (self.report)(Diagnosis { subject: subject.to_owned(), health, detail });
        value
    }

    fn sandbox(&self) -> Found<()> {
        let abilities = self.factory.sandbox.abilities(true)?;
        let layers = abilities.no_overlays.as_ref().map_or_else(
            || "overlay layers".to_owned(),
            |why| format!("plain copies, which are slower than overlays ({why}; overlays need bubblewrap 0.11 and Linux 5.11)"),
        );
        let memory = if abilities.limits_memory {
            "so does memory"
        } else {
            "memory has none, since this user may not make a cgroup"
        };
        let health = if abilities.no_overlays.is_none() && abilities.limits_memory {
            Health::Ok
        } else {
            Health::Warning
        };
        Ok((
            (),
            health,
            format!(
                "bubblewrap with {layers}. Time, output, processes and disk have limits; {memory}"
            ),
        ))
    }

    fn config(&self, branch: &str) -> Found<Rules> {
        let rules = self.factory.rules(branch)?;
        rules.pipeline.ready_for_tickets()?;
        let source = self.factory.lines_at(&rules.tree);
        let names = source.names()?;
        names.iter().try_for_each(|name| source.line(name).map(drop))?;
        let lowered = rules.limits.lowered(&rules.pipeline.limits).into_iter();
        let mut warnings: Vec<String> =
            lowered.map(|(key, cap)| format!("\nthe operator caps `{key}` at {cap}")).collect();
        let listing =
            self.factory.repo.list_uncommitted(false).and_then(|(_listing, files)| files.wait());
        let uncommitted =
            listing.unwrap_or_default().into_iter().filter(|file| file.starts_with("factory/"));
        warnings.extend(
            uncommitted.map(|file| {
                format!("\n{file} has edits that are not committed, and so do not count")
            }),
        );
        let detail = format!(
            "`{branch}` at {}, with {}{}",
            rules.commit.short(),
            count(names.len(), "line"),
            warnings.concat()
        );
        Ok((rules, if warnings.is_empty() { Health::Ok } else { Health::Warning }, detail))
    }

    fn base(&self, rules: &Rules, checked: bool) -> Found<Warm<'f>> {
        let warm = explain::usable(
            self.factory.sandbox.warm(&rules.recipe(checked), &self.watch)?,
            &rules.branch,
            false,
        )?;
        let detail = match &rules.pipeline.setup {
            _ if checked => {
                format!("{} green on the base", count(rules.pipeline.checks.len(), "check"))
            }
            Some(_) => "passes, and the base is warm".to_owned(),
            None => "none is configured".to_owned(),
        };
        Ok((warm, Health::Ok, detail))
    }

    fn run(&self, title: &str, warm: &Warm<'_>, job: &Job) -> Result<JobResult> {
        self.watch.begin(title);
        let result = warm.run(job, &self.watch)?;
        anyhow::ensure!(!self.watch.wants_stop(), "stopped");
        Ok(result)
    }

    fn walls(&self, rules: &Rules, warm: &Warm<'_>) -> Found<()> {
        let result = self.run("isolation", warm, &job(rules, Task::Script(WALLS.to_owned())))?;
        if !result.succeeded() {
            return Err(explain::trouble(
                "a test of the walls",
                &result,
                "run no agent here until this passes",
            )
            .into());
        }
        Ok((
            (),
            Health::Ok,
            "own processes, seccomp, no capabilities, no network, read-only system".to_owned(),
        ))
    }

    fn agent(&self, rules: &Rules, warm: &Warm<'_>, agent: &Agent, call: bool) -> Found<()> {
        self.factory.sandbox.check_agent(agent, &Tool::USUAL)?;
        if !call {
            return Ok(((), Health::Warning, format!("{agent} was not started")));
        }
        let usd_per_run = rules.limits.usd_per_run.min(Usd::dollars(1));
        let limits = Limits {
            usd_per_run,
            attempt_time: rules.limits.attempt_time.min(Span::minutes(3)),
            ..rules.limits
        };
        self.watch.enforce(self.factory, &limits);
        let task = Task::Agent {
            agent: agent.clone(),
            tools: Tool::USUAL.to_vec(),
            prompt: AGENT_PROMPT.to_owned(),
        };
        let result =
            self.run(&format!("agent {agent}"), warm, &Job { limits, ..job(rules, task) })?;
        if !result.succeeded() {
            return Err(explain::trouble(
                &agent.to_string(),
                &result,
                "check the agent's key, model and provider",
            )
            .into());
        }
        let (calls, used) = (count(result.used.turns, "model call"), result.used);
        Ok(((), Health::Ok, format!("{agent} ran in the sandbox and made {calls}, for {used}")))
    }

    /// A check that stays green on broken sources is testing some other copy of the code.
    fn break_source(&self, rules: &Rules, warm: &Warm<'_>) -> Found<()> {
        let repo = &self.factory.repo;
        let sources = andon_detect::source_to_break(&self.factory.committed(&rules.tree)?);
        if sources.is_empty() {
            return Ok((
                (),
                Health::Warning,
                "not tested: found no source file to break".to_owned(),
            ));
        }
        let mut editor = repo.edit(&rules.tree)?;
        sources.iter().try_for_each(|path| editor.put(Path::new(path), Kind::File, GARBAGE))?;
        let commit =
            repo.commit(&editor.finish()?, &rules.commit, "Break the source, to see a check fail")?;
        let (mut red, mut green) = (Vec::new(), Vec::new());
        for (name, check) in &rules.pipeline.checks {
            let job = Job { commit: commit.clone(), ..job(rules, Task::Script(check.run.clone())) };
            let passed =
                self.run(&format!("check `{name}` on broken source"), warm, &job)?.succeeded();
            if passed { &mut green } else { &mut red }.push(format!("`{name}`"));
        }
        let broken = sources.join(", ");
        if red.is_empty() {
            return Err(Problem::blocked(format!("every check stays green with {broken} broken"))
                .hint("the checks may test an installed copy: have `setup` link the work tree (`pip install -e .`), or build in the check")
                .into());
        }
        let detail = format!("with {broken} broken, red: {}", red.join(", "));
        Ok(if green.is_empty() {
            ((), Health::Ok, detail)
        } else {
            ((), Health::Warning, format!("{detail}; still green: {}", green.join(", ")))
        })
    }
}

fn job(rules: &Rules, task: Task) -> Job {
    Job::on_base(&format!("doctor-{:08x}", fastrand::u32(..)), &rules.commit, task, rules.limits)
}
