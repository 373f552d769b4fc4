//! Signing, the merge queue, and the user's work tree under a merge.

use crate::support::{CHECK, Project};

#[test]
fn a_merge_goes_in_beside_unrelated_edits_and_runs_no_hook() {
    let world = project!();
    world.sh("git config core.hooksPath hooks; git config merge.autoStash true; git config branch.main.mergeOptions --squash");
    let hook = world.outside("hook ran");
    let script = format!(
        "echo x > a.txt; mkdir hooks; for name in post-merge reference-transaction post-index-change; do printf '#!/bin/sh\\ntouch \"{}\"' > hooks/$name; done; chmod +x hooks/*",
        hook.display()
    );
    let ticket = world.open(&script);
    world.write("b.txt", "mine\n").write("staged.txt", "mine\n").git("add staged.txt");
    world.approve(&ticket).exits(0);
    assert!(!hook.exists());
    assert_eq!(
        (world.read("a.txt"), world.git("status --porcelain")),
        ("x\n".into(), " M b.txt\nA  staged.txt".into())
    );
}

#[test]
fn no_uncommitted_or_ignored_file_is_ever_overwritten() {
    for (mine, script) in [
        ("a.txt", "echo x > a.txt"),
        ("new.txt", "echo x > new.txt"),
        (".env", "echo x > .env"),
        ("local/.env", "echo x > local"),
    ] {
        let world = project!();
        world.sh("echo .env > .git/info/exclude; git config merge.autoStash true");
        let (ticket, base) = (world.open(script), world.git("rev-parse main"));
        world.write(mine, "precious\n");
        assert_eq!(
            world.approve(&ticket).exits(3).says("still queued").json()["merged"],
            false,
            "{mine}"
        );
        assert_eq!((world.read(mine), world.git("rev-parse main")), ("precious\n".into(), base));
        assert_eq!(world.tickets()[0]["state"], "queued");

        world.sh("git checkout -q . && git clean -qfdx");
        assert_eq!(world.approve(&ticket).exits(0).json()["merged"], true);
        assert_eq!(world.show(&ticket)["sign_offs"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn an_approval_that_was_left_queued_lands_with_the_next() {
    let world = project!();
    let [first, second] = ["echo x > a.txt", "echo x > b.txt"].map(|script| world.open(script));
    world.write("a.txt", "mine\n");
    world.approve(&first).exits(3);
    world.git("checkout a.txt");
    world.approve(&second).exits(0);
    assert_eq!(world.sh("cat a.txt b.txt"), "x\nx");
}

#[test]
fn the_target_moves_with_whichever_work_tree_has_it_and_alone_only_if_none_does() {
    let world = project!();
    let [first, second, third] =
        ["echo 1 > a.txt", "echo 2 > b.txt", "echo 3 > c.txt"].map(|script| world.open(script));
    world.git("switch -qc elsewhere");
    world.approve(&first).exits(0);
    assert_eq!((world.git("show main:a.txt"), world.read("a.txt")), ("1".into(), "a\n".into()));

    world.git("worktree add -q ../linked main");
    world.approve(&second).exits(0);
    assert_eq!(
        (world.read("../linked/b.txt"), world.git("-C ../linked status --porcelain")),
        ("2\n".into(), String::new())
    );

    world.sh("cd ../linked && git rebase -q --exec false HEAD~1 || true");
    world.approve(&third).exits(3).says("a rebase of `main` is under way");
}

#[test]
fn two_changes_that_pass_alone_and_fail_together_never_both_land() {
    let world = project!("checks: {test: {run: 'test ! -e left || test ! -e right'}}");
    let [left, right] = ["touch left", "touch right"].map(|script| world.open(script));
    world.approve(&left).exits(0);
    assert_eq!(world.approve(&right).exits(1).json()["merged"], false);
    assert_eq!(world.git("ls-tree --name-only main left right"), "left");
}

#[test]
fn the_merge_is_judged_by_the_rules_of_the_tip() {
    let world = project!();
    let ticket = world.open("echo x > a.txt");
    world.set_up(&format!("{CHECK}protected: [a.txt]"));
    world.approve(&ticket).exits(1).says("protected-path: a.txt");
    assert_eq!(world.git("show main:a.txt"), "a");
}

#[test]
fn a_conflict_goes_back_to_the_agent_and_needs_a_new_signature() {
    let world = project!();
    let ticket = world.open("if grep -q '^<<<<<<<' a.txt; then grep -q 'conflict-marke[r]' $PROMPT && echo both > a.txt || true; else echo theirs > a.txt; fi");
    let tip = world.write("a.txt", "ours\n").commit();
    let approved = world
        .approve(&ticket)
        .exits(1)
        .says("conflicts with `main` in a.txt")
        .says("conflict-marker")
        .json();
    assert_eq!(
        (&approved["merged"], &approved["state"], world.git("rev-parse main")),
        (&false.into(), &"waiting".into(), tip)
    );
    world.approve(&ticket).exits(0);
    assert_eq!(world.read("a.txt"), "both\n");
}

#[test]
fn a_signature_holds_for_one_tree_only() {
    let world = project!();
    let (ticket, base) = (world.open("echo x > a.txt"), world.git("rev-parse main"));
    world.write("a.txt", "in the way\n");
    world.approve(&ticket).exits(3);
    world.sh(&format!("git checkout -q . && git switch -q andon/{ticket} && echo unsigned > b.txt && git commit -qam push && git switch -q main"));

    assert_eq!(
        world.approve(&ticket).exits(3).says("the gates have not seen").json()["merged"],
        false
    );
    assert_eq!(world.iterate(&ticket).exits(0).field("state"), "waiting");
    assert_eq!(world.git("rev-parse main"), base);
    world.approve(&ticket).exits(0);
    assert_eq!(world.sh("cat a.txt b.txt"), "x\nunsigned");
}

#[test]
fn a_persons_commit_to_a_protected_path_is_refused_before_any_agent_runs() {
    let world = project!();
    let ticket = world.open("echo x > a.txt");
    world.sh(&format!("git switch -q andon/{ticket}; echo x > AGENTS.md; git add -A; git commit -qm mine; git switch -q main"));
    world.iterate(&ticket).exits(3).says("commit it to `main` yourself");
    assert_eq!(world.log(&ticket).matches("attempt").count(), 1);
}

#[test]
fn the_queue_refuses_a_ticket_that_nobody_signed() {
    let world = project!();
    let (ticket, base) = (world.open("echo x > a.txt"), world.git("rev-parse main"));
    let ledger = rusqlite::Connection::open(world.state.join("ledger/andon.db")).unwrap();
    ledger
        .execute(
            "UPDATE tickets SET body = json_set(body, '$.place.station', 2, '$.state', 'queued'), state = 'queued'",
            [],
        )
        .unwrap();
    world.iterate(&ticket).exits(3).says("nobody has signed");
    assert_eq!(world.git("rev-parse main"), base);
}

#[test]
fn a_change_that_a_person_merged_by_hand_is_not_merged_again() {
    let world = project!();
    let [merged, picked] = ["echo x > a.txt", "echo x > b.txt"].map(|script| world.open(script));
    let tip = world.sh(&format!("git merge -q andon/{merged} && git cherry-pick andon/{picked} >/dev/null && git rev-parse main"));
    for ticket in [merged, picked] {
        assert_eq!(world.approve(&ticket).exits(0).json()["merged"], true);
    }
    assert_eq!(world.git("rev-parse main"), tip);
}

#[test]
fn a_commit_that_was_taken_off_the_target_does_not_come_back_with_a_merge() {
    let world = project!();
    world.write("mistake.txt", "oops\n").commit();
    let ticket = world.open("echo x > a.txt");
    world.git("reset -q --hard HEAD~1");
    world.approve(&ticket).exits(0);
    assert_eq!(world.git("ls-tree --name-only main"), "a.txt\nb.txt\nfactory");
}

#[test]
fn a_pull_request_that_is_checked_out_is_neither_moved_nor_a_source_of_rules() {
    let world = project!();
    let ticket = world.open("echo more >> a.txt");
    world.git(&format!("switch -q andon/{ticket}"));
    assert_eq!(world.run("echo x > b.txt").exits(0).field("target"), "main");
    world.andon(&["iterate", &ticket, "again"]).exits(3).says("is checked out");
    assert_eq!(world.git("status --porcelain"), "");
    world.git("switch -q main");
    world.iterate(&ticket).exits(0);
    assert_eq!(world.git(&format!("show andon/{ticket}:a.txt")), "a\nmore\nmore");
}
