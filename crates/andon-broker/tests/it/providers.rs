//! Which key goes to which address.

use andon_broker::{Policy, Providers};
use andon_core::config::Operator;
use andon_core::problem::{Cause, Problem};
use andon_testkit::model::{Model, Request};
use serde_json::{Value, json};

use crate::world::{Job, KEY, env};

fn providers(settings: &Value, variables: &[(&str, &str)]) -> Result<Providers, Problem> {
    let operator: Operator = serde_json::from_value(json!({"providers": settings})).unwrap();
    Providers::new(&operator, &env(variables))
}

/// What a model receives as the provider `name`, whose `url` is given as a path on that model.
fn received(name: &str, mut settings: Value, variables: &[(&str, &str)], path: &str) -> Request {
    let model = Model::start(Vec::new());
    settings["url"] = (model.url() + settings["url"].as_str().unwrap_or_default()).into();
    let upstream = providers(&json!({name: settings}), variables).unwrap().get(name).unwrap();
    let job = Job::start(Policy { providers: vec![upstream], ..Policy::default() });
    assert_eq!(job.call(&format!("/{name}{path}")).status, 200);
    model.requests().remove(0)
}

#[test]
fn each_provider_gets_its_own_key_in_its_own_header() {
    let all = [
        ("ANTHROPIC_API_KEY", "a"),
        ("ANTHROPIC_AUTH_TOKEN", "t"),
        ("OPENAI_API_KEY", "o"),
        ("GEMINI_API_KEY", ""),
        ("GOOGLE_API_KEY", "g\n"),
        ("MINE", "m"),
    ];
    let (messages, chat) = ("/v1/messages", "/v1/chat/completions");
    for (name, settings, variables, path, sent) in [
        ("anthropic", json!({}), &all[..], messages, "x-api-key: a"),
        ("anthropic", json!({}), &all[1..], messages, "authorization: Bearer t"),
        ("anthropic", json!({"auth": "bearer"}), &all, messages, "authorization: Bearer a"),
        ("anthropic", json!({"key_env": "MINE"}), &all, messages, "x-api-key: m"),
        ("anthropic", json!({}), &all[2..], messages, ""),
        ("openai", json!({}), &all, chat, "authorization: Bearer o"),
        ("gemini", json!({}), &all, "/v1beta/models/m:generateContent", "x-goog-api-key: g"),
        ("local", json!({"api": "openai"}), &all, chat, ""),
        (
            "corp",
            json!({"api": "openai", "key_env": "MINE"}),
            &all,
            chat,
            "authorization: Bearer m",
        ),
    ] {
        let headers = received(name, settings.clone(), variables, path).headers;
        let keys = ["authorization", "x-api-key", "x-goog-api-key"]
            .map(|name| headers.get(name).map(|key| format!("{name}: {key}")).unwrap_or_default());
        assert_eq!(keys.concat(), sent, "{name} {settings}");
    }
}

#[test]
fn a_url_may_have_a_prefix_and_a_version() {
    let gemini = "/v1beta/models/m:generateContent";
    for (name, url, path, called) in [
        ("openai", "/", "/v1/responses", "/v1/responses"),
        ("openai", "/v1/", "/v1/responses", "/v1/responses"),
        ("openai", "/team/vendor", "/v1/responses", "/team/vendor/v1/responses"),
        ("openai", "/api/v4", "/v1/chat/completions", "/api/v4/chat/completions"),
        ("gemini", "", gemini, gemini),
        ("gemini", "/v1beta", gemini, gemini),
    ] {
        assert_eq!(received(name, json!({"url": url}), &[], path).path, called);
    }
}

#[test]
fn a_missing_key_blocks_only_its_provider_and_names_the_variable() {
    let settings = json!({"corp": {"api": "openai", "url": "http://127.0.0.1", "key_env": "CORP"}});
    let providers = providers(&settings, &[("OPENAI_API_KEY", KEY), ("GEMINI_API_KEY", "a b")]);
    let providers = providers.unwrap();
    let usable: Vec<_> = providers.usable().into_iter().map(|upstream| upstream.name).collect();
    assert_eq!(usable, ["openai"]);
    for (name, variable) in
        [("anthropic", "ANTHROPIC_API_KEY"), ("corp", "CORP"), ("gemini", "GEMINI_API_KEY")]
    {
        let problem = providers.get(name).unwrap_err();
        assert_eq!(problem.cause, Cause::Blocked);
        assert!(problem.hint.unwrap().starts_with(&format!("set {variable}")));
    }
    let unknown = Problem::usage("there is no provider `antropic`");
    assert_eq!(providers.get("antropic").unwrap_err(), unknown.hint("did you mean `anthropic`?"));
    assert!(!format!("{providers:?}").contains(KEY));
}

#[test]
fn wrong_settings_are_refused_without_quoting_a_secret() {
    for (settings, complaint) in [
        (json!({"openai": {"url": "localhost:8080"}}), "starts with http://"),
        (json!({"openai": {"url": "http://me:hunter2@127.0.0.1"}}), "has credentials"),
        (json!({"openai": {"url": "http://127.0.0.1/?key=hunter2"}}), "has a query"),
        (json!({"corp": {"url": "http://127.0.0.1"}}), "needs `api`"),
        (json!({"corp": {"api": "openai"}}), "needs `url` or `key_env`"),
        (json!({"a/b": {"api": "openai"}}), "needs a name"),
    ] {
        let Problem { cause, message, .. } = providers(&settings, &[]).unwrap_err();
        assert_eq!(cause, Cause::Usage);
        assert!(message.contains(complaint) && !message.contains("hunter2"), "{message}");
    }
}
