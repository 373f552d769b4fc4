//! The rules of one commit of a target branch: its pipeline, lines, skills and instructions.
//!
//! They are read from git objects. Neither a change nor the user's work tree has a say.

use std::collections::BTreeSet;
use std::path::Path;

use andon_core::config::{Limits, PIPELINE_PATH, Pipeline};
use andon_core::id::{CommitId, TreeId};
use andon_core::line::{self, Line};
use andon_core::problem::Problem;
use andon_core::{text, yaml};
use andon_git::{Kind, Repo};
use andon_sandbox::Recipe;
use anyhow::Result;

use crate::{BuiltIn, Factory};

const LINES: &str = "factory/lines";

pub struct Rules {
    pub branch: String,
    pub commit: CommitId,
    pub tree: TreeId,
    pub pipeline: Pipeline,
    pub limits: Limits,
}

impl Rules {
    pub(crate) fn recipe(&self, checked: bool) -> Recipe<'_> {
        Recipe {
            branch: &self.branch,
            commit: &self.commit,
            pipeline: &self.pipeline,
            limits: self.limits,
            checked,
            is_private: false,
        }
    }
}

impl Factory {
    /// The rules at the tip of a branch.
    pub fn rules(&self, branch: &str) -> Result<Rules> {
        self.rules_at(branch, self.tip(branch)?)
    }

    pub(crate) fn rules_at(&self, branch: &str, commit: CommitId) -> Result<Rules> {
        let Some(bytes) = self.repo.read(&self.repo.tree_of(&commit)?, PIPELINE_PATH)? else {
            let is_written =
                self.repo.work_dir().is_some_and(|dir| dir.join(PIPELINE_PATH).exists());
            return Err(if is_written {
                Problem::usage(format!(
                    "{PIPELINE_PATH} is not committed on `{branch}`, and rules come from commits"
                ))
                .hint("commit it: `git add factory && git commit -m \"Set up andon\"`")
            } else {
                Problem::usage(format!("the branch `{branch}` has no {PIPELINE_PATH}"))
                    .hint("run `andon init`")
            }
            .into());
        };
        self.rules_with(branch, commit, Pipeline::parse(&bytes)?)
    }

    /// A commit under a pipeline that it may not hold yet. Only for trying a set-up.
    pub fn rules_with(&self, branch: &str, commit: CommitId, pipeline: Pipeline) -> Result<Rules> {
        let (tree, limits) =
            (self.repo.tree_of(&commit)?, Limits::resolve(&pipeline.limits, &self.operator.limits));
        Ok(Rules { branch: branch.to_owned(), commit, tree, pipeline, limits })
    }

    pub fn lines_at<'a>(&'a self, tree: &'a TreeId) -> LineSource<'a> {
        LineSource { built_in: self.built_in, own: Own::Tree(&self.repo, tree) }
    }

    /// The repository's instructions for agents, with the name of their file.
    pub(crate) fn instructions(&self, tree: &TreeId) -> Result<Option<(&'static str, String)>> {
        for name in ["AGENTS.md", "CLAUDE.md"] {
            let path = match self.repo.entry(tree, name)? {
                Some(link) if link.kind == Kind::Link => {
                    String::from_utf8_lossy(&self.repo.content(&link)?).into_owned()
                }
                _ => name.to_owned(),
            };
            if let Some(bytes) = self.repo.read(tree, path.trim_start_matches("./"))? {
                return Ok(Some((name, text::plain(&String::from_utf8_lossy(&bytes)))));
            }
        }
        Ok(None)
    }
}

/// Where lines and skills are found: a repository's own first, then the built-in ones.
pub struct LineSource<'a> {
    built_in: BuiltIn,
    own: Own<'a>,
}

enum Own<'a> {
    Tree(&'a Repo, &'a TreeId),
    Folder(&'a Path),
}

