//! What a finished job has to say: its verdict and its file artifacts.

use andon_core::decide::Failure;
use andon_core::job::{Ending, JobResult, VERDICT_FILE};
use andon_core::line::{Kind, Station};
use andon_core::text::clip;
use andon_core::verdict::{Outcome, PASS, Verdict};
use andon_sensors::mask;
use anyhow::Result;

use super::Run;
use crate::explain;

impl Run<'_> {
    /// Stores the file artifacts of a job whose verdict counts, and returns that verdict.
    pub(super) fn take_outputs(
        &mut self,
        station: &Station,
        result: &JobResult,
    ) -> Result<Result<Verdict, Failure>> {
        let verdict = verdict_of(station, result).and_then(|verdict| {
            let is_missing = |name: &&String| {
                verdict.result == PASS
                    && !self.line.in_tree(name)
                    && !result.outputs.contains_key(*name)
            };
            match station.writes.iter().find(is_missing) {
                Some(name) => Err(Failure::plain(format!(
                    "`{}` did not write $ANDON_OUT/{name}",
                    station.name
                ))),
                None => Ok(verdict),
            }
        });
        for (name, written) in
            result.outputs.iter().filter(|(name, _)| verdict.is_ok() && *name != VERDICT_FILE)
        {
            let mut content =
                if station.adds.contains(name) { self.artifact_so_far(name)? } else { Vec::new() };
            content.extend(content.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
            content.extend(written);
            self.ticket
                .artifacts
                .insert(name.clone(), self.factory.home.store.put_artifact(&content)?);
        }
        Ok(verdict)
    }
}

/// What the job has to say. No answer, or one that cannot be read, is never a pass.
fn verdict_of(station: &Station, result: &JobResult) -> Result<Verdict, Failure> {
    let is_agent = matches!(station.kind, Kind::Agent { .. });
    let written = result
        .outputs
        .get(VERDICT_FILE)
        .map(|bytes| Verdict::parse(mask(&String::from_utf8_lossy(bytes)).as_bytes()));
    if !result.succeeded() {
        let gives_up = |verdict: &Verdict| {
            [Outcome::Manual, Outcome::Blocked].map(Outcome::word).contains(&&*verdict.result)
        };
        let failure = explain::job_failure(&format!("`{}`", station.name), result);
        let outcome = match (written, &result.ending) {
            (Some(Ok(verdict)), Ending::Exited(_)) if gives_up(&verdict) => return Ok(verdict),
            _ if is_agent => return Err(failure),
            (_, Ending::Exited(3)) => Outcome::Blocked,
            (_, Ending::Exited(4)) => Outcome::Manual,
            _ => Outcome::Flawed,
        };
        return Ok(Verdict::new(outcome.word(), clip(&failure.detail, 4000)));
    }
    if !result.left_behind.is_empty() {
        return Err(Failure::plain(clip(&result.left_behind.join("; "), 2000).into_owned()));
    }
    match written {
        Some(Ok(verdict)) => Ok(verdict),
        Some(Err(error)) => Err(Failure::plain(format!(
            "the verdict is not one JSON object with a `result`: {error}"
        ))),
        None if is_agent && !station.routes.is_empty() => Err(Failure::plain(format!(
            "`{}` wrote no verdict to $ANDON_OUT/{VERDICT_FILE}",
            station.name
        ))),
        None => Ok(Verdict::pass()),
    }
}
