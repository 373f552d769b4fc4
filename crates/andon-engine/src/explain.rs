//! Says why a job failed: to a person with a remedy, and to an agent with the output.

use std::sync::LazyLock;

use andon_core::decide::Failure;
use andon_core::finding::Finding;
use andon_core::id::digest;
use andon_core::job::{Ending, Excess, JobResult};
use andon_core::problem::Problem;
use andon_core::text::clip;
use andon_sandbox::{Warm, Warmed};
use andon_sensors::Sensor;
use regex::Regex;

/// How many findings an agent or a person is told of at once.
const MOST_LISTED: usize = 30;

const WAY_OUT: &str = "\n\nUndo each finding that has an id, unless the ticket needs it. To keep one, say why in \
    your verdict, and a person will decide: \
    {\"result\": \"pass\", \"findings\": [{\"id\": \"...\", \"reason\": \"...\"}]}";

/// What differs between two runs of the same failure: times, addresses, ids and scratch paths.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        r"\d{4}-\d\d-\d\d[T ][\d:.,]+|\d\d:\d\d:\d\d[\d.,]*",
        r"[\d.]+ ?(?:ns|µs|us|ms|s|secs?|seconds?|m|min)\b|duration_ms:? [\d.]+",
        r"0x[0-9a-f]+|\b[0-9a-f]{16,}\b|(?:' \(|pid[ =:]|node:)\d+|/tmp/\S+",
    ];
    Regex::new(&patterns.join("|")).expect("the pattern is fixed")
});

/// Whether a command could not run at all, as opposed to running and failing.
pub(crate) fn cannot_run(result: &JobResult) -> bool {
    matches!(result.ending, Ending::Exited(126 | 127))
}

/// The failure of a job, with its output.
pub(crate) fn job_failure(subject: &str, result: &JobResult) -> Failure {
    let summary = match &result.failure {
        Some(failure) if matches!(result.ending, Ending::Exited(_)) => {
            format!("{subject} failed: {}", clip(failure, 500))
        }
        _ => format!("{subject} {}", result.ending),
    };
    let quiet = NOISE.replace_all(&result.printed, "");
    // Tests that run side by side finish in any order.
    let mut lines: Vec<&str> = quiet.lines().chain([summary.as_str()]).collect();
    lines.sort_unstable();
    let signature = Some(digest(lines));
    let refused = result.refused_hosts.iter().fold(String::new(), |text, host| {
        text + &format!("\nThe sandbox refused the host {host}.")
    });
    Failure {
        detail: format!("{summary}. It printed:\n\n{}{refused}", result.printed),
        summary,
        signature,
    }
}

/// The failure that these findings amount to, if one of them stops the change and has no reason.
pub(crate) fn findings_failure(findings: &[Finding]) -> Option<Failure> {
    let red: Vec<&Finding> =
        findings.iter().filter(|finding| finding.stops() && finding.reason.is_none()).collect();
    let more = |shown: usize| match red.len().saturating_sub(shown) {
        0 => String::new(),
        more => format!(" (and {more} more)"),
    };
    let described: Vec<String> = red
        .iter()
        .take(MOST_LISTED)
        .map(|finding| {
            let side = |label: &str, text: &Option<String>| {
                text.as_ref().map(|text| format!("\n{label}:\n{text}")).unwrap_or_default()
            };
            let id = if Sensor::can_waive(&finding.kind) {
                format!(" [id {}]", finding.id)
            } else {
                String::new()
            };
            format!(
                "{finding}{id}{}{}",
                side("before", &finding.before),
                side("after", &finding.after)
            )
        })
        .collect();
    let way_out =
        if red.iter().any(|finding| Sensor::can_waive(&finding.kind)) { WAY_OUT } else { "" };
    Some(Failure {
        summary: format!("{}{}", red.first()?, more(1)),
        detail: described.join("\n\n") + &more(MOST_LISTED) + way_out,
        signature: Some(digest(red.iter().flat_map(|finding| [&finding.id, &finding.message]))),
    })
}

