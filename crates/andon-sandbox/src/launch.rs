//! Turns a job's task into a running sandbox with its broker, and reads back what it left.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use andon_agents::{Endpoint, Launch};
use andon_broker::{Policy, Session, Summary, Upstream};
use andon_core::config::{Agent, ProviderTool, Size, Span};
use andon_core::job::{Ending, IN, Job, JobResult, Task, Tool, WORK, Watcher};
use andon_core::problem::Problem;
use andon_git::Kind;
use anyhow::Result;

use crate::Sandbox;
use crate::jail::{self, Attendant, Jail, Mount, Stream};
use crate::layers::Mode;
use crate::layers::files::{Writer, disk_usage, read_regular, unlock};
use crate::output::Output;
use crate::view::View;
use crate::workspace::{HISTORY, Workspace};

/// The largest verdict or file artifact.
const LARGEST_OUTPUT: Size = Size::megabytes(10);

/// What lies under a job's own folder.
pub(crate) struct Ground<'a> {
    /// Empty where the job's folder holds whole trees.
    pub lowers: Vec<PathBuf>,
    pub history: PathBuf,
    /// The repository's own variables.
    pub env: &'a BTreeMap<String, String>,
    /// Fills the job's git folder.
    pub fill_git: &'a dyn Fn() -> Result<()>,
}

/// A task, worked out for this machine.
struct Plan {
    view: View,
    launch: Launch,
    providers: Vec<Upstream>,
}

impl Sandbox {
    /// Says why an agent could not start, without starting it.
    pub fn check_agent(&self, agent: &Agent, tools: &[Tool]) -> Result<(), Problem> {
        self.plan_agent(agent, tools).map(drop)
    }

    fn plan_agent(&self, agent: &Agent, tools: &[Tool]) -> Result<Plan, Problem> {
        let mut view = self.view.clone();
        if let Agent::Cli { cli, .. } = agent {
            let program = cli.program();
            view.grant.extend(self.machine.install_of(program).ok_or_else(|| {
                Problem::blocked(format!("the agent `{program}` is not on the PATH"))
                    .hint("install it, or name another under `agents` in factory/pipeline.yml")
            })?);
        }
        if tools.contains(&Tool::Web) && !view.grant.provider_tools.contains(&ProviderTool::Web) {
            return Err(Problem::blocked(
                "the station asks for web tools, which the operator has not granted",
            )
            .hint("grant them with `andon admin grant --provider-tool web`"));
        }
        let providers = match agent.provider() {
            Some(name) => vec![self.providers.get(name)?],
            None => self.providers.usable(),
        };
        let endpoint =
            |provider: &Upstream| Endpoint { name: provider.name.clone(), api: provider.api };
        let launch = andon_agents::launch(
            agent,
            tools,
            &providers.iter().map(endpoint).collect::<Vec<_>>(),
        )?;
        Ok(Plan { view, launch, providers })
    }

    fn plan_program(&self, argv: &[&str]) -> Plan {
        let argv = argv.iter().map(ToString::to_string).collect();
        let launch =
            Launch { argv, env: BTreeMap::new(), home_files: BTreeMap::new(), masks: Vec::new() };
        Plan { view: self.view.clone(), launch, providers: Vec::new() }
    }

    /// Runs a job in a folder that holds its work tree and git folder. The result has no tree.
    pub(crate) fn launch(
        &self,
        job: &Job,
        workspace: &Workspace,
        ground: &Ground<'_>,
        watcher: &dyn Watcher,
    ) -> Result<JobResult> {
        let (plan, agent, input, time) = match &job.task {
            Task::Script(script) => {
                (self.plan_program(&["/bin/sh", "-ec", script]), None, "", job.limits.check_time)
            }
            Task::Agent { agent, tools, prompt } => (
                self.plan_agent(agent, tools)?,
                Some(agent),
                prompt.as_str(),
                job.limits.attempt_time,
            ),
        };
        let jail =
            Jail { stdin: Some(input), time, ..self.furnish(job, &plan, workspace, ground)? };
        let mut attendant = self.attendant(job, plan, watcher, agent);
        let ending = attendant.run(&jail)?;
        let summary = attendant.session.map(Session::finish).unwrap_or_default();
        let (printed, said) = attendant.output.finish();
        let (message, failure) = said.map(|said| (said.message, said.failure)).unwrap_or_default();
        let ending = blame(ending, failure.is_some(), &summary);
        let mut result = JobResult {
            printed,
            message,
            failure,
            used: summary.used,
            outage: summary.outage,
            refused_hosts: summary.refused_hosts,
            ..JobResult::ended(ending)
        };
        read_outputs(job, &workspace.dir.join("out"), &mut result)?;
        Ok(result)
    }

    /// Gives this terminal a shell where the job would run, and returns its exit code.
    pub(crate) fn launch_shell(
        &self,
        job: &Job,
        workspace: &Workspace,
        ground: &Ground<'_>,
        watcher: &dyn Watcher,
    ) -> Result<Ending> {
        let mut plan = self.plan_program(&[crate::view::shell()]);
        plan.launch.env.extend([
            ("TERM".into(), "xterm-256color".into()),
            ("PS1".into(), format!("{}:\\w$ ", job.owner)),
        ]);
        let jail = self.furnish(job, &plan, workspace, ground)?;
        let _terminal = jail::terminal::Settings::save();
        self.attendant(job, plan, watcher, None).run(&jail)
    }

