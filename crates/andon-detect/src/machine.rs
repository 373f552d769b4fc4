//! The operator's machine: which programs it has, and what a sandbox needs to run them.

mod install;
mod layout;
mod mirrors;
mod shims;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use andon_core::config::{Cli, Environment, Grant};
use andon_core::host::Host;

use crate::formats;

/// Where installers put programs, from the home folder. A service's `PATH` often lacks these.
const USUAL_FOLDERS: [&str; 6] =
    [".local/bin", ".cargo/bin", ".opencode/bin", ".claude/local", ".dotnet", "/usr/local/go/bin"];

/// The variables that name a toolchain's folder, and its usual place from the home folder.
/// `CARGO_HOME` and the like are not here: a job needs those writable, and they hold tokens.
const TOOLCHAIN_HOMES: [(&str, Option<&str>); 10] = [
    ("ASDF_DATA_DIR", Some(".asdf")),
    ("DOTNET_ROOT", Some(".dotnet")),
    ("GOROOT", None),
    ("JAVA_HOME", Some(".sdkman/candidates/java/current")),
    ("MISE_DATA_DIR", Some(".local/share/mise")),
    ("NVM_DIR", Some(".nvm")),
    ("PYENV_ROOT", Some(".pyenv")),
    ("RUSTUP_HOME", Some(".rustup")),
    ("UV_PYTHON_INSTALL_DIR", Some(".local/share/uv/python")),
    ("VOLTA_HOME", Some(".volta")),
];

/// A view of the machine through one environment. It reads files, and starts no process.
pub struct Machine {
    env: Environment,
    /// The folder of the machine-wide settings.
    etc: PathBuf,
}

impl Machine {
    pub fn new(env: &Environment) -> Self {
        Self { env: env.clone(), etc: PathBuf::from("/etc") }
    }

    #[cfg(test)]
    pub(crate) fn with_etc(self, etc: PathBuf) -> Self {
        Self { etc, ..self }
    }

    /// The file that runs as `program`, looking through version managers' shims.
    ///
    /// An active Python virtual environment is passed over, as it belongs to the user's own
    /// checkout. Only the interpreter that it was made from counts.
    pub fn which(&self, program: &str) -> Option<PathBuf> {
        if program.contains('/') {
            return Some(PathBuf::from(program)).filter(|file| file.is_absolute() && runs(file));
        }
        // Maven and Gradle prefer this Java to the one on the `PATH`.
        let jdk = self.path_in("JAVA_HOME").filter(|_| program == "java");
        let listed = self.variable("PATH").into_iter().flat_map(std::env::split_paths);
        let usual = USUAL_FOLDERS.iter().filter_map(|folder| self.in_home(folder));
        (jdk.map(|jdk| jdk.join("bin")).into_iter().chain(listed).chain(usual))
            .filter(|folder| folder.is_absolute())
            .map(|folder| folder.join(program))
            .filter(|file| runs(file))
            .filter_map(|file| shims::resolve(self, file))
            .find_map(outside_venv)
    }

    /// An installed agent. One whose usual key is set comes first.
    pub fn agent(&self) -> Option<Cli> {
        let has_key = |cli: &Cli| {
            self.variable(&format!("{}_API_KEY", cli.usual_provider().to_uppercase())).is_some()
        };
        let installed = Cli::ALL.into_iter().filter(|cli| self.which(cli.program()).is_some());
        installed.min_by_key(|cli| !has_key(cli))
    }

    /// What a sandbox needs to run `program` and its interpreter, or `None` if it is not installed.
    /// A program under `/usr` mostly needs nothing.
    pub fn install_of(&self, program: &str) -> Option<Grant> {
        self.which(program).map(|file| install::grant(self, &[file]))
    }

    /// What a sandbox needs to run those of `programs` that are installed, and the settings of the
    /// operator's mirrors. It grants no host.
    pub fn toolchains(&self, programs: &[String]) -> Grant {
        let files: Vec<_> = programs.iter().filter_map(|program| self.which(program)).collect();
        let mut grant = install::grant(self, &files);
        grant.extend(mirrors::find(self).settings);
        grant
    }

    /// The hosts of the package mirrors that the operator has configured.
    pub fn mirrors(&self) -> BTreeSet<Host> {
        mirrors::find(self).hosts
    }

    /// The variables that name a toolchain's folder, as they are set or at their usual place.
    pub fn toolchain_env(&self) -> BTreeMap<String, PathBuf> {
        let found = |name: &str| Some((name.to_owned(), self.toolchain_home(name)?));
        TOOLCHAIN_HOMES.iter().filter_map(|(name, _)| found(name)).collect()
    }

    fn toolchain_home(&self, name: &str) -> Option<PathBuf> {
        let usual = TOOLCHAIN_HOMES.iter().find(|(known, _)| *known == name)?.1;
        self.path_in(name).or_else(|| self.in_home(usual?)).filter(|folder| folder.is_dir())
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.env.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The absolute path that a variable holds.
    fn path_in(&self, name: &str) -> Option<PathBuf> {
        self.variable(name).map(PathBuf::from).filter(|path| path.is_absolute())
    }

    fn in_home(&self, path: &str) -> Option<PathBuf> {
        self.path_in("HOME").map(|home| home.join(path))
    }

    fn in_config(&self, path: &str) -> Option<PathBuf> {
        let config = self.path_in("XDG_CONFIG_HOME").or_else(|| self.in_home(".config"));
        config.map(|config| config.join(path))
    }
}

fn runs(file: &Path) -> bool {
    fs::metadata(file).is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

/// `file` itself, or its namesake in the base installation if it is in a virtual environment.
fn outside_venv(file: PathBuf) -> Option<PathBuf> {
    let config = file.parent()?.with_file_name("pyvenv.cfg");
    if !config.exists() {
        return Some(file);
    }
    let name = name_of(&file);
    let base = Path::new(formats::ini(&text(&config))["default"]["home"].as_str()?).join(name);
    (name.starts_with("python") && runs(&base)).then_some(base)
}

/// The last part of a path.
fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// A file's text. One that cannot be read is empty.
fn text(file: &Path) -> String {
    fs::read_to_string(file).unwrap_or_default()
}

/// What a folder holds, in order of name.
fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
