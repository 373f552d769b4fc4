//! The real parts that tests need, and what happens when one is missing.

use std::io::Write;
use std::path::{Path, PathBuf};

/// The root of andon's own checkout.
pub fn project_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is in crates/")
}

/// The pinned agent CLIs and benchmark peers, as `scripts/setup` installs them.
pub fn tools() -> PathBuf {
    project_root().join(".tools/node_modules/.bin")
}

/// A program on this process's `PATH`.
pub fn program(name: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(name))
        .find(|file| file.is_file())
}

/// A pinned program from the tool folder. One that the machine happens to have is never used.
pub fn tool(name: &str) -> Option<PathBuf> {
    Some(tools().join(name)).filter(|file| file.exists())
}

/// A file of the public material beside the checkout.
pub fn shared(path: &str) -> Option<PathBuf> {
    Some(project_root().join("../shared").join(path)).filter(|file| file.exists())
}

/// Says that the calling test did not run. Under `CI=true` that fails it.
pub fn not_run(missing: &str) {
    let thread = std::thread::current();
    let text = format!("NOT RUN: {} needs {missing}\n", thread.name().unwrap_or("a test"));
    assert!(std::env::var_os("CI").is_none_or(|ci| ci != "true"), "{text}");
    // Past the test runner, which hides what a passing test prints.
    let _ = std::io::stderr().write_all(text.as_bytes());
}

/// Gives a component, or reports the test as not run and returns from it.
#[macro_export]
macro_rules! need {
    ($component:expr) => {
        match $component {
            Some(component) => component,
            None => return $crate::components::not_run(stringify!($component)),
        }
    };
}
