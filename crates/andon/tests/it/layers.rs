//! Warm bases and layers. Overlays and plain copies must give the same results.

use andon_testkit::world::World;
use andon_testkit::{components, need};

use crate::support::Project;

/// Runs a story with overlays and with copies, as whoever runs the tests and as an ordinary user.
fn in_every_way(pipeline: &str, story: impl Fn(&World)) {
    for (layers, as_ordinary_user) in [("auto", false), ("auto", true), ("copy", true)] {
        let mut world = project!(pipeline);
        world.configure(&format!("layers: {layers}"));
        if as_ordinary_user {
            world.become_ordinary_user();
        }
        eprintln!("layers: {layers}, as an ordinary user: {as_ordinary_user}");
        story(&world);
    }
}

/// A few seeded edits of the kinds that overlays find hard.
fn random_edits(random: &mut fastrand::Rng) -> String {
    let mut script = "room() { d=$(dirname $1); until [ -e $d ] || [ -L $d ]; do d=$(dirname $d); done; [ -d $d ] && [ ! -L $d ] || rm $d; mkdir -p $(dirname $1); rm -rf $1; }\n".to_owned();
    for _ in 0..6 {
        let mut path = || {
            (0..random.usize(1..4))
                .map(|_| random.choice(["x", "y", "z.log"]).unwrap())
                .collect::<Vec<_>>()
                .join("/")
        };
        let (one, other, number) = (path(), path(), random.u32(..));
        let edit = match random.u8(..8) {
            0..=2 => format!("room {one}; echo {number} > {one}\n"),
            3 => format!("room {one}\n"),
            4 => format!("room {one}; mkdir {one}; echo {number} > {one}/y\n"),
            5 => format!("room {one}; ln -s {number} {one}\n"),
            6 => format!("chmod +x {one} 2>/dev/null || true\n"),
            _ => format!(
                "if mv {one} moving 2>/dev/null; then room {other}; mv moving {other}; fi\n"
            ),
        };
        script += &edit;
    }
    format!("{script}echo {} > a.txt\n", random.u32(..))
}

#[test]
fn any_edits_come_out_as_git_itself_would_commit_them_while_the_base_keeps_moving() {
    // The check fails if a layer shows anything but its commit.
    in_every_way(
        "checks: {test: {run: 'git fsck --strict; rm .git/index; git add -A; git diff --cached --exit-code HEAD'}}",
        |world| {
            world.sh("echo '*.log' > .gitignore");
            world.commit();
            let mut random = fastrand::Rng::with_seed(15);
            for _ in 0..12 {
                let mut round = || {
                    format!("test -z \"$(git status --porcelain)\"\n{}", random_edits(&mut random))
                };
                let (first, second) = (round(), round());
                let edits = format!("if git diff --quiet base; then {first}else {second}fi");
                let ticket =
                    world.open(&format!("{edits}; git add -A; echo made $(git write-tree)"));
                world.andon(&["iterate", &ticket, "go on from your own edits"]).exits(0);
                world.approve(&ticket).exits(0);
                let made = format!("made {}", world.git("rev-parse main^{tree}"));
                let log = world.log(&ticket);
                assert_eq!(
                    log.lines().rfind(|line| line.starts_with("made")),
                    Some(&*made),
                    "{edits}"
                );
            }
            let layers = world.sh(&format!("ls {}/repos/*/layers", world.state.display()));
            assert!(layers.lines().count() <= 10);
        },
    );
}

#[test]
fn setup_runs_again_only_when_its_inputs_change_and_then_from_scratch() {
    in_every_way("setup: sh install.sh\nsetup_inputs: [deps/*.lst]", |world| {
        world.sh("mkdir deps; echo one > deps/a.lst; echo 'echo installing; mkdir lib ~/cache; for d in $(cat deps/*); do touch lib/$d; done; echo edited > b.txt; chmod 0 ~/cache' > install.sh");
        let installs = |change: &str, sees: &str| {
            world.sh(change);
            world.commit();
            let script = format!(
                "test \"$(ls lib)\" = {sees}; test -d ~/cache; grep -qx b b.txt; touch lib/mine; echo x >> a.txt"
            );
            let run = world.run(&script).exits(0);
            assert_eq!(
                world.git(&format!("diff --name-only main {}", run.field("commit"))),
                "a.txt"
            );
            world.log(&run.field("ticket")).contains("installing")
        };
        assert!(installs("true", "one"));
        assert!(!installs("echo y > c.txt", "one"));
        assert!(installs("echo two > deps/a.lst", "two"));
        assert!(installs("echo '# more' >> install.sh", "two"));
        assert!(installs("echo {} > package.json", "two"));
    });
}

#[test]
fn what_a_check_deletes_from_the_base_is_put_back() {
    in_every_way("checks: {test: {run: 'rm -rf a.txt new'}}", |world| {
        world.open("echo x >> a.txt");
        world.sh("mkdir new; echo x > new/file");
        world.commit();
        world.open("test -z \"$(git status --porcelain)\"; cat new/file >> a.txt");
    });
}

#[test]
fn caches_of_the_base_are_warm_and_stay_out_of_the_change() {
    let check = "checks: {test: {run: 'mkdir -p target .tool __pycache__; touch target/CACHEDIR.TAG; echo \\* > .tool/.gitignore; date +%N | tee -a target/built .tool/seen __pycache__/x'}}";
    in_every_way(check, |world| {
        let commit = world
            .run(
                "test -s target/built; echo x | tee -a target/built .tool/seen __pycache__/x a.txt",
            )
            .exits(0)
            .field("commit");
        assert_eq!(world.git(&format!("diff --name-only main {commit}")), "a.txt");
    });
}

