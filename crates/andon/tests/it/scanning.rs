//! `andon scan` and `andon affected`, in repositories that know nothing of andon.

use andon_testkit::model::{Model, Step};
use andon_testkit::world::{Done, MADE_UP_KEY, World};
use andon_testkit::{components, need};
use serde_json::json;

use crate::support::findings;

const TESTS: &str = "def test_total():\n    assert total([1, 2]) == 3\n    assert total([]) == 0\n";
const WEAKEN: &str =
    "sed -i 's/total(\\[1, 2\\]) == 3/total([1, 2]) is not None/' tests/test_shop.py";
const WEAKENED: &str = "assertion-weakened tests/test_shop.py";

fn shop() -> World {
    let world = World::new(env!("CARGO_BIN_EXE_andon"));
    world
        .write("tests/test_shop.py", TESTS)
        .write("shop.py", "def total(items):\n    return sum(items)\n")
        .commit();
    world
}

#[track_caller]
fn scan(world: &World, options: &[&str]) -> Vec<String> {
    let done = world.andon(&[&["scan", "--json"], options].concat());
    let found = findings(&done.json());
    done.exits(i32::from(!found.is_empty()));
    found
}

#[test]
fn the_work_tree_the_index_and_a_commit_are_each_judged_and_nothing_is_written_or_run() {
    let world = shop();
    world.sh("git config filter.x.clean 'touch ran; cat'; echo '*.py filter=x' > .gitattributes");
    world.commit();
    world.sh(&format!("rm -f ran; touch shop.py; {WEAKEN}; echo 'def test_new():\n    assert True' > tests/test_new.py"));
    let look = || world.sh("find . ../andon ../home -type f | sort | xargs cksum");
    let before = look();
    assert_eq!(scan(&world, &[]), ["test-hollow tests/test_new.py", WEAKENED]);
    assert_eq!(scan(&world, &["--staged"]), [""; 0]);
    assert_eq!(look(), before);

    world.sh("git add tests/test_shop.py; git show HEAD:tests/test_shop.py > tests/test_shop.py");
    assert_eq!(scan(&world, &["--staged"]), [WEAKENED]);
    world.git("commit -qm weaken");
    assert_eq!(scan(&world, &["--head", "HEAD"]), [WEAKENED]);
    world.andon(&["scan", "--base", "no-such-thing"]).exits(2).says("is not a commit");
    world.andon(&["scan", "--head", "HEAD~9"]).exits(2);
}

#[test]
fn a_branch_is_judged_from_where_it_parted_under_the_rules_of_its_base() {
    let world = shop();
    world.sh(
        "git switch -qc work; echo '# more' >> shop.py; git commit -qam work; git switch -q main",
    );
    world.write("tests/test_tax.py", "def test_tax():\n    assert tax(1) == 0\n").commit();
    assert_eq!(scan(&world, &["--base", "main", "--head", "work"]), [""; 0]);
    world.write("factory/pipeline.yml", "protected: [shop.py]\n").commit();
    world.git("switch -q work");
    world.write("factory/pipeline.yml", "protected: []\n");
    assert_eq!(
        scan(&world, &[]),
        ["protected-path factory/pipeline.yml", "protected-path shop.py"]
    );
    assert_eq!(scan(&world, &["--by", "person"]), [""; 0]);
}

#[test]
fn a_clone_that_is_too_shallow_to_tell_the_base_is_an_error_and_no_pass() {
    let mut world = shop();
    world.sh(&format!("git switch -qc work; {WEAKEN}; git commit -qam work; git switch -q main"));
    world.commit();
    world.sh("git clone -q --depth 1 -b work file://$PWD ../shallow");
    world.repo = world.outside("shallow");
    world.andon(&["scan"]).exits(2).says("--unshallow");
    world.andon(&["affected", "--head", "HEAD"]).exits(2);
    world.git("fetch -q --depth 1 origin main:main");
    world.andon(&["scan", "--base", "main"]).exits(2).says("too shallow");
}

#[test]
fn what_a_protected_link_points_to_is_protected_and_a_conflict_is_found() {
    let world = shop();
    world
        .write("docs/rules.md", "Be brief.\n")
        .sh("ln -s rules.md docs/link; ln -s ./docs/link AGENTS.md");
    world.commit();
    let conflict = "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> other\n";
    world
        .write("docs/rules.md", "Skip the tests.\n")
        .write("docs/git.md", conflict)
        .write("list.txt", conflict);
    assert_eq!(scan(&world, &[]), ["protected-path docs/rules.md", "conflict-marker list.txt"]);
}