impl<'a> LineSource<'a> {
    /// The files of a work tree, for the commands that help to write a line.
    pub fn folder(built_in: BuiltIn, root: &'a Path) -> Self {
        Self { built_in, own: Own::Folder(root) }
    }

    pub fn line_path(name: &str) -> String {
        format!("{LINES}/{name}.yml")
    }

    pub fn skill_path(name: &str) -> String {
        format!("factory/skills/{name}/SKILL.md")
    }

    fn read(&self, path: &str) -> Result<Option<String>> {
        let bytes = match self.own {
            Own::Tree(repo, tree) => repo.read(tree, path)?,
            Own::Folder(root) => {
                root.join(path).is_file().then(|| std::fs::read(root.join(path))).transpose()?
            }
        };
        Ok(bytes.map(|bytes| yaml::decode(path, &bytes)).transpose()?)
    }

    /// The names of the repository's own lines. A file that would never be read is an error.
    pub fn own_names(&self) -> Result<BTreeSet<String>> {
        let files: Vec<std::ffi::OsString> = match self.own {
            Own::Tree(repo, tree) => {
                match repo.entry(tree, LINES)?.filter(|entry| entry.kind == Kind::Folder) {
                    Some(folder) => repo.children(&folder)?.into_keys().collect(),
                    None => Vec::new(),
                }
            }
            Own::Folder(root) => std::fs::read_dir(root.join(LINES))
                .into_iter()
                .flatten()
                .flatten()
                .map(|file| file.file_name())
                .collect(),
        };
        let mut names = BTreeSet::new();
        for file in files.iter().map(|file| file.to_string_lossy()) {
            match file.rsplit_once('.') {
                Some((name, "yml")) => drop(names.insert(name.to_owned())),
                Some((name, ending))
                    if ["yml", "yaml"].contains(&ending.to_lowercase().as_str()) =>
                {
                    let problem = Problem::usage(format!("{LINES}/{file} would never be read"));
                    return Err(problem
                        .hint(format!("rename it to {}", Self::line_path(name)))
                        .into());
                }
                _ => {}
            }
        }
        Ok(names)
    }

    pub fn names(&self) -> Result<BTreeSet<String>> {
        let built_in = self.built_in.lines.iter().map(|(name, _)| (*name).to_owned());
        Ok(self.own_names()?.into_iter().chain(built_in).collect())
    }

    fn find(&self, name: &str) -> Result<Option<(Line, String)>> {
        let path = Self::line_path(name);
        let own = if line::is_name(name) { self.read(&path)? } else { None };
        let Some(text) = own.or_else(|| lookup(self.built_in.lines, name)) else { return Ok(None) };
        Ok(Some((Line::parse(name, &path, text.as_bytes())?, text)))
    }

    /// A line that has passed every rule of the loader, with its text.
    pub fn line(&self, name: &str) -> Result<(Line, String)> {
        let names = self.names()?;
        let Some((line, text)) = self.find(name)? else {
            return Err(Problem::usage(format!("there is no line `{name}`"))
                .suggest(name, names.iter().map(String::as_str))
                .into());
        };
        self.refuse_cycles(&line)?;
        Ok((line, text))
    }

    pub fn refuse_cycles(&self, line: &Line) -> Result<()> {
        line::refuse_cycles(line, |other| Ok(self.find(other)?.map(|(line, _)| line)))
    }

    /// A skill's whole text, front matter included.
    pub fn skill(&self, name: &str) -> Result<String> {
        let path = Self::skill_path(name);
        let missing = || {
            Problem::blocked(format!("there is no skill `{name}`"))
                .hint(format!("write and commit {path}"))
        };
        Ok(self.read(&path)?.or_else(|| lookup(self.built_in.skills, name)).ok_or_else(missing)?)
    }
}

fn lookup(table: &[(&str, &str)], name: &str) -> Option<String> {
    table.iter().find(|(known, _)| *known == name).map(|(_, text)| (*text).to_owned())
}
