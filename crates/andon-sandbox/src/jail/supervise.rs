//! Starts a sandbox and stays with it until nothing in it is alive.

use std::fs::File;
use std::io::{self, Read};
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use andon_core::job::{Ending, Excess};
use andon_core::problem::Problem;
use anyhow::Result;
use rustix::event::{PollFd, PollFlags, Timespec};

use super::cgroup::Cgroups;
use super::control::{self, Report};
use super::{Jail, bwrap};
use crate::layers::files::disk_usage;

const TICK: Duration = Duration::from_millis(50);
/// How long init has to end a job before bubblewrap is killed instead.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stream {
    Out,
    Err,
}

/// What a sandbox's owner does while it runs.
pub(crate) trait Attendant {
    fn printed(&mut self, stream: Stream, bytes: &[u8]);
    /// The job has made its first connection to the broker's socket.
    fn serve(&mut self, listener: TcpListener) -> Result<()>;
    /// A reason to end the job now.
    fn objection(&mut self) -> Option<Ending>;
}

/// Runs the jail's command. When this returns, no process of the job is left.
pub(crate) fn run(jail: &Jail<'_>, attendant: &mut dyn Attendant) -> Result<Ending> {
    let mut running = Running::start(jail)?;
    let cgroups = Cgroups::create(&jail.limits, &jail.dir);
    (jail.meanwhile)()?;
    control::send_order(&running.control, jail, &cgroups)?;
    let (dir, allowed) = (&jail.dir, jail.disk_at_start.saturating_add(jail.limits.disk.0));
    let over_disk = || disk_usage(dir) > allowed;
    let (report, cause) = std::thread::scope(|scope| {
        let (_until_dropped, finished) = mpsc::channel::<()>();
        let disk_watch = scope.spawn(move || {
            let mut pause = 5 * TICK;
            while finished.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let started = Instant::now();
                if over_disk() {
                    break;
                }
                pause = (20 * started.elapsed()).max(5 * TICK);
            }
        });
        running.attend(jail, attendant, &|| disk_watch.is_finished())
    })?;
    if let Some(cause) = cause {
        return Ok(cause);
    }
    let Some(report) = report else { return Err(bwrap::explain(&running.complaint).into()) };
    let excess = if report.too_many_processes {
        Some(Excess::Processes(jail.limits.processes))
    } else if over_disk() {
        Some(Excess::Disk(jail.limits.disk))
    } else {
        cgroups.excess(&jail.limits).filter(|_| report.code != 0)
    };
    Ok(excess.map_or(Ending::Exited(report.code), Ending::Exceeded))
}

struct Running {
    bwrap: Option<Child>,
    control: OwnedFd,
    pipes: Vec<(Stream, File)>,
    listener: Option<TcpListener>,
    buffer: Vec<u8>,
    printed: u64,
    /// The start of the error stream, where bubblewrap says why it failed.
    complaint: String,
    reported: bool,
}

impl Running {
    fn start(jail: &Jail<'_>) -> Result<Self> {
        let (control, inside) = control::pair()?;
        let mut command = bwrap::command(jail)?;
        if jail.stdin.is_some() {
            command.stdout(Stdio::piped()).stderr(Stdio::piped());
        }
        // `--die-with-parent` follows this thread, which therefore stays until the job has ended.
        let mut bwrap = command.stdin(inside).spawn().map_err(|error| {
            Problem::blocked(format!("cannot start {}: {error}", jail.bwrap.display()))
        })?;
        let out = bwrap.stdout.take().map(|pipe| (Stream::Out, OwnedFd::from(pipe).into()));
        let err = bwrap.stderr.take().map(|pipe| (Stream::Err, OwnedFd::from(pipe).into()));
        let running = Self {
            bwrap: Some(bwrap),
            control,
            pipes: out.into_iter().chain(err).collect(),
            listener: None,
            buffer: vec![0; 1 << 16],
            printed: 0,
            complaint: String::new(),
            reported: false,
        };
        for (_, pipe) in &running.pipes {
            rustix::io::ioctl_fionbio(pipe, true)?;
        }
        Ok(running)
    }

