//! Knows how toolchains are laid out, and so which files beside a program belong to it.
//!
//! Parts are named one by one. Whatever else is in an installation's folder stays outside, and that
//! is where settings and tokens are kept: `etc/npmrc`, `pip.conf`, `.condarc`, `conf/settings.xml`.

use std::path::{Path, PathBuf};

use super::{Machine, children, name_of};

/// The parts of an installation with `bin` and `lib` folders.
const PREFIX: &[&str] = &["bin", "include", "lib", "lib64", "libexec"];

/// A file that marks a kind of installation, and the further parts that this kind has.
const KINDS: [(&str, &[&str]); 4] = [
    ("pyvenv.cfg", &["pyvenv.cfg"]),
    // Go.
    ("pkg/tool", &["VERSION", "api", "go.env", "misc", "pkg", "src"]),
    // A JDK.
    ("release", &["conf", "jmods", "jre", "release"]),
    // Maven.
    ("boot", &["boot", "conf/logging"]),
];

const CONDA: &[&str] = &["compiler_compat", "go", "share", "ssl/cacert.pem", "ssl/cert.pem"];

const DOTNET: &[&str] =
    &["dotnet", "host", "metadata", "packs", "sdk", "sdk-manifests", "shared", "templates"];

/// The paths that a program at `file` needs. They may not all exist.
pub(super) fn parts(machine: &Machine, file: &Path) -> Vec<PathBuf> {
    if let Some(packages) = node_packages(file) {
        return vec![packages];
    }
    let is_conda = |root: &&Path| root.join("conda-meta").is_dir() && !holds_home(machine, root);
    // Wherever it lies in a conda environment, it is linked against that environment's libraries.
    if let Some(root) = file.ancestors().skip(1).find(is_conda) {
        let compilers = children(root).into_iter().filter(|part| name_of(part).contains("-conda-"));
        return within(root, PREFIX).chain(within(root, CONDA)).chain(compilers).collect();
    }
    if let Some(root) = dotnet_root(file) {
        return within(root, DOTNET).collect();
    }
    let Some(prefix) = prefix(machine, file) else { return vec![file.to_owned()] };
    let kinds = KINDS.into_iter().filter(|(mark, _)| prefix.join(mark).exists());
    within(prefix, PREFIX).chain(kinds.flat_map(|(_, parts)| within(prefix, parts))).collect()
}

fn within(root: &Path, parts: &[&str]) -> impl Iterator<Item = PathBuf> {
    parts.iter().map(|part| root.join(part))
}

/// The installation whose `bin` folder holds `file`. The home folder and `~/.local` are shaped
/// like one, but hold much else.
pub(super) fn prefix<'a>(machine: &Machine, file: &'a Path) -> Option<&'a Path> {
    let prefix = file.parent().filter(|folder| name_of(folder) == "bin")?.parent()?;
    let is_shared = name_of(prefix) == ".local" || holds_home(machine, prefix);
    let is_installation = prefix.join("lib").is_dir() || prefix.join("pkg/tool").is_dir();
    (is_installation && !is_shared).then_some(prefix)
}

/// The npm packages that the program at `file` can load. A global package holds its own
/// dependencies; elsewhere they lie beside it.
fn node_packages(file: &Path) -> Option<PathBuf> {
    let modules = file.ancestors().filter(|folder| name_of(folder) == "node_modules").last()?;
    if modules.parent().map(name_of) != Some("lib") {
        return Some(modules.to_owned());
    }
    let mut names = file.strip_prefix(modules).ok()?.iter();
    let package = modules.join(names.next()?);
    Some(if name_of(&package).starts_with('@') { package.join(names.next()?) } else { package })
}

pub(super) fn dotnet_root(file: &Path) -> Option<&Path> {
    file.parent().filter(|root| name_of(file) == "dotnet" && root.join("host").is_dir())
}

/// The settings that a distribution moves out of a JDK or Maven under `/usr` and links back in.
pub(super) fn moved_settings(prefix: &Path) -> Vec<PathBuf> {
    let moved =
        |part: &str| prefix.join(part).canonicalize().ok().filter(|to| !to.starts_with(prefix));
    let security = moved("conf/security/java.security");
    let java = security.as_deref().and_then(|file| file.ancestors().nth(2)).map(Path::to_owned);
    [java, moved("bin/m2.conf"), moved("conf/logging")].into_iter().flatten().collect()
}

/// Whether `path` is the root, the home folder or a folder above it, by any name.
pub(super) fn holds_home(machine: &Machine, path: &Path) -> bool {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let home = machine.path_in("HOME").unwrap_or_else(|| PathBuf::from("/"));
    home.starts_with(path) || real(&home).starts_with(real(path))
}
