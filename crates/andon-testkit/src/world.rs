//! A scratch repository and a scratch home, in which andon runs with a cleared environment.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use crate::components;
use crate::model::Model;

/// A key that no provider knows.
pub const MADE_UP_KEY: &str = "made-up-key-5f1d0c7e9b2a";
const GIT_CONFIG: &str = "[user]\nname = Test Signer\nemail = signer@example.test\n[gc]\nauto = 0\n[maintenance]\nauto = false\n";
const NOBODY: u32 = 65534;

pub struct World {
    scratch: TempDir,
    pub repo: PathBuf,
    /// `$ANDON_HOME`.
    pub state: PathBuf,
    pub env: BTreeMap<String, OsString>,
    pub binary: PathBuf,
    user: Option<u32>,
}

/// A command that has ended.
#[derive(Debug)]
pub struct Done {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl World {
    /// A repository on `main`, with no commit yet.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let scratch =
            tempfile::Builder::new().prefix("andon-test-").tempdir().expect("a scratch folder");
        let [repo, home, state] = ["repo", "home", "andon"].map(|name| scratch.path().join(name));
        for folder in [&repo, &home, &state] {
            fs::create_dir(folder).expect("a scratch folder");
        }
        fs::write(home.join(".gitconfig"), GIT_CONFIG).expect("a git config");
        let found = ["git", "bwrap"]
            .into_iter()
            .filter_map(|name| Some(components::program(name)?.parent()?.to_owned()));
        let path = std::env::join_paths(found.chain(["/usr/bin", "/bin"].map(PathBuf::from)))
            .expect("a PATH");
        let env = [
            ("PATH", path),
            ("HOME", home.into()),
            ("ANDON_HOME", state.clone().into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
        ];
        let env = env.map(|(name, value)| (name.to_owned(), value)).into();
        let world = Self { scratch, repo, state, env, binary: binary.into(), user: None };
        world.git("init -q -b main");
        world
    }

    /// A path outside the repository and andon's home.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn put_on_path(&mut self, folder: &Path) {
        let path = self.env.entry("PATH".into()).or_default();
        let folders = [folder.to_owned()].into_iter().chain(std::env::split_paths(path));
        *path = std::env::join_paths(folders.collect::<Vec<_>>()).expect("a PATH");
    }

    /// From now on, everything runs without root's rights. Write no file directly after this.
    pub fn become_ordinary_user(&mut self) {
        if fs::metadata(self.scratch.path()).expect("the scratch folder").uid() == 0 {
            let reachable = self.outside("andon-binary");
            self.sh(&format!(
                "cp '{}' '{}' && chown -R {NOBODY}:{NOBODY} ..",
                self.binary.display(),
                reachable.display()
            ));
            (self.binary, self.user) = (reachable, Some(NOBODY));
        }
    }

    #[expect(clippy::disallowed_methods, reason = "tests start what they test")]
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(&self.repo).stdin(Stdio::null());
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    /// Runs a shell script in the repository, which must pass, and returns what it printed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let done = Done::of(self.command("sh").args(["-ec", script]));
        assert_eq!(done.code, Some(0), "{script}\n{}{}", done.stdout, done.stderr);
        done.stdout.trim_end().to_owned()
    }

    #[track_caller]
    pub fn git(&self, arguments: &str) -> String {
        self.sh(&format!("git {arguments}"))
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let file = self.repo.join(path);
        fs::create_dir_all(file.parent().expect("a folder"))
            .and_then(|()| fs::write(file, content))
            .expect("a scratch file");
        self
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.repo.join(path)).expect("a scratch file")
    }

    /// Commits everything, and returns the commit.
    pub fn commit(&self) -> String {
        self.sh("git add -A && git commit -q --allow-empty -m change && git rev-parse HEAD")
    }

    /// Adds to the operator's config.
    pub fn configure(&self, yaml: &str) {
        let file = self.state.join("config.yml");
        self.write(&file, fs::read_to_string(&file).unwrap_or_default() + yaml + "\n");
    }

    /// Points every built-in provider at a scripted model, with a made-up key.
    pub fn use_model(&mut self, model: &Model) {
        self.env.insert("TEST_KEY".into(), MADE_UP_KEY.into());
        let provider = format!("{{url: \"{}\", key_env: TEST_KEY}}", model.url());
        self.configure(&format!(
            "providers: {{anthropic: {provider}, openai: {provider}, gemini: {provider}}}"
        ));
    }

    pub fn andon(&self, arguments: &[&str]) -> Done {
        Done::of(self.command(&self.binary).args(arguments))
    }

    pub fn andon_reading(&self, arguments: &[&str], input: &[u8]) -> Done {
        self.write(self.outside("input"), input);
        let input = File::open(self.outside("input")).expect("a scratch file");
        Done::of(self.command(&self.binary).args(arguments).stdin(input))
    }

    /// Starts andon, and leaves it running.
    pub fn start(&self, arguments: &[&str]) -> Running {
        let mut command = self.command(&self.binary);
        command.args(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        Running(Some(command.spawn().expect("andon starts")))
    }
}

/// A process that is killed if the test ends first.
pub struct Running(Option<Child>);

impl Running {
    pub fn id(&self) -> u32 {
        self.0.as_ref().map_or(0, Child::id)
    }

    pub fn wait(mut self) -> Done {
        self.0.take().expect("a process").wait_with_output().expect("its output").into()
    }
}

impl From<Child> for Running {
    fn from(child: Child) -> Self {
        Self(Some(child))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

impl From<Output> for Done {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Done {
    pub fn of(command: &mut Command) -> Self {
        command.output().expect("the program starts").into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that one of the two streams holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no `{text}` in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}{}", self.stdout, self.stderr))
    }

    /// One string of the JSON that it printed.
    #[track_caller]
    pub fn field(&self, name: &str) -> String {
        self.json()[name]
            .as_str()
            .unwrap_or_else(|| panic!("no `{name}` in {}", self.stdout))
            .to_owned()
    }
}

/// Waits until something has happened, for a minute at most.
#[track_caller]
pub fn eventually(what: &str, mut has_happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !has_happened() {
        assert!(started.elapsed() < Duration::from_mins(1), "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
