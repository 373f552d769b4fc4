//! Node.js packages and workspaces, under npm, pnpm or either Yarn.

use andon_core::job::{BROKER, HOME};
use andon_core::paths::file_name;
use serde_json::Value;

use super::{Ecosystem, Plan, quote, slug};
use crate::files::{Folder, extension, folder_of, is_in_tests};
use crate::formats;
use crate::machine::Machine;

pub(super) const NODE: Ecosystem = Ecosystem { folders, plan, sources, covers_nested: true };

const EXTENSIONS: [&str; 8] = ["ts", "js", "tsx", "jsx", "mts", "mjs", "cts", "cjs"];
/// How many test files are read to see what they import.
const TESTS_READ: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Manager {
    Npm,
    Pnpm,
    YarnClassic,
    YarnBerry,
}

impl Manager {
    /// The manager, and its version if `packageManager` pins one.
    fn of<'a>(folder: &Folder, manifest: &'a Value) -> (Self, Option<&'a str>) {
        let pin = manifest["packageManager"].as_str().and_then(|pin| pin.split('+').next());
        let pin = pin.and_then(|pin| pin.split_once('@'));
        let manager = match pin {
            Some(("npm", _)) => Self::Npm,
            Some(("pnpm", _)) => Self::Pnpm,
            Some(("yarn", version)) if version.starts_with("1.") => Self::YarnClassic,
            Some(("yarn", _)) => Self::YarnBerry,
            _ if folder.has("pnpm-lock.yaml") || folder.has("pnpm-workspace.yaml") => Self::Pnpm,
            _ if folder.text("yarn.lock").contains("\n__metadata:") => Self::YarnBerry,
            _ if folder.has("yarn.lock") => Self::YarnClassic,
            _ if folder.has(".yarnrc.yml") => Self::YarnBerry,
            _ => Self::Npm,
        };
        (manager, pin.map(|(_, version)| version))
    }

    fn program(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::YarnClassic | Self::YarnBerry => "yarn",
        }
    }

    /// Its arguments to install what the lock file says, or to install and write no lock file.
    fn install(self, folder: &Folder) -> &'static str {
        match self {
            Self::Npm if folder.has("package-lock.json") || folder.has("npm-shrinkwrap.json") => {
                "ci --no-audit"
            }
            Self::Npm => "install --no-audit --no-package-lock",
            Self::Pnpm if folder.has("pnpm-lock.yaml") => "install --frozen-lockfile",
            Self::YarnClassic if folder.has("yarn.lock") => "install --frozen-lockfile",
            Self::Pnpm | Self::YarnClassic => "install --no-lockfile",
            Self::YarnBerry if folder.has("yarn.lock") => "install --immutable",
            Self::YarnBerry => "install --no-immutable",
        }
    }

    /// The package to get it from, if the machine's own will not do.
    fn package(self, folder: &Folder, pin: Option<&str>, host: &Machine) -> Option<String> {
        let is_installed = host.which(self.program()).is_some();
        let (name, usual) = match self {
            Self::Npm => return None,
            // Any `yarn` hands over to a committed release, but only Corepack's fetches one.
            Self::YarnBerry if !folder.text(".yarnrc.yml").contains("yarnPath") => {
                ("@yarnpkg/cli-dist", "4")
            }
            _ if is_installed => return None,
            Self::YarnBerry => return Some("yarn@1".to_owned()),
            Self::YarnClassic => ("yarn", "1"),
            Self::Pnpm => match folder.text("pnpm-lock.yaml").lines().next() {
                Some("lockfileVersion: 5.4") => ("pnpm", "7"),
                Some("lockfileVersion: '6.0'") => ("pnpm", "8"),
                _ => ("pnpm", "10"),
            },
        };
        Some(format!("{name}@{}", pin.unwrap_or(usual)))
    }

    fn env(self) -> Vec<(&'static str, String)> {
        let (names, value) = match self {
            Self::Npm | Self::YarnClassic => return Vec::new(),
            // The home folder is another mount, so by default the store goes into the work tree.
            Self::Pnpm => {
                (["npm_config_store_dir", "pnpm_config_store_dir"], format!("{HOME}/.pnpm-store"))
            }
            // It reads no proxy variables but its own.
            Self::YarnBerry => {
                (["YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"], format!("http://{BROKER}"))
            }
        };
        names.map(|name| (name, value.clone())).into()
    }

    /// The command that runs a script in each workspace that has it.
    fn run_in_each(self, script: &str) -> String {
        match self {
            // Classic Yarn's own command fails where a workspace lacks the script.
            Self::Npm | Self::YarnClassic => format!("npm run {script} --workspaces --if-present"),
            Self::Pnpm => format!("pnpm --recursive run {script}"),
            Self::YarnBerry => format!("yarn workspaces foreach --all --topological run {script}"),
        }
    }
}

fn folders<'a>(root: &Folder<'a>) -> Vec<Folder<'a>> {
    root.holders(|name| name == "package.json")
}

fn manifest(folder: &Folder) -> Value {
    formats::json(&folder.text("package.json"))
}

