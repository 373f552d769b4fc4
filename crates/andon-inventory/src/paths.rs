//! What a path tells about a file.

use andon_core::paths::file_name;

use crate::language::{Family, Language};
use crate::words::{Words, among, ends_with_any, mentions};

/// Source files in languages that have no parser here.
const OTHER_LANGUAGES: &str = "c cc cpp cxx h hpp m mm kt kts scala groovy clj rb php swift dart \
    ex exs erl hs ml fs vb lua pl r jl zig nim vue svelte sol bats";

pub fn extension(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

fn folders(path: &str) -> impl Iterator<Item = &str> {
    path.rsplit('/').skip(1)
}

pub fn is_other_language(path: &str) -> bool {
    let extension = extension(path);
    among(extension, OTHER_LANGUAGES) && !path.ends_with(".gradle.kts")
}

/// Whether a file holds tests, their helpers or their data.
pub fn is_test_path(path: &str) -> bool {
    let is_test_folder = |folder: &str| {
        among(folder, "spec e2e cypress testdata __mocks__ __snapshots__ testFixtures")
            || (among(Words::of(folder).last(), "test tests testutil testutils")
                || folder.ends_with(".Specs"))
                && !path.contains("src/main/")
    };
    folders(path).any(is_test_folder) || has_test_name(path)
}

pub fn has_test_name(path: &str) -> bool {
    let stem = file_name(path).rsplit_once('.').map_or("", |(stem, _)| stem);
    let words = Words::of(stem);
    match Language::of(path).map(|language| language.family) {
        Some(Family::Go) => stem.ends_with("_test"),
        Some(Family::Rust) => among(words.last(), "test tests"),
        Some(Family::Python) => {
            words.first() == "test" || among(words.last(), "test tests conftest")
        }
        Some(Family::JavaScript) => {
            among(words.last(), "test tests")
                || ends_with_any(stem, ".spec -spec _spec Spec .cy .e2e")
                || words.any("test tests jest vitest mocha")
                    && words.any("setup teardown helper helpers utils")
        }
        _ if path.contains("src/main/") => false,
        Some(Family::Java | Family::CSharp) => {
            ends_with_any(stem, "Test Tests TestCase IT Facts Specs")
        }
        None => {
            is_other_language(path)
                && (among(words.last(), "test tests spec") || words.first() == "test")
        }
    }
}

/// Other people's code, build output and samples that tests read as input.
pub fn is_foreign(path: &str) -> bool {
    let foreign =
        "node_modules vendor third_party dist testdata fixtures __fixtures__ __snapshots__";
    folders(path).any(|folder| among(folder, foreign))
        || mentions(
            file_name(path),
            ".min. .pb. _pb2 .g.cs .Designer. .generated. .gen. .verified. .approved.",
        )
}
