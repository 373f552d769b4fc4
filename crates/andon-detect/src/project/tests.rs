//! Small repositories, and the commands that they get.

use andon_core::config::Pipeline;

use crate::fixture::Disk;
use crate::{Files, Project, pipeline_yml, project, source_to_break};

/// Each entry is `path` or `path: text`.
struct Tree(Vec<String>, Vec<String>);

impl Tree {
    fn of(entries: &[&str]) -> Self {
        let entries = entries.iter().map(|entry| entry.split_once(": ").unwrap_or((entry, "")));
        let (paths, texts) = entries.map(|(path, text)| (path.into(), text.into())).unzip();
        Self(paths, texts)
    }
}

impl Files for Tree {
    fn paths(&self) -> &[String] {
        &self.0
    }

    fn read(&self, path: &str) -> Option<String> {
        self.0.iter().position(|known| known == path).map(|at| self.1[at].clone())
    }
}

/// On a machine that has every package manager.
fn detect(entries: &[&str]) -> Project {
    let disk = Disk::with(&["bin/pnpm", "bin/yarn", "bin/uv", "bin/poetry"]);
    let found = project(&Tree::of(entries), &disk.machine(&["PATH=%/bin"]));
    Pipeline::parse(pipeline_yml(&found, None).as_bytes()).unwrap();
    found
}

/// Compares the last line of `setup` and the checks, with `python` for the virtual environment's.
#[track_caller]
fn assert_commands(entries: &[&str], setup: &str, check: &str) {
    let found = detect(entries);
    let short = |text: &str| text.replace("~/.venv/bin/python", "python");
    let checks: Vec<_> = found.checks.iter().map(|(_, run)| short(run)).collect();
    let last = short(found.setup.unwrap_or_default().lines().last().unwrap_or_default());
    assert_eq!((last.as_str(), checks.join("; ").as_str()), (setup, check));
}

const TESTED: &str = "package.json: \u{feff}{\"scripts\":\r\n{\"test\":\"vitest\"}}";
const PACKAGE: &str = "pyproject.toml: [build-system]";
const UNITTEST: &str = "tests/test_a.py: class A(unittest.TestCase)";

#[test]
fn the_lock_file_names_the_node_manager() {
    for (lock, setup, check) in [
        ("README.md", "npm install --no-audit --no-package-lock", "npm test"),
        ("package-lock.json", "npm ci --no-audit", "npm test"),
        ("pnpm-lock.yaml", "pnpm install --frozen-lockfile", "pnpm test"),
        ("yarn.lock", "yarn install --frozen-lockfile", "yarn test"),
    ] {
        assert_commands(&[TESTED, lock], setup, check);
    }
    let berry = [TESTED, "yarn.lock: #\r\n__metadata:\r\n", ".yarnrc.yml: yarnPath: x"];
    assert_commands(&berry, "yarn install --immutable", "yarn test");
}

#[test]
fn a_manager_that_the_machine_lacks_is_installed_by_setup() {
    let manifest = r#"package.json: {"packageManager":"pnpm@9.1.0+sha1.0","scripts":{"test":"t"}}"#;
    let found = project(&Tree::of(&[manifest]), &Disk::with(&[]).machine(&[]));
    assert!(found.setup.unwrap().contains("~/.tools/pnpm-9-1-0 pnpm@9.1.0\n"));
    assert_eq!(found.checks[0].1, "PATH=~/.tools/pnpm-9-1-0/bin:$PATH pnpm test");
    assert_eq!(found.programs, ["node", "npm"]);
}

