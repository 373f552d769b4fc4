//! .NET solutions, and test projects that no solution holds.

use andon_core::paths::file_name;

use super::{Ecosystem, Plan, quote};
use crate::files::{Folder, depth, extension, folder_of};
use crate::machine::Machine;

pub(super) const DOTNET: Ecosystem = Ecosystem {
    folders: |root| {
        let solutions = root.holders(is_solution);
        if solutions.is_empty() && root.own_paths().into_iter().any(is_project) {
            return vec![root.clone()];
        }
        solutions
    },
    plan,
    sources,
    covers_nested: true,
};

fn is_solution(path: &str) -> bool {
    matches!(extension(path), "sln" | "slnx")
}

fn is_project(path: &str) -> bool {
    matches!(extension(path), "csproj" | "fsproj" | "vbproj")
}

fn test_projects<'a>(folder: &Folder<'a>) -> Vec<&'a str> {
    const MARKS: [&str; 5] = ["microsoft.net.test.sdk", "mstest", "nunit", "tunit", "xunit"];
    let mut projects = folder.own_paths();
    // The test packages may come from a shared `Directory.Build.props`, so the name counts too.
    projects.retain(|path| {
        is_project(path) && {
            let text = folder.text(path).to_ascii_lowercase();
            path.contains("Tests.") || MARKS.iter().any(|mark| text.contains(mark))
        }
    });
    projects
}

fn plan(folder: &Folder, _: &Machine) -> Plan {
    let tests = test_projects(folder);
    let solutions = folder.paths().filter(|path| depth(path) == 0 && is_solution(path));
    // Of several solutions, the one with the shortest name is usually the whole.
    let targets = solutions.min_by_key(|path| path.len()).map_or(tests.clone(), |one| vec![one]);
    let each = |verb: &str| -> Vec<String> {
        targets
            .iter()
            .map(|path| format!("dotnet {verb} {}", quote(&format!("./{path}"))))
            .collect()
    };
    let switches = ["DOTNET_CLI_TELEMETRY_OPTOUT", "DOTNET_NOLOGO", "MSBUILDDISABLENODEREUSE"];
    Plan {
        kind: ".NET",
        setup: each("build"),
        check: (!tests.is_empty()).then(|| each("test").join(" && ")),
        env: switches.map(|name| (name, "1".to_owned())).into(),
        programs: vec!["dotnet"],
    }
}

/// The files of the projects that a test project refers to.
fn sources<'a>(folder: &Folder<'a>) -> Vec<&'a str> {
    let tests = test_projects(folder);
    let references: String = tests.iter().map(|path| folder.text(path)).collect();
    let mut paths = folder.own_paths();
    let is_tested = |path: &&str| {
        is_project(path) && !tests.contains(path) && references.contains(file_name(path))
    };
    let tested: Vec<_> = paths.iter().copied().filter(is_tested).map(folder_of).collect();
    paths.retain(|path| {
        matches!(extension(path), "cs" | "fs" | "vb")
            && tested.iter().any(|project| path.starts_with(project))
    });
    paths
}
