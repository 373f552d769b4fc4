//! Wrong config and unusual repositories: each works, or says what to do.

use crate::support::{AGENT, CHECK, Project};

/// Field failure 21.
#[test]
fn a_misspelled_or_misplaced_key_is_an_error_with_its_place_and_a_suggestion() {
    let world = empty!();
    for (wrong, said) in [
        (
            "protcted: [tests]",
            "factory/pipeline.yml:5: unknown key `protcted`\nhint: did you mean `protected`?",
        ),
        (
            "limits:\n  atempts: 2",
            "factory/pipeline.yml:6: unknown key `atempts`\nhint: did you mean `attempts`?",
        ),
        (
            "limits:\n  protected: [tests]",
            "pipeline.yml:6: unknown key `protected`\nhint: `protected` belongs at the top level",
        ),
        (
            "usd_per_run: 2",
            "pipeline.yml:5: unknown key `usd_per_run`\nhint: `usd_per_run` belongs under `limits`",
        ),
        (
            "limits: {attempts: 2, attempt_time: soon}",
            "pipeline.yml:5: `attempt_time`: `soon` is not a time",
        ),
        (
            "limits:\n  attempts: 0",
            "pipeline.yml:6: `attempts`: expected a whole number of 1 or more",
        ),
        ("protected: tests/**", "pipeline.yml:5: `protected`: expected a list"),
        ("limits:\n  usd_per_run: $5", "pipeline.yml:6: `usd_per_run`: expected a plain number"),
        ("protected:\n  - a\n  - ../b", "pipeline.yml:7: `protected`: `../b` is not a glob"),
        ("protected: [a]\nprotected: [b]", "pipeline.yml:6:"),
    ] {
        world.write("factory/pipeline.yml", format!("{AGENT}{CHECK}{wrong}\n")).commit();
        world.run("true").exits(2).says(said);
    }
    assert!(world.tickets().is_empty());

    world.set_up("");
    for (station, said) in [
        (
            "- sign-off: {sgin: commit}",
            "change.yml:3: unknown key `sgin`\nhint: did you mean `sign`?",
        ),
        ("  sign: commit", "factory/lines/change.yml:3:"),
        (
            "- sign-off: {ask: owner}",
            "change.yml:4: station `merge`: a ticket can reach this merge with no `sign`",
        ),
        (
            "- sign-off: {sign: commit, gates: [checks]}",
            "change.yml:3: station `sign-off`: `gates` has no effect",
        ),
    ] {
        let line = format!(
            "stations:\n- build: {{agent: build, out: [commit]}}\n{station}\n- merge: {{merge: commit}}\n"
        );
        world.write("factory/lines/change.yml", line).commit();
        world.andon(&["lines", "validate"]).exits(2).says(said);
        world.run("true").exits(2).says(said);
    }
}

#[test]
fn an_error_in_the_operators_config_names_the_place_and_not_the_value() {
    let world = project!();
    world.configure("providers:\n  anthropic: {key: sk-hunter2}");
    let done = world.run("true").exits(2).says("config.yml:2: unknown key `key`").says("key_env");
    assert!(!done.stderr.contains("hunter2"));
    world.andon(&["stop"]).exits(0);
}

#[test]
fn config_with_crlf_and_a_byte_order_mark_reads_the_same() {
    let world = empty!();
    let as_windows_saves = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    world.write(world.state.join("config.yml"), as_windows_saves("# mine\nusd_per_day: 7\n"));
    world.write(
        "factory/lines/change.yml",
        as_windows_saves(&world.andon(&["lines", "show", "change"]).stdout),
    );
    world.write(
        "factory/skills/build/SKILL.md",
        as_windows_saves("---\nname: build\n---\nOur own skill.\n"),
    );
    world
        .write(
            "factory/pipeline.yml",
            as_windows_saves(&format!(
                "{AGENT}checks:\n  test:\n    run: |\n      true\n      test -e factory\n"
            )),
        )
        .commit();
    world
        .andon_reading(
            &["run", "-"],
            as_windows_saves("head -1 $PROMPT > first\ngrep -qx 'Our own skill.' first\n")
                .as_bytes(),
        )
        .exits(0);
    world.andon(&["status"]).says("of $7.00");
}

