//! The repository that a job gets: its base's history, and nothing else of the user's.

use std::fs;
use std::path::Path;

use andon_core::id::CommitId;
use anyhow::Result;
use gix::objs::Write;

use crate::diff::Delta;
use crate::objects::Kind;
use crate::program;
use crate::repo::{Repo, oid};

/// File times are the only part of the index's stat data that an overlay leaves alone.
const CONFIG: &str = "\
[core]
\tcheckStat = minimal
\ttrustCtime = false
[user]
\tname = andon agent
\temail = agent@localhost
[gc]
\tauto = 0
[maintenance]
\tauto = false
";

/// What goes into a job's git folder.
pub struct JobRepo<'a> {
    pub base: &'a CommitId,
    /// The base, or a child of it.
    pub commit: &'a CommitId,
    /// What differs between the two, folders included.
    pub deltas: &'a [Delta],
    /// Where the job sees the packs of the base's history.
    pub history: &'a str,
    /// From [`Repo::tags_of`].
    pub tags: &'a str,
    /// Ignore rules besides the tree's own.
    pub excludes: &'a str,
}

impl Repo {
    /// Where a shallow clone's history ends. Packs made with other ends do not fit it.
    pub fn history_ends(&self) -> Result<Vec<String>> {
        let ends = self.gix().shallow_commits()?;
        Ok(ends.iter().flat_map(|ends| ends.iter()).map(ToString::to_string).collect())
    }

    /// The tags in a commit's history, one `ID NAME` a line. Build tools take versions from them.
    pub fn tags_of(&self, commit: &CommitId) -> Result<String> {
        let mut git = self.git();
        git.args([
            "for-each-ref",
            "--format=%(objectname) %(refname)",
            "--merged",
            commit.as_str(),
        ]);
        Ok(String::from_utf8_lossy(&program::output(git.arg("refs/tags"), b"")?).into_owned())
    }

    /// Packs what `commit` and `tags` reach and `known` does not into `objects/pack`, and
    /// returns the name of the pack's files without their extension.
    pub fn pack(
        &self,
        commit: &CommitId,
        known: Option<&CommitId>,
        tags: &str,
        objects: &Path,
    ) -> Result<String> {
        let tags = tags.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned);
        let wanted =
            [commit.to_string()].into_iter().chain(tags).chain(known.map(|id| format!("^{id}")));
        let wanted = wanted.collect::<Vec<_>>().join("\n") + "\n";
        let source = self.common_dir().join("objects").to_string_lossy().into_owned();
        let quoted = format!("\"{}\"", source.replace('\\', "\\\\").replace('"', "\\\""));
        let mut git = self.git();
        // git writes its temporary files to the object folder, which must not be the user's.
        git.env("GIT_OBJECT_DIRECTORY", objects)
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", quoted)
            .args([
                "-c",
                "core.fsync=none",
                "-c",
                "pack.packSizeLimit=0",
                "-c",
                "pack.writeReverseIndex=false",
            ])
            // Deltas that exist are reused, and no time goes into finding more.
            .args(["pack-objects", "--quiet", "--revs", "--window=0", "--compression=1"])
            // A partial clone's missing blobs stay missing, and are not fetched.
            .args(["--delta-base-offset", "--missing=allow-any"])
            .arg(objects.join("pack/pack"));
        let name = program::output(&mut git, wanted.as_bytes())?;
        Ok(format!("pack-{}", String::from_utf8_lossy(&name).trim()))
    }

    /// Fills a new git folder, all but its index. The job is on the branch `work`, and the
    /// branch `base` marks where it started.
    pub fn write_job_repo(&self, job: &JobRepo<'_>, git_dir: &Path) -> Result<()> {
        let repo = self.gix();
        for folder in ["objects/info", "refs", "info"] {
            fs::create_dir_all(git_dir.join(folder))?;
        }
        let format = match repo.object_hash() {
            gix::hash::Kind::Sha1 => String::new(),
            other => format!(
                "[core]\n\trepositoryFormatVersion = 1\n[extensions]\n\tobjectFormat = {other}\n"
            ),
        };
        let refs =
            format!("{} refs/heads/base\n{} refs/heads/work\n{}", job.base, job.commit, job.tags);
        fs::write(git_dir.join("HEAD"), "ref: refs/heads/work\n")?;
        fs::write(git_dir.join("config"), format + CONFIG)?;
        fs::write(git_dir.join("packed-refs"), refs)?;
        fs::write(git_dir.join("info/exclude"), job.excludes)?;
        fs::write(git_dir.join("objects/info/alternates"), job.history)?;
        if repo.is_shallow()? {
            fs::copy(repo.shallow_file()?, git_dir.join("shallow"))?;
        }
        if job.commit == job.base {
            return Ok(());
        }
        let store = gix::odb::loose::Store::at(git_dir.join("objects"), repo.object_hash());
        let added = job.deltas.iter().filter_map(|delta| delta.after);
        let added = added.filter(|entry| entry.kind != Kind::Submodule).map(|entry| entry.id);
        for id in added.chain([oid(job.commit.as_str())?, oid(self.tree_of(job.commit)?.as_str())?])
        {
            let object = repo.find_object(id)?;
            store.write_buf(object.kind, &object.data)?;
        }
        Ok(())
    }
}
