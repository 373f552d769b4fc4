//! The files whose change makes `setup` run again.

use andon_core::paths::{file_name, is_lock_file};

use crate::files::{extension, folders};

const NAMES: &[&str] = &[
    // Versions of tools.
    ".go-version",
    ".java-version",
    ".mise.toml",
    ".node-version",
    ".nvmrc",
    ".python-version",
    ".sdkmanrc",
    ".tool-versions",
    "global.json",
    "gradle-wrapper.properties",
    "maven-wrapper.properties",
    "mise.toml",
    "rust-toolchain",
    "rust-toolchain.toml",
    // Manifests, and the settings of package managers.
    ".npmrc",
    ".pnpmfile.cjs",
    ".yarnrc",
    ".yarnrc.yml",
    "Cargo.toml",
    "Directory.Build.props",
    "Directory.Build.targets",
    "Directory.Packages.props",
    "NuGet.Config",
    "NuGet.config",
    "Pipfile",
    "build.gradle.kts",
    "dotnet-tools.json",
    "go.mod",
    "go.work",
    "gradle.properties",
    "libs.versions.toml",
    "nuget.config",
    "package.json",
    "pnpm-workspace.yaml",
    "poetry.toml",
    "pom.xml",
    "pyproject.toml",
    "settings.gradle.kts",
    "setup.cfg",
    "setup.py",
    "tox.ini",
    "tox.toml",
    "uv.toml",
];

/// Whether `path` is a manifest, a lock file or a file of tool versions.
pub fn is_setup_input(path: &str) -> bool {
    let name = file_name(path);
    let is_in = |folder| folders(path).last() == Some(folder);
    match extension(name) {
        "csproj" | "fsproj" | "vbproj" | "sln" | "slnx" | "gradle" => true,
        "txt" | "in" => {
            name.contains("requirements") || name.contains("constraints") || is_in("requirements")
        }
        // Package managers apply these while they install.
        "patch" => is_in("patches"),
        _ if name == "config.toml" => is_in(".cargo"),
        _ => NAMES.contains(&name) || is_lock_file(name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn manifests_count_at_any_depth_and_sources_do_not() {
        let inputs = "Cargo.toml a/b/Cargo.lock web/package.json .nvmrc requirements-dev.txt \
            requirements/test.txt app/build.gradle app/build.gradle.kts src/A/A.csproj go.sum \
            .cargo/config.toml patches/left-pad.patch";
        for path in inputs.split_whitespace() {
            assert!(is_setup_input(path), "{path}");
        }
        let others = "src/lib.rs notes.txt config.toml my-package.json Cargo.toml/x fix.patch \
            requirements/parser.py";
        for path in others.split_whitespace() {
            assert!(!is_setup_input(path), "{path}");
        }
    }
}