#[test]
fn each_missing_piece_of_a_repository_says_what_to_do() {
    let world = empty!();
    for command in [&["init"][..], &["run", "x"], &["status"], &["doctor"]] {
        world
            .andon(&[&["-C", "../home"], command].concat())
            .exits(2)
            .says("not in a git repository")
            .says("git init");
    }
    world.andon(&["init", "--yes"]).exits(2).says("no commits yet");
    world.run("x").exits(2).says("no commits yet");
    world.commit();
    world.run("x").exits(2).says("andon init");
    world.write("factory/pipeline.yml", AGENT);
    world.run("x").exits(2).says("is not committed").says("git add factory");
    world.commit();
    world.run("x").exits(2).says("names no check");
    world.set_up("");
    world.run(" ").exits(2).says("empty");
    world.andon(&["run", "x", "--line", "chnage"]).exits(2).says("did you mean `change`?");
    world.andon(&["run", "x", "--base", "nowhere"]).exits(2).says("no local branch");
    world.andon(&["run", "x", "--write", "src/["]).exits(2);
    world.approve("t000").exits(2).says("andon status");
}

#[test]
fn odd_folders_branches_and_work_trees_all_work() {
    let mut world = project!();
    world.sh("git branch -m trunk/é; mkdir sub; mv ../repo '../my projé,ct:1'");
    (world.repo, world.state) = (world.outside("my projé,ct:1"), world.outside("ståte dir,a:b"));
    world.env.insert("ANDON_HOME".into(), world.state.clone().into());
    let ticket = world
        .andon(&["-C", "sub", "run", "--json", "git log -1; echo 1 > a.txt"])
        .exits(0)
        .field("ticket");
    world.approve(&ticket[..5]).exits(0);

    world.git("worktree add -q -b side ../linked");
    let ticket = world
        .andon(&["-C", "../linked", "run", "--json", "echo 2 > a.txt"])
        .exits(0)
        .field("ticket");
    world.approve(&format!("andon/{ticket}")).exits(0);
    assert_eq!(world.sh("cat a.txt ../linked/a.txt"), "1\n2");

    world.git("switch -q --detach");
    world.run("true").exits(2).says("--base BRANCH");
    world.git("branch master");
    world.approve(&world.open("echo 3 > a.txt")).exits(0);
    assert_eq!(world.git("show master:a.txt HEAD:a.txt"), "3\n1");
}

/// Field failure 14.
#[test]
fn a_shallow_clone_with_diverged_branches_works_and_may_be_deepened() {
    let mut world = project!();
    world.sh("git branch other; for n in 1 2 3; do git commit -q --allow-empty -m $n; done; git switch -q other; git commit -q --allow-empty -m other; git switch -q main");
    world.sh("git clone -q --depth 1 --no-single-branch file://$PWD ../shallow");
    world.repo = world.outside("shallow");
    let ticket = world.open("git fsck; git rev-list --count HEAD > a.txt");
    world.write("b.txt", "moved\n").commit();
    world.approve(&ticket).exits(0);
    assert_eq!(world.sh("cat a.txt b.txt"), "1\nmoved");
    world.git("fetch -q --unshallow");
    world.open("git fsck; test $(git rev-list --count HEAD) = 6; echo x > a.txt");
}

#[test]
fn a_repository_with_sha_256_objects_works() {
    let world = empty!();
    world.sh("rm -rf .git; git init -q -b main --object-format=sha256");
    world.set_up("");
    let ticket = world.open("git fsck; echo x > a.txt");
    world.write("b.txt", "moved\n").commit();
    world.approve(&ticket).exits(0);
}

#[test]
fn a_ledger_from_a_newer_andon_is_refused_untouched() {
    let world = project!();
    world.open("echo x > a.txt");
    let file = world.state.join("ledger/andon.db");
    rusqlite::Connection::open(&file).unwrap().pragma_update(None, "user_version", 999).unwrap();
    let before = std::fs::read(&file).unwrap();
    world.andon(&["status"]).exits(2).says("a newer andon wrote it");
    assert_eq!(std::fs::read(&file).unwrap(), before);
}
