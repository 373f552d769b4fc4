//! A small project with an agent that is a shell script.

use std::fs;
use std::path::Path;

use andon_testkit::world::{Done, World, eventually};
use serde_json::Value;

/// Every ticket's text is a shell script, which this agent runs with its prompt in `$PROMPT`.
pub const AGENT: &str = "agents:\n  default: {command: 'cat >/tmp/prompt; PROMPT=/tmp/prompt sh -e $ANDON_IN/ticket.md'}\n";
/// Green unless the tree has a file named `broken`.
pub const CHECK: &str = "checks:\n  test: {run: 'if [ -e broken ]; then cat broken; exit 1; fi'}\n";

/// An empty repository. The test is not run without bubblewrap.
macro_rules! empty {
    () => {{
        andon_testkit::need!(andon_testkit::components::program("bwrap"));
        andon_testkit::world::World::new(env!("CARGO_BIN_EXE_andon"))
    }};
}

/// A committed project with [`AGENT`], and [`CHECK`] unless `$more` has checks of its own.
macro_rules! project {
    () => {
        project!("")
    };
    ($more:expr) => {{
        let world = empty!();
        $crate::support::Project::set_up(&world, $more);
        world
    }};
}

pub trait Project {
    fn set_up(&self, more: &str);
    fn run(&self, script: &str) -> Done;
    /// Runs a ticket to an open pull request, and returns its id.
    fn open(&self, script: &str) -> String;
    fn approve(&self, ticket: &str) -> Done;
    fn iterate(&self, ticket: &str) -> Done;
    fn show(&self, ticket: &str) -> Value;
    fn tickets(&self) -> Vec<Value>;
    fn log(&self, ticket: &str) -> String;
    /// Waits until some ticket's log holds `text`, and returns that ticket.
    fn await_log(&self, text: &str) -> String;
    /// Lets jobs see a folder, and returns a command that waits for the file `go` in it.
    fn turnstile(&self) -> String;
    fn open_turnstile(&self);
}

impl Project for World {
    fn set_up(&self, more: &str) {
        let check = if more.contains("checks:") { "" } else { CHECK };
        let agent = if more.contains("agents:") { "" } else { AGENT };
        self.write("factory/pipeline.yml", format!("{agent}{check}{more}\n"));
        self.write("a.txt", "a\n").write("b.txt", "b\n").commit();
    }

    fn run(&self, script: &str) -> Done {
        self.andon(&["run", "--json", script])
    }

    #[track_caller]
    fn open(&self, script: &str) -> String {
        self.run(script).exits(0).field("ticket")
    }

    fn approve(&self, ticket: &str) -> Done {
        self.andon(&["approve", "--json", ticket])
    }

    fn iterate(&self, ticket: &str) -> Done {
        self.andon(&["iterate", "--json", ticket])
    }

    fn show(&self, ticket: &str) -> Value {
        self.andon(&["review", "--json", ticket]).exits(0).json()
    }

    fn tickets(&self) -> Vec<Value> {
        self.andon(&["status", "--json"]).exits(0).json()["tickets"].as_array().unwrap().clone()
    }

    fn log(&self, ticket: &str) -> String {
        self.andon(&["logs", ticket]).exits(0).stdout
    }

    fn await_log(&self, text: &str) -> String {
        let find = || {
            let mut logs =
                fs::read_dir(self.state.join("logs")).ok()?.map(|log| log.unwrap().path());
            logs.find(|log| fs::read_to_string(log).unwrap().contains(text))
        };
        eventually(&format!("a log says `{text}`"), || find().is_some());
        find().unwrap().file_stem().unwrap().to_str().unwrap().to_owned()
    }

    fn turnstile(&self) -> String {
        let folder = self.outside("turnstile");
        fs::create_dir(&folder).unwrap();
        self.configure(&format!("mounts: [{}]", folder.display()));
        format!("echo waiting; until [ -e {}/go ]; do sleep 0.02; done", folder.display())
    }

    fn open_turnstile(&self) {
        self.write(self.outside("turnstile/go"), "");
    }
}

/// The kinds and paths of the findings in a command's JSON.
pub fn findings(json: &Value) -> Vec<String> {
    let describe = |finding: &Value| {
        format!("{} {}", finding["kind"].as_str().unwrap(), finding["path"].as_str().unwrap_or(""))
    };
    json["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| describe(finding).trim().to_owned())
        .collect()
}

/// A `sleep` that no other process shares its argument with.
pub struct Sleeper(String);

impl Sleeper {
    pub fn new() -> Self {
        Self(format!("600.{}", fastrand::u32(..)))
    }

    pub fn seconds(&self) -> &str {
        &self.0
    }

    pub fn alive(&self) -> usize {
        let command_lines = fs::read_dir("/proc")
            .unwrap()
            .filter_map(|process| fs::read(process.ok()?.path().join("cmdline")).ok());
        command_lines.filter(|line| line.ends_with(format!("\0{}\0", self.0).as_bytes())).count()
    }
}

pub fn signal(process: u32, signal: rustix::process::Signal) {
    rustix::process::kill_process(
        rustix::process::Pid::from_raw(process.cast_signed()).unwrap(),
        signal,
    )
    .unwrap();
}

/// The files below `root` that hold `text`.
pub fn files_holding(root: &Path, text: &str) -> Vec<String> {
    let files =
        walkdir::WalkDir::new(root).into_iter().flatten().filter(|file| file.file_type().is_file());
    let holding = files.filter(|file| {
        String::from_utf8_lossy(&fs::read(file.path()).unwrap_or_default()).contains(text)
    });
    holding.map(|file| file.path().display().to_string()).collect()
}

/// A shell command that makes one Anthropic call through the gateway, and fails if it fails.
pub fn call(model: &str) -> String {
    format!(
        r#"curl -sSf -o /dev/null "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" -H 'content-type: application/json' -d '{{"model":"{model}","max_tokens":100,"stream":true,"messages":[{{"role":"user","content":"hello"}}]}}'"#
    )
}
