//! One side of a manifest, a lock file or a package manager's settings.

use andon_core::paths::file_name;
use andon_core::snapshot::Snapshot;
use anyhow::Result;

use super::locks::{LOCKS, Package};
use super::settings;
use super::source::Source;
use crate::document::{self, Parsed};
use crate::location::parent;
use crate::manifest::{Ecosystem, Format, Manifest, Origin};

#[derive(Default)]
pub struct File {
    pub text: String,
    pub manifest: Manifest,
    pub packages: Vec<Package>,
}

/// The ecosystem of a file that the sensor reads.
pub fn ecosystem(path: &str) -> Option<Ecosystem> {
    let lock = LOCKS.iter().find(|(name, ..)| *name == file_name(path));
    (lock.map(|(_, ecosystem, _)| *ecosystem))
        .or_else(|| Format::of(path).map(|format| format.ecosystem))
        .or_else(|| settings::reader(path).map(|(ecosystem, _)| ecosystem))
}

impl File {
    pub fn read(files: &dyn Snapshot, path: &str) -> Result<Option<Parsed<Self>>> {
        if let Some(ecosystem) = ecosystem(path).filter(|_| settings::needs_manifest(path))
            && files.size(&ecosystem.manifest_at(parent(path)))?.is_none()
        {
            return Ok(None);
        }
        Ok(document::load(files, path)?.map(|text| Self::parse(path, text?)))
    }

    fn parse(path: &str, text: String) -> Parsed<Self> {
        let lock = LOCKS.iter().find(|(name, ..)| *name == file_name(path));
        let parse = Format::of(path).map(|it| it.parse).or(settings::reader(path).map(|it| it.1));
        Ok(Self {
            packages: lock.map(|(.., parse)| parse(&text)).transpose()?.unwrap_or_default(),
            manifest: parse.map(|parse| parse(path, &text)).transpose()?.unwrap_or_default(),
            text,
        })
    }

    /// Each source that the file names, with the package that comes from it, if it names one.
    pub fn sources(&self) -> impl Iterator<Item = (&str, Source)> {
        let direct = self.manifest.mentions().filter_map(|wanted| match &wanted.origin {
            Origin::Remote(url) => Some((wanted.name.as_str(), Source::new(url))),
            _ => None,
        });
        let registries = self.manifest.registries.iter().map(|url| ("", Source::new(url)));
        let locked = self.packages.iter().flat_map(|package| {
            package.sources.iter().map(|source| (package.name.as_str(), source.clone()))
        });
        direct.chain(registries).chain(locked)
    }
}
