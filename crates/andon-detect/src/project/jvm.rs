//! Maven and Gradle builds, through their wrappers where those are committed.

use andon_core::job::BROKER;

use super::{Ecosystem, Plan};
use crate::files::{Folder, extension, is_aside};
use crate::machine::Machine;

pub(super) const MAVEN: Ecosystem = Ecosystem {
    folders: |root| root.holders(|name| name == "pom.xml"),
    plan: maven,
    sources,
    covers_nested: true,
};

pub(super) const GRADLE: Ecosystem = Ecosystem {
    folders: |root| {
        let is_script = |name: &str| {
            matches!(name.trim_end_matches(".kts"), "build.gradle" | "settings.gradle")
        };
        // A project with both builds would run its tests twice.
        root.holders(is_script).into_iter().filter(|folder| !folder.has("pom.xml")).collect()
    },
    plan: gradle,
    sources,
    covers_nested: true,
};

fn maven(folder: &Folder, _: &Machine) -> Plan {
    let has_wrapper = folder.has("mvnw") && folder.has(".mvn/wrapper/maven-wrapper.properties");
    let mvn = if has_wrapper { "./mvnw" } else { "mvn" };
    // Maven 3.9 and Maven 4 each need a switch before they heed Java's proxy properties.
    let options = format!(
        "{} -Daether.connector.http.useSystemProperties=true \
         -Daether.transport.apache.useSystemProperties=true",
        proxy_properties()
    );
    Plan {
        kind: "Maven",
        // Maven fetches its test runner only when tests really run.
        setup: vec![format!("{mvn} --batch-mode test -Dmaven.test.failure.ignore")],
        check: Some(format!("{mvn} --batch-mode test")),
        env: vec![("MAVEN_OPTS", options)],
        programs: vec![if has_wrapper { "java" } else { mvn }],
    }
}

fn gradle(folder: &Folder, _: &Machine) -> Plan {
    let has_wrapper = folder.has("gradlew") && folder.has("gradle/wrapper/gradle-wrapper.jar");
    let gradle = if has_wrapper { "./gradlew" } else { "gradle" };
    Plan {
        kind: "Gradle",
        setup: vec![format!("{gradle} --no-daemon testClasses")],
        check: Some(format!("{gradle} --no-daemon test")),
        env: vec![("GRADLE_OPTS", proxy_properties())],
        programs: vec![if has_wrapper { "java" } else { gradle }],
    }
}

/// Java reads no proxy variables.
fn proxy_properties() -> String {
    let (host, port) = BROKER.split_once(':').unwrap_or_default();
    ["http", "https"]
        .map(|scheme| format!("-D{scheme}.proxyHost={host} -D{scheme}.proxyPort={port}"))
        .join(" ")
}

/// The compiler reads every file of the main source set. Java packages are often named `example`
/// or `demo`, so only what comes before `src/main` can set a file aside.
fn sources<'a>(folder: &Folder<'a>) -> Vec<&'a str> {
    let mut paths: Vec<_> = folder
        .paths()
        .filter(|path| matches!(extension(path), "java" | "kt" | "scala" | "groovy"))
        .filter_map(|path| Some((path.split_once("src/main/")?.0, path)))
        .filter(|(module, _)| !is_aside(module) && !module.contains("buildSrc"))
        .collect();
    paths.sort_by_key(|(module, _)| module.len());
    paths.into_iter().map(|(_, path)| path).collect()
}
