//! Python projects, under pip, uv or Poetry.
//!
//! The virtual environment is outside the work tree, and the project is installed in it as
//! editable, so the tests load the work tree's code.

use std::collections::BTreeSet;

use andon_core::paths::file_name;
use serde_json::Value;

use super::requirements::Requirements;
use super::{Ecosystem, Plan, quote, slug};
use crate::files::{Folder, depth, extension, folder_of, is_in_tests};
use crate::formats::{self, strings};
use crate::inputs::is_setup_input;
use crate::machine::Machine;

pub(super) const PYTHON: Ecosystem = Ecosystem { folders, plan, sources, covers_nested: true };

/// How many test files are read to see what they use.
const TESTS_READ: usize = 50;

fn folders<'a>(root: &Folder<'a>) -> Vec<Folder<'a>> {
    let is_manifest = |name: &str| {
        matches!(name, "pyproject.toml" | "setup.py" | "setup.cfg" | "requirements.txt" | "tox.ini")
    };
    let mut folders = root.holders(is_manifest);
    // A root that only configures linters or tools leaves the work to the projects below it.
    if folders.len() > 1 && folders[0].name().is_empty() && !has_own_tests(root, &folders[1..]) {
        folders.remove(0);
    }
    // Python needs no manifest, but beside another language's, loose files are only its helpers.
    let has_other = root.paths().any(|path| depth(path) == 0 && is_setup_input(path));
    if folders.is_empty() && !has_other && !tests(root).is_empty() {
        folders.push(root.clone());
    }
    folders
}

fn has_own_tests(root: &Folder, nested: &[Folder]) -> bool {
    let is_nested = |path: &str| nested.iter().any(|folder| path.starts_with(&folder.full("")));
    root.has("uv.lock") || !tests(root).into_iter().all(is_nested)
}

fn is_test(path: &str) -> bool {
    let name = file_name(path);
    extension(name) == "py"
        && (name.starts_with("test_") || name.ends_with("_test.py") || is_lone_test(name))
}

/// pytest does not collect a file of such a name unless it is told to.
fn is_lone_test(path: &str) -> bool {
    matches!(file_name(path), "test.py" | "tests.py")
}

fn tests<'a>(folder: &Folder<'a>) -> Vec<&'a str> {
    folder.own_paths().into_iter().filter(|path| is_test(path)).collect()
}

/// One project while its commands are put together.
struct Python<'a> {
    folder: &'a Folder<'a>,
    pyproject: Value,
    needs: Requirements,
    /// The virtual environment, as a shell word.
    venv: String,
    uses_pytest: bool,
}

fn plan(folder: &Folder, host: &Machine) -> Plan {
    let pyproject = formats::toml(&folder.text("pyproject.toml"));
    let needs = Requirements::of(folder, &pyproject);
    let runner = runner(folder, &pyproject, &needs);
    let uses_pytest = runner.as_ref().is_some_and(|runner| runner.starts_with("-m pytest"));
    let venv = format!("~/.{}", slug(&format!("venv {}", folder.name())));
    let python = Python { folder, pyproject, needs, venv, uses_pytest };
    let tool = &python.pyproject["tool"];
    let mut plan = Plan {
        // Cached bytecode would turn up in changes, and can outlive an edit of the same size.
        env: vec![("PYTHONDONTWRITEBYTECODE", "1".to_owned())],
        programs: vec!["python3"],
        ..Plan::default()
    };
    let uses_poetry = folder.has("poetry.lock") || tool["poetry"].is_object();
    if folder.has("uv.lock") || (tool["uv"].is_object() && !uses_poetry) {
        let uv = manager("uv", host, &mut plan);
        plan.setup.extend(python.uv(&uv));
    } else if uses_poetry {
        let poetry = manager("poetry", host, &mut plan);
        plan.setup.extend(python.poetry(&poetry));
    } else {
        plan.kind = "pip";
        plan.setup = python.pip();
    }
    let interpreter = if plan.setup.is_empty() { "python3".to_owned() } else { python.program() };
    // With nothing installed, only the variable makes `src` importable.
    let has_src = folder.paths().any(|path| path.starts_with("src/") && extension(path) == "py");
    let path = if has_src && !python.is_package() { "PYTHONPATH=src " } else { "" };
    plan.check = runner.map(|runner| format!("{path}{interpreter} {runner}"));
    plan
}