    /// Returns init's report if it gave one, and why the job was ended if it was.
    fn attend(
        &mut self,
        jail: &Jail<'_>,
        attendant: &mut dyn Attendant,
        disk_is_full: &dyn Fn() -> bool,
    ) -> Result<(Option<Report>, Option<Ending>)> {
        let started = Instant::now();
        let (mut looked, mut cause) = (started, None::<(Ending, Instant)>);
        let report = loop {
            let (has_message, has_caller) = self.poll()?;
            self.read_pipes(attendant);
            if let Some(listener) = self.listener.take_if(|_| has_caller) {
                attendant.serve(listener)?;
            }
            if has_message {
                // A reset means that bubblewrap went with the order unread.
                let (bytes, mut files) = control::receive(&self.control).unwrap_or_default();
                match files.pop() {
                    Some(listener) => self.listener = Some(listener.into()),
                    None => break serde_json::from_slice::<Report>(&bytes).ok(),
                }
            }
            if cause.as_ref().is_some_and(|(_, since)| since.elapsed() > GRACE) {
                break None;
            }
            if cause.is_none() && looked.elapsed() >= TICK {
                looked = Instant::now();
                let excess = (started.elapsed() > jail.time.0)
                    .then_some(Excess::Time(jail.time))
                    .or_else(|| disk_is_full().then_some(Excess::Disk(jail.limits.disk)))
                    .or_else(|| self.too_much_output(jail));
                cause =
                    attendant.objection().or(excess.map(Ending::Exceeded)).map(|why| (why, looked));
                if cause.is_some() {
                    rustix::net::shutdown(&self.control, rustix::net::Shutdown::Write)?;
                }
            }
        };
        self.reported = report.is_some();
        // Every writer is dead, so what the pipes hold now is all there is.
        while self.read_pipes(attendant) && self.reported {}
        let cause = cause.map(|(cause, _)| cause);
        Ok((report, cause.or_else(|| self.too_much_output(jail).map(Ending::Exceeded))))
    }

    fn too_much_output(&self, jail: &Jail<'_>) -> Option<Excess> {
        (self.printed > jail.limits.output.0).then_some(Excess::Output(jail.limits.output))
    }

    /// Waits one tick at most. Says whether init has spoken, and whether the job is calling out.
    fn poll(&self) -> Result<(bool, bool)> {
        let sockets =
            [self.control.as_fd()].into_iter().chain(self.listener.as_ref().map(AsFd::as_fd));
        let files = sockets.chain(self.pipes.iter().map(|(_, pipe)| pipe.as_fd()));
        let mut files: Vec<PollFd<'_>> =
            files.map(|file| PollFd::from_borrowed_fd(file, PollFlags::IN)).collect();
        match rustix::event::poll(&mut files, Some(&Timespec::try_from(TICK)?)) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let ready = |index: usize| !files[index].revents().is_empty();
        Ok((ready(0), self.listener.is_some() && ready(1)))
    }

    /// Reads once from each pipe, and says whether there was anything.
    fn read_pipes(&mut self, attendant: &mut dyn Attendant) -> bool {
        let before = self.printed;
        self.pipes.retain_mut(|(stream, pipe)| match pipe.read(&mut self.buffer) {
            Ok(0) => false,
            Ok(length) => {
                let bytes = &self.buffer[..length];
                if *stream == Stream::Err && self.complaint.is_empty() {
                    self.complaint =
                        String::from_utf8_lossy(&bytes[..length.min(1000)]).into_owned();
                }
                self.printed += length as u64;
                attendant.printed(*stream, bytes);
                true
            }
            Err(error) => {
                matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)
            }
        });
        self.printed > before
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let Some(mut bwrap) = self.bwrap.take() else { return };
        if self.reported {
            // Unmounting an overlay flushes the whole disk, which can take seconds. The job's
            // processes are gone, so nobody needs to wait for that.
            std::thread::spawn(move || bwrap.wait());
        } else {
            let _ = bwrap.kill();
            let _ = bwrap.wait();
        }
    }
}
