//! Writes the first `factory/pipeline.yml` of a project.

use andon_core::config::Cli;
use serde_json::{Map, Value, json};

use crate::project::Project;

/// A short, commented settings file. What was not found is left as an example in a comment.
pub fn pipeline_yml(project: &Project, agent: Option<Cli>) -> String {
    let cli = agent.unwrap_or(Cli::Claude).program();
    let checks = project.checks.iter().map(|(name, run)| (name.clone(), json!({ "run": run })));
    let checks: Map<String, Value> = checks.collect();
    let sections = [
        format!(
            "# How andon works on this repository. It reads this file from the target branch, so\n\
             # a change counts once it is committed.\n\n\
             # claude, codex, gemini or opencode, with an optional `model`; or any `command`.\n\
             agents:\n  default: {{ cli: {cli} }}\n"
        ),
        section(
            "Installs the dependencies. It runs again when a manifest or a lock file changes.",
            "setup",
            project.setup.as_ref().map(|setup| json!(setup)),
            " make dependencies",
        ),
        section(
            "Each must exit 0 before a change becomes a pull request. At least one is needed.",
            "checks",
            (!checks.is_empty()).then(|| checks.into()),
            "\n#   test: { run: make test }",
        ),
        section(
            "Variables for every job. Never a secret.",
            "env",
            (!project.env.is_empty()).then(|| json!(project.env)),
            " { TZ: UTC }",
        ),
        section(
            "Paths that no agent may change, besides the built-in ones.",
            "protected",
            (!project.protected.is_empty()).then(|| json!(project.protected)),
            " [\"tests/e2e/**\"]",
        ),
        "# limits: { attempts: 3, attempt_time: 30m, usd_per_run: 5 }\n".to_owned(),
    ];
    sections.join("\n")
}

fn section(comment: &str, key: &str, value: Option<Value>, example: &str) -> String {
    let body = match value {
        Some(value) => serde_saphyr::to_string(&json!({ key: value }))
            .expect("strings, lists and tables can always be written as YAML"),
        None => format!("# {key}:{example}\n"),
    };
    format!("# {comment}\n{body}")
}

#[cfg(test)]
mod tests {
    use andon_core::config::Pipeline;
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_file_shows_what_was_found() {
        let project = Project {
            setup: Some("cargo fetch\n(cd web && npm ci)".to_owned()),
            checks: vec![("test".to_owned(), "~/.venv/bin/python -m pytest".to_owned())],
            env: [("CI".to_owned(), "true".to_owned())].into(),
            protected: vec!["e2e/**".to_owned()],
            ..Project::default()
        };
        insta::assert_snapshot!(pipeline_yml(&project, Some(Cli::Codex)), @r#"
        # How andon works on this repository. It reads this file from the target branch, so
        # a change counts once it is committed.

        # claude, codex, gemini or opencode, with an optional `model`; or any `command`.
        agents:
          default: { cli: codex }

        # Installs the dependencies. It runs again when a manifest or a lock file changes.
        setup: |-
          cargo fetch
          (cd web && npm ci)

        # Each must exit 0 before a change becomes a pull request. At least one is needed.
        checks:
          test:
            run: ~/.venv/bin/python -m pytest

        # Variables for every job. Never a secret.
        env:
          CI: "true"

        # Paths that no agent may change, besides the built-in ones.
        protected:
        - e2e/**

        # limits: { attempts: 3, attempt_time: 30m, usd_per_run: 5 }
        "#);
    }

    #[test]
    fn with_nothing_found_the_example_check_only_needs_uncommenting() {
        let text = pipeline_yml(&Project::default(), None);
        let pipeline = Pipeline::parse(text.as_bytes()).unwrap();
        assert_eq!(pipeline.agents["default"].to_string(), "claude");
        assert!(pipeline.ready_for_tickets().is_err());

        let text = text.replace("# checks:\n#   test", "checks:\n  test");
        Pipeline::parse(text.as_bytes()).unwrap().ready_for_tickets().unwrap();
    }

    proptest! {
        #[test]
        fn any_command_reads_back_unchanged(run in r"[ -~é\n]{0,150}[!-~]") {
            let project = Project {
                setup: Some(run.clone()),
                checks: vec![("test".to_owned(), run.clone())],
                env: [("NAME".to_owned(), run.clone())].into(),
                ..Project::default()
            };
            let pipeline = Pipeline::parse(pipeline_yml(&project, None).as_bytes()).unwrap();
            prop_assert_eq!(pipeline.setup.as_ref(), Some(&run));
            prop_assert_eq!(&pipeline.checks["test"].run, &run);
            prop_assert_eq!(&pipeline.env["NAME"], &run);
        }
    }
}
