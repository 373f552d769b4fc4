//! Any program as an agent. It finds the model gateway where the vendors' libraries look.

use andon_core::config::Api;
use andon_core::job::{PLACEHOLDER_KEY, Tool};
use andon_core::problem::Problem;

use crate::launch::{Endpoint, Launch};

pub(crate) fn launch(
    command: &str,
    model: Option<&str>,
    tools: &[Tool],
    endpoints: &[Endpoint],
) -> Result<Launch, Problem> {
    if !Tool::USUAL.iter().all(|tool| tools.contains(tool)) {
        return Err(Problem::usage("andon cannot narrow the tools of a `command` agent")
            .hint("remove the station's `tools`, or give the station a `cli` agent"));
    }
    let mut launch = Launch::new(&["sh", "-c", command]);
    if let Some(model) = model {
        launch = launch.variable("ANDON_MODEL", model);
    }
    for api in [Api::Anthropic, Api::Openai, Api::Gemini] {
        let speakers = endpoints.iter().filter(|endpoint| endpoint.api == api);
        let Some(endpoint) = speakers.min_by_key(|endpoint| !endpoint.is_built_in()) else {
            continue;
        };
        let (key, addresses, version): (_, &[_], _) = match api {
            Api::Anthropic => ("ANTHROPIC_API_KEY", &["ANTHROPIC_BASE_URL"], ""),
            Api::Openai => ("OPENAI_API_KEY", &["OPENAI_BASE_URL", "OPENAI_API_BASE"], "/v1"),
            Api::Gemini => ("GEMINI_API_KEY", &["GOOGLE_GEMINI_BASE_URL"], ""),
        };
        launch = launch.variable(key, PLACEHOLDER_KEY);
        for name in addresses {
            launch = launch.variable(name, &format!("{}{version}", endpoint.url()));
        }
    }
    Ok(launch)
}
