//! The operator's commands: the cord, grants, garbage and schemas.

use andon_core::config::{Grant, Operator, Pipeline, ProviderTool, Size};
use andon_core::line::LineFile;
use andon_core::problem::Problem;
use andon_detect::Machine;
use andon_git::Repo;
use andon_sandbox::disk_usage;
use anyhow::Result;
use schemars::schema_for;
use serde_json::json;

use super::{Context, home};
use crate::print::{self, DIM, PLAIN, Page};
use crate::{Exit, args};

/// Needs no repository and no valid config: the cord must always work.
pub fn stop(context: &Context, reason: Option<&str>) -> Result<Exit> {
    let quiet = home(&context.folder)?.stop(reason.unwrap_or("somebody pulled the cord"))?;
    context.answer(&json!({"stopped": true, "runs_ended": quiet}), |page| {
        let runs = if quiet { "no job is running" } else { "a job has not ended yet" };
        page.line(PLAIN, format!("stopped: {runs}. None starts until `andon resume`"));
    });
    Ok(Exit::Passed)
}

pub fn resume(context: &Context) -> Result<Exit> {
    home(&context.folder)?.resume()?;
    context.answer(&json!({"stopped": false}), |page| {
        page.line(PLAIN, "jobs may start again. `andon status` lists the tickets to go on with");
    });
    Ok(Exit::Passed)
}

pub fn grant(context: &Context, args: args::Grant) -> Result<Exit> {
    let factory = context.factory()?;
    let machine = Machine::new(&factory.home.env);
    let mut more = Grant {
        hosts: args.host.into_iter().collect(),
        private_hosts: args.private_host.into_iter().collect(),
        ..Grant::default()
    };
    for tool in &args.tool {
        machine
            .which(tool)
            .ok_or_else(|| Problem::usage(format!("`{tool}` is not on your PATH")))?;
        more.extend(machine.toolchains(std::slice::from_ref(tool)));
    }
    for mount in args.mount {
        let path = std::path::absolute(context.folder.join(&mount))?;
        if !path.exists() || path.parent().is_none() {
            return Err(Problem::usage(format!(
                "{} is not a folder or file that can be mounted",
                mount.display()
            ))
            .into());
        }
        more.mounts.insert(path);
    }
    more.provider_tools.extend(args.provider_tool.iter().map(|tool| match tool {
        args::ProviderTool::Web => ProviderTool::Web,
        args::ProviderTool::Mcp => ProviderTool::Mcp,
    }));
    factory.home.add_grant(&factory.name, more)?;
    let grant = factory.home.grant(&factory.name)?;
    context.answer(&grant, |page| {
        describe_grant(page, &grant);
        page.line(
            DIM,
            format!(
                "To take something back, edit {}",
                factory.home.grant_file(&factory.name).display()
            ),
        );
    });
    Ok(Exit::Passed)
}

pub fn describe_grant(page: &mut Page, grant: &Grant) {
    let rows: [(&str, Vec<String>); 6] = [
        ("hosts", grant.hosts.iter().map(ToString::to_string).collect()),
        ("private hosts", grant.private_hosts.iter().map(ToString::to_string).collect()),
        ("read-only", grant.mounts.iter().map(|path| path.display().to_string()).collect()),
        ("variables", grant.env.iter().map(|(name, value)| format!("{name}={value}")).collect()),
        ("home files", grant.home_files.keys().cloned().collect()),
        (
            "provider tools",
            grant.provider_tools.iter().map(|tool| format!("{tool:?}").to_lowercase()).collect(),
        ),
    ];
    if rows.iter().all(|(_, items)| items.is_empty()) {
        page.line(PLAIN, "Jobs here see the system's own programs, and are granted nothing else.");
    }
    for (label, items) in rows.iter().filter(|(_, items)| !items.is_empty()) {
        page.put(DIM, format!("  {label:16}")).hanging(18, PLAIN, &items.join("\n"));
    }
}

pub fn gc(context: &Context, everything: bool) -> Result<Exit> {
    let home = home(&context.folder)?;
    let before = disk_usage(home.state_dir());
    if Repo::discover(&context.folder).is_ok() {
        context.factory()?.collect_garbage(everything)?;
    } else {
        home.collect_garbage(everything)?;
    }
    let used = disk_usage(home.state_dir());
    let freed = before.saturating_sub(used);
    context.answer(&json!({"freed": freed, "used": used}), |page| {
        page.line(
            PLAIN,
            format!("freed {}; {} holds {}", Size(freed), home.state_dir().display(), Size(used)),
        );
    });
    Ok(Exit::Passed)
}

pub fn schema(file: args::SchemaOf) -> Exit {
    print::json(&match file {
        args::SchemaOf::Pipeline => schema_for!(Pipeline),
        args::SchemaOf::Line => schema_for!(LineFile),
        args::SchemaOf::Config => schema_for!(Operator),
        args::SchemaOf::Grant => schema_for!(Grant),
    });
    Exit::Passed
}
