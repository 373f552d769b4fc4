//! `lines`: help in writing a line. These commands read the work tree, and start no job.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use andon_core::config::{Limits, LimitsFile, PIPELINE_PATH, Pipeline};
use andon_core::line::{CHECKS, Kind, Line, play};
use andon_core::problem::Problem;
use andon_engine::LineSource;
use andon_git::Repo;
use anyhow::Result;
use serde_json::json;

use super::Context;
use crate::Exit;
use crate::args::Lines;
use crate::built_in::BUILT_IN;
use crate::print::{BOLD, DIM, GREEN, PLAIN, RED};

pub fn lines(context: &Context, command: Lines) -> Result<Exit> {
    let root: Option<PathBuf> =
        Repo::discover(&context.folder).ok().and_then(|repo| Some(repo.work_dir()?.to_owned()));
    let root = root.as_ref().unwrap_or(&context.folder);
    let desk = Desk { context, root, source: LineSource::folder(BUILT_IN, root) };
    match command {
        Lines::List => desk.list()?,
        Lines::Show { name } => {
            let (_, text) = desk.load(&name)?;
            context.answer(&json!({"name": name, "text": text}), |page| {
                page.put(PLAIN, &text);
            });
        }
        Lines::Eject { name } => desk.eject(&name)?,
        Lines::Validate { lines } => desk.validate(lines)?,
        Lines::Test { line, script, expect } => {
            return desk.test(&line, &script, expect.as_deref());
        }
    }
    Ok(Exit::Passed)
}

struct Desk<'a> {
    context: &'a Context,
    root: &'a Path,
    source: LineSource<'a>,
}