/// The command for uv or Poetry. If the machine lacks it, `setup` installs it.
fn manager(name: &'static str, host: &Machine, plan: &mut Plan) -> String {
    plan.kind = name;
    if host.which(name).is_some() {
        plan.programs.push(name);
        return name.to_owned();
    }
    let venv = format!("~/.tools/{name}");
    plan.setup.push(format!("python3 -m venv {venv}"));
    plan.setup.push(format!("{venv}/bin/pip install {name}"));
    format!("{venv}/bin/{name}")
}

/// Python's arguments to run the tests, if there are any.
fn runner(folder: &Folder, pyproject: &Value, needs: &Requirements) -> Option<String> {
    let tests = tests(folder);
    let is_configured = pyproject["tool"]["pytest"].is_object()
        || ["pytest.ini", "pytest.toml"].iter().any(|path| folder.has(path))
        || folder.text("setup.cfg").contains("[tool:pytest]")
        || folder.text("tox.ini").contains("[pytest]");
    if tests.is_empty() && !is_configured {
        return None;
    }
    let wants_pytest = is_configured
        || needs.include("pytest")
        || folder.own_paths().iter().any(|path| file_name(path) == "conftest.py");
    if !wants_pytest {
        if folder.has("manage.py") {
            return Some("manage.py test".to_owned());
        }
        if let Some(arguments) = unittest(folder, &tests) {
            return Some(arguments);
        }
    }
    let mut words = vec!["-m pytest".to_owned()];
    // Each benchmark then runs once, as a test.
    words.extend(needs.include("pytest-benchmark").then(|| "--benchmark-disable".to_owned()));
    if !is_configured && tests.iter().all(|path| is_lone_test(path)) {
        words.extend(tests.iter().map(|path| quote(&format!("./{path}"))));
    }
    Some(words.join(" "))
}

/// The arguments for unittest, if it would find and run every test. It passes when it finds none.
fn unittest(folder: &Folder, tests: &[&str]) -> Option<String> {
    let is_plain = |path: &&str| {
        let text = folder.text(path);
        let has_functions = text.lines().any(|line| line.starts_with("def test"));
        text.contains("TestCase") && !text.contains("pytest") && !has_functions
    };
    let is_found_from = |start: &str| {
        tests.iter().all(|path| {
            let mut packages = path.match_indices('/').map(|(end, _)| &path[..=end]);
            path.starts_with(start)
                && file_name(path).starts_with("test")
                && packages.all(|package| {
                    package.len() <= start.len() || folder.has(&format!("{package}__init__.py"))
                })
        })
    };
    let start = folder_of(tests.first()?);
    if !tests.iter().take(TESTS_READ).all(is_plain) {
        None
    } else if is_found_from("") {
        Some("-m unittest".to_owned())
    } else {
        let start_word = quote(&format!("./{start}"));
        is_found_from(start).then(|| format!("-m unittest discover -s {start_word}"))
    }
}

/// `option VALUE` for each value, with a space before each.
fn options(option: &str, values: &[String]) -> String {
    words(values.iter().flat_map(|value| [option, value]))
}

/// Shell words, with a space before each.
fn words<'a>(words: impl Iterator<Item = &'a str>) -> String {
    words.flat_map(|word| [" ".to_owned(), quote(word)]).collect()
}

