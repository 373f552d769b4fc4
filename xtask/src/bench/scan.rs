//! `andon scan` and `andon affected`, against the tools that teams use for the same job.

use std::path::{Path, PathBuf};

use andon_testkit::components::{self, project_root};
use andon_testkit::releases::Package;
use andon_testkit::world::World;
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::sample::{Sample, peak_memory, ratio, row};
use super::ticket::add_files;

/// Neighbouring patch releases. What lies between two is a commit of the usual size.
const HISTORIES: [(Package, &[&str]); 4] = [
    (Package::Python("humanize"), &["4.12.0", "4.12.1", "4.12.2", "4.12.3"]),
    (Package::Python("cachetools"), &["5.3.0", "5.3.1", "5.3.2", "5.3.3"]),
    (Package::Python("itsdangerous"), &["2.1.0", "2.1.1", "2.1.2"]),
    (Package::Crate("semver"), &["1.0.3", "1.0.4", "1.0.5"]),
];
const RANGE: [&str; 4] = ["--base", "HEAD~1", "--head", "HEAD"];

fn peer(path: &str) -> Result<PathBuf> {
    let program = project_root().join(".tools/peers").join(path);
    ensure!(program.exists(), "{path} is missing: run `scripts/setup bench`");
    Ok(program)
}

pub fn real_commits(andon: &Path) -> Result<()> {
    let (checkwash, tamperguard) = (peer("python/bin/checkwash")?, peer("python/bin/tamperguard")?);
    let mut downloads = World::new(andon);
    downloads.use_toolchains();
    let histories = HISTORIES.map(|(package, versions)| {
        versions.iter().map(|version| downloads.download(package, version)).collect::<Vec<_>>()
    });
    for (files, place) in [(0, "in their own repository"), (50_000, "among 50,000 files")] {
        let world = World::new(andon);
        add_files(&world, files);
        let [mut own, mut first, mut second] = <[Sample; 3]>::default();
        for releases in &histories {
            for (number, release) in releases.iter().enumerate() {
                world
                    .sh(&format!("rm -rf src tests; cp -r {0}/src {0}/tests .", release.display()));
                world.commit();
                world.git("gc -q");
                for _ in (0..5).filter(|_| number > 0) {
                    own.time(
                        &world,
                        world.command(andon).args(["scan", "--json"]).args(RANGE),
                        &[0, 1],
                    );
                    first.time(
                        &world,
                        world.command(&checkwash).args([
                            "check",
                            "HEAD~1..HEAD",
                            "--format",
                            "json",
                        ]),
                        &[0, 1],
                    );
                    second
                        .time(
                            &world,
                            world.command(&tamperguard).args(["--range", "HEAD~1..HEAD", "--json"]),
                            &[0, 1, 2],
                        )
                        .json();
                }
            }
        }
        ratio(&format!("`scan` of real commits {place}, against checkwash"), &own, &first, 10.0);
        ratio("... against tamperguard", &own, &second, 2.0);
    }
    Ok(())
}

/// 1,000 test files of 10 kB in four languages, each with one assertion changed.
pub fn large_diff(andon: &Path) {
    let languages = [
        (
            "tests/test_NAME.py",
            "",
            "def test_NAME():\n    value = price(NUMBER, 'item')\n    assert value.total == TOTAL\n\n",
        ),
        (
            "src/NAME.test.ts",
            "",
            "it('NAME', () => {\n  const value = price(NUMBER, 'item');\n  expect(value.total).toBe(TOTAL);\n});\n",
        ),
        (
            "tests/NAME.rs",
            "",
            "#[test]\nfn NAME() {\n    let value = price(NUMBER, \"item\");\n    assert_eq!(value.total, TOTAL);\n}\n",
        ),
        (
            "shop/NAME_test.go",
            "package shop\n",
            "func Test_NAME(t *testing.T) {\n\tif Price(NUMBER) != TOTAL {\n\t\tt.Fatal(\"wrong\")\n\t}\n}\n",
        ),
    ];
    let world = World::new(andon);
    for first_total in [0, 1] {
        for (file, (path, start, test)) in languages.iter().cycle().take(1000).enumerate() {
            let (mut text, mut number) = ((*start).to_owned(), 0);
            while text.len() < 10_000 {
                let total = (number * 2 + if number == 0 { first_total } else { 0 }).to_string();
                text += &test
                    .replace("NAME", &format!("case_{file}_{number}"))
                    .replace("NUMBER", &number.to_string())
                    .replace("TOTAL", &total);
                number += 1;
            }
            world.write(path.replace("NAME", &format!("file_{file}")), text);
        }
        world.commit();
    }
    let (mut own, scan) = (Sample::default(), [&["scan", "--json"][..], &RANGE].concat());
    for _ in 0..5 {
        own.time(&world, world.command(andon).args(&scan), &[1]);
    }
    let (peak, done) = peak_memory(world.start(&scan));
    assert!(done.json()["findings"].as_array().is_some_and(|findings| findings.len() > 1000));
    let met = own.median() < 2500.0 && peak < 200.0;
    row(
        "`scan` of 1,000 changed test files of 10 kB",
        &own,
        "",
        &format!("{peak:.0} MB"),
        "2.5 s, 200 MB",
        met,
    );
}

/// An npm workspace of 200 packages and 2,000 files, in which each package needs up to three others.
pub fn affected(andon: &Path) -> Result<()> {
    let (modules, mut world) = (peer("node_modules")?, World::new(andon));
    world.put_on_path(
        components::program("node").context("node is missing")?.parent().context("no folder")?,
    );
    world.env.extend(
        [("NX_DAEMON", "false"), ("NX_NO_CLOUD", "true"), ("CI", "true")]
            .map(|(name, value)| (name.into(), value.into())),
    );
    let mut random = fastrand::Rng::with_seed(1);
    for package in 0..200 {
        let needs =
            (0..3.min(package)).map(|_| (format!("p{}", random.usize(..package)), json!("*")));
        let manifest = json!({"name": format!("p{package}"), "version": "1.0.0", "dependencies": needs.collect::<serde_json::Map<_, _>>()});
        world.write(format!("packages/p{package}/package.json"), manifest.to_string());
        for file in 0..10 {
            world.write(
                format!("packages/p{package}/src/f{file}.ts"),
                format!("export const v = {file};\n"),
            );
        }
    }
    world.write(
        "package.json",
        r#"{"name": "root", "private": true, "workspaces": ["packages/*"]}"#,
    );
    world
        .write("nx.json", r#"{"analytics": false}"#)
        .write(".gitignore", "node_modules\n.nx\n")
        .commit();
    world.sh(&format!("ln -s {} node_modules", modules.display()));

    let (mut own, mut nx) = (Sample::default(), Sample::default());
    for round in 0..12 {
        world
            .write(
                format!("packages/p{}/src/f0.ts", random.usize(..200)),
                format!("export const v = {round}0;\n"),
            )
            .commit();
        world.git("gc -q");
        let ours = own
            .time(&world, world.command(andon).args(["affected", "--json"]).args(RANGE), &[0])
            .json();
        let mut command = world.command(modules.join(".bin/nx"));
        let mut theirs = nx
            .time(
                &world,
                command.args(["show", "projects", "--affected", "--json"]).args(RANGE),
                &[0],
            )
            .json();
        theirs
            .as_array_mut()
            .context("nx printed no list")?
            .sort_by_key(|name: &Value| name.as_str().map(str::to_owned));
        ensure!(ours["projects"] == theirs, "the answers differ: {ours} and {theirs}");
    }
    ratio("`affected` in 200 packages, against nx, with the same answers", &own, &nx, 20.0);
    Ok(())
}
