//! `pom.xml`, with all its profiles switched on.

use roxmltree::Node;

use super::{Dependency, Manifest, Origin, Workspace};
use crate::document::{self, Parsed, field};

pub fn pom(_: &str, text: &str) -> Parsed<Manifest> {
    let file = document::xml(text)?;
    let project = file.root_element();
    let parent = project.children().find(|node| node.has_tag_name("parent"));
    let of_parent = |name| parent.and_then(|parent| field(parent, name));
    // Other properties may come from any ancestor, so they stay as written, at both ends.
    let expand = |text: Option<&str>| {
        let known = [
            ("${project.artifactId}", field(project, "artifactId")),
            ("${project.parent.artifactId}", of_parent("artifactId")),
            ("${project.groupId}", field(project, "groupId").or(of_parent("groupId"))),
        ];
        known.iter().fold(text.unwrap_or_default().to_owned(), |text, (property, value)| {
            text.replace(property, value.unwrap_or(property))
        })
    };
    let artifact = |node: Node| Dependency {
        qualifier: expand(field(node, "groupId")),
        ..Dependency::new(&expand(field(node, "artifactId")), Origin::Registry)
    };

    let mut manifest = Manifest {
        name: field(project, "artifactId").map(|name| expand(Some(name))),
        qualifier: expand(Some("${project.groupId}")),
        ..Manifest::default()
    };
    for node in project.descendants().filter(Node::is_element) {
        let above = |steps| node.ancestors().nth(steps).map_or("", |node| node.tag_name().name());
        match (above(2), above(1), above(0)) {
            ("project" | "profile", "modules" | "subprojects", "module" | "subproject") => {
                let module = globset::escape(node.text().unwrap_or_default().trim());
                let is_file = module.rsplit_once('.').is_some_and(|(_, end)| end == "xml");
                let members =
                    &mut manifest.workspace.get_or_insert_with(Workspace::default).members;
                members.push(if is_file { module } else { format!("{module}/pom.xml") });
            }
            // A managed version alone is no dependency. An imported list of them is.
            ("dependencyManagement", _, "dependency") if field(node, "scope") != Some("import") => {
            }
            (_, "project", "parent")
            | (_, "dependencies", "dependency")
            | (_, "plugins", "plugin")
            | (_, "extensions", "extension")
            | (_, "artifactItems", "artifactItem")
            | (_, "annotationProcessorPaths", _)
                if field(node, "artifactId").is_some() =>
            {
                manifest.dependencies.push(artifact(node));
            }
            (_, "repositories", "repository") | (_, "pluginRepositories", "pluginRepository") => {
                manifest.registries.extend(field(node, "url").map(str::to_owned));
            }
            _ => {}
        }
    }
    Ok(manifest)
}

/// A group that is a property may be any.
pub fn same_group(wanted: &str, group: &str) -> bool {
    wanted == group || wanted.contains("${") || group.contains("${")
}
