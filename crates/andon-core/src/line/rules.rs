//! What the loader refuses: unsigned merges, artifacts that nothing writes, and endless lines.

use std::collections::BTreeSet;

use super::{Flaw, Kind, Line, Route, Station};
use crate::job::Tool;
use crate::problem::Problem;
use crate::verdict::PASS;

pub(super) fn check(line: &Line) -> Result<(), Flaw> {
    for station in &line.stations {
        artifacts_fit(line, station).map_err(|problem| Flaw::at(&station.name, problem))?;
    }
    match unsigned_merge(line) {
        None => Ok(()),
        Some(merge) => Err(Flaw::at(
            &merge.name,
            Problem::usage("a ticket can reach this merge with no `sign` after the last write")
                .hint("put a station such as `- sign-off: {sign: commit}` on every way to it"),
        )),
    }
}

fn artifacts_fit(line: &Line, station: &Station) -> Result<(), Problem> {
    if let Some(artifact) = station.adds.iter().find(|artifact| line.in_tree(artifact)) {
        return Err(Problem::usage(format!(
            "`add` appends to files, and `{artifact}` is in the tree"
        )));
    }
    let must_write = !station.routes.is_empty() || station.produces().next().is_some();
    if must_write && !station.tools.iter().any(|tool| [Tool::Edit, Tool::Shell].contains(tool)) {
        return Err(Problem::usage(
            "with these `tools`, the agent cannot write its verdict or artifacts",
        )
        .hint(
            "add `edit`: a station that lists no part of the tree under `out` cannot change it",
        ));
    }
    match &station.kind {
        Kind::Merge { artifact } if !line.in_tree(artifact) => {
            let known = line.artifacts.keys().map(String::as_str).chain([super::COMMIT]);
            Err(Problem::usage(format!(
                "`{artifact}` is not a part of the tree, so it cannot merge"
            ))
            .suggest(artifact, known))
        }
        Kind::Split { .. } if !matches!(&station.reads[..], [list] if !line.in_tree(list)) => {
            Err(Problem::usage("`split` needs one file artifact under `in`: the list of tickets"))
        }
        _ => Ok(()),
    }
}

/// Walks every way through the line, knowing only whether the tree is signed as it stands.
fn unsigned_merge(line: &Line) -> Option<&Station> {
    let mut seen = BTreeSet::new();
    let mut open = vec![(0, false)];
    while let Some((position, signed)) = open.pop() {
        let Some(station) = line.stations.get(position) else { continue };
        if !seen.insert((position, signed)) {
            continue;
        }
        let signed_after = |result: &str| match &station.kind {
            Kind::Sign { artifact } if line.in_tree(artifact) => result == PASS,
            Kind::Merge { .. } => false,
            _ => signed && !line.writes_tree(station),
        };
        if matches!(station.kind, Kind::Merge { .. }) && !signed {
            return Some(station);
        }
        if !station.routes.contains_key(PASS) {
            open.push((position + 1, signed_after(PASS)));
        }
        // Feedback and conflicts go back to a writer, even one that a route has skipped.
        open.extend(line.writer_before(position).map(|writer| (writer, signed)));
        for (result, route) in &station.routes {
            if let Route::Station(to) = route {
                open.push((*to, signed_after(result)));
            }
        }
    }
    None
}

/// Refuses a line that can reach itself through `split` or `line/`. `find` loads another line,
/// or gives `None` for one that does not exist: a ticket that gets there is `blocked`.
pub fn refuse_cycles<E: From<Problem>>(
    line: &Line,
    mut find: impl FnMut(&str) -> Result<Option<Line>, E>,
) -> Result<(), E> {
    let mut seen = BTreeSet::new();
    let ways_from = |from: &Line, way: &str| -> Vec<(String, String)> {
        from.leads_to().map(|to| (to.to_owned(), format!("{way} -> {to}"))).collect()
    };
    let mut open = ways_from(line, &line.name);
    while let Some((name, way)) = open.pop() {
        if name == line.name {
            return Err(Problem::usage(format!("the line `{name}` can reach itself: {way}"))
                .hint("to repeat work, route back to a station, which `attempts` bounds")
                .into());
        }
        if seen.insert(name.clone())
            && let Some(next) = find(&name)?
        {
            open.extend(ways_from(&next, &way));
        }
    }
    Ok(())
}
