//! What a job sees of this machine: the system's programs, what the operator granted, and no more.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use andon_core::config::{Environment, Grant};
use andon_core::job::{BROKER, HOME, IN, OUT};
use andon_detect::Machine;

use crate::jail::Mount;

const SYSTEM: &[&str] = &[
    "/usr",
    "/nix/store",
    "/etc/alternatives",
    // Certificates only. The folders beside them hold private keys.
    "/etc/ssl/certs",
    "/etc/ca-certificates/extracted",
    "/etc/pki/ca-trust/extracted",
    "/etc/pki/tls/certs",
];
const SYSTEM_PATH: [&str; 6] =
    ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];
/// Files inside the system's folders that can hold a registry's token.
const SYSTEM_CREDENTIALS: [&str; 2] = ["/usr/etc/npmrc", "/usr/local/etc/npmrc"];

const CA_BUNDLES: [&str; 2] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];
/// Tools that bring their own list of authorities are told of the system's, where a company's
/// proxy or mirror has its certificate.
const CA_VARIABLES: [&str; 4] =
    ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "PIP_CERT"];

#[derive(Clone, Debug)]
pub(crate) struct View {
    pub grant: Grant,
    /// Folders that stay unseen even inside a mount: the user's checkout and andon's state.
    private: Vec<PathBuf>,
    operator_path: Vec<PathBuf>,
    /// Variables that name a folder or file, and are passed on if that is visible.
    located: BTreeMap<String, PathBuf>,
}

impl View {
    pub fn new(grant: Grant, private: Vec<PathBuf>, env: &Environment, machine: &Machine) -> Self {
        let operator_path =
            env.get("PATH").map(|path| std::env::split_paths(path).collect()).unwrap_or_default();
        let mut located = machine.toolchain_env();
        located.extend(
            CA_VARIABLES
                .iter()
                .filter_map(|name| Some(((*name).to_owned(), env.get(*name)?.into()))),
        );
        Self { grant, private, operator_path, located }
    }

    fn roots(&self) -> impl Iterator<Item = &Path> {
        SYSTEM.iter().map(Path::new).chain(self.grant.mounts.iter().map(PathBuf::as_path))
    }

    fn sees(&self, path: &Path) -> bool {
        self.roots().any(|root| path.starts_with(root))
    }

    pub fn mounts(&self) -> Vec<Mount> {
        let roots: BTreeSet<&Path> = self.roots().filter(|root| root.exists()).collect();
        let mut hidden: BTreeSet<PathBuf> = BTreeSet::new();
        for root in &roots {
            let Ok(real) = root.canonicalize() else { continue };
            let inside = self.private.iter().filter_map(|private| private.strip_prefix(&real).ok());
            hidden.extend(inside.map(|rest| root.join(rest)));
        }
        let is_within = |path: &Path, outer: &Path| path != outer && path.starts_with(outer);
        let is_hidden = |path: &Path| hidden.iter().any(|outer| is_within(path, outer));
        let shown = roots
            .iter()
            .filter(|root| is_hidden(root) || !roots.iter().any(|outer| is_within(root, outer)));
        let credentials = SYSTEM_CREDENTIALS.iter().map(Path::new).filter(|file| file.is_file());
        shown
            .map(|root| Mount::ReadOnly((*root).to_owned()))
            .chain(hidden.iter().filter(|path| !is_hidden(path)).cloned().map(Mount::Blank))
            .chain(credentials.map(|file| Mount::Emptied(file.into())))
            .collect()
    }

    /// A job's variables. `own` are the repository's, which cannot move the broker.
    pub fn env(&self, own: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let mut path: Vec<String> = Vec::new();
        let visible = self.operator_path.iter().filter(|folder| self.sees(folder));
        for folder in self
            .grant
            .path
            .iter()
            .chain(visible)
            .map(|folder| text(folder))
            .chain(SYSTEM_PATH.map(String::from))
        {
            if !path.contains(&folder) {
                path.push(folder);
            }
        }
        let usual = [
            ("LANG", "C.UTF-8"),
            ("USER", "agent"),
            ("TERM", "dumb"),
            ("CI", "true"),
            ("SHELL", shell()),
        ];
        let mut env: BTreeMap<String, String> =
            usual.map(|(name, value)| (name.into(), value.into())).into();
        env.insert("PATH".into(), path.join(":"));
        if let Some(bundle) = CA_BUNDLES.iter().find(|bundle| Path::new(bundle).exists()) {
            env.extend(CA_VARIABLES.map(|name| (name.into(), (*bundle).into())));
        }
        let located = self.located.iter().filter(|(_, place)| self.sees(place));
        env.extend(located.map(|(name, place)| (name.clone(), text(place))));
        env.extend(
            self.grant.env.iter().chain(own).map(|(name, value)| (name.clone(), value.clone())),
        );

        let proxy = format!("http://{BROKER}");
        for (name, value) in [
            ("HTTP_PROXY", &*proxy),
            ("HTTPS_PROXY", &proxy),
            ("NO_PROXY", "localhost,127.0.0.1,::1"),
        ] {
            env.extend([(name.into(), value.into()), (name.to_lowercase(), value.into())]);
        }
        env.extend(
            [("HOME", HOME), ("ANDON_IN", IN), ("ANDON_OUT", OUT)]
                .map(|(name, value)| (name.into(), value.into())),
        );
        env
    }
}

/// The best shell that a sandbox has.
pub(crate) fn shell() -> &'static str {
    if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" }
}
