//! .NET solutions, project files and the `Directory.*` files that projects inherit.

use andon_core::paths::file_name;

use super::{Dependency, Format, Manifest, Origin, Role, Workspace};
use crate::document::{self, Parsed, Unreadable};

pub fn project(path: &str, text: &str) -> Parsed<Manifest> {
    Ok(Manifest { name: Some(stem(path).to_owned()), ..defaults(path, text)? })
}

pub fn defaults(path: &str, text: &str) -> Parsed<Manifest> {
    let file = document::xml(text)?;
    let mut manifest = Manifest::default();
    for node in file.descendants() {
        let element = node.tag_name().name();
        if matches!(element, "RestoreSources" | "RestoreAdditionalProjectSources") {
            let sources = list(node.text()).filter(|source| !source.starts_with("$("));
            manifest.registries.extend(sources.map(str::to_owned));
        }
        for item in list(node.attribute("Include").or(node.attribute("Project"))) {
            let place = item.replace('\\', "/").replace("$(MSBuildThisFileDirectory)", "./");
            manifest.dependencies.extend(match element {
                "PackageReference" | "GlobalPackageReference" => {
                    Some(Dependency::new(item, Origin::Registry))
                }
                // Where a property leads cannot be told without MSBuild, but the file's name can.
                "ProjectReference" if place.contains("$(") => {
                    Some(Dependency::new(stem(&place), Origin::Sibling))
                }
                "ProjectReference" => {
                    Some(Dependency::new(stem(&place), Origin::path(path, &place)))
                }
                // A linked file ties the project to the one that holds the file.
                _ if place.contains("../") && !place.contains("$(") => {
                    Some(Dependency::new(file_name(&place), Origin::path(path, &place)))
                }
                _ => None,
            });
        }
    }
    Ok(manifest)
}

/// Reads the lines `Project("{KIND}") = "Name", "path", "{ID}"`.
pub fn solution(_: &str, text: &str) -> Parsed<Manifest> {
    if !text.contains("Solution File") {
        return Err(Unreadable("cannot be read as a solution"));
    }
    let projects = text.lines().filter(|line| line.trim_start().starts_with("Project("));
    Ok(listing(projects.filter_map(|line| line.split('"').nth(5))))
}

pub fn xml_solution(_: &str, text: &str) -> Parsed<Manifest> {
    let file = document::xml(text)?;
    let projects = file.descendants().filter(|node| node.has_tag_name("Project"));
    Ok(listing(projects.filter_map(|node| node.attribute("Path"))))
}

fn listing<'a>(paths: impl Iterator<Item = &'a str>) -> Manifest {
    let members = paths
        .map(|path| path.replace('\\', "/"))
        .filter(|path| Format::of(path).is_some_and(|format| format.role == Role::Project))
        .map(|path| globset::escape(&path))
        .collect();
    Manifest { workspace: Some(Workspace { members, excluded: Vec::new() }), ..Manifest::default() }
}

fn list(text: Option<&str>) -> impl Iterator<Item = &str> {
    text.unwrap_or_default().split(';').map(str::trim).filter(|item| !item.is_empty())
}

/// The name of a project file without its ending, and without a property before it.
fn stem(path: &str) -> &str {
    let name = path.rsplit(['/', ')']).next().unwrap_or(path);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}