impl Python<'_> {
    fn program(&self) -> String {
        format!("{}/bin/python", self.venv)
    }

    fn new_venv(&self) -> String {
        format!("python3 -m venv --clear {}", self.venv)
    }

    /// Whether the project can be installed, and is not just run from its folder.
    fn is_package(&self) -> bool {
        self.pyproject["build-system"].is_object() || self.folder.has("setup.py")
    }

    fn pip(&self) -> Vec<String> {
        let needs = &self.needs;
        let project = &self.pyproject["project"];
        let mut arguments = if self.is_package() {
            let extras = format!(".[{}]", needs.extras.join(","));
            format!(" -e {}", quote(extras.trim_end_matches("[]")))
        } else {
            let extras = needs.extras.iter().map(|name| &project["optional-dependencies"][name]);
            words([&project["dependencies"]].into_iter().chain(extras).flat_map(strings))
        };
        arguments += &options("--group", &needs.groups);
        arguments += &self.outside_manifest();
        if arguments.is_empty() {
            return Vec::new();
        }
        let install = format!("{} -m pip install", self.program());
        let mut steps = vec![self.new_venv()];
        // Older versions do not know dependency groups.
        steps.extend((!needs.groups.is_empty()).then(|| format!("{install} 'pip>=25.1'")));
        steps.push(format!("{install}{arguments}"));
        steps
    }

    fn uv(&self, uv: &str) -> Vec<String> {
        // `--locked` would refuse a lock file that was made with another index than the mirror.
        let frozen = if self.folder.has("uv.lock") { " --frozen" } else { "" };
        let is_workspace = self.pyproject["tool"]["uv"]["workspace"].is_object();
        let mut steps = vec![format!(
            "UV_PROJECT_ENVIRONMENT={} {uv} sync --compile-bytecode{frozen}{}{}{}",
            self.venv,
            if is_workspace { " --all-packages" } else { "" },
            options("--extra", &self.needs.extras),
            options("--group", &self.needs.groups),
        )];
        steps.extend(
            self.unmanaged("uv.lock").map(|arguments| {
                format!("{uv} pip install --python {}{arguments}", self.program())
            }),
        );
        steps
    }

    fn poetry(&self, poetry: &str) -> Vec<String> {
        let install = format!(
            "VIRTUAL_ENV={} {poetry} install --no-interaction --compile{}{}{}",
            self.venv,
            options("--extras", &self.needs.extras),
            options("--with", &self.needs.poetry_groups),
            options("--with", &self.needs.groups),
        );
        let mut steps = vec![self.new_venv(), install];
        let unmanaged = self.unmanaged("poetry.lock");
        steps.extend(unmanaged.map(|rest| format!("{} -m pip install{rest}", self.program())));
        steps
    }

    /// pip's arguments for what the tests need and the manifest does not list.
    fn outside_manifest(&self) -> String {
        let pytest = (self.uses_pytest && !self.needs.include("pytest")).then_some("pytest");
        let packages = self.needs.packages.iter().map(String::as_str).chain(pytest);
        options("-r", &self.needs.files) + &words(packages)
    }

    /// The same after uv or Poetry has run. If `lock` has pytest, the manager has the tests'
    /// dependencies in hand, and any other list is likely an export or out of date.
    fn unmanaged(&self, lock: &str) -> Option<String> {
        let is_locked = self.folder.text(lock).contains("\nname = \"pytest\"");
        Some(self.outside_manifest()).filter(|arguments| !is_locked && !arguments.is_empty())
    }
}

/// The packages and modules that tests import.
fn sources<'a>(folder: &Folder<'a>) -> Vec<&'a str> {
    let mut imported = BTreeSet::new();
    for test in tests(folder).into_iter().take(TESTS_READ) {
        let text = folder.text(test);
        let imports = text
            .lines()
            .filter_map(|line| line.strip_prefix("import ").or(line.strip_prefix("from ")));
        imported.extend(
            imports.filter_map(|rest| rest.split([' ', '.', ',']).next().map(str::to_owned)),
        );
    }
    let mut paths = folder.own_paths();
    paths.retain(|path| extension(path) == "py" && !is_test(path) && !is_in_tests(path));
    let is_imported = |path: &&str| {
        let module = path.rsplit_once("src/").map_or(*path, |(_, module)| module);
        let module = module.trim_start_matches("lib/").trim_end_matches("/__init__.py");
        imported.contains(module.trim_end_matches(".py"))
    };
    let (mut sure, others): (Vec<_>, Vec<_>) = paths.into_iter().partition(is_imported);
    sure.extend(others.into_iter().filter(|path| file_name(path) == "__init__.py"));
    sure
}
