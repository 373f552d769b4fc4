//! Process 1 inside a sandbox. It starts the job's command, and outlives everything it starts.
//!
//! Nothing in the sandbox can signal, trace or read it, so its report can be trusted.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use andon_core::job::BROKER;
use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{DumpableBehavior, Pid, Resource, Rlimit, WaitOptions};

use super::control::{self, Order, Report};

/// Where a sandbox sees this binary.
pub(super) const PATH: &str = "/andon/init";

/// The kernel's own limit lies this far above the job's, so that init sees a runaway reach it.
pub(super) const PROCESS_SLACK: u64 = 32;

const ACCOUNTS: [(&str, &str); 3] = [
    ("/etc/passwd", "root:x:0:0::/root:/bin/sh\nagent:x:1000:1000::/home/agent:/bin/sh\n"),
    ("/etc/group", "root:x:0:\nagent:x:1000:\n"),
    ("/etc/hosts", "127.0.0.1 localhost andon\n::1 localhost\n"),
];

static TOO_MANY_PROCESSES: AtomicBool = AtomicBool::new(false);

/// Acts as init if this process was started as one. Call it first thing in `main`.
pub fn take_over() -> Option<ExitCode> {
    let called_as_init = std::env::args_os().next().is_some_and(|name| name == PATH);
    (called_as_init && rustix::process::getpid() == Pid::INIT).then(|| match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("init: {error:#}");
            ExitCode::FAILURE
        }
    })
}

fn serve() -> Result<()> {
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    close_inherited_files()?;
    // andon accepts on this socket from outside. It is the sandbox's only way out.
    let listener = TcpListener::bind(BROKER)?;
    control::send(io::stdin(), b"listener", &[listener.as_fd()])?;
    drop(listener);
    super::seccomp::install()?;

    let mut files = control::receive(io::stdin())?.1.into_iter();
    let (order, input) = files.next().zip(files.next()).context("no order came")?;
    let order: Order = serde_json::from_reader(BufReader::new(File::from(order)))?;

    fill_etc(order.copies.iter().zip(files.by_ref()))?;
    std::thread::Builder::new().spawn(move || watch(order.processes))?;
    let code = match start(&order, input, files.collect()) {
        Ok(command) => wait_for(command)?,
        Err(error) => {
            eprintln!("{}: {error}", order.argv.first().map_or("", String::as_str));
            if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
        }
    };
    while {
        kill_the_rest();
        rustix::process::wait(WaitOptions::empty()).is_ok()
    } {}
    let report = Report { code, too_many_processes: TOO_MANY_PROCESSES.load(Ordering::SeqCst) };
    Ok(control::send(io::stdin(), &serde_json::to_vec(&report)?, &[])?)
}

fn fill_etc<'a>(copies: impl Iterator<Item = (&'a String, OwnedFd)>) -> io::Result<()> {
    let create = |path: &str, content: &mut dyn Read| {
        Path::new(path).parent().map(std::fs::create_dir_all).transpose()?;
        // One that exists is a mount of the operator's.
        File::create_new(path).map_or(Ok(0), |mut file| io::copy(content, &mut file))
    };
    for (path, text) in ACCOUNTS {
        create(path, &mut text.as_bytes())?;
    }
    for (path, file) in copies {
        create(path, &mut File::from(file))?;
    }
    Ok(())
}

/// Whoever started andon may have left files open, and bubblewrap hands them on.
#[expect(unsafe_code, reason = "descriptors that no Rust value owns can only be closed raw")]
fn close_inherited_files() -> io::Result<()> {
    let listed = std::fs::read_dir("/proc/self/fd")?;
    let open: Vec<i32> =
        listed.filter_map(|file| file.ok()?.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
        // SAFETY: this process has one thread and owns no file yet, so nothing uses these. One of
        // them was the listing's own, which is closed already and gives a harmless error.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}

#[expect(clippy::disallowed_methods, reason = "this is the door")]
#[expect(unsafe_code, reason = "the command must take its limits between fork and exec")]
fn start(order: &Order, input: OwnedFd, cgroups: Vec<OwnedFd>) -> io::Result<u32> {
    let (program, arguments) = order.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let limits = [
        (Resource::Nproc, order.processes.saturating_add(PROCESS_SLACK)),
        (Resource::Fsize, order.file_size),
        (Resource::Core, 0),
    ];
    let take_limits = move || {
        for (resource, limit) in limits {
            let limit =
                Some(limit.min(rustix::process::getrlimit(resource).maximum.unwrap_or(limit)));
            rustix::process::setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
        }
        for cgroup in &cgroups {
            rustix::io::write(cgroup, b"0")?;
        }
        Ok(())
    };
    let mut command = Command::new(program);
    command.args(arguments).env_clear().envs(&order.env).stdin(input);
    // SAFETY: the closure makes only system calls. It allocates nothing and takes no lock.
    unsafe { command.pre_exec(take_limits) };
    Ok(command.spawn()?.id())
}

/// Reaps orphans until the command itself ends.
fn wait_for(command: u32) -> Result<i32> {
    loop {
        let Some((ended, status)) = rustix::process::wait(WaitOptions::empty())? else { continue };
        if ended.as_raw_pid().cast_unsigned() == command {
            let by_signal = status.terminating_signal().map(|signal| 128 + signal);
            return Ok(status.exit_status().or(by_signal).unwrap_or(1));
        }
    }
}

/// Ends the job when andon hangs up, or when it has too many processes.
fn watch(most_processes: u64) {
    let pause = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
    let socket = io::stdin();
    while rustix::event::poll(&mut [PollFd::new(&socket, PollFlags::IN)], Some(&pause)) == Ok(0) {
        if count_threads() > most_processes {
            TOO_MANY_PROCESSES.store(true, Ordering::SeqCst);
            break;
        }
    }
    // Again and again, because the command may not have started yet.
    loop {
        kill_the_rest();
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn count_threads() -> u64 {
    let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let others = processes.filter(|process| {
        process
            .file_name()
            .to_str()
            .and_then(|name| name.parse::<u32>().ok())
            .is_some_and(|pid| pid > 1)
    });
    // A folder has two links, and one more for each folder in it.
    let threads = others.filter_map(|process| process.path().join("task").metadata().ok());
    threads.map(|folder| folder.nlink().saturating_sub(2)).sum()
}

fn kill_the_rest() {
    // Group 1 is `kill(-1)`: every process in this PID namespace but the caller.
    let _ = rustix::process::kill_process_group(Pid::INIT, rustix::process::Signal::KILL);
}
