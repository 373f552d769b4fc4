//! What crosses the gateway, in each direction, and what does not.

use andon_broker::Policy;
use andon_core::config::ProviderTool;
use andon_core::job::{BROKER, PLACEHOLDER_KEY};
use andon_testkit::model::{Model, Step};
use serde_json::json;

use crate::wire::Canned;
use crate::world::{CHAT, GEMINI, Job, KEY, MESSAGES, MODEL, RESPONSES, env, policy_for, streamed};

#[test]
fn the_jobs_own_credentials_and_unknown_headers_stay_behind() {
    let (model, job) = Job::with_model();
    let headers = "authorization: Bearer own\r\nx-api-key: own\r\nx-goog-api-key: own\r\n\
        cookie: own\r\nx-goog-user-project: own\r\naccept-encoding: gzip\r\nuser-agent: cli\r\n";
    job.connect().post(&format!("{GEMINI}&key=own"), headers, "{}").answer();
    let request = model.requests().remove(0);
    assert!(!format!("{request:?}").contains("own"), "{request:?}");
    assert!(request.path.ends_with(":streamGenerateContent?alt=sse"));
    let sent = ["x-goog-api-key", "accept-encoding", "user-agent"].map(|it| &request.headers[it]);
    assert_eq!(sent, [KEY, "identity", "cli"]);
}

