//! The packages of a lock file.

use serde_json::Value;

use super::source::Source;
use crate::document::{self, Parsed, Shape, Unreadable};
use crate::manifest::node::{dependency, split_name};
use crate::manifest::{Ecosystem, Origin};

#[derive(Debug, Default)]
pub struct Package {
    pub name: String,
    /// A text that stands where the file describes the package.
    pub mark: String,
    pub sources: Vec<Source>,
    pub has_script: bool,
    pub licence: Option<String>,
}

impl Package {
    fn new(name: &str, sources: impl IntoIterator<Item = Source>) -> Self {
        let (name, sources) = (name.to_owned(), sources.into_iter().collect());
        Self { mark: name.clone(), name, sources, ..Self::default() }
    }
}

type Reader = fn(&str) -> Parsed<Vec<Package>>;

pub const LOCKS: [(&str, Ecosystem, Reader); 9] = [
    ("Cargo.lock", Ecosystem::Cargo, cargo),
    ("npm-shrinkwrap.json", Ecosystem::Node, npm),
    ("package-lock.json", Ecosystem::Node, npm),
    ("pnpm-lock.yaml", Ecosystem::Node, pnpm),
    ("yarn.lock", Ecosystem::Node, yarn),
    ("Pipfile.lock", Ecosystem::Python, pipenv),
    ("pdm.lock", Ecosystem::Python, python),
    ("poetry.lock", Ecosystem::Python, python),
    ("uv.lock", Ecosystem::Python, python),
];

fn cargo(text: &str) -> Parsed<Vec<Package>> {
    let source = |url: &str| {
        if url.starts_with("git+") { Source::new(url) } else { Source::registry(url) }
    };
    let package = |it: &Value| Package::new(&it["name"].text(), it["source"].as_str().map(source));
    Ok(document::toml(text)?["package"].items().map(package).collect())
}

fn npm(text: &str) -> Parsed<Vec<Package>> {
    let file = document::json(text)?;
    let mut packages = Vec::new();
    for (key, entry) in file["packages"].pairs().filter(|(_, entry)| entry["link"] != true) {
        // The other keys are the repository's own folders.
        let Some((_, folder)) = key.rsplit_once("node_modules/") else { continue };
        let name = entry["name"].as_str().unwrap_or(folder);
        let licence = &entry["license"];
        let choices = licence.items().chain([licence]);
        let choices: Vec<&str> =
            choices.filter_map(|it| it.as_str().or(it["type"].as_str())).collect();
        packages.push(Package {
            mark: key.to_owned(),
            has_script: entry["hasInstallScript"] == true,
            licence: (!choices.is_empty()).then(|| choices.join(" OR ")),
            ..Package::new(name, resolved(name, &entry["resolved"].text()))
        });
    }
    // The first version of the format is a tree, which the second keeps for old clients.
    let mut tables = Vec::from_iter(file.get("packages").is_none().then_some(&file));
    while let Some(table) = tables.pop() {
        for (key, entry) in table["dependencies"].pairs() {
            let version = entry["version"].text();
            let name = dependency("", key, &version).name;
            let source = resolved(&name, entry["resolved"].as_str().unwrap_or(&version));
            packages.push(Package::new(&name, source));
            tables.push(entry);
        }
    }
    Ok(packages)
}

/// A registry keeps a package's archives under the package's name. Any other URL, even one of
/// another package in the same registry, is a source of its own.
fn resolved(name: &str, url: &str) -> Option<Source> {
    let Origin::Remote(url) = dependency("", name, url).origin else { return None };
    let plain = url.replace("%2f", "/").replace("%2F", "/");
    let is_registry = url.starts_with("http") && !plain.contains("/../");
    let archives = plain.split_once(&format!("/{name}/-/"));
    let archives = archives.or_else(|| plain.split_once(&format!("/download/{name}/")));
    Some(match archives.filter(|_| is_registry) {
        Some((registry, _)) => Source::registry(registry),
        None => Source::new(&url),
    })
}

