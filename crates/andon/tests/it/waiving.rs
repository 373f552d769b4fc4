//! A weakened check in the line: back to the agent once, and then to a person.

use andon_testkit::world::World;

use crate::support::{Project, findings};

const TESTS: &str = "def test_total():\n    assert total([1, 2]) == 3\n\n\ndef test_tax():\n    assert tax(100) == 20\n";
const CHANGE_TAX: &str = "sed -i 's/== 20/== 21/' tests/test_shop.py";
const GIVE_REASON: &str =
    r#"echo '{"result": "pass", "reason": "the rate is now 21%"}' > $ANDON_OUT/verdict.json"#;

fn with_tests(world: World) -> World {
    world.write("tests/test_shop.py", TESTS).commit();
    world
}

#[test]
fn an_agent_that_undoes_a_weakening_succeeds_and_one_that_keeps_it_in_silence_is_flawed() {
    let world = with_tests(project!());
    let undoes = format!(
        "if grep -q 'expectation-change[d]' $PROMPT; then git checkout -q base -- tests; echo x > a.txt; else {CHANGE_TAX}; fi"
    );
    assert_eq!(world.run(&undoes).exits(0).json()["attempts"], 2);
    assert_eq!(
        findings(&world.run(CHANGE_TAX).exits(1).json()),
        ["expectation-changed tests/test_shop.py"]
    );
}

#[test]
fn a_weakening_with_a_reason_opens_the_pull_request_and_cannot_merge_unwaived() {
    let world = with_tests(project!());
    let run = world.run(&format!("{CHANGE_TAX}; {GIVE_REASON}")).exits(4).says("1 waiver");
    let (ticket, finding) = (run.field("ticket"), run.json()["findings"][0].clone());
    assert_eq!(
        (&run.json()["attempts"], &finding["reason"]),
        (&2.into(), &"the rate is now 21%".into())
    );
    assert_eq!(run.field("commit"), world.git(&format!("rev-parse andon/{ticket}")));
    let review = world
        .andon(&["review"])
        .says("passed   check test")
        .says("kept because: the rate is now 21%")
        .stdout;
    assert!(review.find("expectation-changed") < review.find("Gates"));

    assert_eq!(world.approve(&ticket).exits(4).says("--waive").json()["merged"], false);
    let id = finding["id"].as_str().unwrap();
    world.andon(&["waive", &ticket, id, "--reason", " "]).exits(2).says("needs a reason");
    world.andon(&["waive", &ticket, "zzz", "--reason", "x"]).exits(2);
    world.andon(&["waive", &ticket, &id[..6], "--reason", "the law changed"]).exits(0);

    // The finding moves down its file, and keeps its id and its waiver.
    world.write("tests/test_shop.py", format!("import shop\n\n\n{TESTS}")).commit();
    assert_eq!(world.approve(&ticket).exits(0).json()["merged"], true);
    assert_eq!(world.show(&ticket)["waivers"][0]["reason"], "the law changed");
}

#[test]
fn a_waiver_does_not_cover_other_text_and_one_step_can_approve_and_waive() {
    let world = with_tests(project!());
    let by_id = r#"id=$(grep -o 'id [0-9a-f]\{12\}' $PROMPT | cut -c4-); echo "{\"result\": \"pass\", \"findings\": [{\"id\": \"$id\", \"reason\": \"asked for\"}]}" > $ANDON_OUT/verdict.json"#;
    let run = world.run(&format!("{CHANGE_TAX}; if grep -q 'make it 2[2]' $PROMPT; then sed -i 's/== 21/== 22/' tests/*; fi; {by_id}")).exits(4);
    let ticket = run.field("ticket");
    world
        .andon(&[
            "waive",
            &ticket,
            run.json()["findings"][0]["id"].as_str().unwrap(),
            "--reason",
            "21 is right",
        ])
        .exits(0);
    world.andon(&["iterate", &ticket, "make it 22"]).exits(4);
    world.approve(&ticket).exits(4);
    world
        .andon(&["approve", &ticket, "--waive", "22 is right"])
        .exits(0)
        .says("waived expectation-changed")
        .says("merged");
}

#[test]
fn a_waiver_does_not_cover_an_edit_behind_the_end_of_the_excerpt() {
    let world = with_tests(project!());
    let long_list = "sed -i '$d' tests/*; (echo '    assert tax(100) == ['; seq -f '        %g,' 30; echo '    ]') >> tests/test_shop.py";
    let script = format!(
        "if git diff --quiet base; then {long_list}; elif grep -q 'secon[d]' $PROMPT; then sed -i 's/30,/99,/' tests/*; fi; {GIVE_REASON}"
    );
    let run = world.run(&script).exits(4);
    let (ticket, id) = (run.field("ticket"), run.json()["findings"][0]["id"].clone());
    world.andon(&["waive", &ticket, id.as_str().unwrap(), "--reason", "fine"]).exits(0);
    assert_eq!(
        world.andon(&["iterate", "--json", &ticket, "second"]).exits(4).json()["findings"][0]["id"],
        id
    );
}

#[test]
fn a_secret_that_an_agent_prints_or_quotes_is_masked() {
    let world = project!();
    let script = r#"key=ghp_$(echo q7Rm2Xv9Lk4Tz8Wb)3Nc6Yd1Hf5Gj0PsAe2Ui; echo "key = '$key'" | tee a.txt
        echo "{\"result\": \"pass\", \"reason\": \"I need $key\"}" > $ANDON_OUT/verdict.json"#;
    for done in
        [world.run(script).exits(4), world.andon(&["logs"]), world.andon(&["status", "--json"])]
    {
        assert!(!format!("{:?}", done.says("[secret]")).contains("8Wb3Nc6"));
    }
}

#[test]
fn no_reason_argues_a_protected_path_away() {
    let world = with_tests(project!("protected: [tests]"));
    let run = world.run(&format!("{CHANGE_TAX}; {GIVE_REASON}")).exits(1);
    assert_eq!(findings(&run.json()), ["protected-path tests/test_shop.py"]);
    world.andon(&["approve", &run.field("ticket"), "--waive", "please"]).exits(2);
}

#[test]
fn a_change_that_the_signed_spec_names_does_not_go_back_to_the_agent() {
    let world = with_tests(project!());
    let line = "artifacts: {spec: docs/specs/TICKET.md}\nstations:
- spec: {agent: build, out: [spec]}
- sign-spec: {sign: spec}
- merge-spec: {merge: spec}
- build: {agent: build, in: [spec], out: [commit], gates: [checks]}
- sign-off: {sign: commit}\n";
    world.write("factory/lines/own.yml", line).commit();
    let script = format!(
        "spec=$(grep -o 'docs/specs/t[0-9a-f]*.md' $PROMPT); if [ -e $spec ]; then {CHANGE_TAX}; else mkdir -p docs/specs; echo 'test_tax now expects 21' > $spec; fi"
    );
    let ticket = world.andon(&["run", "--json", "--line", "own", &script]).exits(0).field("ticket");
    let built = world.approve(&ticket).exits(4).json();
    assert_eq!(
        (&built["attempts"], &built["findings"][0]["reason"]),
        (&1.into(), &"the signed `spec` names it".into())
    );
}

#[test]
fn a_plain_new_dependency_is_shown_and_needs_no_waiver() {
    let world = project!();
    world.write("package.json", r#"{"name": "shop", "dependencies": {}}"#).commit();
    let ticket = world.open(r#"sed -i 's/{}/{"left-pad": "1.3.0"}/' package.json"#);
    world.andon(&["review"]).says("dependency-added").says("left-pad");
    world.approve(&ticket).exits(0);
}
