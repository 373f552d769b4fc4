//! Which new dependencies a boundary stops.

use andon_core::config::Boundary;
use andon_projects::boundaries;

use crate::{Change, Declared, Files, WORKSPACE, package};

/// `ui-web` needs `kit`. `ui-old` already reaches `db`, through `api`.
fn findings(from: &str, edits: Files) -> String {
    let base = [
        WORKSPACE,
        ("p/api/package.json", &package("api", &["db"])),
        ("p/db/package.json", &package("db", &[])),
        ("p/kit/package.json", &package("kit", &[])),
        ("p/old/package.json", &package("ui-old", &["api"])),
        ("p/web/package.json", &package("ui-web", &["kit"])),
    ];
    let reason = Some("ask the server".to_owned());
    let rules = [Boundary { from: from.to_owned(), not_on: vec!["db".to_owned()], reason }];
    match boundaries(Change::new(&base, edits).diff(), &Declared::new(), &rules) {
        Ok(findings) => findings.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"),
        Err(error) => error.to_string(),
    }
}

#[test]
fn a_new_route_is_reported_where_its_new_link_is_written() {
    assert_eq!(
        findings("ui-*", &[("p/kit/package.json", &package("kit", &["other", "api"]))]),
        "module-boundary: p/kit/package.json:3: `ui-web` may not depend on `db` \
         (ui-web -> kit -> api -> db): ask the server"
    );
}

#[test]
fn only_new_violations_count_and_no_rename_hides_one() {
    for (path, text, expected) in [
        ("p/web/package.json", package("ui-web", &["db"]), "(ui-web -> db)"),
        ("p/web/package.json", package("free", &["db"]), "(free -> db)"),
        ("p/new/package.json", package("ui-new", &["db"]), "(ui-new -> db)"),
        ("p/old/package.json", package("ui-old", &["api", "db"]), "(ui-old -> db)"),
        ("p/web/package.json", "{".to_owned(), "boundaries cannot be checked"),
        ("p/old/package.json", package("ui-old", &["api", "kit"]), ""),
        ("p/old/package.json", package("ui-older", &["api"]), ""),
        ("p/db/package.json", package("db", &["kit"]), ""),
    ] {
        let found = findings("ui-*", &[(path, &text)]);
        assert!(
            found.contains(expected) && found.is_empty() == expected.is_empty(),
            "{text}: {found}"
        );
    }
}

#[test]
fn a_rule_that_names_no_project_is_refused() {
    assert_eq!(
        findings("ui-wbe", &[]),
        "factory/pipeline.yml: `boundaries.from`: no project is named `ui-wbe`\nhint: did you mean `ui-web`?"
    );
}