fn pnpm(text: &str) -> Parsed<Vec<Package>> {
    let mut packages = Vec::new();
    for file in document::yaml(text)? {
        for (key, entry) in file["packages"].pairs() {
            // Keys were once `/name/version`, then `/name@version`, and are now `name@version`.
            let id = key.trim_start_matches('/');
            let by_slash = id.rsplit_once('/').filter(|(name, version)| {
                version.starts_with(|c: char| c.is_ascii_digit())
                    && version.split('@').next().is_some_and(|it| it.contains('.'))
                    && split_name(name).is_none()
            });
            let name = by_slash.or(split_name(id)).map_or(id, |(name, _)| name);
            let name = entry["name"].as_str().unwrap_or(name);
            let resolution = &entry["resolution"];
            let archive = resolved(name, &resolution["tarball"].text());
            let sources = archive.into_iter().chain(resolution["repo"].as_str().map(Source::new));
            packages.push(Package {
                mark: key.to_owned(),
                has_script: entry["requiresBuild"] == true,
                // pnpm leaves the usual registry out.
                ..Package::new(name, sources.map(|it| Source { may_be_usual: false, ..it }))
            });
        }
    }
    Ok(packages)
}

fn yarn(text: &str) -> Parsed<Vec<Package>> {
    if !text.lines().any(|line| line.starts_with("__metadata:")) {
        return classic_yarn(text);
    }
    let file = document::yaml(text)?.pop().unwrap_or_default();
    let package = |(_, entry): (&str, &Value)| {
        let (name, place) = split_name(entry["resolution"].as_str()?)?;
        let archive = place
            .split_once("__archiveUrl=")
            .and_then(|(_, url)| resolved(name, &url.replace("%3A", ":").replace("%40", "@")));
        let is_remote = place.contains("://") || place.starts_with("git");
        let source = archive.or_else(|| is_remote.then(|| Source::new(place)));
        Some(Package::new(name, source.map(|it| Source { may_be_usual: false, ..it })))
    };
    Ok(file.pairs().filter_map(package).collect())
}

/// Yarn 1 has a format of its own: a line of `name@range` keys, then indented fields.
fn classic_yarn(text: &str) -> Parsed<Vec<Package>> {
    const MALFORMED: Unreadable = Unreadable("cannot be read as Yarn's lock file");
    let mut packages: Vec<Package> = Vec::new();
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')) {
        if line.starts_with(' ') {
            let package = packages.last_mut().ok_or(MALFORMED)?;
            let mut words = line.split_whitespace().map(|word| word.trim_matches(['"', ':']));
            if words.next() == Some("resolved") {
                package.sources.extend(words.next().and_then(|url| resolved(&package.name, url)));
            }
        } else {
            let keys = line.trim_end().strip_suffix(':').ok_or(MALFORMED)?;
            let key = keys.split(", ").next().unwrap_or(keys).trim_matches('"');
            let (name, wanted) = split_name(key).unwrap_or((key, ""));
            packages.push(Package::new(&dependency("", name, wanted).name, None));
        }
    }
    Ok(packages)
}

/// The lock files of uv, Poetry and PDM.
fn python(text: &str) -> Parsed<Vec<Package>> {
    let package = |entry: &Value| {
        let source = &entry["source"];
        let is_local = source["type"] == "directory" || source["type"] == "file";
        let places = [&source["git"], &source["url"], &entry["git"], &entry["url"]];
        let places = places.into_iter().filter_map(Value::as_str).filter(|_| !is_local);
        let mut sources: Vec<Source> = places.map(Source::new).collect();
        if let Some(registry) = source["registry"].as_str() {
            sources.push(Source::registry(registry));
            // uv downloads from these addresses, whatever the registry would say.
            let archives = entry["wheels"].items().chain([&entry["sdist"]]);
            sources.extend(archives.filter_map(|it| host(it["url"].as_str()?)));
        }
        Package::new(&entry["name"].text(), sources)
    };
    Ok(document::toml(text)?["package"].items().map(package).collect())
}

fn host(url: &str) -> Option<Source> {
    let source = Source::registry(url);
    let (end, _) = source.address.match_indices('/').nth(2)?;
    Some(Source::registry(&source.address[..end]))
}

fn pipenv(text: &str) -> Parsed<Vec<Package>> {
    let file = document::json(text)?;
    let indexes = file["_meta"]["sources"].items().map(|index| {
        Package::new(&index["name"].text(), index["url"].as_str().map(Source::registry))
    });
    let entries = file.pairs().flat_map(|(_, group)| group.pairs()).map(|(name, entry)| {
        let urls = [&entry["git"], &entry["file"]].into_iter().filter_map(Value::as_str);
        Package::new(name, urls.filter(|url| url.contains(':')).map(Source::new))
    });
    Ok(indexes.chain(entries).collect())
}
