//! Lines that users write: every kind of station, through the real engine.

use andon_testkit::world::{Done, World};

use crate::support::{AGENT, Project, findings};

const SIGN_AND_MERGE: &str = "- sign-off: {sign: commit}\n- merge: {merge: commit}\n";

/// Commits the line `own`. Each named agent is a script with a skill of the same name.
fn with_line(world: &World, line: &str, agents: &[(&str, &str)], more: &str) {
    let mut pipeline = AGENT.to_owned();
    for (name, script) in agents {
        world
            .write(format!("factory/{name}.sh"), script)
            .write(format!("factory/skills/{name}/SKILL.md"), format!("Be the {name}."));
        pipeline = format!(
            "{pipeline}  {name}: {{command: 'cat >/tmp/prompt; sh -e factory/{name}.sh'}}\n"
        );
    }
    world.write("factory/lines/own.yml", line).set_up(&format!("{pipeline}{more}"));
}

fn run_own(world: &World, script: &str) -> Done {
    world.andon(&["run", "--json", "--line", "own", script])
}

fn reviewed_line() -> String {
    format!(
        "stations:\n- build: {{agent: build, out: [commit], gates: [checks]}}\n- review: {{agent: review, in: [commit], routes: {{severe: build}}}}\n{SIGN_AND_MERGE}"
    )
}

