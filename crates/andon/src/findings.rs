//! A finding as a person reads it: what, where, before beside after, and why it matters.

use andon_core::finding::Finding;
use andon_core::text::printable;
use console::{Alignment, pad_str};

use crate::print::{BOLD, DIM, GREEN, PLAIN, Page, RED, YELLOW};

/// In fewer columns than this, before stands above after.
const SIDE_BY_SIDE: usize = 72;
const WIDEST_COLUMN: usize = 80;

pub fn describe(page: &mut Page, finding: &Finding, width: usize) {
    let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
    let place = finding
        .path
        .as_ref()
        .map(|path| format!("  {}{line}", path.replace('\n', "\\n")))
        .unwrap_or_default();
    page.put(YELLOW, if finding.stops() { "" } else { "note: " });
    page.put(if finding.stops() { RED } else { YELLOW }.bold(), &finding.kind).put(BOLD, place);
    page.line(DIM, format!("  {}", finding.id)).indented(2, PLAIN, &finding.message);
    match (&finding.before, &finding.after) {
        (Some(before), Some(after)) if width >= SIDE_BY_SIDE => {
            side_by_side(page, before, after, width);
        }
        (before, after) => {
            for (style, sign, text) in [(RED, '-', before), (GREEN, '+', after)] {
                for line in text.iter().flat_map(|text| text.lines()) {
                    page.line(style, format!("    {sign} {line}"));
                }
            }
        }
    }
    if let Some(why) = andon_sensors::why(&finding.kind) {
        page.indented(2, DIM, why);
    }
    if let Some(reason) = &finding.reason {
        page.put(YELLOW, "  kept because: ").hanging(4, PLAIN, reason);
    }
}

fn side_by_side(page: &mut Page, before: &str, after: &str, width: usize) {
    let column = ((width - 7) / 2).min(WIDEST_COLUMN);
    let [left, right] = [before, after].map(|text| {
        let text = printable(text).replace('\t', "    ");
        textwrap::wrap(&text, column)
            .into_iter()
            .map(std::borrow::Cow::into_owned)
            .collect::<Vec<_>>()
    });
    let used = left
        .iter()
        .map(|row| console::measure_text_width(row))
        .max()
        .unwrap_or(0)
        .max("before".len());
    let padded = |text: &str| format!("    {}", pad_str(text, used, Alignment::Left, None));
    page.line(DIM, format!("{} │ after", padded("before")));
    for row in 0..left.len().max(right.len()) {
        let [left, right] = [&left, &right].map(|rows| rows.get(row).map_or("", String::as_str));
        page.put(RED, padded(left)).put(DIM, " │ ").line(GREEN, right);
    }
}