#[test]
fn a_test_script_that_tests_nothing_is_no_check() {
    for script in [r#"echo \"Error: no test specified\" && exit 1"#, "exit 0", ""] {
        let manifest = format!(r#"package.json: {{"scripts":{{"test":"{script}"}}}}"#);
        assert_commands(&[&manifest, "package-lock.json"], "npm ci --no-audit", "");
    }
}

#[test]
fn workspaces_are_tested_from_their_root_after_a_build_that_they_need() {
    let member = r#"a/package.json: {"main":"dist/a.js","scripts":{"test":"t","build":"b"}}"#;
    let entries = ["package.json: {}", "pnpm-workspace.yaml", member, "a/dist/a.js"];
    let install = "pnpm install --no-lockfile";
    assert_commands(&entries, install, "pnpm --recursive run test");
    assert_commands(
        &entries[..3],
        install,
        "pnpm --recursive run build && pnpm --recursive run test",
    );
}

#[test]
fn pip_finds_test_dependencies_wherever_they_are_declared() {
    let extras = "pyproject.toml: \u{feff}[build-system]\r\n[project.optional-dependencies]\r\n\
        tests = ['pytest']\r\ndev = ['ruff']";
    let groups = "pyproject.toml: [build-system]\n[dependency-groups]\ndev = ['pytest']";
    let tox = "tox.ini: [testenv]\r\ndeps =\r\n  pytest>=8 # why\r\n  py39: old\r\n  \
        -r{toxinidir}/more.txt\r\n  {env:X}\r\n";
    let cfg = "setup.cfg: [options.extras_require]\ntesting =\n  pytest";
    let app = "pyproject.toml: [project]\ndependencies = ['flask; os_name == \"posix\"']";
    for (entries, arguments) in [
        (&[extras][..], "-e '.[tests]'"),
        (&[groups], "-e . --group dev"),
        (&[PACKAGE, tox, "more.txt"], "-e . -r more.txt 'pytest>=8'"),
        (&["setup.py", cfg], "-e '.[testing]'"),
        (&["setup.py: setup(extras_require={'test': []})"], "-e '.[test]' pytest"),
        (
            &["requirements.txt", "requirements-dev.txt: pytest==8"],
            "-r requirements-dev.txt -r requirements.txt",
        ),
        (&[app], "'flask; os_name == \"posix\"' pytest"),
    ] {
        let entries = [entries, &["tests/test_a.py"]].concat();
        assert_commands(
            &entries,
            &format!("python -m pip install {arguments}"),
            "python -m pytest",
        );
    }
}

#[test]
fn unittest_is_used_only_where_it_finds_every_test() {
    assert_commands(&["a.py", UNITTEST], "", "python3 -m unittest discover -s ./tests/");
    assert_commands(
        &["src/a.py", UNITTEST, "tests/__init__.py"],
        "",
        "PYTHONPATH=src python3 -m unittest",
    );
    for other in ["tests/test_b.py: def test_b(): pass", "tests/deep/test_b.py: TestCase"] {
        assert_commands(&[UNITTEST, other], "python -m pip install pytest", "python -m pytest");
    }
}

#[test]
fn uv_and_poetry_install_outside_the_work_tree() {
    let lock = "uv.lock: [[package]]\nname = \"pytest\"";
    assert_commands(
        &["pyproject.toml: [dependency-groups]\ntest = ['pytest']", lock, "test_a.py"],
        "UV_PROJECT_ENVIRONMENT=~/.venv uv sync --compile-bytecode --frozen --group test",
        "python -m pytest",
    );
    assert_commands(
        &[PACKAGE, "uv.lock", "test_a.py"],
        "uv pip install --python python pytest",
        "python -m pytest",
    );
    assert_commands(
        &["pyproject.toml: [tool.poetry.group.test.dependencies]\npytest = '*'", "test_a.py"],
        "VIRTUAL_ENV=~/.venv poetry install --no-interaction --compile --with test",
        "python -m pytest",
    );
}

#[test]
fn java_builds_use_a_complete_wrapper_and_are_told_of_the_proxy() {
    let wrapped =
        detect(&["pom.xml", "a/pom.xml", "mvnw", ".mvn/wrapper/maven-wrapper.properties"]);
    assert_eq!(wrapped.checks, [("test".to_owned(), "./mvnw --batch-mode test".to_owned())]);
    assert!(
        wrapped.env["MAVEN_OPTS"].contains("-Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort=3128")
    );
    assert_eq!(detect(&["build.gradle.kts", "gradlew"]).programs, ["gradle"]);
}

#[test]
fn dotnet_tests_the_solution_or_else_each_test_project() {
    let entries = ["A/A.csproj", "tests/T/T.csproj: xunit", "My Shop.sln"];
    assert_commands(&entries, "dotnet build './My Shop.sln'", "dotnet test './My Shop.sln'");
    let project = "./tests/T/T.csproj";
    assert_commands(
        &entries[..2],
        &format!("dotnet build {project}"),
        &format!("dotnet test {project}"),
    );
}

#[test]
fn cargo_builds_outside_the_work_tree_unless_git_ignores_the_output() {
    assert!(detect(&["Cargo.toml"]).env.contains_key("CARGO_TARGET_DIR"));
    assert!(detect(&["Cargo.toml", ".gitignore: /target/\r\n"]).env.is_empty());
}

#[test]
fn several_projects_get_a_check_each_and_examples_get_none() {
    let found = detect(&[
        "Cargo.toml",
        "Cargo.lock",
        "crates/a/Cargo.toml",
        "scripts/test.py",
        &format!("web app/{TESTED}"),
        &format!("web-app/{TESTED}"),
        &format!("examples/a/{TESTED}"),
        "tests/broken/go.mod",
        "tests/broken/a_test.go",
        "tools/go.mod",
    ]);
    assert_eq!(found.kinds, ["Cargo", "npm"]);
    let names: Vec<_> = found.checks.iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["test-cargo", "test-web-app", "test-web-app-2"]);
    assert_eq!(found.checks[1].1, "cd './web app' && npm test");
    let setup = found.setup.unwrap();
    assert!(
        setup.starts_with("cargo fetch --locked\n") && setup.contains("\n(cd './web app' && npm")
    );
}

