//! A whole ticket, from `andon run` to its pull request, with an instant agent and a no-op check.

use std::path::Path;

use andon_testkit::components;
use andon_testkit::world::World;
use anyhow::{Context, Result};

use super::sample::{Sample, ratio};

/// The ticket's text is the file to edit.
const PIPELINE: &str = "\
agents: {default: {command: 'read -r file < $ANDON_IN/ticket.md; echo edited >> $file'}}
checks: {test: {run: 'true'}}
limits: {open_prs_per_owner: 1000}
";
const MOVES: usize = 1000;

struct Project {
    world: World,
    files: usize,
    random: fastrand::Rng,
}

impl Project {
    /// Packed as after a clone, and with a warm base.
    fn new(andon: &Path, files: usize) -> Self {
        let mut project =
            Self { world: World::new(andon), files, random: fastrand::Rng::with_seed(1) };
        add_files(&project.world, files);
        project.world.write("factory/pipeline.yml", PIPELINE).commit();
        project.world.sh("git gc -q; sleep 1; git status");
        project.ticket(&mut Sample::default());
        project
    }

    fn any_file(&mut self) -> String {
        path(self.random.usize(..self.files))
    }

    fn ticket(&mut self, sample: &mut Sample) -> String {
        let (file, world) = (self.any_file(), &self.world);
        sample
            .time(world, world.command(&world.binary).args(["run", "--json", &file]), &[0])
            .field("ticket")
    }

    fn commit(&mut self) {
        let file = self.any_file();
        self.world.sh(&format!("echo moved >> {file}; git commit -qm move {file}"));
    }

    /// Brings in many commits as one pack, as `git pull` does.
    fn pull(&mut self, commits: usize) {
        let stream: Vec<String> = (0..commits).map(|number| {
            let (file, from) = (self.any_file(), if number == 0 { "from main^0\n" } else { "" });
            let text = self.world.read(&file) + "pulled\n";
            format!("commit refs/heads/pulled\ncommitter A <a@example.test> {number} +0000\ndata 0\n{from}M 100644 inline {file}\ndata {}\n{text}", text.len())
        }).collect();
        self.world.write("../stream", stream.concat());
        self.world.sh("git fast-import --quiet < ../stream; git merge -q --ff-only pulled");
    }
}

/// Files of about 1 kB, 50 to a folder.
pub fn add_files(world: &World, files: usize) {
    let mut random = fastrand::Rng::with_seed(1);
    for number in 0..files {
        let lines: Vec<String> =
            (0..40).map(|line| format!("value_{line} = {}\n", random.u64(..))).collect();
        world.write(path(number), lines.concat());
    }
}

fn path(number: usize) -> String {
    format!("package{}/module{}/file{number}.py", number / 1000, number / 50 % 20)
}

pub fn small(andon: &Path) -> Result<()> {
    let srt = components::tool("srt").context("srt is missing: run scripts/setup")?;
    let mut project = Project::new(andon, 100);
    project.world.put_on_path(
        components::program("node").context("node is missing")?.parent().context("no folder")?,
    );
    let (mut own, mut peer) = (Sample::default(), Sample::default());
    for _ in 0..21 {
        project.ticket(&mut own);
        peer.time(&project.world, project.world.command(&srt).arg("true"), &[0]);
    }
    ratio("100 files: a ticket, against `srt true`", &own, &peer, 3.0);
    Ok(())
}

pub fn large(andon: &Path) {
    let mut project = Project::new(andon, 50_000);
    let [mut peer, mut warm, mut moved, mut moving, mut after, mut jumped, mut listed] =
        <[Sample; 7]>::default();
    for round in 0..7 {
        let file = project.any_file();
        let script = format!(
            "git worktree add -q -b peer{round} ../peer; cd ../peer; echo edited >> {file}; git commit -qam edit; cd -; git worktree remove ../peer"
        );
        peer.time(&project.world, project.world.command("sh").args(["-ec", &script]), &[0]);
        for _ in 0..3 {
            project.commit();
            project.ticket(&mut moved);
            project.ticket(&mut warm);
        }
    }
    ratio("50,000 files: a ticket, against `git worktree`", &warm, &peer, 25.0);
    ratio("... the first after one commit", &moved, &peer, 25.0);
    for _ in 0..21 {
        let (file, world) = (project.any_file(), &project.world);
        let run = format!("{} run {file}", world.binary.display());
        listed.time(world, world.command("script").args(["-qec", &run, "/dev/null"]), &[0]);
    }
    ratio("... on a terminal, where it also waits for `git status`", &listed, &peer, 25.0);

    for number in 0..MOVES + 21 {
        let ticket = project.ticket(if number < MOVES { &mut moving } else { &mut after });
        project.world.andon(&["approve", &ticket]).exits(0);
    }
    ratio("... each of 1,000 in a row, merged one by one", &moving, &peer, 25.0);
    ratio("... the first after a commit, once the base has moved 1,000 times", &after, &peer, 25.0);

    for _ in 0..5 {
        project.pull(MOVES);
        project.ticket(&mut jumped);
    }
    ratio("... the first after 1,000 commits with no ticket between", &jumped, &peer, 25.0);
}
