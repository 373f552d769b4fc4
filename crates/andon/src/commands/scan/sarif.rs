//! Findings as a SARIF 2.1.0 log.

use andon_core::finding::Finding;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::Scanned;
use super::annotations::in_full;

const NOT_IN_A_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub(super) fn log(scanned: &Scanned) -> Value {
    let rules: Vec<Value> = andon_sensors::kinds()
        .map(|(kind, why)| json!({"id": kind, "shortDescription": {"text": why}}))
        .collect();
    let results: Vec<Value> = scanned.findings.iter().chain(&scanned.notes).map(result).collect();
    let notices: Vec<Value> = scanned
        .not_understood
        .iter()
        .map(|text| json!({"level": "note", "message": message(text)}))
        .collect();
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "andon", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": notices}],
            "results": results,
        }],
    })
}

fn result(finding: &Finding) -> Value {
    // GitHub refuses a result without a place, so one about the whole change stands at the root.
    let uri =
        utf8_percent_encode(finding.path.as_deref().unwrap_or("."), NOT_IN_A_PATH).to_string();
    json!({
        "ruleId": finding.kind,
        "level": if finding.stops() { "error" } else { "note" },
        "message": message(&in_full(finding)),
        "locations": [{"physicalLocation": {
            "artifactLocation": {"uri": uri},
            "region": {"startLine": finding.line.unwrap_or(1)},
        }}],
        "partialFingerprints": {"andon/v1": finding.id},
    })
}

/// In SARIF, square brackets make a link and braces a placeholder.
fn message(text: &str) -> Value {
    let text = text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}
