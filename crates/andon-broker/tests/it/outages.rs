//! What a provider's trouble does to a job.

use std::time::Duration;

use andon_core::job::{Ending, Outage};
use andon_core::usage::Usage;
use andon_testkit::model::{Fault, Model};

use crate::wire::Canned;
use crate::world::{CHAT, Job, MESSAGES, PATHS, RESPONSES, policy_for};

fn halted_by(job: &Job) -> Option<Outage> {
    job.session.halt().map(|ending| match ending {
        Ending::ProviderFailed(outage) => outage,
        other => panic!("the job {other}"),
    })
}

#[test]
fn a_quota_or_a_refused_key_halts_the_job_at_once_and_costs_nothing() {
    let quota = r#"{"error": {"code": "insufficient_quota", "message": "Pay up."}}"#;
    for (code, retry_after, body, pause, reason) in [
        (429, None, Some(quota), Some(300), "status 429: Pay up."),
        (402, None, None, Some(300), "status 402: the script asks for status 402"),
        (429, Some(900), Some("busy"), Some(900), "status 429: no reason given"),
        (401, None, None, None, "it refused the key in MY_KEY (status 401)"),
    ] {
        let (model, job) = Job::with_model();
        model.fail(Fault::Status { code, retry_after, body: body.map(Into::into) }, None);
        assert_eq!(job.call(CHAT).status, code);
        let pause = pause.map(Duration::from_secs);
        let outage = Outage { provider: "openai".into(), reason: reason.into(), pause };
        assert_eq!(halted_by(&job), Some(outage));
        assert_eq!(job.settled(), [Usage::default()]);
    }
}

#[test]
fn passing_trouble_is_left_to_the_agent_until_the_fifth_in_a_row() {
    let (model, job) = Job::with_model();
    let busy = Fault::Status { code: 529, retry_after: Some(7), body: None };
    model.fail(busy.clone(), Some(4));
    let statuses = [(); 5].map(|()| job.call(MESSAGES).status);
    assert_eq!(statuses, [529, 529, 529, 529, 200]);
    model.fail(busy, None);
    for _ in 0..5 {
        assert_eq!(halted_by(&job), None);
        assert!(job.call(MESSAGES).head.contains("retry-after: 7"));
    }
    assert_eq!(halted_by(&job).unwrap().pause, Some(Duration::from_secs(7)));
}

#[test]
fn an_overload_inside_a_stream_counts_in_every_protocol() {
    for path in PATHS {
        let (model, job) = Job::with_model();
        model.fail(Fault::Overloaded, None);
        assert_eq!([(); 5].map(|()| job.call(path).status), [200; 5]);
        assert_eq!(halted_by(&job).unwrap().pause, Some(Duration::from_mins(1)), "{path}");
        assert_eq!(job.settled(), job.reserves());
    }
}

#[test]
fn a_stream_that_fails_before_the_model_writes_costs_nothing() {
    let events = "data: {\"type\": \"response.created\"}\n\n\
        data: {\"type\": \"error\", \"code\": \"rate_limit_exceeded\"}\n\n";
    let provider = Canned::start("200 OK", "content-type: text/event-stream\r\n", events);
    let job = Job::start(policy_for(&provider.url()));
    assert_eq!(job.call(RESPONSES).body, events);
    assert_eq!(job.settled(), [Usage::default()]);
    assert!(job.session.finish().outage.is_some());
}

#[test]
fn a_failed_connection_is_an_outage_that_costs_nothing() {
    let model = Model::start(Vec::new());
    let job = Job::start(policy_for(&model.url().replace("http:", "https:")));
    assert_eq!(job.call(MESSAGES).status, 502);
    let summary = job.session.finish();
    assert_eq!((summary.used, summary.halt), (Usage::default(), None));
    assert!(summary.outage.unwrap().reason.starts_with("it cannot be reached"));
    assert!(model.requests().is_empty());
}

#[test]
fn only_the_last_call_decides_whether_the_job_ended_in_an_outage() {
    for (codes, outage) in [
        (&[200, 500][..], true),
        (&[500, 200], false),
        (&[500, 400], false),
        (&[404, 404, 404, 404, 404], false),
    ] {
        let (model, job) = Job::with_model();
        for code in codes {
            model.fail(Fault::status(*code), Some((*code != 200).into()));
            assert_eq!(job.call(MESSAGES).status, *code);
        }
        let summary = job.session.finish();
        assert_eq!((summary.outage.is_some(), summary.halt), (outage, None), "{codes:?}");
    }
}
