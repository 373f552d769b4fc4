//! Each ecosystem's ways to list projects and to depend on one.

use andon_projects::{Graph, affected};

use crate::{Change, Declared, Files, tree};

/// The workspace has the projects `all`, and a change to `file` affects `reached`.
#[track_caller]
fn check(files: Files, all: &str, file: &str, reached: &str) {
    let graph = Graph::read(&tree(files), &Declared::new()).expect("files in memory");
    assert_eq!(graph.names().join(" "), all);
    let change = || Change::new(files, &[(file, "")]);
    for change in [change(), change().on_windows()] {
        let found = affected(change.diff(), &Declared::new()).expect("files in memory");
        assert_eq!((found.projects.join(" ").as_str(), found.everything), (reached, None));
    }
}

#[test]
fn cargo() {
    let files = [
        (
            "Cargo.toml",
            "[workspace]\nmembers = ['c/*', 'c/old/kept']\nexclude = ['c/old']\ndependencies.base = { package = 'core', path = 'lib/core' }\n[patch.other]\npatched = { path = 'c/patched' }",
        ),
        ("lib/core/Cargo.toml", "package.name = 'core'"),
        ("c/inherits/Cargo.toml", "package.name = 'inherits'\ndependencies.base.workspace = true"),
        (
            "c/patched/Cargo.toml",
            "package.name = 'patched'\nbuild-dependencies.x = { package = 'core', path = '../../lib/core' }",
        ),
        (
            "c/target/Cargo.toml",
            "package.name = 'target'\n[target.'cfg(unix)'.dev-dependencies]\npatched = '1'",
        ),
        ("c/published/Cargo.toml", "package.name = 'published'\ndependencies.core = '1'"),
        ("c/old/Cargo.toml", "package.name = 'old'"),
        ("c/old/kept/Cargo.toml", "package.name = 'kept'"),
    ];
    let all = "core inherits kept patched published target";
    check(&files, all, "lib/core/src/lib.rs", "core inherits patched target");
}