    fn furnish<'a>(
        &self,
        job: &Job,
        plan: &Plan,
        workspace: &Workspace,
        ground: &'a Ground<'_>,
    ) -> Result<Jail<'a>> {
        let mut home = Writer::new(
            workspace.dir.join("home"),
            if ground.lowers.is_empty() { Mode::Copy } else { Mode::Overlay },
        );
        for (path, text) in plan.view.grant.home_files.iter().chain(&plan.launch.home_files) {
            home.create(Path::new(path), 0o600)?.write_all(text.as_bytes())?;
        }
        let mut mounts = plan.view.mounts();
        let mut inputs = Writer::new(workspace.dir.clone(), Mode::Copy);
        for (name, content) in &job.inputs {
            inputs.create(&Path::new("in").join(name), 0o644)?.write_all(content)?;
        }
        if !job.inputs.is_empty() {
            mounts.push(Mount::ReadOnlyAt { from: workspace.dir.join("in"), at: IN.into() });
        }
        mounts.extend(workspace.mounts(&ground.lowers)?);
        mounts.push(Mount::ReadOnlyAt { from: ground.history.clone(), at: HISTORY.into() });
        for mask in &plan.launch.masks {
            match self.repo.entry(&self.repo.tree_of(&job.commit)?, mask)?.map(|entry| entry.kind) {
                Some(Kind::Folder) => mounts.push(Mount::Blank(Path::new(WORK).join(mask))),
                Some(Kind::File | Kind::Executable) => {
                    mounts.push(Mount::Emptied(Path::new(WORK).join(mask)));
                }
                Some(Kind::Link) => {
                    let message = format!(
                        "`{mask}` is a link, so its plugins cannot be hidden from the agent"
                    );
                    return Err(Problem::blocked(message)
                        .hint("put the real thing there, or use another agent")
                        .into());
                }
                _ => {}
            }
        }
        let mut env = plan.view.env(ground.env);
        env.extend(plan.launch.env.clone());
        Ok(Jail {
            bwrap: self.bwrap()?,
            mounts,
            argv: plan.launch.argv.clone(),
            env,
            limits: job.limits,
            time: Span::days(1),
            dir: workspace.dir.clone(),
            disk_at_start: if ground.lowers.is_empty() { disk_usage(&workspace.dir) } else { 0 },
            meanwhile: ground.fill_git,
            stdin: None,
        })
    }

    fn attendant<'a>(
        &'a self,
        job: &Job,
        plan: Plan,
        watcher: &'a dyn Watcher,
        agent: Option<&Agent>,
    ) -> Attending<'a> {
        let mut grant = plan.view.grant;
        if !matches!(&job.task, Task::Agent { tools, .. } if tools.contains(&Tool::Web)) {
            grant.provider_tools.remove(&ProviderTool::Web);
        }
        let policy = Policy {
            providers: plan.providers,
            prices: self.prices.clone(),
            provider_tools: grant.provider_tools,
            hosts: grant.hosts,
            private_hosts: grant.private_hosts,
            ask: self.ask.clone(),
        };
        Attending {
            sandbox: self,
            policy,
            watcher,
            output: Output::new(watcher, agent),
            session: None,
        }
    }
}

/// An agent that fails after its provider did has not used an attempt.
fn blame(ending: Ending, says_failed: bool, summary: &Summary) -> Ending {
    let Ending::Exited(code) = ending else { return ending };
    let outage = summary.outage.clone().filter(|_| code != 0 || says_failed);
    summary.halt.clone().or(outage.map(Ending::ProviderFailed)).unwrap_or(ending)
}

fn read_outputs(job: &Job, out: &Path, result: &mut JobResult) -> Result<()> {
    unlock(out, &fs::symlink_metadata(out)?)?;
    for name in &job.outputs {
        let file = out.join(name);
        if let Some(content) = read_regular(&file, LARGEST_OUTPUT.0)? {
            result.outputs.insert(name.clone(), content);
        } else if file.symlink_metadata().is_ok() {
            result
                .left_behind
                .push(format!("$ANDON_OUT/{name} is not a plain file of at most {LARGEST_OUTPUT}"));
        }
    }
    Ok(())
}

struct Attending<'a> {
    sandbox: &'a Sandbox,
    policy: Policy,
    watcher: &'a dyn Watcher,
    output: Output<'a>,
    session: Option<Session>,
}

impl Attending<'_> {
    fn run(&mut self, jail: &Jail<'_>) -> Result<Ending> {
        // In this order, whoever pulls the cord either waits for this job or keeps it from starting.
        let _permit = self.watcher.permit()?;
        if self.watcher.wants_stop() { Ok(Ending::Stopped) } else { jail::run(jail, self) }
    }
}

impl Attendant for Attending<'_> {
    fn printed(&mut self, stream: Stream, bytes: &[u8]) {
        self.output.push(stream, bytes);
    }

    fn serve(&mut self, listener: TcpListener) -> Result<()> {
        self.session =
            Some(self.sandbox.broker.serve(listener, self.policy.clone(), self.watcher.meter())?);
        Ok(())
    }

    fn objection(&mut self) -> Option<Ending> {
        self.watcher
            .wants_stop()
            .then_some(Ending::Stopped)
            .or_else(|| self.session.as_ref()?.halt())
    }
}