#[test]
fn a_key_that_the_provider_echoes_reaches_neither_the_job_nor_the_summary() {
    let escaped = KEY.replace('/', "\\/");
    let json = format!(r#"{{"error": {{"message": "bad {escaped}"}}}}"#);
    let event = format!("data: {}\n\n", json!({"error": {"code": 500, "message": KEY}}));
    let masked = format!("Incorrect key: ****{}", &KEY[KEY.len() - 10..]);
    for (status, body) in [("500", &*json), ("403", KEY), ("401", &masked), ("200", &event)] {
        let headers = format!(
            "content-type: text/event-stream\r\nrequest-id: {KEY}\r\nset-cookie: 0123456789\r\n"
        );
        let provider = Canned::start(&format!("{status} X"), &headers, body);
        let job = Job::start(policy_for(&provider.url()));
        let answer = job.call(MESSAGES);
        assert_eq!(answer.status.to_string(), status);
        let seen = format!("{answer:?} {:?}", job.session.finish().outage.unwrap());
        assert!(!seen.contains("0123456789"), "{seen}");
    }
}

#[test]
fn a_key_in_the_models_own_words_is_replaced() {
    let (model, job) = Job::with_model();
    model.set_script(vec![Step::say(format!("<{KEY}>"))]);
    let body = json!({"model": MODEL, "tools": [{"type": "function"}]}).to_string();
    assert!(job.post(CHAT, &body).body.contains(&format!("<{PLACEHOLDER_KEY}>")));
}

#[test]
fn a_redirect_is_neither_followed_nor_shown() {
    let elsewhere = Model::start(Vec::new());
    let location = format!("location: {}/v1/messages\r\n", elsewhere.url());
    let provider = Canned::start("307 Moved", &location, "");
    let answer = Job::start(policy_for(&provider.url())).call(MESSAGES);
    assert_eq!(answer.status, 502);
    assert!(!answer.head.contains("location"));
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn a_compressed_answer_is_withheld_because_it_cannot_be_searched() {
    let provider = Canned::start("200 OK", "content-encoding: gzip\r\n", "packed");
    let job = Job::start(policy_for(&provider.url()));
    assert_eq!(job.call(MESSAGES).status, 502);
    assert_eq!(job.settled(), job.reserves());
}

#[test]
fn other_paths_are_refused_and_logged_once_but_probes_are_not() {
    let (model, job) = Job::with_model();
    for path in ["/openai/v1/files", "/openai/v1/files?key=x", "/nobody/v1/messages"] {
        assert_eq!(job.call(path).status, 403);
    }
    assert_eq!(
        job.connect().send(&format!("GET {MESSAGES} HTTP/1.1\r\n\r\n")).answer().status,
        403
    );
    assert!(job.connect().send("HEAD / HTTP/1.1\r\n\r\n").head().contains("404"));
    let logged =
        ["POST /openai/v1/files", "POST /nobody/v1/messages", "GET /anthropic/v1/messages"];
    assert_eq!(job.refused(), logged);
    assert!(model.requests().is_empty());
}

#[test]
fn a_provider_side_tool_passes_only_with_its_grant() {
    let (model, job) = Job::with_model();
    let body = json!({"model": MODEL, "tools": [{"type": "web_search"}]}).to_string();
    for path in [RESPONSES, "/openai/v1/responses/input_tokens"] {
        let answer = job.post(path, &body);
        assert_eq!(answer.status, 403);
        assert!(answer.body.contains("does not grant `web`"), "{answer:?}");
    }
    assert_eq!(job.refused(), ["the provider-side tool `web_search`"]);
    assert!(model.requests().is_empty());

    let provider_tools = [ProviderTool::Web].into();
    let job = Job::start(Policy { provider_tools, ..policy_for(&model.url()) });
    assert_eq!(job.post(RESPONSES, &body).status, 200);
}

#[test]
fn a_call_that_could_dodge_the_checks_or_the_meter_is_refused() {
    let (model, job) = Job::with_model();
    for (body, status) in [
        (r#"{"model": "m", "background": true}"#, 403),
        (r#"{"model": "m", "tools": [{"type": "web_search"}], "tools": []}"#, 400),
        (r#"{"input": "no model"}"#, 400),
        (r#"{"model": "\u001b[2J"}"#, 400),
        ("[]", 400),
        ("", 400),
    ] {
        assert_eq!(job.post(RESPONSES, body).status, status, "{body}");
    }
    assert!(model.requests().is_empty());
}

#[test]
fn a_body_past_the_limit_is_refused_whether_announced_or_not() {
    let (model, job) = Job::with_model();
    let length = 32 * 1024 * 1024 + 1;
    let announced = format!("content-length: {length}\r\n\r\n");
    let chunked = format!("transfer-encoding: chunked\r\n\r\n{length:x}\r\n{}", " ".repeat(length));
    for rest in [announced, chunked] {
        let answer = job.connect().send(&format!("POST {CHAT} HTTP/1.1\r\n{rest}")).answer();
        assert_eq!(answer.status, 413);
    }
    assert!(model.requests().is_empty());
}

#[test]
fn a_chat_stream_is_made_to_report_its_usage() {
    let (model, job) = Job::with_model();
    let body = |usage| json!({"model": "m", "stream": true, "stream_options": {"a": 1, "include_usage": usage}});
    job.post(CHAT, &body(false).to_string());
    job.call(CHAT);
    let requests = model.requests();
    assert_eq!(requests[0].body, body(true));
    assert_eq!(requests[1].body["stream_options"], json!({"include_usage": true}));
}

#[test]
fn a_client_that_asks_the_proxy_for_the_gateway_gets_the_gateway() {
    let (_model, job) = Job::with_model();
    assert_eq!(job.call(&format!("http://{BROKER}{MESSAGES}")).status, 200);
}

#[test]
fn a_model_call_goes_through_the_company_proxy_unless_it_is_for_loopback() {
    let proxy = Canned::start("200 OK", "", "{}");
    let env = env(&[("http_proxy", &format!("http://me:pw@{}", proxy.address))]);
    let model = Model::start(Vec::new());
    Job::under(&env, policy_for(&model.url())).call(MESSAGES);
    assert_eq!((model.requests().len(), proxy.request()), (1, None));

    Job::under(&env, policy_for("http://models.invalid")).call(MESSAGES);
    let request = proxy.request().unwrap();
    assert!(request.starts_with("POST http://models.invalid/v1/messages "), "{request}");
    assert!(request.contains("proxy-authorization: Basic bWU6cHc="), "{request}");
    assert!(request.ends_with(&streamed()));
}

#[test]
fn a_proxy_setting_that_cannot_be_used_is_not_gone_round() {
    let model = Model::start(Vec::new());
    let job = Job::under(&env(&[("HTTP_PROXY", "not a url")]), policy_for(&model.url()));
    assert!(job.call(MESSAGES).body.contains("HTTP_PROXY"));
    assert!(model.requests().is_empty());
}
