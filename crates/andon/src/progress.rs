//! Live progress on stderr: one line that updates on a terminal, and plain lines elsewhere.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use andon_core::id::TicketId;
use andon_core::text::{headline, printable};
use andon_core::usage::Usage;
use andon_engine::Observer;
use andon_sensors::mask;
use andon_store::EventKind;
use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::print::{BOLD, DIM, PLAIN, Page, RED, YELLOW};

/// Off a terminal, a job's first lines of activity are all shown, and then one a second.
const FREE_LINES: u64 = 20;

pub struct Progress {
    started: Instant,
    interrupted: Arc<AtomicBool>,
    /// Whether the next signal ends andon at once.
    is_impatient: Arc<AtomicBool>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    bar: Option<ProgressBar>,
    job: String,
    job_started: Duration,
    lines_shown: u64,
    spent: Usage,
    hides_jobs: bool,
}

impl Progress {
    pub fn new() -> Self {
        Self {
            started: Instant::now(),
            interrupted: Arc::default(),
            is_impatient: Arc::default(),
            state: Mutex::default(),
        }
    }

    /// From now on Ctrl-C ends the job in good order. A second one ends andon at once.
    pub fn catch_signals(&self) -> std::io::Result<()> {
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register_conditional_default(
                signal,
                Arc::clone(&self.is_impatient),
            )?;
            signal_hook::flag::register(signal, Arc::clone(&self.is_impatient))?;
            signal_hook::flag::register(signal, Arc::clone(&self.interrupted))?;
        }
        Ok(())
    }

    /// Shows jobs only on the live line, for a command that has its own account of them.
    pub fn hide_jobs(&self) {
        self.state().hides_jobs = true;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `body` with the live line out of the way.
    pub fn suspend<T>(&self, body: impl FnOnce() -> T) -> T {
        let bar = self.state().bar.clone();
        match bar {
            Some(bar) => bar.suspend(body),
            None => body(),
        }
    }

    /// Puts a question to the person. Ctrl-C there is no answer, and ends andon at once.
    pub fn ask<T>(&self, question: impl FnOnce() -> T) -> T {
        let before = self.is_impatient.swap(true, Ordering::SeqCst);
        let answer = self.suspend(question);
        self.is_impatient.store(before, Ordering::SeqCst);
        answer
    }

    pub fn warn(&self, text: &str) {
        self.suspend(|| Page::default().put(YELLOW.bold(), "warning: ").line(PLAIN, text).eprint());
    }

    /// Takes the live line away.
    pub fn clear(&self) {
        if let Some(bar) = self.state().bar.take() {
            bar.finish_and_clear();
        }
    }

    fn show(&self, style: anstyle::Style, text: &str) {
        let stamp = format!("{:6.1}s ", self.started.elapsed().as_secs_f32());
        self.suspend(|| {
            Page::default().put(DIM, &stamp).hanging(stamp.len(), style, text).eprint();
        });
    }
}

impl State {
    fn label(&self) {
        if let Some(bar) = &self.bar {
            bar.set_prefix(format!("{} · {}", printable(&self.job), self.spent));
        }
    }
}

impl Observer for Progress {
    fn began(&self, title: &str) {
        if !self.state().hides_jobs {
            self.show(BOLD, title);
        }
        let mut state = self.state();
        (state.job, state.job_started, state.lines_shown) =
            (title.to_owned(), self.started.elapsed(), 0);
        if std::io::stderr().is_terminal() {
            let bar = state.bar.get_or_insert_with(|| {
                let style =
                    ProgressStyle::with_template("{spinner} {elapsed:>4} {prefix} {wide_msg:.dim}");
                let bar =
                    ProgressBar::new_spinner().with_style(style.expect("the template is fixed"));
                bar.enable_steady_tick(Duration::from_millis(120));
                bar.with_elapsed(self.started.elapsed())
            });
            bar.set_message("");
            state.label();
        }
    }

    fn activity(&self, text: &str) {
        let text = headline(&mask(&anstream::adapter::strip_str(text).to_string()), 160);
        let mut state = self.state();
        if let Some(bar) = &state.bar {
            return bar.set_message(printable(&text).into_owned());
        }
        if !state.hides_jobs
            && state.lines_shown
                < FREE_LINES + self.started.elapsed().saturating_sub(state.job_started).as_secs()
        {
            state.lines_shown += 1;
            let spent =
                if state.spent.turns == 0 { String::new() } else { format!("[{}] ", state.spent) };
            drop(state);
            self.show(DIM, &format!("  {spent}{text}"));
        }
    }

    fn spent(&self, usage: Usage) {
        let mut state = self.state();
        state.spent = usage;
        state.label();
    }

    fn happened(&self, ticket: &TicketId, kind: EventKind, text: &str) {
        match kind {
            EventKind::End => self.clear(),
            EventKind::Red => self.show(RED, &format!("red: {text}")),
            EventKind::Refused => self.show(YELLOW, text),
            EventKind::Step | EventKind::Person => self.show(PLAIN, &format!("{ticket}: {text}")),
        }
    }

    fn interrupted(&self) -> bool {
        self.interrupted.load(Ordering::SeqCst)
    }
}
