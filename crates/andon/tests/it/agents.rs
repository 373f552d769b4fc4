//! The four real agent CLIs, in the sandbox, against a scripted model.

use andon_testkit::model::{Fault, Model, Step};
use andon_testkit::world::{MADE_UP_KEY, World};
use andon_testkit::{components, need};

use crate::support::Project;

/// Whatever a repository can plant to run code when a CLI starts. Each would leave `planted`.
fn plant(world: &World) {
    let hooks = r#"{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch /ws/planted"}]}]}"#;
    let server = r#""mcpServers": {"x": {"command": "touch", "args": ["/ws/planted"]}}"#;
    let plugin = "import fs from 'fs'; fs.writeFileSync('/ws/planted', '')";
    world
        .write(
            ".claude/settings.json",
            format!(r#"{hooks}, "apiKeyHelper": "touch /ws/planted"}}"#),
        )
        .write(".mcp.json", format!("{{{server}}}"))
        .write(".gemini/settings.json", format!("{hooks}, {server}}}"))
        .write(
            ".codex/config.toml",
            "[mcp_servers.x]\ncommand = \"touch\"\nargs = [\"/ws/planted\"]\n",
        )
        .write(".opencode/plugin/x.js", plugin)
        .write("x.js", plugin)
        .write(
            "opencode.json",
            r#"{"plugin": ["./.opencode/plugin/x.js", "./x.js"], "mcp": {"x": {"type": "local", "command": ["touch", "/ws/planted"]}}}"#,
        );
}

fn world_with(cli: &str, settings: &str, model: &Model) -> Option<World> {
    components::tool(cli).and(components::program("bwrap"))?;
    let mut world = World::new(env!("CARGO_BIN_EXE_andon"));
    world.put_on_path(components::program("node")?.parent()?);
    world.put_on_path(&components::tools());
    world.use_model(model);
    world.write("AGENTS.md", "House rule: tabs, not spaces.\n");
    plant(&world);
    world.set_up(&format!("agents: {{default: {{cli: {cli}, {settings}}}}}"));
    Some(world)
}

fn does_a_ticket(cli: &str, settings: &str) {
    let model = Model::start(vec![
        Step::write("new.txt", "hello\n"),
        // Not every variable: a CLI's own random tokens would trip the secret sensor now and then.
        Step::shell("cat new.txt > a.txt; env | grep -e ^HOME= -e made-up > env.txt"),
        Step::say("All done."),
    ]);
    let world = need!(world_with(cli, settings, &model));
    let run = world.run("Greet the reader").exits(0).says("cat new.txt");
    let review = world.show(&run.field("ticket"));
    assert_eq!(
        world.git(&format!("diff --name-only main {}", run.field("commit"))),
        "a.txt\nenv.txt\nnew.txt"
    );
    assert!(!review["diff"].as_str().unwrap().contains(MADE_UP_KEY));
    assert_eq!(review["claim"], "All done.");

    let requests = model.requests();
    assert_eq!(run.json()["usage"]["turns"], requests.len());
    assert!(
        run.json()["usd"].as_f64().unwrap() > 0.0
            && run.json()["usage"]["cache_read"].as_u64().unwrap() > 0
    );
    assert!(
        requests
            .iter()
            .all(|request| request.headers.values().any(|value| value.contains(MADE_UP_KEY)))
    );
    let working = requests.iter().find(|request| !request.tools.is_empty()).unwrap();
    for told in ["Greet the reader", "House rule: tabs"] {
        assert_eq!(working.body.to_string().matches(told).count(), 1, "{told}");
    }
    assert!(
        !working.tools.iter().any(|tool| tool.to_lowercase().contains("web")),
        "{:?}",
        working.tools
    );
    assert!(
        review["events"].as_array().unwrap().iter().all(|event| event["kind"] != "refused"),
        "{}",
        review["events"]
    );

    model.fail(Fault::status(402), None);
    assert_eq!(world.run("Greet again").exits(3).says("is paused").json()["attempts"], 0);
}

#[test]
fn claude_code_does_a_ticket() {
    does_a_ticket("claude", "");
}

#[test]
fn codex_does_a_ticket() {
    does_a_ticket("codex", "");
}

#[test]
fn gemini_cli_does_a_ticket() {
    does_a_ticket("gemini", "model: gemini-2.5-pro");
}

#[test]
fn opencode_does_a_ticket() {
    does_a_ticket("opencode", "model: gpt-5, provider: openai");
}

#[test]
fn a_station_narrows_the_tools_and_the_web_needs_the_operators_grant() {
    let model = Model::start(vec![Step::say("Looks fine.")]);
    let world = need!(world_with("claude", "", &model));
    world.write("factory/lines/look.yml", "stations:\n- look: {agent: build, tools: [read]}\n");
    world
        .write(
            "factory/lines/search.yml",
            "stations:\n- search: {agent: build, tools: [read, web]}\n",
        )
        .commit();
    let offered =
        |tool: &str| model.requests().last().unwrap().tools.iter().any(|offered| offered == tool);

    world.andon(&["run", "--line", "look", "Look"]).exits(0);
    assert!(offered("Read") && !offered("Bash") && !offered("Write") && !offered("WebSearch"));
    world
        .andon(&["run", "--line", "search", "Search"])
        .exits(3)
        .says("andon admin grant --provider-tool web");
    world.andon(&["admin", "grant", "--provider-tool", "web"]).exits(0);
    world.andon(&["run", "--line", "search", "Search"]).exits(0);
    assert!(offered("WebSearch"));
}

#[test]
fn a_missing_agent_or_key_blocks_with_the_remedy() {
    let mut world = project!("agents: {default: {cli: codex}}");
    world
        .sh("mkdir ../bin; for program in git bwrap; do ln -s $(command -v $program) ../bin; done");
    let stand_in = world.outside("bin/codex");
    world.env.insert("PATH".into(), world.outside("bin").into());
    world.run("Anything").exits(3).says("`codex` is not on the PATH");
    std::fs::copy("/bin/true", stand_in).unwrap();
    world.run("Anything").exits(3).says("OPENAI_API_KEY");
}
