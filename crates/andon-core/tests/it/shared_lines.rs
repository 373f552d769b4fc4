//! The lines of the design load, and scripted verdicts walk them.

use andon_core::line::Line;
use andon_testkit::{components, need};

use crate::{line, walk};

fn designed(name: &str) -> Option<Line> {
    let page = std::fs::read_to_string(components::shared("LINES.md")?).unwrap();
    let block = page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    Some(line(block.split("---\n").find(|text| text.starts_with(&format!("# {name}"))).unwrap()))
}

#[test]
fn feature_goes_from_a_question_to_its_children() {
    let feature = need!(designed("feature"));
    assert_eq!(
        walk(&feature, "unclear iterate pass iterate pass pass pass pass red pass pass pass pass"),
        "blocked spec sign-spec spec sign-spec merge-spec go-ahead plan plan count sign-plan tasks done"
    );
    assert!(walk(&feature, "pass pass pass pass pass one dropped").ends_with("count tasks manual"));
    assert_eq!(
        walk(&feature, "pass pass conflict pass rejected"),
        "sign-spec merge-spec spec sign-spec dropped"
    );
    assert!(walk(&feature, "pass pass pass expired").ends_with("go-ahead blocked"));
}

#[test]
fn task_loops_through_review_within_its_bound_and_can_roll_back() {
    let task = need!(designed("task"));
    assert_eq!(
        walk(&task, "pass pass severe pass pass pass pass pass"),
        "build review build review sign-off merge release done"
    );
    assert!(walk(&task, "pass pass severe pass severe pass severe").ends_with("review flawed"));
    assert!(walk(&task, "pass pass pass pass conflict").ends_with("merge build"));
    assert!(walk(&task, "pass pass pass pass pass flawed").ends_with("release line/rollback"));
}

#[test]
fn triage_can_end_well_without_a_fix_and_restarts_three_times_at_most() {
    let triage = need!(designed("triage"));
    assert_eq!(walk(&triage, "pass pass intended"), "diagnose verify manual");
    assert!(walk(&triage, "pass pass pass no-fix").ends_with("fix success"));
    assert!(
        walk(&triage, "pass pass pass pass pass pass rejected pass pass pass pass pass pass")
            .ends_with("confirm fix preview upload confirm sign-off merge done")
    );
    assert_eq!(
        walk(&triage, &["unclear news"; 4].join(" ")),
        "blocked reproduce blocked reproduce blocked reproduce blocked blocked"
    );
}
