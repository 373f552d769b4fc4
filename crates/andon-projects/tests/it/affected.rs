//! Which projects a diff reaches.

use std::sync::Mutex;

use andon_core::snapshot::{Child, Diff, Snapshot};
use andon_projects::{Graph, affected};
use anyhow::Result;

use crate::{Change, Declared, Files, GONE, Tree, WORKSPACE, declared, package, tree};

/// `app` needs `lib`, and `tool` stands alone.
fn change(edits: Files) -> Change {
    let base = [
        WORKSPACE,
        ("p/app/package.json", &package("app", &["lib"])),
        ("p/lib/package.json", &package("lib", &[])),
        ("p/tool/package.json", &package("tool", &[])),
    ];
    Change::new(&base, edits)
}

fn answer(edits: Files, projects: &str) -> String {
    let found = affected(change(edits).diff(), &declared(projects)).expect("valid projects");
    found.projects.join(" ") + &found.everything.map(|why| format!(": {why}")).unwrap_or_default()
}

#[test]
fn what_cannot_be_told_affects_everything_and_says_why() {
    let deep = "[".repeat(100_000);
    let deep_toml = format!("a = {deep}");
    let deep_xml = "<a>".repeat(100_000);
    for (path, text, why) in [
        ("README.md", "", "is at the root of the repository"),
        ("scripts/build.sh", "", "belongs to no project"),
        ("p/tool/yarn.lock", "", "is a lock file"),
        ("p/tool/package.json", "\0\u{fffd}", "cannot be read as JSON"),
        ("p/tool/package.json", &deep, "cannot be read as JSON"),
        ("q/Cargo.toml", &deep_toml, "cannot be read as TOML"),
        ("q/pom.xml", &deep_xml, "cannot be read as XML"),
        ("q/pnpm-workspace.yaml", &deep, "cannot be read as YAML"),
        ("q/go.mod", "require (\n", "cannot be read as Go directives"),
        ("q/Cargo.toml", "workspace.members = ['a[']", "has a glob that cannot be read"),
    ] {
        let found = answer(&[(path, text)], "");
        assert!(
            found.starts_with("app lib") && found.ends_with(&format!("`{path}` {why}")),
            "{found}"
        );
    }
}

#[test]
fn both_sides_of_the_diff_count() {
    assert_eq!(answer(&[], ""), "");
    assert_eq!(answer(&[("p/lib/package.json", GONE)], ""), "app");
    assert_eq!(answer(&[("p/lib/package.json", &package("kit", &[]))], ""), "app kit");
    assert_eq!(answer(&[("p/new/package.json", "{}"), ("p/new/a.js", "")], ""), "new");
}

#[test]
fn declared_projects_join_the_graph() {
    let projects = "
schema: { paths: [p/tool/schema] }
docs: { paths: ['**/*.md'], needs: [app] }
lib: { paths: [p/tool/shared.json], needs: [schema] }";
    for (path, expected) in [
        ("p/tool/schema/a.proto", "app docs lib schema"),
        ("p/tool/shared.json", "app docs lib tool"),
        ("p/tool/README.md", "docs tool"),
        ("README.md", "docs"),
    ] {
        assert_eq!(answer(&[(path, "")], projects), expected, "{path}");
    }
    let graph = Graph::read(&change(&[]).base, &declared(projects)).unwrap();
    let paths: Vec<String> = graph.paths_of("lib").unwrap().into_iter().map(String::from).collect();
    assert_eq!(paths, ["p/lib/**", "p/tool/shared.json"]);
    assert_eq!(graph.paths_of("nothing"), None);
}

#[test]
fn a_need_that_names_no_project_is_refused() {
    let error = affected(change(&[]).diff(), &declared("docs: { needs: [tol] }")).unwrap_err();
    assert_eq!(
        error.to_string(),
        "factory/pipeline.yml: `projects.docs.needs`: no project is named `tol`\nhint: did you mean `tool`?"
    );
}

/// Writes down every file and folder that is opened.
struct Watched<'a>(&'a Tree, &'a Mutex<Vec<String>>);

impl Snapshot for Watched<'_> {
    fn size(&self, path: &str) -> Result<Option<u64>> {
        self.0.size(path)
    }

    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.1.lock().expect("no panic").push(path.to_owned());
        self.0.read(path)
    }

    fn children(&self, folder: &str) -> Result<Vec<Child>> {
        self.1.lock().expect("no panic").push(folder.to_owned());
        self.0.children(folder)
    }
}

#[test]
fn an_unchanged_manifest_is_read_once_and_no_member_is_searched() {
    let mut change = change(&[("p/tool/package.json", "{}")]);
    let more = tree(&[("p/lib/src/a.js", ""), ("node_modules/a/package.json", "{}")]);
    change.base.extend(more.clone());
    change.head.extend(more);
    let opened = Mutex::default();
    let (base, head) = (Watched(&change.base, &opened), Watched(&change.head, &opened));
    affected(Diff { paths: &change.paths, base: &base, head: &head }, &Declared::new()).unwrap();
    let opened = opened.into_inner().unwrap();
    let times = |path: &str| opened.iter().filter(|it| *it == path).count();
    let paths = ["p/lib/package.json", "p/tool/package.json", "p/lib/src", "node_modules"];
    assert_eq!(paths.map(times), [1, 2, 0, 0]);
}

#[test]
fn affected_is_plain_reachability_in_random_workspaces() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let names: Vec<String> =
            (0..random.usize(1..10)).map(|index| format!("n{index}")).collect();
        let mut edges: Vec<(&str, &str)> = Vec::new();
        let (mut base, mut edits, mut reached) = (Vec::new(), Vec::new(), Vec::new());
        for name in &names {
            let mut manifest = |random: &mut fastrand::Rng| {
                let needs = names.iter().map(String::as_str).filter(|_| random.u8(..6) == 0);
                let needs: Vec<&str> = needs.collect();
                edges.extend(needs.iter().map(|need| (name.as_str(), *need)));
                (format!("p/{name}/package.json"), package(name, &needs))
            };
            base.push(manifest(&mut random));
            edits.push(match random.u8(..8) {
                0 => manifest(&mut random),
                1 => (format!("p/{name}/src/a.js"), String::new()),
                _ => continue,
            });
            reached.push(name.as_str());
        }
        while let Some((from, _)) =
            edges.iter().find(|(from, to)| reached.contains(to) && !reached.contains(from))
        {
            reached.push(from);
        }
        reached.sort_unstable();

        let [mut base, edits] = [&base, &edits].map(|files| {
            files.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect::<Vec<_>>()
        });
        base.push(WORKSPACE);
        let found = affected(Change::new(&base, &edits).diff(), &Declared::new()).unwrap();
        assert_eq!(found.projects, reached, "seed {seed}");
    }
}
