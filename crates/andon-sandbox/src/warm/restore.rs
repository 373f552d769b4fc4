//! Makes a layer show its commit again, after a command of the base has run on it.
//!
//! What `setup` adds stays, and counts as ignored. Of what a check adds, only caches stay: the
//! output of a source file that a later change deletes would keep that change green.

use std::path::Path;

use andon_core::id::TreeId;
use andon_core::paths::PathSet;
use andon_git::{Kind, Repo};
use anyhow::Result;

use crate::layers::bases::Base;
use crate::layers::collect::{Edit, WorkTree};
use crate::layers::top::{Checkout, Stamp};

pub(super) struct Restore<'a> {
    pub repo: &'a Repo,
    pub tree: &'a TreeId,
    pub layer: &'a Path,
    /// What may stay besides what marks itself as a cache. `None` after `setup`, when all may.
    pub caches: Option<PathSet>,
}

impl Restore<'_> {
    pub fn apply(&self, base: &mut Base) -> Result<()> {
        let Self { repo, tree, layer, .. } = *self;
        let (mut tracked, mut litter) = (Vec::new(), Vec::new());
        let stays = |path: &Path| {
            self.caches.as_ref().is_none_or(|caches| caches.contains(&path.to_string_lossy()))
        };
        let work = WorkTree { repo, tree, layer, mode: base.mode, excludes: &base.exclude_file() };
        work.walk(&mut |edit| {
            match edit {
                Edit::Removed { path, was } | Edit::Changed { path, was, .. } => {
                    tracked.push((path.to_owned(), was));
                }
                Edit::Added { path, root, .. } if !stays(root) => litter.push(path.to_owned()),
                Edit::Added { root: path, .. } | Edit::Cache { path } => {
                    _ = base.excludes.insert(rule_for(path));
                }
                // Python uses one of these only beside its source.
                Edit::Ignored { path, .. } if path.ends_with("__pycache__") => {}
                Edit::Ignored { path, is_cache } => {
                    let rule = rule_for(path);
                    if is_cache || stays(path) {
                        base.ignored.insert(rule);
                    } else if !base.ignored.contains(&rule) && !base.excludes.contains(&rule) {
                        litter.push(path.to_owned());
                    }
                }
            }
            Ok(())
        })?;
        let stamp = Stamp::after(Stamp::after(base.stamp).seconds());
        let mut checkout = Checkout::new(repo, tree, layer, base.mode, stamp)?;
        litter.iter().try_for_each(|path| checkout.discard(path))?;
        while let Some((path, entry)) = tracked.pop() {
            base.stamp = stamp.seconds();
            if entry.kind == Kind::Folder {
                let children = repo.children(&entry)?.into_iter();
                tracked.extend(children.map(|(name, child)| (path.join(name), child)));
            } else {
                checkout.write(&path, &entry)?;
            }
        }
        Ok(())
    }
}

/// An ignore rule for exactly this path.
fn rule_for(path: &Path) -> String {
    path.to_string_lossy().chars().fold("/".to_owned(), |mut rule, c| {
        match c {
            '\n' | char::REPLACEMENT_CHARACTER => rule.push('?'),
            '\\' | '*' | '?' | '[' | ' ' => rule.extend(['\\', c]),
            _ => rule.push(c),
        }
        rule
    })
}