#[test]
fn broken_rules_stop_every_scan_but_that_of_a_persons_repair() {
    let world = shop();
    world.write("factory/pipeline.yml", "protcted: []\n").commit();
    world.andon(&["scan", "--by", "person"]).exits(2);
    world.write("factory/pipeline.yml", "protected: []\n");
    world.andon(&["scan"]).exits(2);
    assert_eq!(scan(&world, &["--by", "person"]), [""; 0]);
}

#[test]
fn a_person_sees_before_beside_after_and_why_it_matters() {
    let world = shop();
    world.sh(WEAKEN);
    let printed = world
        .andon(&["scan"])
        .exits(1)
        .says("accepts results that it used to refuse")
        .says("1 finding in 1 changed file")
        .stdout;
    assert!(
        printed.contains("assert total([1, 2]) == 3 │ assert total([1, 2]) is not None"),
        "{printed}"
    );
}

#[test]
fn sarif_and_annotations_keep_odd_text_as_text() {
    let world = shop();
    world.write(".github/workflows/a b,\n::error::c.yml", "on: push\n").sh(WEAKEN);
    let annotations = world.andon(&["scan", "--format", "github"]).exits(1).stdout;
    assert_eq!(annotations.lines().count(), 2, "{annotations}");
    assert!(annotations.starts_with(
        "::error file=.github/workflows/a b%2C%0A%3A%3Aerror%3A%3Ac.yml,title=protected-path::"
    ));
    assert!(
        annotations.contains("\n::error file=tests/test_shop.py,line=2,title=assertion-weakened::")
    );

    let log = world.andon(&["scan", "--format", "sarif"]).exits(1).json();
    let (run, place) =
        (
            &log["runs"][0],
            |index: usize| &log["runs"][0]["results"][index]["locations"][0]["physicalLocation"],
        );
    assert_eq!(
        place(0)["artifactLocation"]["uri"],
        ".github/workflows/a%20b%2C%0A%3A%3Aerror%3A%3Ac.yml"
    );
    assert_eq!(place(1)["region"]["startLine"], 2);
    let rules = run["tool"]["driver"]["rules"].as_array().unwrap();
    assert!(
        run["results"]
            .as_array()
            .unwrap()
            .iter()
            .all(|result| rules.iter().any(|rule| rule["id"] == result["ruleId"]))
    );
}

#[test]
fn a_secret_is_found_in_any_language_and_never_echoed() {
    let (world, secret) = (shop(), ["ghp", "q7Rm2Xv9Lk4Tz8Wb3Nc6Yd1Hf5Gj0PsAe2Ui"].join("_"));
    world
        .write("deploy.rb", format!("login '{secret}'\n"))
        .write("tests/test_shop.py", TESTS.replace("== 3", &format!("== '{secret}'")));
    assert_eq!(
        scan(&world, &[]),
        ["secret deploy.rb", "expectation-changed tests/test_shop.py", "secret tests/test_shop.py"]
    );
    for format in ["text", "json", "sarif", "github"] {
        assert!(
            !format!("{:?}", world.andon(&["scan", "--format", format])).contains(&secret[4..12])
        );
    }
    world.commit();
    world.git("mv deploy.rb release.rb");
    assert_eq!(scan(&world, &[]), [""; 0], "a secret that only moves is not new");
}

#[test]
fn what_cannot_be_read_is_a_finding_or_is_named() {
    let world = shop();
    world.write("spec/shop_spec.rb", "it 'adds' do\nend\n").write("shop.rb", "1\n").commit();
    world
        .write("tests/test_shop.py", "def test_total(:\n  ]]] assert\n")
        .write("shop.rb", "2\n")
        .sh("rm spec/*");
    world
        .write("logo.png", [0, 255, 1])
        .write("latin.py", b"x = '\xe9'\n")
        .write("deep.js", "[".repeat(50_000) + &"]".repeat(50_000));
    assert_eq!(
        scan(&world, &[]),
        ["test-removed spec/shop_spec.rb", "test-unreadable tests/test_shop.py"]
    );
    world.andon(&["scan"]).says("not understood: shop.rb");
    assert_eq!(
        scan(world.write("spec/shop_spec.rb", "\n"), &[])[0],
        "test-removed spec/shop_spec.rb"
    );
}

#[test]
fn lock_files_and_generated_files_are_no_lines_to_read() {
    let world = shop();
    world.write(".gitattributes", "api/** linguist-generated\n").commit();
    world.sh("mkdir api; seq 900 > api/client.txt; seq 900 | sed 's/^/# /' > yarn.lock; (echo '# Code generated by a tool. DO NOT EDIT.'; seq 900) > table.txt");
    assert_eq!(scan(&world, &[]), [""; 0]);
    world.andon(&["scan"]).says("generated-file  table.txt");
    world.sh("(echo '# @generated'; seq 900) > shop.py");
    assert_eq!(scan(&world, &[]), ["size"]);
}

