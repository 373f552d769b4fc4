//! Works out the mounts, `PATH` and variables with which a program runs in a sandbox.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use andon_core::config::Grant;

use super::{Machine, children, layout, name_of};

/// What every sandbox sees.
const SYSTEM: [&str; 6] = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives"];
/// The folders on every sandbox's `PATH`. Putting one first would hide the other toolchains.
const SYSTEM_PATH: [&str; 6] =
    ["/usr/local/bin", "/usr/local/sbin", "/usr/bin", "/usr/sbin", "/bin", "/sbin"];
/// As in the kernel.
const MOST_LINKS: usize = 40;

/// The grant for the programs in `files`.
pub(super) fn grant(machine: &Machine, files: &[PathBuf]) -> Grant {
    let mut install = Install { machine, grant: Grant::default(), seen: BTreeSet::new() };
    for file in files {
        install.program(file);
    }
    let mut grant = install.grant;
    let all = grant.mounts.clone();
    grant.mounts.retain(|path| !path.ancestors().skip(1).any(|above| all.contains(above)));
    grant
}

struct Install<'a> {
    machine: &'a Machine,
    grant: Grant,
    /// The programs that have been added, so that a circle of interpreters ends.
    seen: BTreeSet<PathBuf>,
}

impl Install<'_> {
    /// Makes `file` run by its name.
    fn program(&mut self, file: &Path) -> Option<()> {
        let name = name_of(file);
        let real = file.canonicalize().ok()?;
        // The last link of that name spares the sandbox the folders of the links before it.
        let launcher = links(file).into_iter().rfind(|link| name_of(link) == name)?;
        let folder = launcher.parent()?.canonicalize().ok()?;
        let launcher = folder.join(name);
        let is_on_path = |folder: &Path| SYSTEM_PATH.iter().any(|known| folder == Path::new(known));
        let runs_as_it_is = file.parent().is_some_and(is_on_path) && is_system(&real);
        if !runs_as_it_is && !is_on_path(&folder) {
            self.grant.extend(Grant { path: vec![folder.clone()], ..Grant::default() });
        }
        if self.rustup(name, &folder).is_some() {
            return Some(());
        }
        if layout::parts(self.machine, &real) == [real.as_path()] && shebang(&real).is_none() {
            // A mount follows links, and a lone binary does not care where it is.
            self.mount([launcher, real]);
        } else {
            // Any other program finds its files from its real place, so a link must stay a link.
            self.mount([if launcher == real { launcher } else { folder }]);
            self.executable(&real);
        }
        match name {
            "uv" => self.uv_pythons(),
            "mvn" | "gradle" => self.program(&self.machine.which("java")?)?,
            _ => {}
        }
        Some(())
    }

    /// Makes `file` run by this very path.
    fn executable(&mut self, file: &Path) -> Option<()> {
        let real = file.canonicalize().ok()?;
        if !self.seen.insert(file.to_owned()) {
            return None;
        }
        for link in links(file).iter().chain([&real]).filter(|link| !is_system(link)) {
            self.mount(layout::parts(self.machine, link));
        }
        if let Some(root) = layout::dotnet_root(&real) {
            self.variable("DOTNET_ROOT", root);
        }
        if let Some(prefix) = layout::prefix(self.machine, &real) {
            self.mount(layout::moved_settings(prefix));
            if name_of(&real) == "java" {
                self.variable("JAVA_HOME", prefix);
            }
            if prefix.join("pyvenv.cfg").exists() {
                self.executable(&prefix.join("bin/python"));
            }
        }
        self.interpreter(&real)
    }

    fn interpreter(&mut self, script: &Path) -> Option<()> {
        let line = shebang(script)?;
        let mut words = line.split_whitespace();
        let first = Path::new(words.next()?);
        let name = if name_of(first) == "env" {
            let name = words.find(|word| !word.starts_with('-') && !word.contains('='))?;
            self.program(&self.machine.which(name)?);
            name
        } else {
            self.executable(first);
            name_of(first)
        };
        let folder = script.parent()?;
        if name.starts_with("python") && folder.ends_with(".local/bin") {
            // Installed with `pip install --user`.
            let base = folder.parent()?;
            let libraries = children(&base.join("lib")).into_iter();
            self.mount(libraries.filter(|library| name_of(library).starts_with("python")));
            self.variable("PYTHONUSERBASE", base);
        } else if matches!(name, "sh" | "bash") && !is_system(script) {
            // pnpm and some installers write a wrapper where npm makes a link.
            let beside = ["node_modules", "global", ".tools"].map(|name| folder.join(name));
            let has_packages = beside.iter().any(|packages| packages.is_dir());
            if folder.ends_with("node_modules/.bin")
                || (has_packages && !layout::holds_home(self.machine, folder))
            {
                self.mount(beside);
                self.program(&self.machine.which("node")?);
            }
        }
        Some(())
    }

    /// rustup's proxies work as they are, and so keep following `rust-toolchain.toml`.
    fn rustup(&mut self, name: &str, folder: &Path) -> Option<()> {
        let is_proxy =
            matches!(name, "cargo" | "rustc" | "rustup") && folder.join("rustup").exists();
        let home = is_proxy.then(|| self.machine.toolchain_home("RUSTUP_HOME"))??;
        self.variable("RUSTUP_HOME", &home);
        self.mount([folder.to_owned(), home]);
        Some(())
    }

    /// Lets uv find the Pythons that it has installed. With none, it keeps a folder that it can
    /// download into.
    fn uv_pythons(&mut self) {
        const VARIABLE: &str = "UV_PYTHON_INSTALL_DIR";
        let has_python = |home: &PathBuf| children(home).iter().any(|one| one.join("bin").is_dir());
        if let Some(home) = self.machine.toolchain_home(VARIABLE).filter(has_python) {
            self.variable(VARIABLE, &home);
            self.mount([home]);
        }
    }

    fn mount(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        let is_wanted = |path: &PathBuf| {
            !is_system(path) && path.exists() && !layout::holds_home(self.machine, path)
        };
        self.grant.mounts.extend(paths.into_iter().filter(is_wanted));
    }

    fn variable(&mut self, name: &str, path: &Path) {
        self.grant.env.entry(name.to_owned()).or_insert_with(|| path.display().to_string());
    }
}

fn is_system(path: &Path) -> bool {
    SYSTEM.iter().any(|folder| path.starts_with(folder))
}

/// `file`, and then each path that its chain of links leads to.
fn links(file: &Path) -> Vec<PathBuf> {
    let follow = |link: &PathBuf| {
        let target = link.read_link().ok()?;
        if target.is_absolute() {
            return Some(target);
        }
        let target = link.parent()?.join(target);
        Some(target.parent()?.canonicalize().ok()?.join(target.file_name()?))
    };
    std::iter::successors(Some(file.to_owned()), follow).take(MOST_LINKS).collect()
}

/// What follows `#!` on a script's first line.
fn shebang(file: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(file).ok()?.take(256).read_to_end(&mut start).ok()?;
    Some(String::from_utf8_lossy(start.strip_prefix(b"#!")?).lines().next()?.to_owned())
}
