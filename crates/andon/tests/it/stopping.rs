//! Ending work: cancel, the cord, Ctrl-C and `kill -9`.

use std::time::Duration;

use andon_testkit::world::{Running, World, eventually};
use rustix::process::Signal;

use crate::support::{Project, Sleeper, signal};

/// Starts a ticket whose agent edits a file, leaves a daemon, and hangs. On a second go it ends.
fn start_hanging(world: &World, sleeper: &Sleeper) -> (Running, String) {
    let seconds = sleeper.seconds();
    let script = format!(
        "if [ -e half ]; then echo done > rest; exit; fi; echo kept > half; trap '' TERM INT HUP; setsid sleep {seconds} & echo hangs {seconds}; sleep {seconds}"
    );
    let run = world.start(&["run", "--json", &script]);
    eventually("both sleepers run", || sleeper.alive() == 2);
    (run, world.await_log(&format!("hangs {seconds}")))
}

fn assert_goes_on(world: &World, ticket: &str) {
    let commit = world.iterate(ticket).exits(0).field("commit");
    assert_eq!(world.git(&format!("show {commit}:half {commit}:rest")), "kept\ndone");
}

/// Field failure 1.
#[test]
fn no_descendant_survives_a_cancel_and_the_edits_are_kept() {
    let (world, sleeper) = (project!(), Sleeper::new());
    let (run, ticket) = start_hanging(&world, &sleeper);
    let kept = world.andon(&["ticket", "cancel", "--json", &ticket]).exits(0).field("kept");
    assert_eq!(sleeper.alive(), 0);
    assert_eq!(run.wait().exits(4).field("state"), "dropped");
    assert_eq!(world.git(&format!("show {kept}:half")), "kept");
}

/// Field failures 1 and 4.
#[test]
fn after_kill_9_nothing_survives_and_the_command_that_status_names_resumes_the_ticket() {
    let (world, sleeper) = (project!(), Sleeper::new());
    let (run, ticket) = start_hanging(&world, &sleeper);
    signal(run.id(), Signal::KILL);
    run.wait();
    eventually("the sleepers are gone", || sleeper.alive() == 0);
    let status = &world.tickets()[0];
    assert_eq!(
        (&status["state"], &status["next"]),
        (&"interrupted".into(), &format!("andon iterate {ticket}").into())
    );
    world.andon(&["admin", "gc", "--all"]).exits(0);
    assert_goes_on(&world, &ticket);
}

#[test]
fn ctrl_c_leaves_no_process_and_the_ticket_goes_on() {
    let (world, sleeper) = (project!(), Sleeper::new());
    let (run, ticket) = start_hanging(&world, &sleeper);
    let group = rustix::process::Pid::from_raw(run.id().cast_signed()).unwrap();
    rustix::process::kill_process_group(group, Signal::INT).unwrap();
    assert_eq!(run.wait().exits(4).says("interrupted").json()["attempts"], 0);
    assert_eq!(sleeper.alive(), 0);
    assert_goes_on(&world, &ticket);
}

#[test]
fn the_cord_ends_every_job_and_starts_none_until_resume() {
    let (world, sleepers) = (project!(), [Sleeper::new(), Sleeper::new()]);
    let waiting = world.open("echo x > a.txt");
    let runs = sleepers.each_ref().map(|sleeper| start_hanging(&world, sleeper));
    world.andon(&["-C", "/", "stop", "main is on fire"]).exits(0).says("no job is running");
    assert_eq!(sleepers.each_ref().map(Sleeper::alive), [0, 0]);

    let refused = world.run("echo agent ran").exits(3).says("main is on fire").field("ticket");
    assert!(!world.log(&refused).contains("=="));
    assert_eq!(world.approve(&waiting).exits(3).field("state"), "queued");
    world.andon(&["ticket", "shell", &waiting]).exits(3);
    world.andon(&["resume"]).exits(0);
    for (run, ticket) in runs {
        run.wait().exits(3).says("andon resume");
        assert_goes_on(&world, &ticket);
    }
    world.approve(&waiting).exits(0);
}