#[test]
fn node() {
    let packages = [
        ("p/core/package.json", r#"{"name": "@x/core", "version": "2.1.0"}"#),
        ("p/core/node_modules/a/package.json", r#"{"name": "installed"}"#),
        ("p/core/test/a/package.json", r#"{"name": "sample"}"#),
        ("p/a/package.json", r#"{"name": "range", "devDependencies": {"@x/core": "^1 || ^2"}}"#),
        ("p/b/package.json", r#"{"name": "older", "dependencies": {"@x/core": "^1.0.0"}}"#),
        ("p/c/package.json", r#"{"name": "alias", "dependencies": {"c": "npm:@x/core@2"}}"#),
        ("p/d/package.json", r#"{"name": "file", "dependencies": {"c": "file:../core"}}"#),
        ("p/e/package.json", r#"{"name": "link", "optionalDependencies": {"c": "link:../d/"}}"#),
        ("p/f/package.json", r#"{"name": "peer", "peerDependencies": {"@x/core": "workspace:^"}}"#),
        ("p/g/nameless/package.json", r#"{"dependencies": {"c": "workspace:@x/core@*"}}"#),
        ("examples/package.json", r#"{"name": "unlisted"}"#),
    ];
    let roots: [Files; 3] = [
        &[("package.json", r#"{"name": "root", "workspaces": ["./p/**", "!**/test/**"]}"#)],
        &[("package.json", r#"{"workspaces": {"packages": ["p/*/", "{p,q}/g/*"]}}"#)],
        &[
            ("package.json", r#"{"name": "root"}"#),
            ("pnpm-workspace.yaml", "packages:\n- p/**\n- '!p/core/test/*'\n"),
        ],
    ];
    for root in roots {
        let all = "@x/core alias file link nameless older peer range";
        let reached = "@x/core alias file link nameless peer range";
        check(&[root, &packages].concat(), all, "p/core/a.ts", reached);
    }
}

#[test]
fn python() {
    let projects = [
        ("p/core/pyproject.toml", "project.name = 'My_Core'"),
        (
            "p/a/pyproject.toml",
            "[project]\nname = 'plain'\ndependencies = ['my.core[x]>=1; os_name == \"a\"']",
        ),
        (
            "p/b/pyproject.toml",
            "project.name = 'group'\ndependency-groups.dev = ['plain']\ntool.uv.sources.plain.workspace = true",
        ),
        (
            "p/c/pyproject.toml",
            "[tool.poetry]\nname = 'poetry'\ngroup.dev.dependencies.x = { path = '../core' }",
        ),
        (
            "p/d/pyproject.toml",
            "[project]\nname = 'fork'\ndependencies = ['my-core @ git+https://git.test/a']",
        ),
        (
            "p/f/pyproject.toml",
            "project.name = 'dynamic'\ntool.hatch.metadata.hooks.a.dependencies = ['plain=={{ version }}']",
        ),
        ("p/e/pyproject.toml", "project.name = 'extra'"),
        ("p/core/tools/pyproject.toml", "tool.ruff.line-length = 80"),
    ];
    let reached = "My_Core dynamic group plain poetry";
    check(&projects, "My_Core dynamic extra fork group plain poetry", "p/core/tools/a.py", reached);
    let uv = [("pyproject.toml", "[tool.uv.workspace]\nmembers = ['p/*']\nexclude = ['p/e']")];
    check(
        &[&uv[..], &projects].concat(),
        "My_Core dynamic fork group plain poetry",
        "p/core/a.py",
        reached,
    );
}

#[test]
fn go() {
    let modules = [
        ("core/go.mod", "module \"x/core\" // the base\n\ngo 1.22\nrequire ()\n"),
        ("core/inner/go.mod", "module x/inner\nrequire(\n\tx/core v0.0.0 // indirect\n)\n"),
        ("app/go.mod", "module x/app\nrequire y/b v1.0.0\nreplace y/b v1.0.0 => ../core/inner\n"),
    ];
    check(&modules, "x/app x/core x/inner", "core/a.go", "x/app x/core x/inner");
    check(&modules, "x/app x/core x/inner", "core/inner/a.go", "x/app x/inner");
    let work = [("go.work", "use (\n\t./core\n\t./core/inner\n)\n")];
    check(&[&work[..], &modules].concat(), "x/core x/inner", "core/inner/a.go", "x/inner");
}

#[test]
fn maven() {
    let pom = |name: &str, rest: &str| {
        let parent = "<parent><groupId>g</groupId><artifactId>top</artifactId></parent>";
        format!("<project xmlns='urn:pom'>{parent}<artifactId>{name}</artifactId>{rest}</project>")
    };
    let core = |group: &str| {
        format!(
            "<dependencies><dependency><groupId>{group}</groupId><artifactId>core</artifactId></dependency></dependencies>"
        )
    };
    let top = format!(
        "<project><groupId>g</groupId><artifactId>top</artifactId><dependencyManagement>{}</dependencyManagement>
        <modules><module>core</module><module>app/other.xml</module></modules>
        <profiles><profile><modules><module>alien</module></modules></profile></profiles></project>",
        core("g")
    );
    let files = [
        ("j/pom.xml", &*top),
        ("j/core/pom.xml", &pom("core", "")),
        ("j/app/other.xml", &pom("app", &core("${project.groupId}"))),
        ("j/alien/pom.xml", &pom("alien", &core("h"))),
    ];
    check(&files, "alien app core top", "j/core/src/A.java", "app core");
    check(&files, "alien app core top", "j/config/style.xml", "alien app core top");
}

#[test]
fn dotnet() {
    let item = |item: &str| format!("<Project><ItemGroup><{item} /></ItemGroup></Project>");
    let projects = [
        ("src/Core/Core.csproj", "<Project />"),
        ("src/Alone/Alone.vbproj", &item(r#"PackageReference Include="Core""#)),
        ("src/App/App.csproj", &item(r#"ProjectReference Include="..\core\core.csproj""#)),
        ("src/Cli/Cli.fsproj", &item(r#"ProjectReference Include="$(Src)App\App.csproj""#)),
        ("src/Link/Link.csproj", &item(r#"Compile Include="..\Core\Shared\*.cs""#)),
        (
            "t/Directory.Build.props",
            &item(r#"ProjectReference Include="$(MSBuildThisFileDirectory)..\src\Cli\Cli.fsproj""#),
        ),
        ("t/Tests/Tests.csproj", "<Project />"),
    ];
    check(&projects, "Alone App Cli Core Link Tests", "src/Core/A.cs", "App Cli Core Link Tests");
    let sln = "Microsoft Visual Studio Solution File\nProject(\"{1}\") = \"src\", \"src\", \"{2}\"\nEndProject\nProject(\"{1}\") = \"A\", \"src\\Alone\\Alone.vbproj\", \"{3}\"\nEndProject\n";
    let xml = "<Solution><Folder><Project Path='src/Alone/Alone.vbproj' /></Folder></Solution>";
    for solution in [("All.sln", sln), ("All.slnx", xml)] {
        check(&[&[solution], &projects[..5]].concat(), "Alone", "src/Alone/A.vb", "Alone");
    }
}

#[test]
fn ecosystems_share_a_repository_without_sharing_dependencies() {
    let files = [
        ("Cargo.toml", "package.name = 'server'\n[workspace]"),
        ("web/package.json", r#"{"workspaces": ["*"]}"#),
        ("web/ui/package.json", r#"{"name": "ui", "dependencies": {"server": "*"}}"#),
        ("web/kit/package.json", r#"{"name": "kit"}"#),
    ];
    check(&files, "kit server ui", "src/main.rs", "server");
    check(&files, "kit server ui", "web/tsconfig.json", "kit ui");
}