/// Whether the `test` script can tell anything. The one that `npm init` writes only echoes and
/// exits.
fn has_tests(manifest: &Value) -> bool {
    let script = manifest["scripts"]["test"].as_str().unwrap_or_default();
    let mut programs = script.split(['&', ';']).filter_map(|step| step.split_whitespace().next());
    programs.any(|program| !["echo", "exit", "true", ":"].contains(&program))
}

/// Whether the package's entry point is build output that the `test` script does not make. Tests
/// that import it would otherwise miss the work tree's code.
fn needs_build(folder: &Folder, manifest: &Value) -> bool {
    let scripts = &manifest["scripts"];
    let is_output = |main: &str| {
        let top = main.trim_start_matches("./").split_inclusive('/').next().unwrap_or_default();
        top.ends_with('/') && !folder.paths().any(|path| path.starts_with(top))
    };
    let builds = |name: &str| {
        scripts[name].as_str().is_some_and(|run| run.contains("build") || run.contains("tsc"))
    };
    scripts["build"].is_string()
        && !builds("test")
        && !builds("pretest")
        && (entry_point(&manifest["main"]).or(entry_point(&manifest["exports"])))
            .is_some_and(is_output)
}

/// The first path in a `main` or `exports` field.
fn entry_point(field: &Value) -> Option<&str> {
    field.as_str().or_else(|| formats::entries(field).find_map(|(_, inner)| entry_point(inner)))
}

fn plan(folder: &Folder, host: &Machine) -> Plan {
    let root = manifest(folder);
    let (manager, pin) = Manager::of(folder, &root);
    let program = manager.program();
    let mut plan = Plan {
        kind: program,
        // Test runners watch for changes unless they believe that they are in CI.
        env: vec![("CI", "true".to_owned())],
        programs: vec!["node", "npm"],
        ..Plan::default()
    };
    plan.env.extend(manager.env());
    let mut path = String::new();
    if let Some(package) = manager.package(folder, pin, host) {
        let prefix = format!("~/.tools/{}", slug(&package));
        plan.setup.push(format!("npm install --global --prefix {prefix} {}", quote(&package)));
        path = format!("PATH={prefix}/bin:$PATH ");
    } else {
        plan.programs.push(program);
    }
    plan.setup.push(format!("{path}{program} {}", manager.install(folder)));

    let is_workspace = !root["workspaces"].is_null() || folder.has("pnpm-workspace.yaml");
    let members = if is_workspace { folders(folder) } else { Vec::new() };
    let members: Vec<_> = members.iter().skip(1).map(|one| (one, manifest(one))).collect();
    let mut steps = Vec::new();
    if has_tests(&root) {
        steps.extend(needs_build(folder, &root).then(|| format!("{program} run build")));
        steps.push(format!("{program} test"));
    } else if members.iter().any(|(_, manifest)| has_tests(manifest)) {
        let build = members.iter().any(|(member, manifest)| needs_build(member, manifest));
        steps.extend(build.then(|| manager.run_in_each("build")));
        steps.push(manager.run_in_each("test"));
    }
    let steps: Vec<_> = steps.iter().map(|step| format!("{path}{step}")).collect();
    plan.check = (!steps.is_empty()).then(|| steps.join(" && "));
    plan
}

fn is_test(path: &str) -> bool {
    let mut words = file_name(path).split(['.', '-', '_']);
    is_in_tests(path) || words.any(|word| word == "test" || word == "spec")
}

/// What tests import by a relative path, then the usual entry points.
fn sources<'a>(folder: &Folder<'a>) -> Vec<&'a str> {
    let mut code = folder.own_paths();
    code.retain(|path| EXTENSIONS.contains(&extension(path)) && !path.ends_with(".d.ts"));
    let (tests, production): (Vec<_>, Vec<_>) = code.into_iter().partition(|path| is_test(path));
    let mut wanted = Vec::new();
    for test in tests.iter().take(TESTS_READ) {
        let text = folder.text(test);
        let imports = text.lines().filter(|line| !line.starts_with("import type"));
        let imports = imports.filter(|line| line.contains("from ") || line.contains("require("));
        let quoted = imports.flat_map(|line| line.split(['"', '\'']).skip(1).step_by(2));
        wanted.extend(quoted.filter(|to| to.starts_with('.')).map(|to| join(folder_of(test), to)));
    }
    wanted.extend(entry_point(&manifest(folder)["main"]).map(|main| join("", main)));
    wanted.extend(["src".to_owned(), String::new()]);
    let mut sources = Vec::new();
    for target in &wanted {
        let index = join(target, "index");
        let is_target = |path: &&&str| [stem(target), &index].contains(&stem(path));
        sources.extend(production.iter().find(is_target).filter(|path| !sources.contains(*path)));
    }
    sources
}

/// A path without its JavaScript or TypeScript extension.
fn stem(path: &str) -> &str {
    path.rsplit_once('.').filter(|(_, end)| EXTENSIONS.contains(end)).map_or(path, |(stem, _)| stem)
}

/// The path that `relative` leads to from `folder`.
fn join(folder: &str, relative: &str) -> String {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}