impl Desk<'_> {
    /// A line by its name, or from a file.
    fn load(&self, name: &str) -> Result<(Line, String)> {
        if !name.contains(['/', '.']) {
            return self.source.line(name);
        }
        let file = self.context.folder.join(name);
        let bytes = fs::read(&file)
            .map_err(|error| Problem::usage(format!("cannot read {name}: {error}")))?;
        let line =
            Line::parse(&file.file_stem().unwrap_or_default().to_string_lossy(), name, &bytes)?;
        self.source.refuse_cycles(&line)?;
        Ok((line, andon_core::yaml::decode(name, &bytes)?))
    }

    fn pipeline(&self) -> Result<Pipeline> {
        let file = self.root.join(PIPELINE_PATH);
        Ok(if file.exists() { Pipeline::parse(&fs::read(file)?)? } else { Pipeline::default() })
    }

    fn list(&self) -> Result<()> {
        let (own, mut rows) = (self.source.own_names()?, Vec::new());
        for name in self.source.names()? {
            let (line, _) = self.source.line(&name)?;
            let origin = if own.contains(&name) {
                LineSource::line_path(&name)
            } else {
                "built in".to_owned()
            };
            let stations: Vec<String> =
                line.stations.into_iter().map(|station| station.name).collect();
            rows.push((name, origin, line.about, stations));
        }
        let listed: Vec<_> = rows.iter().map(|(name, origin, about, stations)| json!({"name": name, "origin": origin, "about": about, "stations": stations})).collect();
        self.context.answer(&json!({"lines": listed}), |page| {
            for (name, origin, about, stations) in &rows {
                page.put(BOLD, name)
                    .line(DIM, format!(" ({origin})"))
                    .indented(2, PLAIN, about)
                    .indented(2, DIM, &stations.join(" > "));
            }
        });
        Ok(())
    }

    fn eject(&self, name: &str) -> Result<()> {
        let Some((_, text)) = BUILT_IN.lines.iter().find(|(known, _)| *known == name) else {
            let problem = Problem::usage(format!("there is no built-in line `{name}`"));
            return Err(problem
                .suggest(name, BUILT_IN.lines.iter().map(|(known, _)| *known))
                .into());
        };
        let path = LineSource::line_path(name);
        if self.root.join(&path).exists() {
            return Err(Problem::usage(format!("{path} exists, and is not overwritten")).into());
        }
        let line = Line::parse(name, &path, text.as_bytes())?;
        let is_used = |skill: &str| {
            line.stations
                .iter()
                .any(|station| station.kind == Kind::Agent { skill: skill.to_owned() })
        };
        let skills = BUILT_IN
            .skills
            .iter()
            .filter(|(skill, _)| is_used(skill))
            .map(|(skill, text)| (LineSource::skill_path(skill), text));
        let mut written = Vec::new();
        for (path, text) in [(path, text)]
            .into_iter()
            .chain(skills)
            .filter(|(path, _)| !self.root.join(path).exists())
        {
            let file = self.root.join(&path);
            fs::create_dir_all(file.parent().unwrap_or(self.root))?;
            fs::File::create_new(file)?.write_all(text.as_bytes())?;
            written.push(path);
        }
        self.context.answer(&json!({"written": written}), |page| {
            for path in &written {
                page.line(PLAIN, format!("wrote {path}"));
            }
            page.line(DIM, "New tickets use them once they are committed.");
        });
        Ok(())
    }

    fn validate(&self, mut names: Vec<String>) -> Result<()> {
        let pipeline = self.pipeline()?;
        if names.is_empty() {
            names.extend(self.source.names()?);
        }
        let mut warnings = Vec::new();
        for name in &names {
            let (line, _) = self.load(name)?;
            warnings.extend(oddities(&line).into_iter().map(|oddity| format!("`{name}` {oddity}")));
            let missing = self.missing_names(&line, &pipeline)?;
            warnings.extend(missing.into_iter().map(|missing| format!("`{name}` names {missing}, which does not exist: a ticket would be blocked there")));
        }
        for warning in &warnings {
            self.context.progress.warn(warning);
        }
        self.context.answer(&json!({"ok": true, "lines": names, "warnings": warnings}), |page| {
            for name in &names {
                page.put(GREEN, "ok  ").line(PLAIN, name);
            }
        });
        Ok(())
    }

    /// What a line names and the repository does not have. These are looked up as a ticket runs.
    fn missing_names(&self, line: &Line, pipeline: &Pipeline) -> Result<Vec<String>> {
        let lines = self.source.names()?;
        let mut missing: Vec<String> = line
            .leads_to()
            .filter(|to| !lines.contains(*to))
            .map(|to| format!("the line `{to}`"))
            .collect();
        for station in &line.stations {
            match &station.kind {
                Kind::Agent { skill } if self.source.skill(skill).is_err() => {
                    missing.push(format!("the skill `{skill}`"));
                }
                Kind::Command { name } if !pipeline.commands.contains_key(name) => {
                    missing.push(format!("the command `{name}`"));
                }
                _ => {}
            }
            let agents = station.with.iter().filter(|agent| !pipeline.agents.contains_key(*agent));
            let gates = station
                .gates
                .iter()
                .filter(|gate| gate.name != CHECKS && !pipeline.checks.contains_key(&gate.name));
            missing.extend(
                agents
                    .map(|agent| format!("the agent `{agent}`"))
                    .chain(gates.map(|gate| format!("the gate `{}`", gate.name))),
            );
        }
        Ok(missing)
    }

    fn test(&self, name: &str, script: &[String], expect: Option<&str>) -> Result<Exit> {
        let (line, _) = self.load(name)?;
        let attempts =
            Limits::resolve(&self.pipeline()?.limits, &LimitsFile::default()).attempts.get();
        let words: Vec<&str> = script
            .iter()
            .flat_map(|word| word.split([',', ' ']))
            .filter(|word| !word.is_empty())
            .collect();
        let moves = if words.is_empty() {
            play::all_passing(&line, attempts)
        } else {
            play::play(&line, attempts, &words)?
        };
        let end = moves.last().map_or("", |last| last.next.as_str());
        let ok = expect.is_none_or(|expected| expected == end);
        self.context.answer(&json!({"ok": ok, "end": end, "moves": moves}), |page| {
            let width =
                moves.iter().map(|step| step.station.len() + step.given.len()).max().unwrap_or(0)
                    + 2;
            for step in &moves {
                page.put(
                    PLAIN,
                    format!("{:width$} -> ", format!("{}: {}", step.station, step.given)),
                )
                .put(BOLD, &step.next);
                page.line(
                    DIM,
                    step.reason.as_ref().map(|reason| format!("  {reason}")).unwrap_or_default(),
                );
            }
            if let Some(expected) = expect.filter(|_| !ok) {
                page.line(RED, format!("expected it to end at `{expected}`"));
            }
        });
        Ok(if ok { Exit::Passed } else { Exit::Flawed })
    }
}

/// What can be right, for a line that gets its ticket from another or hands it on, but seldom is.
fn oddities(line: &Line) -> Vec<String> {
    let is_written = |artifact: &str| {
        line.stations.iter().any(|station| station.produces().any(|made| made == artifact))
    };
    let mut oddities: Vec<String> = line
        .stations
        .iter()
        .filter_map(|station| match &station.kind {
            Kind::Sign { artifact } if !is_written(artifact) => {
                Some(format!("signs `{artifact}`, which none of its stations writes"))
            }
            _ => None,
        })
        .collect();
    let merges = line.stations.iter().any(|station| matches!(station.kind, Kind::Merge { .. }));
    if line.stations.iter().any(|station| line.writes_tree(station))
        && !merges
        && line.leads_to().next().is_none()
    {
        oddities.push("changes the tree, and never merges it".to_owned());
    }
    oddities
}
