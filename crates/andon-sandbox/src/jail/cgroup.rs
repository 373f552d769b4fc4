//! Limits on memory and processes through cgroups, where this user may make them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use andon_core::config::Limits;
use andon_core::job::Excess;

use super::init::PROCESS_SLACK;

const ROOT: &str = "/sys/fs/cgroup";
/// In a job's folder: the cgroups to remove if andon dies first.
const RECORD: &str = "cgroups";
const PREFIX: &str = "andon-job-";

/// The cgroups of one job.
#[derive(Default)]
pub(crate) struct Cgroups {
    folders: Vec<PathBuf>,
    /// A process joins by writing `0` to each.
    pub doors: Vec<File>,
    pub limits_memory: bool,
}

impl Cgroups {
    pub fn create(limits: &Limits, job_dir: &Path) -> Self {
        let name = format!("{PREFIX}{:016x}", fastrand::u64(..));
        let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let (memory, processes) = (limits.memory.0, limits.processes.saturating_add(PROCESS_SLACK));
        let mut cgroups = Self::default();
        for (controller, parent) in parents(&membership) {
            let folder = parent.join(&name);
            if fs::create_dir(&folder).is_err() {
                continue;
            }
            let set = |file: &str, limit: u64| {
                let opened = File::options().write(true).open(folder.join(file));
                opened
                    .and_then(|mut file| {
                        std::io::Write::write_all(&mut file, limit.to_string().as_bytes())
                    })
                    .is_ok()
            };
            let has_memory = set("memory.max", memory) || set("memory.limit_in_bytes", memory);
            let _ = set("memory.swap.max", 0) || set("memory.memsw.limit_in_bytes", memory);
            let has_processes = set("pids.max", processes);
            // Moving one thread through `tasks` spares a lock that can take many milliseconds.
            let door = if controller.is_empty() { "cgroup.procs" } else { "tasks" };
            if let Ok(door) = File::options().write(true).open(folder.join(door))
                && (has_memory || has_processes)
            {
                cgroups.doors.push(door);
                cgroups.limits_memory |= has_memory;
            }
            cgroups.folders.push(folder);
        }
        if !cgroups.folders.is_empty() {
            let _ = fs::write(
                job_dir.join(RECORD),
                serde_json::to_vec(&cgroups.folders).unwrap_or_default(),
            );
        }
        cgroups
    }

    /// The limit that the kernel had to enforce, if any.
    pub fn excess(&self, limits: &Limits) -> Option<Excess> {
        let happened = |file: &str, event: &str| {
            let texts =
                self.folders.iter().filter_map(|folder| fs::read_to_string(folder.join(file)).ok());
            texts.into_iter().any(|text| {
                text.lines().any(|row| row.strip_prefix(event).is_some_and(|n| n != "0"))
            })
        };
        if happened("memory.events", "oom_kill ") || happened("memory.oom_control", "oom_kill ") {
            return Some(Excess::Memory(limits.memory));
        }
        happened("pids.events", "max ").then_some(Excess::Processes(limits.processes))
    }

    /// Removes the cgroups of a job whose andon was killed.
    pub fn remove_recorded(job_dir: &Path) {
        let recorded = fs::read(job_dir.join(RECORD)).ok();
        let folders =
            recorded.and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default();
        drop(Self { folders, doors: Vec::new(), limits_memory: false });
    }
}

impl Drop for Cgroups {
    fn drop(&mut self) {
        for folder in &self.folders {
            let _ = fs::remove_dir(folder);
        }
    }
}

/// Where a job's cgroups can go, by controller. Version 2 has one tree, with an empty name.
fn parents(membership: &str) -> Vec<(&str, PathBuf)> {
    let rows = membership.lines().filter_map(|row| {
        let (controller, path) = row.split_once(':')?.1.split_once(':')?;
        Some((controller, Path::new(path.trim_start_matches('/'))))
    });
    let first_version: Vec<(&str, PathBuf)> = rows
        .clone()
        .filter(|(controller, _)| ["memory", "pids"].contains(controller))
        .map(|(controller, path)| (controller, Path::new(ROOT).join(controller).join(path)))
        .collect();
    if !first_version.is_empty() {
        return first_version;
    }
    // A version 2 cgroup with processes cannot have limited children, so jobs go beside it.
    let beside = |path: &Path| Path::new(ROOT).join(path.parent().unwrap_or(path));
    rows.filter(|(controller, _)| controller.is_empty())
        .map(|(name, path)| (name, beside(path)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::parents;

    #[test]
    fn jobs_go_below_a_first_version_cgroup_and_beside_a_second_version_one() {
        let hybrid = parents("8:pids:/\n4:memory:/a/b\n1:cpu:/\n0::/c\n");
        assert_eq!(
            hybrid,
            [
                ("pids", "/sys/fs/cgroup/pids".into()),
                ("memory", "/sys/fs/cgroup/memory/a/b".into())
            ]
        );
        let unified = parents("0::/user.slice/app.slice/terminal.scope\n");
        assert_eq!(unified, [("", "/sys/fs/cgroup/user.slice/app.slice".into())]);
    }
}