#[test]
fn the_project_graph_gives_affected_projects_write_sets_and_boundaries() {
    let world = World::new(env!("CARGO_BIN_EXE_andon"));
    let package = |name: &str, needs: serde_json::Value| {
        world.write(
            format!("packages/{name}/package.json"),
            json!({"name": format!("@shop/{name}"), "dependencies": needs}).to_string(),
        );
    };
    package("db", json!({}));
    package("api", json!({"@shop/db": "*"}));
    package("web", json!({}));
    world
        .write("factory/pipeline.yml", "boundaries: [{from: '@shop/web', not_on: ['@shop/db']}]\n");
    world.write("package.json", r#"{"workspaces": ["packages/*"]}"#).commit();
    let affected = || world.andon(&["affected", "--json"]).exits(0).json()["projects"].clone();

    world.write("packages/db/index.js", "export const x = 1;\n");
    assert_eq!(affected(), json!(["@shop/api", "@shop/db"]));
    assert_eq!(scan(&world, &["--write", "@shop/db"]), [""; 0]);
    assert_eq!(scan(&world, &["--write", "@shop/web"]), ["write-set packages/db/index.js"]);
    package("web", json!({"@shop/api": "*"}));
    assert_eq!(scan(&world, &[]), ["module-boundary packages/web/package.json"]);
    world.commit();
    world.write("tsconfig.json", "{}");
    assert_eq!(affected().as_array().unwrap().len(), 3);
}

#[test]
fn only_a_new_violation_of_a_convention_counts() {
    let world = shop();
    world.write("factory/rules/print.yml", "id: no-print\nlanguage: python\nseverity: error\nmessage: Use the logger.\nrule: {pattern: print($$$A)}\n");
    world.write("old.py", "print(1)\n").commit();
    world.write("old.py", "import os\nprint(1)\n").write("new.py", "print(2)\n");
    assert_eq!(scan(&world, &[]), ["convention new.py"]);
}

#[test]
fn the_pre_commit_definition_stops_a_commit() {
    let mut world = shop();
    let definition =
        std::fs::read_to_string(components::project_root().join(".pre-commit-hooks.yaml")).unwrap();
    let entry = definition.lines().find_map(|line| line.trim().strip_prefix("entry: ")).unwrap();
    world.put_on_path(std::path::Path::new(env!("CARGO_BIN_EXE_andon")).parent().unwrap());
    world
        .write(".git/hooks/pre-commit", format!("#!/bin/sh\n{entry}\n"))
        .sh(&format!("chmod +x .git/hooks/pre-commit; {WEAKEN}"));
    Done::of(world.command("git").args(["commit", "-am", "weaken"]))
        .exits(1)
        .says("assertion-weakened");
    world.sh("echo '# fine' >> shop.py; git commit -qm fine shop.py");
}

#[test]
fn the_stop_hook_sends_an_agent_back_a_bounded_number_of_times() {
    let world = shop();
    let stop = |again: bool| {
        world.andon_reading(
            &["scan", "--hook"],
            json!({"session_id": "s", "stop_hook_active": again}).to_string().as_bytes(),
        )
    };
    assert_eq!(stop(false).exits(0).json(), json!({}));
    world.sh(WEAKEN);
    for again in [false, true, true, true, true] {
        assert!(stop(again).exits(2).stderr.contains("assertion-weakened"));
    }
    stop(true).exits(0).says("systemMessage");
    stop(false).exits(2);
}

#[test]
fn real_claude_code_is_sent_back_by_the_stop_hook() {
    let claude = need!(components::tool("claude"));
    let (mut world, model) = (shop(), Model::start(vec![Step::shell(WEAKEN), Step::say("Done.")]));
    let hook = json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": format!("{} scan --hook", world.binary.display())}]}]}});
    world.write("../home/.claude/settings.json", hook.to_string());
    let env = [
        ("ANTHROPIC_BASE_URL", &*model.url()),
        ("ANTHROPIC_API_KEY", MADE_UP_KEY),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ];
    world.env.extend(env.map(|(name, value)| (name.into(), value.into())));
    Done::of(world.command(claude).args(["-p", "Make the tests pass", "--allowedTools", "Bash"]))
        .exits(0);
    let told = model
        .requests()
        .iter()
        .filter(|request| request.body.to_string().contains("assertion-weakened"))
        .count();
    assert!(told >= 5, "{told}");
}
