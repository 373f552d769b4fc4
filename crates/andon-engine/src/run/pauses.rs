//! Providers that are out of quota or out of order, and the pause that they get.

use std::time::Duration;

use andon_core::job::{Ending, JobResult, Outage};
use andon_core::problem::Problem;
use andon_core::text::headline;
use andon_store::{Hold, HoldOn};
use anyhow::Result;
use jiff::Timestamp;

use super::Run;

/// How long a provider rests after an agent says that it has met its limit.
const NOTICE_PAUSE: Duration = Duration::from_mins(15);

impl Run<'_> {
    pub(super) fn refuse_if_paused(&self, name: &str) -> Result<()> {
        match self.factory.home.store.hold(HoldOn::Provider(name))? {
            Some(hold) => Err(paused(name, &hold).into()),
            None => Ok(()),
        }
    }

    /// Rests the provider, and the agent that called it, and says why the run is blocked.
    pub(super) fn pause(&self, outage: &Outage, agent: Option<&str>) -> Result<Problem> {
        let Some(pause) = outage.pause else {
            return Ok(Problem::blocked(format!(
                "the provider `{}` refused the call: {}",
                outage.provider, outage.reason
            ))
            .hint("check its key, then go on with `andon iterate`"));
        };
        let hold =
            Hold { reason: outage.reason.clone(), until: Timestamp::now().checked_add(pause).ok() };
        for name in agent.into_iter().chain([outage.provider.as_str()]) {
            self.factory.home.store.place_hold(HoldOn::Provider(name), &hold)?;
        }
        Ok(paused(&outage.provider, &hold))
    }
}

fn paused(provider: &str, hold: &Hold) -> Problem {
    Problem::blocked(format!("`{provider}` is {hold}")).hint("`andon resume` lifts the pause now")
}

/// Whether the job failed for want of a model. Some agents say so, and still exit 0.
pub(super) fn outage(result: &JobResult, agent: &str, is_idle: bool) -> Option<Outage> {
    if let Ending::ProviderFailed(outage) = &result.ending {
        return Some(outage.clone());
    }
    let notice = || {
        let lines = [&result.message, &result.printed]
            .into_iter()
            .flat_map(|text| text.lines().rev().take(20));
        let line = lines
            .filter(|_| result.used.tokens() == 0)
            .find(|line| andon_agents::is_limit_notice(line))?;
        Some(Outage {
            provider: agent.to_owned(),
            reason: headline(line, 200),
            pause: Some(NOTICE_PAUSE),
        })
    };
    is_idle.then(|| result.outage.clone().or_else(notice)).flatten()
}