#[test]
fn the_output_of_a_file_that_is_gone_keeps_no_check_green() {
    in_every_way(
        "checks: {test: {run: 'mkdir -p dist; cp *.txt dist; cat dist/a.txt'}}",
        |world| {
            world.sh("echo dist > .gitignore");
            world.commit();
            world.run("test ! -e a.txt || mv a.txt c.txt").exits(1).says("check-failed");
        },
    );
}

#[test]
fn a_change_to_what_setup_reads_is_judged_by_a_setup_of_its_own_that_nobody_else_gets() {
    let pipeline = "setup: mkdir lib; for name in $(cat deps.lst); do test $name != unknown; touch lib/$name; done
checks: {test: {run: 'for name in $(cat a.txt); do test -e lib/$name; done'}}
limits: {attempts: 1}";
    in_every_way(pipeline, |world| {
        world.sh("echo a > deps.lst");
        world.commit();
        world.run("echo > deps.lst").exits(1).says("the check `test` exited");
        world.run("echo unknown >> deps.lst").exits(1).says("on this change, `setup` exited");
        let adds = world.open("echo new | tee -a deps.lst a.txt");
        world.run("test ! -e lib/new; echo new >> a.txt").exits(1).says("check-failed");
        world.approve(&adds).exits(0);
        world.open("test -e lib/new; echo x > b.txt");
    });
}

#[test]
fn the_layers_of_a_repository_that_is_gone_can_be_freed_from_anywhere() {
    let world = project!();
    world.open("echo x > a.txt");
    world.sh("rm -rf .git");
    world.andon(&["admin", "gc", "--all"]).exits(0);
    assert_eq!(world.sh("ls ../andon/repos/*/layers"), "");
}

#[test]
fn a_build_cache_never_takes_a_changed_file_for_a_fresh_one() {
    let world = project!(
        "checks: {test: {run: 'if [ ! -e out ] || [ a.txt -nt out ]; then cp a.txt out; fi; grep -qv X out'}}\ncaches: [out]\nlimits: {attempts: 1}"
    );
    world.write(".gitignore", "out\n").commit();
    world
        .run("test -e out; echo X > a.txt; touch -d 2001-01-01 a.txt")
        .exits(1)
        .says("check-failed");
}

#[test]
fn python_never_tests_old_code_that_has_the_same_size_and_second() {
    need!(components::program("python3"));
    let world = project!(
        "checks: {test: {run: \"python3 -c 'import value; assert value.N < 9'\"}}\nlimits: {attempts: 1}"
    );
    for number in 0..4 {
        world.write("value.py", format!("N = {number}\n")).commit();
        world.run("test -d __pycache__; echo 'N = 9' > value.py").exits(1).says("check-failed");
    }
}

#[test]
fn files_that_a_job_locks_away_are_still_read_and_removed() {
    in_every_way("", |world| {
        let commit = world
            .run("mkdir -p d/e /tmp/t; echo x > d/e/f; chmod 0 d/e/f d/e d /tmp/t $ANDON_OUT")
            .exits(0)
            .field("commit");
        assert_eq!(world.git(&format!("show {commit}:d/e/f")), "x");
        assert_eq!(world.sh(&format!("ls {}/repos/*/jobs", world.state.display())), "");
    });
}

#[test]
fn a_bubblewrap_without_overlays_falls_back_to_copies() {
    let mut world = project!();
    let real = components::program("bwrap").unwrap();
    let old = format!(
        "#!/bin/sh\ncase \"$*\" in *--overlay*) echo 'bwrap: Unknown option --overlay-src' >&2; exit 1;; esac\nexec {} \"$@\"\n",
        real.display()
    );
    world.write(world.outside("old/bwrap"), old).sh("chmod +x ../old/bwrap");
    world.put_on_path(&world.outside("old"));
    world.andon(&["doctor", "--no-agent"]).exits(0).says("plain copies");
    world.approve(&world.open("rm b.txt; echo x > a.txt")).exits(0);
    assert_eq!(world.sh("cat *.txt"), "x");
}

/// Field failure 6.
#[test]
fn fifty_runs_that_each_write_20_mb_leave_the_disk_flat_and_lose_no_patch() {
    let world = project!("limits: {attempts: 1}");
    world.write(".gitignore", "junk\n").commit();
    let used =
        || world.sh(&format!("du -sk {} | cut -f1", world.state.display())).parse::<u64>().unwrap();
    for number in 0..50 {
        let red = if number % 3 == 0 { "touch broken" } else { "true" };
        let ticket = world
            .run(&format!("fallocate -l 20M junk; echo {number} > a.txt; {red}"))
            .field("ticket");
        match number % 3 {
            1 => drop(world.approve(&ticket).exits(0)),
            2 => drop(world.andon(&["ticket", "cancel", &ticket]).exits(0)),
            _ => {}
        }
        assert!(used() < 10_000, "{} kB after run {number}", used());
    }
    let kept = || world.git("for-each-ref refs/andon/work | wc -l");
    world.andon(&["admin", "gc"]).exits(0);
    assert_eq!(kept(), "33", "17 are flawed and open, and 16 were cancelled");
    world.configure("logs_disk: 1");
    world.andon(&["admin", "gc"]).exits(0);
    assert_eq!(world.sh(&format!("ls {}/logs | wc -l", world.state.display())), "17");
    world.andon(&["admin", "gc", "--all"]).exits(0);
    assert_eq!(kept(), "17");
}