/// Field failure 22.
#[test]
fn a_verdict_that_is_fenced_cut_or_missing_never_passes() {
    let world = empty!();
    let reviewer = r#"if grep -q 'EOF while parsing' /tmp/prompt; then true
        elif grep -q 'is not one JSON' /tmp/prompt; then printf '{"result": "pa' > $ANDON_OUT/verdict.json
        else printf 'Here:\n```json\n{"result": "pass"}\n```' > $ANDON_OUT/verdict.json; fi"#;
    with_line(&world, &reviewed_line(), &[("review", reviewer)], "");
    let run = run_own(&world, "echo x > a.txt")
        .exits(1)
        .says("expected value")
        .says("EOF while parsing")
        .says("wrote no verdict");
    assert_eq!(
        (&run.json()["attempts"], world.git("branch --list 'andon/*'")),
        (&4.into(), String::new())
    );

    with_line(
        &world,
        &reviewed_line(),
        &[("review", r#"echo '{"result": "lgtm"}' > $ANDON_OUT/verdict.json"#)],
        "",
    );
    run_own(&world, "echo x > a.txt").exits(1).says("no route for the result `lgtm`");
}

#[test]
fn a_route_back_carries_the_verdict_and_a_reader_cannot_write() {
    let world = empty!();
    let reviewer = r#"grep -q 'Be the review' /tmp/prompt; grep -q 'builder claim' /tmp/prompt && exit 1; echo meddled > b.txt
        if grep -q careful a.txt; then r=pass; else r=severe; fi; echo "{\"result\": \"$r\", \"risk\": \"be careful\"}" > $ANDON_OUT/verdict.json"#;
    with_line(&world, &reviewed_line(), &[("review", reviewer)], "");
    let commit =
        run_own(&world, "grep -o 'be carefu[l]' $PROMPT > a.txt || true; echo builder 'claim'")
            .exits(0)
            .field("commit");
    assert_eq!(world.git(&format!("show {commit}:a.txt {commit}:b.txt")), "be careful\nb");
}

#[test]
fn a_station_sees_only_the_artifacts_that_it_lists() {
    let world = empty!();
    let line = "stations:
- first: {agent: build, out: [commit, notes], add: [report]}
- second: {command: second, add: [report]}
- go: {ask: owner, routes: {rejected: manual}}
- third: {command: third, in: [commit, notes, report]}
";
    let commands = "commands:
  second: {run: 'test ! -e $ANDON_IN/notes; grep -qx a a.txt; grep -qx one $ANDON_IN/report; echo two > $ANDON_OUT/report'}
  third: {run: 'cat a.txt $ANDON_IN/notes $ANDON_IN/report; exit 4'}";
    with_line(&world, line, &[], commands);
    let ticket = run_own(
        &world,
        "echo changed > a.txt; echo noted > $ANDON_OUT/notes; printf one > $ANDON_OUT/report",
    )
    .exits(0)
    .says("go-ahead")
    .field("ticket");
    world.andon(&["reject", &ticket, "not yet"]).exits(4);
    world.iterate(&ticket).exits(0);
    assert!(world.approve(&ticket).exits(4).field("reason").contains("changed\nnoted\none\ntwo"));
    assert_eq!(world.show(&ticket)["sign_offs"], serde_json::json!([]));
    run_own(&world, "echo changed > a.txt").exits(1).says("did not write $ANDON_OUT/notes");
}

#[test]
fn what_a_locking_station_wrote_is_protected_from_later_ones() {
    let world = empty!();
    let line = format!(
        "stations:\n- tester: {{agent: tester, out: [commit], lock: true}}\n- build: {{agent: build, out: [commit], attempts: 1}}\n{SIGN_AND_MERGE}"
    );
    with_line(&world, &line, &[("tester", "echo strict > new-test")], "");
    assert_eq!(
        findings(&run_own(&world, "rm new-test; echo x > a.txt").exits(1).json()),
        ["protected-path new-test"]
    );
    run_own(&world, "echo x > a.txt").exits(0);
}

#[test]
fn a_declared_artifact_is_the_only_way_to_a_protected_path_and_children_follow_it() {
    let world = empty!();
    let line = "artifacts: {spec: docs/specs/TICKET-*.md}
stations:
- spec: {agent: build, out: [spec], attempts: 1}
- sign-spec: {sign: spec}
- merge-spec: {merge: spec}
- plan: {command: plan, in: [spec], out: [plan]}
- tasks: {split: change, in: [plan], routes: {dropped: manual}}
";
    world.write("plan.json", r#"[{"text": "echo 1 > a.txt", "write": ["a.txt"]}, {"text": "cp a.txt b.txt", "needs": [1]}]"#);
    with_line(
        &world,
        line,
        &[],
        "commands: {plan: {run: 'ls docs/specs/*.md; cp plan.json $ANDON_OUT/plan'}}",
    );
    let write_spec =
        "mkdir -p docs/specs; echo spec > $(grep -o 'docs/specs/t[0-9a-f]*-' $PROMPT)x.md";
    let strayed =
        run_own(&world, &format!("{write_spec}; echo x > a.txt; echo x > docs/specs/other.md"))
            .exits(1);
    assert_eq!(
        findings(&strayed.json()),
        ["write-set a.txt", "protected-path docs/specs/other.md"]
    );

    let file_children = || {
        let parent = run_own(&world, write_spec).exits(0).field("ticket");
        let waiting = world.approve(&parent).exits(0).field("reason");
        let children: Vec<String> =
            waiting.rsplit(": ").next().unwrap().split(", ").map(str::to_owned).collect();
        (parent, children)
    };
    let (parent, children) = file_children();
    world.iterate(&children[1]).exits(3).says("to be done first");
    for child in &children {
        world.iterate(child).exits(0);
        world.approve(child).exits(0);
    }
    assert_eq!(
        (&world.show(&parent)["state"], world.read("b.txt")),
        (&"done".into(), "1\n".into())
    );

    let (parent, children) = file_children();
    world.andon(&["ticket", "cancel", &children[0]]).exits(0);
    assert_eq!(
        (&world.show(&parent)["outcome"], &world.show(&children[1])["state"]),
        (&"manual".into(), &"dropped".into())
    );
}

#[test]
fn a_ticket_changes_line_and_finishes_on_the_text_that_it_entered_with() {
    let world = empty!();
    let sorter = r#"echo '{"result": "bug"}' > $ANDON_OUT/verdict.json"#;
    with_line(
        &world,
        "stations:\n- sort: {agent: sort, routes: {bug: line/change}}\n",
        &[("sort", sorter)],
        "",
    );
    let run = run_own(&world, "echo x > a.txt").exits(0);
    assert_eq!(run.field("line"), "change");
    world.write("factory/lines/change.yml", "stations:\n- never: {command: gone}\n").commit();
    world.approve(&run.field("ticket")).exits(0);
    world.run("true").exits(3).says("there is no command `gone`");
}

#[test]
fn a_line_without_gates_still_merges_only_a_tested_tree() {
    let world = empty!();
    with_line(
        &world,
        &format!("stations:\n- build: {{agent: build, out: [commit]}}\n{SIGN_AND_MERGE}"),
        &[],
        "",
    );
    let ticket = run_own(&world, "echo x >> broken").exits(0).field("ticket");
    assert_eq!(world.approve(&ticket).exits(1).json()["merged"], false);
}

#[test]
fn a_gate_that_does_not_exist_blocks_before_the_agent_starts() {
    let world = empty!();
    with_line(
        &world,
        "stations:\n- build: {agent: build, out: [commit], gates: [tset]}\n",
        &[],
        "",
    );
    world.andon(&["lines", "validate"]).exits(0).says("the gate `tset`, which does not exist");
    assert_eq!(
        run_own(&world, "echo x > a.txt").exits(3).says("did you mean `test`?").json()["attempts"],
        0
    );
}

#[test]
fn a_wait_expires() {
    let world = empty!();
    with_line(&world, "stations:\n- go: {ask: owner, expires: 1ms}\n", &[], "");
    let ticket = run_own(&world, "true").field("ticket");
    world.andon(&["status"]).says("has expired");
    world.approve(&ticket).exits(3).says("in vain");
}

#[test]
fn an_ejected_line_and_skill_take_the_place_of_the_built_in_ones() {
    let world = project!();
    world.andon(&["lines", "list"]).exits(0).says("change (built in)");
    world.andon(&["lines", "eject", "change"]).exits(0).says("factory/skills/build/SKILL.md");
    world.write("factory/skills/build/SKILL.md", "Our own way.").commit();
    world.andon(&["lines", "eject", "change"]).exits(2).says("not overwritten");
    world.andon(&["lines", "list"]).exits(0).says("change (factory/lines/change.yml)");
    world.open("head -1 $PROMPT | grep 'Our own way' > a.txt");
    world.git("mv factory/lines/change.yml factory/lines/change.yaml");
    world.andon(&["lines", "validate"]).exits(2).says("would never be read");
}

#[test]
fn scripted_verdicts_play_through_a_line() {
    let world = project!();
    world.write("own.yml", reviewed_line());
    let played = world.andon(&[
        "lines",
        "test",
        "own.yml",
        "red",
        "pass",
        "review=severe",
        "pass",
        "severe",
        "iterate",
        "--expect",
        "build",
    ]);
    insta::assert_snapshot!(played.exits(0).stdout, @"
    build: red     -> build
    build: pass    -> review
    review: severe -> build
    build: pass    -> review
    review: severe -> flawed  `build` has used its 3 attempts: `review` gave `severe`
    build: iterate -> build
    ");
    assert_eq!(world.andon(&["lines", "test", "change", "--json"]).exits(0).field("end"), "done");
    world.andon(&["lines", "test", "change", "pass,rejected", "--expect", "done"]).exits(1);
    world.andon(&["lines", "test", "change", "merge=pass"]).exits(2).says("stands at `build`");
}
