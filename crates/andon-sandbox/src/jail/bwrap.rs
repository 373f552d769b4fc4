//! The bubblewrap command line, and what to tell a person when it fails.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use andon_core::job::{HOME, WORK};
use andon_core::problem::Problem;
use anyhow::Result;

use super::{Jail, Mount, init};

/// Folders that are links into `/usr` on most systems and real folders on the rest.
const ROOT_FOLDERS: [&str; 6] = ["/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];

#[expect(clippy::disallowed_methods, reason = "this is the door")]
pub(super) fn command(jail: &Jail<'_>) -> Result<Command> {
    let mut bwrap = Command::new(&jail.bwrap);
    bwrap
        .env_clear()
        .args(["--unshare-all", "--unshare-user", "--die-with-parent", "--as-pid-1"])
        .args(["--uid", "1000", "--gid", "1000", "--cap-drop", "ALL", "--hostname", "andon"])
        .args(["--proc", "/proc", "--dev", "/dev"])
        // Init fills it. A mount for each small file would take longer than the copies.
        .args(["--size", "8000000", "--tmpfs", "/etc"])
        .arg("--ro-bind")
        .arg(std::env::current_exe()?)
        .arg(init::PATH);
    if jail.stdin.is_some() {
        // Ctrl-C is for andon, which then ends the job in good order.
        bwrap.process_group(0).arg("--new-session");
    }
    for folder in ROOT_FOLDERS {
        match std::fs::read_link(folder) {
            Ok(target) => bwrap.arg("--symlink").arg(target).arg(folder),
            Err(_) => bwrap.args(["--ro-bind-try", folder, folder]),
        };
    }
    // Outer paths first, so that no mount covers one below it. Overlays as late as can be:
    // bubblewrap reads the whole mount table for each bind, and their rows are long.
    let mut mounts: Vec<&Mount> = jail.mounts.iter().collect();
    let is_on_overlay = |path: &Path| path.starts_with(WORK) || path.starts_with(HOME);
    mounts.sort_by_key(|mount| (is_on_overlay(place(mount)), place(mount).components().count()));
    for mount in mounts {
        match mount {
            Mount::ReadOnly(path) => bwrap.arg("--ro-bind-try").arg(path),
            Mount::ReadOnlyAt { from, .. } => bwrap.arg("--ro-bind").arg(from),
            Mount::Writable { from, .. } => bwrap.arg("--bind").arg(from),
            Mount::Blank(_) => bwrap.arg("--tmpfs"),
            Mount::Emptied(_) => bwrap.arg("--ro-bind").arg(empty_file(jail)?),
            Mount::Overlay { lowers, upper, scratch, .. } => {
                for lower in lowers {
                    bwrap.arg("--overlay-src").arg(lower);
                }
                bwrap.arg("--overlay").arg(upper).arg(scratch)
            }
        }
        .arg(place(mount));
    }
    // The rest of what lives in memory is read-only, so that every write counts against the disk limit.
    let blanks = jail.mounts.iter().filter(|mount| matches!(mount, Mount::Blank(_))).map(place);
    for in_memory in blanks.chain(["/dev", "/"].map(Path::new)) {
        bwrap.arg("--remount-ro").arg(in_memory);
    }
    bwrap.args(["--chdir", WORK, "--", init::PATH]);
    Ok(bwrap)
}

fn empty_file(jail: &Jail<'_>) -> Result<PathBuf> {
    let file = jail.dir.join("empty");
    std::fs::write(&file, "")?;
    Ok(file)
}

fn place(mount: &Mount) -> &Path {
    match mount {
        Mount::ReadOnly(at)
        | Mount::Blank(at)
        | Mount::Emptied(at)
        | Mount::ReadOnlyAt { at, .. }
        | Mount::Writable { at, .. }
        | Mount::Overlay { at, .. } => at,
    }
}

/// Explains a sandbox that did not start, from what bubblewrap printed.
pub(super) fn explain(printed: &str) -> Problem {
    let setting = |name: &str| std::fs::read_to_string(Path::new("/proc/sys").join(name));
    let apparmor =
        setting("kernel/apparmor_restrict_unprivileged_userns").is_ok_and(|on| on.trim() == "1");
    Problem::blocked(format!("the sandbox does not work: {}", printed.trim()))
        .hint(advice(printed, apparmor))
}

fn advice(printed: &str, apparmor_restricts: bool) -> &'static str {
    let says = |words: &[&str]| words.iter().any(|words| printed.contains(words));
    let denied = says(&["namespace", "uid map", "RTM_NEWADDR"]);
    if says(&["uid map: Permission denied", "RTM_NEWADDR"]) || (denied && apparmor_restricts) {
        "Ubuntu's AppArmor rule keeps bubblewrap from user namespaces. Load its profile: \
         `sudo apt-get install apparmor-profiles && sudo install -m 644 \
         /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && \
         sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`"
    } else if denied {
        "allow user namespaces: `sudo sysctl user.max_user_namespaces=15000`, and on older \
         Debian `kernel.unprivileged_userns_clone=1`. A container must be allowed to nest them"
    } else if says(&["mount proc"]) {
        "this looks like a container that hides parts of /proc: start it with \
         `--security-opt systempaths=unconfined`, or run andon on the host"
    } else {
        "`andon doctor` tests the sandbox step by step"
    }
}

#[cfg(test)]
mod tests {
    use super::advice;

    #[test]
    fn each_known_failure_gets_its_own_remedy() {
        for (printed, apparmor, remedy) in [
            ("bwrap: setting up uid map: Permission denied", true, "apparmor_parser"),
            (
                "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted",
                false,
                "apparmor_parser",
            ),
            ("bwrap: No permissions to create a new namespace", true, "apparmor_parser"),
            ("bwrap: No permissions to create a new namespace", false, "max_user_namespaces"),
            ("bwrap: Can't mount proc on /newroot/proc", false, "systempaths"),
        ] {
            assert!(advice(printed, apparmor).contains(remedy), "{printed}");
        }
    }
}
