//! Real bugs in real projects, from `init` to merged, through real agent CLIs.
//!
//! Each test downloads two neighbouring releases. The scripted model replays the upstream
//! commit: first only its tests, which must turn the check red, and then its fix.

use andon_testkit::model::{Model, Step};
use andon_testkit::{components, need};

use crate::support::Project;

/// Where this machine's toolchains, mirrors and certificates are. None of these is a secret.
const PASSED_ON: [&str; 8] = [
    "PATH",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
    "PYENV_ROOT",
    "SSL_CERT_FILE",
    "PIP_CERT",
    "HTTPS_PROXY",
    "NO_PROXY",
];

struct Bug {
    /// Unpacks the two releases as `old` and `new`.
    download: &'static str,
    ticket: &'static str,
    tests: &'static str,
    source: &'static str,
    /// A test that fails on the old source.
    failing: &'static str,
    /// What a person would change in the pipeline that `init` wrote.
    adjust: &'static str,
}

const SEMVER: Bug = Bug {
    download: r#"for pair in old:1.0.16 new:1.0.17; do
        cargo init -q --vcs none --name scratch "get-${pair%:*}"
        (cd "get-${pair%:*}"; cargo add -q "semver@=${pair#*:}"; cargo vendor -q >/dev/null; rm vendor/semver/.cargo-checksum.json)
        mv "get-${pair%:*}/vendor/semver" "${pair%:*}"
    done"#,
    ticket: "Parsing an empty string says \"unexpected end of input\"; it should say that the string is empty",
    tests: "tests",
    source: "src",
    failing: "test_parse",
    // This one is red in both releases under a current compiler.
    adjust: r"s/\(cargo test[a-z -]*[a-z]\)/\1 --tests -- --skip test_parse_errors/",
};

const HUMANIZE: Bug = Bug {
    download: r#"python3 -m venv get; for pair in old:4.12.0 new:4.12.1; do
        get/bin/pip download -q --no-deps --no-binary humanize "humanize==${pair#*:}"
        mkdir "${pair%:*}"; tar -xf "humanize-${pair#*:}.tar.gz" --strip-components 1 -C "${pair%:*}"
    done; cp old/src/humanize/_version.py new/src/humanize/ || true"#,
    ticket: "naturalsize raises a TypeError for a float that is given as a string",
    tests: "tests",
    source: "src/humanize/*.py",
    failing: "test_naturalsize",
    adjust: "",
};

fn from_init_to_merged(bug: &Bug, cli: &str, toolchain: &str) {
    need!(components::tool(cli));
    need!(components::program(toolchain));
    let (mut world, model) = (empty!(), Model::start(Vec::new()));
    let home = std::env::home_dir().unwrap();
    world.env.extend(
        [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")]
            .map(|(name, folder)| (name.into(), home.join(folder).into())),
    );
    world.env.extend(
        PASSED_ON.iter().filter_map(|name| Some(((*name).into(), std::env::var_os(name)?))),
    );
    world.put_on_path(&components::tools());
    world.use_model(&model);
    world.sh(&format!("cd ..; {}; cp -r old/. repo", bug.download));
    world.commit();

    world.andon(&["init", "--yes"]).exits(0).says("`setup` asks for the host");
    world.sh(&format!(
        "sed -i -e 's/cli: [a-z]*/cli: {cli}/' -e '{}' factory/pipeline.yml",
        bug.adjust
    ));
    world.commit();
    world.andon(&["doctor"]).exits(0).says("ok      checks can fail");

    let patch = |paths: &str| {
        world.sh(&format!(
            "cd ../new; cp -r --parents {paths} ../repo; cd ../repo; git diff; git checkout -q ."
        ))
    };
    let apply = |paths: &str| format!("git apply <<'PATCH'\n{}\nPATCH", patch(paths));
    let script = format!(
        "if git diff --quiet base; then\n{}\nelse\n{}\nfi",
        apply(bug.tests),
        apply(bug.source)
    );
    model.set_script(vec![Step::shell(&script), Step::say("Fixed, with a test.")]);
    let run = world.run(bug.ticket).exits(0);
    assert_eq!(run.json()["attempts"], 2, "{run:?}");
    let feedback = model.requests().last().unwrap().body.to_string();
    assert!(
        feedback.split("Why the last attempt did not pass").nth(1).unwrap().contains(bug.failing)
    );

    world.andon(&["review"]).exits(0).says("Fixed, with a test.");
    assert_eq!(world.approve(&run.field("ticket")).exits(0).json()["merged"], true);
    assert_eq!((patch(bug.source), patch(bug.tests)), (String::new(), String::new()));
    assert_eq!(world.git("diff --name-only --diff-filter=AD HEAD~1"), "");
}

#[test]
fn claude_code_fixes_semver() {
    from_init_to_merged(&SEMVER, "claude", "cargo");
}

#[test]
fn codex_fixes_semver() {
    from_init_to_merged(&SEMVER, "codex", "cargo");
}

#[test]
fn claude_code_fixes_humanize() {
    from_init_to_merged(&HUMANIZE, "claude", "python3");
}

#[test]
fn codex_fixes_humanize() {
    from_init_to_merged(&HUMANIZE, "codex", "python3");
}
