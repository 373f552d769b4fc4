//! Finds out what this machine's sandbox can do, by running one.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use andon_core::config::{Limits, Span};
use andon_core::id::short_digest;
use andon_core::job::Ending;
use andon_core::problem::Problem;
use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::jail::cgroup::Cgroups;
use crate::jail::{self, Attendant, Jail, Stream};
use crate::layers::bases::boot;
use crate::layers::files::{Writer, is_opaque, remove};
use crate::layers::{Mode, PARTS};
use crate::view::View;
use crate::workspace::Workspace;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Abilities {
    /// Why overlays do not work, if they do not.
    pub no_overlays: Option<String>,
    pub limits_memory: bool,
    /// The bubblewrap and the boot that this is true of.
    found_with: String,
}

pub(crate) struct Probe<'a> {
    pub bwrap: &'a Path,
    pub view: &'a View,
    pub jobs: &'a Path,
    /// Where the answer is remembered.
    pub record: PathBuf,
}

impl Probe<'_> {
    /// What an earlier probe found, or else a new answer.
    pub fn recall(&self) -> Result<Abilities> {
        let recorded = fs::read(&self.record)
            .ok()
            .and_then(|text| serde_json::from_slice::<Abilities>(&text).ok());
        recorded.filter(|found| found.found_with == self.key()).map_or_else(|| self.run(), Ok)
    }

    pub fn run(&self) -> Result<Abilities> {
        let no_overlays = self.try_overlay().err().map(|error| match error.downcast::<Problem>() {
            Ok(problem) => problem.message,
            Err(error) => format!("{error:#}"),
        });
        let workspace = self.workspace()?;
        let limits_memory = Cgroups::create(&Limits::default(), &workspace.dir).limits_memory;
        let plain = no_overlays.as_ref().map(|_| self.script(&workspace, &[], "true")).transpose();
        workspace.remove()?;
        plain?;
        let abilities = Abilities { no_overlays, limits_memory, found_with: self.key() };
        fs::write(&self.record, serde_json::to_vec(&abilities)?)?;
        Ok(abilities)
    }

    fn key(&self) -> String {
        let installed = self.bwrap.metadata().map(|found| (found.ino(), found.ctime())).ok();
        short_digest([format!("{} {installed:?} {}", self.bwrap.display(), boot())])
    }

    fn workspace(&self) -> Result<Workspace> {
        Workspace::create(&self.jobs.join(format!("probe-{:x}", fastrand::u32(..))))
    }

    /// Both directions must work: the kernel reads andon's marks, and andon reads the kernel's.
    fn try_overlay(&self) -> Result<()> {
        let workspace = self.workspace()?;
        let lowers = ["bottom", "middle"].map(|name| workspace.dir.join(name));
        let tried = (|| {
            for part in lowers.iter().flat_map(|layer| PARTS.map(|part| layer.join(part))) {
                fs::create_dir_all(part)?;
            }
            let [mut bottom, mut middle] =
                lowers.clone().map(|layer| Writer::new(layer.join("work"), Mode::Overlay));
            for file in ["deleted", "folder/file"] {
                bottom.create(Path::new(file), 0o644)?;
            }
            middle.delete(Path::new("deleted"))?;
            self.script(&workspace, &lowers, "test ! -e deleted; rm -r folder; mkdir folder")?;
            anyhow::ensure!(
                is_opaque(&workspace.dir.join("work/folder")),
                "the disk keeps no overlay marks"
            );
            Ok(())
        })();
        remove(&workspace.dir)?;
        tried
    }

    fn script(&self, workspace: &Workspace, lowers: &[PathBuf], script: &str) -> Result<()> {
        let jail = Jail {
            bwrap: self.bwrap.to_owned(),
            mounts: self.view.mounts().into_iter().chain(workspace.mounts(lowers)?).collect(),
            argv: ["/bin/sh", "-ec", script].map(String::from).into(),
            env: self.view.env(&std::collections::BTreeMap::new()),
            limits: Limits::default(),
            time: Span::minutes(1),
            dir: workspace.dir.clone(),
            disk_at_start: 0,
            meanwhile: &|| Ok(()),
            stdin: Some(""),
        };
        let mut printed = Printed(String::new());
        match jail::run(&jail, &mut printed)? {
            Ending::Exited(0) => Ok(()),
            ending => Err(Problem::blocked(format!(
                "a test of the sandbox {ending}: {}",
                printed.0.trim()
            ))
            .into()),
        }
    }
}

struct Printed(String);

impl Attendant for Printed {
    fn printed(&mut self, _: Stream, bytes: &[u8]) {
        self.0.push_str(&String::from_utf8_lossy(bytes));
    }

    fn serve(&mut self, _: TcpListener) -> Result<()> {
        anyhow::bail!("a test of the sandbox called the broker")
    }

    fn objection(&mut self) -> Option<Ending> {
        None
    }
}