/// A command that failed where it should have passed, with its last lines and what may mend it.
pub(crate) fn trouble(subject: &str, result: &JobResult, otherwise: &str) -> Problem {
    let lines: Vec<&str> = result.printed.lines().filter(|line| !line.trim().is_empty()).collect();
    let last = lines[lines.len().saturating_sub(12)..]
        .iter()
        .fold(String::new(), |text, line| text + "\n  " + &clip(line, 300));
    let hint = remedy(result).unwrap_or_else(|| otherwise.to_owned());
    Problem::blocked(format!("{subject} {}{last}", result.ending)).hint(hint)
}

fn remedy(result: &JobResult) -> Option<String> {
    if result.ending == Ending::Stopped {
        return Some("run the command again".to_owned());
    }
    if let Ending::Exceeded(excess) = result.ending {
        let key = match excess {
            Excess::Time(_) => "check_time",
            Excess::Output(_) => "output",
            Excess::Disk(_) => "disk",
            Excess::Memory(_) => "memory",
            Excess::Processes(_) => "processes",
        };
        return Some(format!("raise `limits.{key}` in factory/pipeline.yml"));
    }
    if !result.refused_hosts.is_empty() {
        let options = result
            .refused_hosts
            .iter()
            .fold(String::new(), |text, host| text + &format!(" --host {host}"));
        return Some(format!(
            "it asked for hosts that are not granted. If they are right: `andon admin grant{options}`"
        ));
    }
    missing_tool(result).map(|tool| {
        format!("the sandbox cannot see `{tool}`. Install it in `setup`, or mount yours: `andon admin grant --tool {tool}`")
    })
}

/// The program that a shell says it cannot find.
fn missing_tool(result: &JobResult) -> Option<&str> {
    let complaint =
        result.printed.lines().rev().filter(|_| cannot_run(result)).find_map(|line| {
            [": command not found", ": not found", ": No such file or directory"]
                .iter()
                .find_map(|end| line.trim_end().strip_suffix(end))
        })?;
    let tool = complaint.rsplit(": ").next()?.trim_matches(['\'', '‘', '’']);
    tool.chars().all(|c| c.is_ascii_alphanumeric() || "._+-/".contains(c)).then_some(tool)
}

/// The warm base, or why work cannot start on it. With `repairs`, a red check is no obstacle.
pub(crate) fn usable<'a>(
    warmed: Warmed<'a>,
    branch: &str,
    repairs: bool,
) -> Result<Warm<'a>, Problem> {
    match warmed {
        Warmed::Ready(warm) => Ok(warm),
        Warmed::NoSetup(result) => Err(trouble(
            &format!("on `{branch}` itself, `setup`"),
            &result,
            "mend `setup` in factory/pipeline.yml, and commit it",
        )),
        Warmed::Red { warm, result, .. }
            if repairs && !cannot_run(&result) && result.ending != Ending::Stopped =>
        {
            Ok(warm)
        }
        Warmed::Red { check, result, .. } => Err(trouble(
            &format!("on the base `{branch}`, before any change, the check `{check}`"),
            &result,
            "make it green first, or use a line that says `repairs: true`",
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::{Ending, JobResult, job_failure, missing_tool};

    fn printing(code: i32, printed: &str) -> JobResult {
        JobResult { printed: printed.into(), ..JobResult::ended(Ending::Exited(code)) }
    }

    #[test]
    fn timings_and_order_do_not_make_a_failure_new_but_values_do() {
        let signature = |printed| job_failure("test", &printing(1, printed)).signature;
        let first = signature("a ok\nthread 'b' (41) panicked: got 3\n1 failed in 0.52s at 0x7f01");
        assert_eq!(
            first,
            signature("thread 'b' (57) panicked: got 3\na ok\n1 failed in 11.07s at 0x7fe2")
        );
        assert_ne!(
            first,
            signature("a ok\nthread 'b' (41) panicked: got 4\n1 failed in 0.52s at 0x7f01")
        );
    }

    #[test]
    fn a_missing_tool_is_read_from_each_shell() {
        for printed in [
            "/bin/sh: 1: pnpm: not found",
            "bash: line 1: pnpm: command not found",
            "env: 'pnpm': No such file or directory",
        ] {
            assert_eq!(missing_tool(&printing(127, printed)), Some("pnpm"));
        }
        assert_eq!(missing_tool(&printing(127, "sh: 1: $(reboot): not found")), None);
        assert_eq!(missing_tool(&printing(1, "user: not found")), None);
    }
}
