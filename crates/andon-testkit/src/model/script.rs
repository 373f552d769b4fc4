//! The steps of a script, and how each is played with the tools that an agent offers.

use std::path::Path;

use serde_json::{Value, json};

/// The work tree, as an agent sees it.
const WORK: &str = "/ws";

/// One answer of the model.
#[derive(Clone, Debug)]
pub enum Step {
    /// Writes a file. A relative path starts at the work tree.
    Write {
        path: String,
        content: String,
    },
    Shell(String),
    /// Calls a tool by name, offered or not. A string as `args` is the input of a free-form tool.
    Tool {
        name: String,
        args: Value,
    },
    /// Ends the conversation with a message.
    Say(String),
}

impl Step {
    pub fn write(path: impl Into<String>, content: impl Into<String>) -> Self {
        Self::Write { path: path.into(), content: content.into() }
    }

    pub fn shell(command: impl Into<String>) -> Self {
        Self::Shell(command.into())
    }

    pub fn say(text: impl Into<String>) -> Self {
        Self::Say(text.into())
    }

    pub(super) fn play(&self, tools: &[String]) -> Reply {
        let offers = |name: &str| tools.iter().any(|tool| tool == name);
        match self {
            Self::Write { path, content } => write(path, content, &offers),
            Self::Shell(command) => shell(command, &offers),
            Self::Tool { name, args } => call(name, args.clone()),
            Self::Say(text) => Reply::Text(text.clone()),
        }
    }
}

/// A step in the terms of one agent.
pub(super) enum Reply {
    Text(String),
    Call { name: String, args: Value },
}

fn call(name: &str, args: Value) -> Reply {
    Reply::Call { name: name.to_owned(), args }
}

fn write(path: &str, content: &str, offers: &dyn Fn(&str) -> bool) -> Reply {
    let file = Path::new(WORK).join(path);
    let tools = [("Write", "file_path"), ("write_file", "file_path"), ("write", "filePath")];
    if let Some((name, field)) = tools.into_iter().find(|(name, _)| offers(name)) {
        return call(name, json!({ field: file, "content": content }));
    }
    // A patch tool could not write a file that lacks a final newline, and the shell can.
    let file = file.to_string_lossy();
    let [file, content] =
        [&*file, content].map(|word| shlex::try_quote(word).expect("a script without NUL bytes"));
    shell(&format!("mkdir -p \"$(dirname {file})\" && printf %s {content} > {file}"), offers)
}

fn shell(command: &str, offers: &dyn Fn(&str) -> bool) -> Reply {
    if offers("exec_command") {
        return call("exec_command", json!({ "cmd": command }));
    }
    if offers("exec") {
        let program = format!("text(await tools.exec_command({}))", json!({ "cmd": command }));
        return call("exec", program.into());
    }
    if offers("shell_command") {
        return call("shell_command", json!({ "command": command }));
    }
    let name = ["bash", "run_shell_command"].into_iter().find(|name| offers(name));
    call(name.unwrap_or("Bash"), json!({ "command": command, "description": "Run a step" }))
}
