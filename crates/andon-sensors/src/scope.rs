//! Which paths a change may touch: the protected paths and the write set.

use std::collections::BTreeMap;
use std::path::PathBuf;

use andon_core::finding::Finding;
use andon_core::id::TreeId;
use andon_core::paths::{Glob, PathSet, file_name};
use andon_core::problem::Problem;
use andon_git::{Entry, Kind, Repo};
use anyhow::Result;

/// Protected at the repository's root, with everything below them.
const ROOTS: &[&str] = &[
    "factory",
    "docs/specs",
    ".github/workflows",
    ".github/actions",
    ".github/instructions",
    ".gitea/workflows",
    ".forgejo/workflows",
    ".gitlab/ci",
    ".circleci",
    ".buildkite",
    ".woodpecker",
    // git runs these on a person's machine.
    ".husky",
    ".githooks",
];

/// Protected in any folder, with everything below them.
const NAMES: &[&str] = &[
    ".gitlab-ci.yml",
    ".travis.yml",
    ".drone.yml",
    ".woodpecker.yml",
    "azure-pipelines.yml",
    "bitbucket-pipelines.yml",
    "jenkinsfile",
    "codeowners",
    "agents.md",
    "agents.override.md",
    "claude.md",
    "claude.local.md",
    "gemini.md",
    "copilot-instructions.md",
    ".agents",
    ".claude",
    ".codex",
    ".cursor",
    ".cursorrules",
    ".gemini",
    ".opencode",
    "opencode.json",
    "opencode.jsonc",
    ".mcp.json",
    ".gitattributes",
    ".gitmodules",
    ".editorconfig",
];

/// What one station, or a whole ticket, may write.
pub struct Scope {
    protected: PathSet,
    protected_globs: Vec<Glob>,
    /// What protected links point to, in lower case.
    link_targets: Vec<String>,
    /// `None` allows every path that is not protected.
    write_set: Option<PathSet>,
    artifacts: PathSet,
    /// Paths that an earlier station locked, each with that station's name.
    pub locked: BTreeMap<String, String>,
    /// Unset for a person's change, whose protected paths are left to their code owners.
    pub protects: bool,
}

impl Scope {
    /// `write_set` is `None` for no limit. `artifacts` are allowed even where protected.
    pub fn new(
        protected: &[Glob],
        write_set: Option<&[Glob]>,
        artifacts: &[Glob],
    ) -> Result<Self, Problem> {
        Ok(Self {
            protected: PathSet::guarding(protected)?,
            protected_globs: protected.to_vec(),
            link_targets: Vec::new(),
            write_set: write_set.map(PathSet::allowing).transpose()?,
            artifacts: PathSet::allowing(artifacts)?,
            locked: BTreeMap::new(),
            protects: true,
        })
    }

    /// Also protects what the protected links at the root of `tree` point to, link after link.
    pub fn following_links(mut self, repo: &Repo, tree: &TreeId) -> Result<Self> {
        let root = repo
            .children(&Entry::root(tree)?)?
            .into_iter()
            .filter(|(_, entry)| entry.kind == Kind::Link);
        let mut links: Vec<(PathBuf, Entry)> = root
            .filter(|(name, _)| self.is_protected(&name.to_string_lossy()))
            .map(|(name, entry)| (name.into(), entry))
            .collect();
        while let Some((mut target, link)) = links.pop() {
            target.pop();
            for part in String::from_utf8_lossy(&repo.content(&link)?).split('/') {
                match part {
                    "" | "." => {}
                    ".." => _ = target.pop(),
                    name => target.push(name),
                }
            }
            let lower = target.to_string_lossy().to_lowercase();
            if !lower.is_empty() && !self.link_targets.contains(&lower) {
                self.link_targets.push(lower);
                links.extend(
                    repo.entry(tree, &target)?
                        .filter(|next| next.kind == Kind::Link)
                        .map(|next| (target, next)),
                );
            }
        }
        Ok(self)
    }

    /// What is wrong with touching this path in any way: content, mode, kind or existence.
    pub fn judge(&self, path: &str) -> Option<Finding> {
        if let Some(station) = self.locked.get(path) {
            let message =
                format!("the station `{station}` wrote this file, and no later one may change it");
            Some(Finding::at("protected-path", path, message))
        } else if self.artifacts.contains(path) {
            None
        } else if self.protects && self.is_protected(path) {
            Some(Finding::at("protected-path", path, "only a person may change this file"))
        } else {
            let outside = self.write_set.as_ref().is_some_and(|allowed| !allowed.contains(path));
            outside.then(|| Finding::at("write-set", path, "this file is outside the write set"))
        }
    }

    fn is_protected(&self, path: &str) -> bool {
        let lower = path.to_lowercase();
        let lies_in = |inner: &str, outer: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        // A file or link in the place of a protected path's folder decides what that path holds.
        let stands_in = |glob: &str| lies_in(&glob.to_lowercase(), &lower);
        ROOTS
            .iter()
            .copied()
            .chain(self.link_targets.iter().map(String::as_str))
            .any(|root| lies_in(&lower, root) || stands_in(root))
            || lower.split('/').any(|name| {
                NAMES.contains(&name) && (name != "codeowners" || name == file_name(&lower))
            })
            || self.protected.contains(path)
            || self.protected_globs.iter().any(|glob| stands_in(glob.as_str()))
    }
}

#[cfg(test)]
mod tests {
    use super::{Glob, Scope};

    fn globs(texts: &[&str]) -> Vec<Glob> {
        texts.iter().map(|text| text.parse().unwrap()).collect()
    }

    #[test]
    fn protection_beats_the_write_set_and_only_an_artifact_beats_protection() {
        let write_set = globs(&["src", "tests/**", "docs/**", "*.md", "Factory/**", ".github"]);
        let scope =
            Scope::new(&globs(&["tests/e2e/**"]), Some(&write_set), &globs(&["docs/specs/7-*.md"]))
                .unwrap();
        for (path, kind) in [
            ("src/deep/lib.rs", None),
            ("src/factory/mod.rs", None),
            ("src/codeowners/mod.rs", None),
            ("README.md", None),
            ("docs/specs/7-sizes.md", None),
            ("docs/specs/8-other.md", Some("protected-path")),
            ("tests/E2E/login.js", Some("protected-path")),
            ("tests/e2e", Some("protected-path")),
            ("tests", Some("protected-path")),
            ("Factory/pipeline.yml", Some("protected-path")),
            (".github", Some("protected-path")),
            (".github/workflows/ci.yml", Some("protected-path")),
            ("src/.gitattributes", Some("protected-path")),
            ("src/.claude/settings.json", Some("protected-path")),
            ("agents.MD", Some("protected-path")),
            ("SRC/lib.rs", Some("write-set")),
            ("sub/README.md", Some("write-set")),
        ] {
            assert_eq!(scope.judge(path).map(|finding| finding.kind).as_deref(), kind, "{path}");
        }
    }
}
