//! Findings as the workflow commands that GitHub Actions shows on a pull request's lines.

use andon_core::finding::Finding;

use super::Scanned;
use crate::print::{PLAIN, Page};

pub(super) fn page(scanned: &Scanned) -> Page {
    let mut page = Page::default();
    for finding in scanned.findings.iter().chain(&scanned.notes) {
        let level = if finding.stops() { "error" } else { "notice" };
        let place = finding.path.iter().map(|path| format!("file={}", property(path)));
        let place = place.chain(finding.line.map(|line| format!("line={line}")));
        let properties: Vec<String> =
            place.chain([format!("title={}", property(&finding.kind))]).collect();
        page.line(
            PLAIN,
            format!("::{level} {}::{}", properties.join(","), data(&in_full(finding))),
        );
    }
    for text in &scanned.not_understood {
        page.line(PLAIN, format!("::notice title=not-understood::{}", data(text)));
    }
    page
}

/// The message, why it matters, and the text before and after.
pub(super) fn in_full(finding: &Finding) -> String {
    let side =
        |label: &str, text: &Option<String>| text.as_ref().map(|text| format!("{label}:\n{text}"));
    let why = andon_sensors::why(&finding.kind).map(str::to_owned);
    let parts = [
        Some(finding.message.clone()),
        why,
        side("Before", &finding.before),
        side("After", &finding.after),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

/// A line break would let the text start a command of its own.
fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