#[test]
fn end_to_end_folders_are_protected() {
    let found = detect(&[
        "tests/e2e/a/e2e/b.py",
        "web/cypress/e2e/a.js",
        "[shop]/e2e-tests/a.js",
        "Shop.E2ETests/A.cs",
        "test/acceptance/a.rb",
        "src/system/a.rs",
        "src/playwright/a.ts",
        "node_modules/x/e2e/a.js",
        "e2e",
    ]);
    assert_eq!(
        found.protected.join(" "),
        "Shop.E2ETests/** ?shop?/e2e-tests/** test/acceptance/** tests/e2e/** web/cypress/**"
    );
}

#[test]
fn the_file_to_break_is_one_that_the_tests_load() {
    let reference = "T/T.csproj: xunit ..\\B\\B.csproj";
    for (entries, expected) in [
        (
            &["Cargo.toml", "build.rs", "examples/a/src/lib.rs", "src/a/main.rs", "src/lib.rs"][..],
            "src/lib.rs",
        ),
        (
            &[PACKAGE, "a/__init__.py", "src/b/__init__.py", "tests/test_b.py: from b.c import d"],
            "src/b/__init__.py",
        ),
        (&[TESTED, "index.js", "src/b.ts", "test/b.ts: import b from '../src/b.js'"], "src/b.ts"),
        (&["go.mod", "a.go", "b/a_windows.go", "b/b.go", "b/b_test.go"], "b/b.go"),
        (
            &["pom.xml", "src/test/java/T.java", "src/main/java/example/A.java"],
            "src/main/java/example/A.java",
        ),
        (&["A/A.csproj", "A/A.cs", "B/B.csproj", "B/B.cs", reference], "B/B.cs"),
    ] {
        assert_eq!(source_to_break(&Tree::of(entries))[0], expected);
    }
}
