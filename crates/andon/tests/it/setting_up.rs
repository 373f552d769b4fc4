//! `init`, `doctor` and `demo`.

use andon_testkit::model::Model;
use andon_testkit::{components, need};

use crate::support::{AGENT, Project};

#[test]
fn the_demo_needs_no_key_and_the_command_that_it_ends_with_works() {
    let world = empty!();
    let demo = world
        .andon(&["demo", "../sample project"])
        .exits(0)
        .says("(scripted)")
        .says("protected-path: tests/plural.sh")
        .says("2 attempts");
    let next = demo.stdout.lines().last().unwrap().strip_prefix("next: ").unwrap();
    let review = world.sh(next);
    let approve = review
        .lines()
        .last()
        .unwrap()
        .split(", or")
        .next()
        .unwrap()
        .strip_prefix("next: andon ")
        .unwrap();
    assert_eq!(
        world.sh(&format!(
            "cd '../sample project'; {} {approve} >/dev/null; . ./plural.sh; plural 0 file",
            world.binary.display()
        )),
        "0 files"
    );
    world.andon(&["demo", "../sample project"]).exits(2).says("not an empty folder");
}

#[test]
fn init_writes_and_commits_the_pipeline_and_nothing_else() {
    let npm = need!(components::program("npm"));
    let mut world = empty!();
    world.put_on_path(npm.parent().unwrap());
    world
        .write("package.json", r#"{"name": "x", "scripts": {"test": "node index.js"}}"#)
        .write("index.js", "1 + 1\n")
        .write("tests/e2e/a.js", "")
        .commit();
    world.write("staged.txt", "mine\n").git("add staged.txt");

    world.andon(&["init"]).exits(0).says("andon init --yes");
    assert_eq!(world.git("status --porcelain"), "A  staged.txt\n?? factory/");
    let written = world.read("factory/pipeline.yml");
    assert!(
        written.contains("npm test") && written.contains("tests/e2e/**") && written.contains('#'),
        "{written}"
    );

    world.write("factory/pipeline.yml", format!("{written}# mine\n"));
    world.andon(&["init", "--yes"]).exits(0).says("stays as it is");
    assert_eq!(world.git("status --porcelain"), "A  staged.txt");
    assert_eq!(world.git("show HEAD:factory/pipeline.yml"), format!("{written}# mine"));
}

#[test]
fn init_grants_a_private_host_only_if_it_is_the_operators_own_mirror() {
    need!(components::program("curl"));
    let (mut world, mirror) = (empty!(), Model::start(Vec::new()));
    let host = mirror.url().replace("http://", "");
    world.set_up(&format!(
        "setup: curl -s --noproxy '' -o /dev/null -w '%{{http_code}}' {}/simple | grep -v 403",
        mirror.url()
    ));
    world
        .andon(&["init", "--yes"])
        .exits(3)
        .says(&format!("asks for the host {host}"))
        .says("andon admin grant");
    assert!(mirror.requests().is_empty());

    world.env.insert("PIP_INDEX_URL".into(), format!("http://me:hunter2@{host}/simple").into());
    let granted = world.andon(&["init", "--yes", "--json"]).exits(0);
    assert_eq!(granted.json()["grant"]["private_hosts"], serde_json::json!([host]));
    assert!(!granted.stdout.contains("hunter2"));
    world.open("echo x > a.txt");
}

#[test]
fn doctor_notices_a_check_that_tests_an_installed_copy() {
    need!(components::program("python3"));
    let world = empty!();
    world
        .write("src/shop/__init__.py", "PRICE = 3\n")
        .write("pyproject.toml", "[project]\nname = \"shop\"\n");
    let pipeline = |path: &str| {
        format!(
            "setup: cp -r src ~/installed\nchecks: {{test: {{run: 'PYTHONPATH={path} python3 -c \"import shop\"'}}}}"
        )
    };
    world.set_up(&pipeline("$HOME/installed"));
    world
        .andon(&["doctor", "--no-agent"])
        .exits(3)
        .says("stays green with src/shop/__init__.py broken");
    world.set_up(&pipeline("src"));
    world.andon(&["doctor", "--no-agent"]).exits(0).says("ok      checks can fail");
}

#[test]
fn doctor_names_a_tool_that_the_sandbox_cannot_see_and_its_remedy_works() {
    let mut world = project!(&format!(
        "{}checks: {{test: {{run: my-runner}}}}",
        AGENT.replace("sh -e $ANDON_IN/ticket.md", "true")
    ));
    world
        .write(world.outside("home/.local/bin/my-runner"), "#!/bin/sh\nsh *.sh\n")
        .sh("chmod +x ../home/.local/bin/my-runner");
    world.write("main.sh", "true\n").commit();
    world.put_on_path(&world.outside("home/.local/bin"));
    world.andon(&["doctor"]).exits(3).says("`andon admin grant --tool my-runner`");
    world.andon(&["admin", "grant", "--tool", "my-runner"]).exits(0);
    assert_eq!(world.andon(&["doctor", "--json"]).exits(0).json()["ok"], true);
}