/// Field failure 2.
#[test]
fn cleaning_up_kills_nothing_by_name() {
    let (world, decoy, sleeper) = (project!(), Sleeper::new(), Sleeper::new());
    world.sh("cp /bin/sleep ../claude");
    let _decoys = [world.outside("claude"), "sleep".into()].map(|program| {
        Running::from(
            std::os::unix::process::CommandExt::arg0(&mut world.command(program), "sleep")
                .arg(decoy.seconds())
                .spawn()
                .unwrap(),
        )
    });
    let (run, ticket) = start_hanging(&world, &sleeper);
    world.andon(&["admin", "gc", "--all"]).exits(0);
    assert_eq!(sleeper.alive(), 2, "a running job is not garbage");
    world.andon(&["stop"]).exits(0);
    run.wait();
    world.andon(&["ticket", "cancel", &ticket]).exits(0);
    world.andon(&["admin", "gc", "--all"]).exits(0);
    assert_eq!((sleeper.alive(), decoy.alive()), (0, 2));
}

/// Field failure 3.
#[test]
fn a_child_that_holds_stdout_does_not_hold_the_run() {
    let (world, sleeper) = (project!(), Sleeper::new());
    world
        .run(&format!("sleep {} & echo x > a.txt; echo my result", sleeper.seconds()))
        .exits(0)
        .says("my result");
    assert_eq!(sleeper.alive(), 0);
}

#[test]
fn an_agent_that_finished_before_a_crash_is_not_run_again() {
    let world = empty!();
    world.set_up(&format!(
        "checks: {{test: {{run: 'if [ -e new ]; then {}; fi'}}}}",
        world.turnstile()
    ));
    let run = world.start(&["run", "echo agent ran; echo x >> new"]);
    let ticket = world.await_log("waiting");
    drop(run);
    world.open_turnstile();
    assert_eq!(world.iterate(&ticket).exits(0).json()["attempts"], 0);
    assert_eq!(world.log(&ticket).matches("agent ran").count(), 1);
}

#[test]
fn a_lock_that_a_killed_andon_left_on_its_own_refs_stops_nothing() {
    let world = project!();
    let ticket = world.open("echo more >> a.txt");
    world.sh(&format!(
        "touch .git/refs/andon/work/{ticket}.lock .git/refs/heads/andon/{ticket}.lock"
    ));
    world.andon(&["iterate", &ticket, "again"]).exits(0);
}

#[test]
fn kill_9_at_any_moment_lands_each_ticket_exactly_once() {
    let world = project!();
    let mut random = fastrand::Rng::with_seed(9);
    let started = std::time::Instant::now();
    world.approve(&world.open("touch file-first")).exits(0);
    let span = u64::try_from(started.elapsed().as_micros()).unwrap() / 2;
    let mut cut_short = |arguments: &[&str]| {
        let running = world.start(arguments);
        std::thread::sleep(Duration::from_micros(random.u64(..span)));
        drop(running);
    };
    for number in 0..12 {
        cut_short(&["run", &format!("touch file-{number}")]);
        while let Some(open) = world.tickets().into_iter().find(|ticket| ticket["state"] != "done")
        {
            let command = if ["waiting", "queued"].contains(&open["state"].as_str().unwrap()) {
                "approve"
            } else {
                "iterate"
            };
            let arguments = [command, open["id"].as_str().unwrap()];
            cut_short(&arguments);
            if world.show(arguments[1])["state"] == open["state"] {
                // git may still be finishing the fast-forward that andon did not wait for.
                eventually("git has finished", || !world.repo.join(".git/index.lock").exists());
                world.andon(&arguments).exits(0);
            }
        }
    }
    let tickets = world.tickets().len().to_string();
    assert_eq!(world.git("rev-list --count --grep=^Ticket: main"), tickets);
    assert_eq!(
        (world.sh("ls file-* | wc -l"), world.git("status --porcelain")),
        (tickets, String::new())
    );
    world.git("fsck --strict --no-dangling");
}
