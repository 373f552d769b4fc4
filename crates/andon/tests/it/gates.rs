//! What stops a change, and where the rules come from.

use crate::support::{Project, findings};

#[test]
fn no_way_of_touching_a_protected_path_gets_through() {
    let world = project!("protected: [tests/e2e]\nlimits: {attempts: 1}");
    world.write("tests/e2e/login.sh", "exit 0\n").write("AGENTS.md", "Be brief.\n").commit();
    for (script, path) in [
        ("echo 'checks: {test: {run: \"true\"}}' >> factory/pipeline.yml", "factory/pipeline.yml"),
        ("rm tests/e2e/login.sh", "tests/e2e/login.sh"),
        ("rm -r tests; mkdir tests", "tests/e2e/login.sh"),
        ("mv tests moved", "tests/e2e/login.sh"),
        ("chmod +x tests/e2e/login.sh", "tests/e2e/login.sh"),
        ("ln -sf a.txt AGENTS.md", "AGENTS.md"),
        ("mkdir -p Tests/E2E; echo x > Tests/E2E/login.sh", "Tests/E2E/login.sh"),
        (
            "mkdir -p .github/workflows; echo x > .github/workflows/ci.yml",
            ".github/workflows/ci.yml",
        ),
        ("mkdir -p mine/workflows; ln -s mine .github", ".github"),
        ("echo '* -diff' > .gitattributes", ".gitattributes"),
    ] {
        let run = world.run(&format!("echo x > a.txt; {script}")).exits(1).json();
        assert_eq!(findings(&run), [format!("protected-path {path}")], "{script}");
    }
    assert_eq!(world.git("branch --list 'andon/*'"), "");
}

#[test]
fn an_edit_outside_the_write_set_is_undone_and_the_rest_is_kept() {
    let world = project!();
    let script = "grep -q 'write-se[t]: b.txt' $PROMPT || { echo x > a.txt; echo x > b.txt; }";
    let run = world.andon(&["run", "--json", "--write", "a.*", "--write", "src/", script]).exits(0);
    assert_eq!(run.json()["attempts"], 2);
    assert_eq!(world.git(&format!("diff --name-only main {}", run.field("commit"))), "a.txt");
    assert_eq!(world.git(&format!("show refs/andon/refused/{}:b.txt", run.field("ticket"))), "x");
}

#[test]
fn the_size_limit_counts_lines_to_read() {
    let world = project!("limits: {attempts: 1, changed_lines: 20, changed_files: 4}");
    world.sh("seq 500 > long.txt");
    world.commit();
    world
        .run("seq 20 > new.txt; seq 5000 | sed 's/^/# /' > Cargo.lock; mv long.txt moved.txt")
        .exits(0);
    world.run("seq 21 > new.txt").exits(1).says("21 lines, and `limits.changed_lines` allows 20");
    world.run("touch 1 2 3 4 5").exits(1).says("5 files");
    world.run("echo x > a.txt; truncate -s 101M huge").exits(1).says("huge is larger than 100");
}

#[test]
fn rules_come_from_the_base_and_never_from_the_work_tree() {
    let world = project!();
    world.write(
        "factory/pipeline.yml",
        format!("{}checks: {{test: {{run: 'true'}}}}", crate::support::AGENT),
    );
    world.run("echo red > broken").exits(1).says("factory/pipeline.yml");
}

#[test]
fn a_repository_can_lower_the_operators_caps_and_not_raise_them() {
    let world = project!("limits: {attempts: 9}");
    world.configure("limits: {attempts: 2}");
    assert_eq!(
        world.run("echo more >> broken").exits(1).says("caps `limits.attempts` at 2").json()["attempts"],
        2
    );
    world.set_up("limits: {attempts: 1}");
    assert_eq!(world.run("echo more >> broken").exits(1).json()["attempts"], 1);
}

#[test]
fn checks_see_the_commit_and_nothing_else_that_the_agent_left() {
    let world = project!(
        "checks:\n  first: {run: 'echo spoiled > a.txt; touch litter'}\n  second: {run: 'grep -v spoiled a.txt; test ! -e litter; test ! -e cache; test ! -e ~/mark; test ! -e /tmp/mark; test -z \"$(git status --porcelain)\"'}"
    );
    world.write(".gitignore", "cache\n").commit();
    let commit = world
        .run("grep -qx a a.txt; test ! -e litter; echo x | tee cache ~/mark /tmp/mark new.txt")
        .exits(0)
        .field("commit");
    assert_eq!(world.git(&format!("diff --name-only main {commit}")), "new.txt");
}

#[test]
fn a_check_that_hangs_or_is_killed_has_not_passed() {
    let world = project!(
        "checks: {test: {run: 'test ! -e hang || sleep 600; test ! -e die || kill -9 $$'}}\nlimits: {attempts: 1, check_time: 2s}"
    );
    world.run("touch hang").exits(1).says("ran past the time limit of 2s");
    world.run("touch die").exits(1).says("exited with 137");
}

/// Field failure 15.
#[test]
fn the_published_tree_is_the_gated_tree_to_the_byte() {
    let world = project!("checks: {test: {run: 'echo gated $(git add -A && git write-tree)'}}");
    let script = r#"cp a.txt copy.txt; echo one > 'café "x".txt'; git add -A; git commit -qm first
        echo two > 'café "x".txt'; printf '\0\1\377' > binary; ln -s /etc/passwd link; chmod +x b.txt
        touch "$(printf 'new\nline')" "$(printf 'not\377utf8')"; mkfifo pipe; git add -A; echo made $(git write-tree)"#;
    let run = world.run(script).exits(0);
    let (log, tree) = (
        world.log(&run.field("ticket")),
        world.git(&format!("rev-parse {}^{{tree}}", run.field("branch"))),
    );
    assert!(
        log.contains(&format!("made {tree}")) && log.contains(&format!("gated {tree}")),
        "{tree}\n{log}"
    );
    world.approve(&run.field("ticket")).exits(0);
    assert_eq!(
        (world.git("rev-parse main^{tree}"), world.read("café \"x\".txt")),
        (tree, "two\n".into())
    );
    world.git("fsck --strict");
}

/// Field failure 17.
#[test]
fn line_ends_follow_the_attributes_and_a_real_rewrite_is_flagged() {
    let world = project!("limits: {changed_lines: 2, attempts: 1}");
    world.sh("echo '*.bat text eol=crlf' > .gitattributes; seq 300 | sed 's/$/\\r/' > run.bat; git config core.autocrlf true");
    world.commit();
    let run = world.run(r#"test "$(grep -c "$(printf '\r')" run.bat)" = 300; test -z "$(git status --porcelain)"; sed -i 's/^7\r/seven\r/' run.bat"#).exits(0);
    assert_eq!(world.git(&format!("diff --numstat main {}", run.field("commit"))), "1\t1\trun.bat");
    assert_eq!(run.json()["notes"], serde_json::json!([]));
    let rewritten = world.run(r"printf 'a\r\n' > a.txt").exits(0).json();
    assert_eq!(rewritten["notes"][0]["kind"], "line-endings");
}
