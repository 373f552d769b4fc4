//! Real releases of real projects, downloaded from the package registries.

use std::path::PathBuf;

use crate::world::World;

/// Where this machine's toolchains, mirrors and certificates are. None of these is a secret.
const PASSED_ON: [&str; 8] = [
    "PATH",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
    "PYENV_ROOT",
    "SSL_CERT_FILE",
    "PIP_CERT",
    "HTTPS_PROXY",
    "NO_PROXY",
];

#[derive(Clone, Copy)]
pub enum Package {
    Crate(&'static str),
    Python(&'static str),
}

impl World {
    /// Lets commands find this machine's Cargo and Python, though `HOME` is a new one.
    pub fn use_toolchains(&mut self) {
        let home = std::env::home_dir().unwrap_or_default();
        let usual = [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")];
        self.env.extend(usual.map(|(name, folder)| (name.into(), home.join(folder).into())));
        self.env.extend(
            PASSED_ON.iter().filter_map(|name| Some(((*name).into(), std::env::var_os(name)?))),
        );
    }

    /// Unpacks a release's source outside the repository, and returns its folder.
    pub fn download(&self, package: Package, version: &str) -> PathBuf {
        let (Package::Crate(name) | Package::Python(name)) = package;
        let folder = format!("{name}-{version}");
        self.sh(&match package {
            Package::Crate(_) => format!(
                "cd ..; cargo init -q --vcs none --name scratch get; cd get; cargo add -q {name}@={version}
                cargo vendor -q >/dev/null; rm vendor/{name}/.cargo-checksum.json; mv vendor/{name} ../{folder}; rm -r ../get"
            ),
            Package::Python(_) => format!(
                "cd ..; [ -d pip ] || python3 -m venv pip
                pip/bin/pip download -q --no-deps --no-binary {name} {name}=={version}; tar -xf {folder}.tar.gz"
            ),
        });
        self.outside(&folder)
    }
}
