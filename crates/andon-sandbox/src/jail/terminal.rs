//! Gives a terminal back as it was lent, even if the shell that had it was killed.

use std::io::stdin;

use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr, tcsetpgrp};

pub(crate) struct Settings(Termios);

impl Settings {
    pub fn save() -> Option<Self> {
        tcgetattr(stdin()).ok().map(Self)
    }
}

impl Drop for Settings {
    #[expect(
        unsafe_code,
        reason = "a process in the background is stopped if it touches the terminal"
    )]
    fn drop(&mut self) {
        // SAFETY: ignoring a signal installs no handler, so no code runs out of turn.
        unsafe { libc::signal(libc::SIGTTOU, libc::SIG_IGN) };
        let _ = tcsetpgrp(stdin(), rustix::process::getpgrp());
        let _ = tcsetattr(stdin(), OptionalActions::Now, &self.0);
    }
}
