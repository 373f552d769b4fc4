//! Installations as their installers lay them out, each with its secrets beside it.

use andon_core::config::{Cli, Grant};

use crate::fixture::Disk;

/// The mounts and the `PATH` for one program.
fn install(entries: &[&str], variables: &[&str], program: &str) -> [String; 2] {
    let disk = Disk::with(entries);
    let grant = disk.machine(variables).install_of(program).unwrap();
    [disk.show(grant.mounts), disk.show(grant.path)]
}

fn which(disk: &Disk, variables: &[&str], program: &str) -> String {
    disk.show(disk.machine(variables).which(program))
}

#[test]
fn rustup_comes_without_cargos_credentials() {
    let disk = Disk::with(&[
        "home/.cargo/bin/rustup",
        "home/.cargo/bin/cargo -> rustup",
        "home/.cargo/credentials.toml",
        "home/.rustup/settings.toml",
    ]);
    let machine = disk.machine(&[]);
    let grant = machine.install_of("cargo").unwrap();
    assert_eq!(disk.show(grant.mounts), "home/.cargo/bin home/.rustup");
    assert_eq!(disk.show([&grant.env["RUSTUP_HOME"]]), "home/.rustup");
    assert_eq!(disk.show(machine.toolchain_env().values()), "home/.rustup");
}

#[test]
fn an_npm_program_brings_its_node_and_not_the_npmrc() {
    let entries = [
        "nvm/v22/bin/node",
        "nvm/v22/bin/codex -> ../lib/node_modules/@openai/codex/codex.js",
        "nvm/v22/lib/node_modules/@openai/codex/codex.js: #!/usr/bin/env -S node --no-warnings",
        "nvm/v22/etc/npmrc",
        "run/this-shell -> %/nvm/v22",
    ];
    for path in ["PATH=%/nvm/v22/bin", "PATH=%/run/this-shell/bin"] {
        assert_eq!(install(&entries, &[path], "codex"), ["nvm/v22/bin nvm/v22/lib", "nvm/v22/bin"]);
    }
}

#[test]
fn a_global_package_comes_alone_and_a_local_one_with_its_neighbours() {
    let entries = [
        "npm/bin/claude -> ../lib/node_modules/@a/claude/claude.exe",
        "npm/lib/node_modules/@a/claude/claude.exe",
        "npm/lib/node_modules/@a/private/index.js",
        "tools/node_modules/.bin/claude -> ../claude/claude.exe",
        "tools/node_modules/claude/claude.exe",
        "tools/.npmrc",
    ];
    assert_eq!(
        install(&entries, &["PATH=%/npm/bin"], "claude"),
        ["npm/bin npm/lib/node_modules/@a/claude", "npm/bin"]
    );
    assert_eq!(
        install(&entries, &["PATH=%/tools/node_modules/.bin"], "claude"),
        ["tools/node_modules", "tools/node_modules/.bin"]
    );
}

#[test]
fn a_wrapper_script_brings_the_packages_beside_it() {
    let entries = ["pnpm/gemini: #!/bin/sh", "pnpm/global/5/x.js", "pnpm/store/x", "bin/node"];
    assert_eq!(
        install(&entries, &["PATH=%/pnpm:%/bin"], "gemini"),
        ["bin/node pnpm/gemini pnpm/global", "pnpm bin"]
    );
}

#[test]
fn the_home_folder_and_dot_local_are_never_taken_for_an_installation() {
    let entries = [
        "home/.local/bin/claude -> %/home/.local/share/claude/2.1",
        "home/.local/share/claude/2.1",
        "home/.local/bin/uv",
        "home/.local/lib/notes",
        "home/bin/tool",
        "home/lib/notes",
        "home/linked -> %/opt/script.js",
        "opt/script.js: #!/nowhere",
    ];
    let mounts = |program| install(&entries, &["PATH=%/home/bin:%/home"], program)[0].clone();
    assert_eq!(mounts("claude"), "home/.local/bin/claude home/.local/share/claude/2.1");
    assert_eq!(mounts("uv"), "home/.local/bin/uv");
    assert_eq!(mounts("tool"), "home/bin/tool");
    assert_eq!(mounts("linked"), "opt/script.js");
}

#[test]
fn a_pipx_program_brings_its_environment_and_the_python_under_that() {
    let entries = [
        "home/.local/bin/poetry -> %/pipx/bin/poetry",
        "pipx/bin/poetry: #!%/pipx/bin/python",
        "pipx/bin/python -> %/py/bin/python3",
        "pipx/lib/x",
        "pipx/pyvenv.cfg",
        "pipx/pip.conf",
        "py/bin/python3",
        "py/lib/x",
    ];
    assert_eq!(
        install(&entries, &[], "poetry"),
        ["pipx/bin pipx/lib pipx/pyvenv.cfg py/bin py/lib", "pipx/bin"]
    );
}

#[test]
fn the_users_own_virtual_environment_is_passed_over() {
    let disk = Disk::with(&[
        "shop/.venv/pyvenv.cfg: home = %/py/bin",
        "shop/.venv/bin/python3 -> %/py/bin/python3",
        "shop/.venv/bin/poetry",
        "py/bin/python3",
    ]);
    assert_eq!(which(&disk, &["PATH=%/shop/.venv/bin"], "python3"), "py/bin/python3");
    assert_eq!(which(&disk, &["PATH=%/shop/.venv/bin"], "poetry"), "");
}

#[test]
fn conda_comes_without_its_settings_and_other_environments() {
    let entries = [
        "conda/bin/python3",
        "conda/lib/x",
        "conda/conda-meta/history",
        "conda/.condarc",
        "conda/pkgs/urls.txt",
        "conda/envs/shop/bin/python3",
    ];
    assert_eq!(install(&entries, &["PATH=%/conda/bin"], "python3")[0], "conda/bin conda/lib");
}

#[test]
fn maven_brings_java_home_and_not_its_settings() {
    let entries = [
        "mvn/current -> 3",
        "mvn/3/bin/mvn",
        "mvn/3/boot/x",
        "mvn/3/lib/x",
        "mvn/3/conf/settings.xml",
        "jdk/bin/java",
        "jdk/lib/x",
        "jdk/release",
        "jdk/conf/security/java.security -> %/etc/java-17/security/java.security",
        "etc/java-17/security/java.security",
    ];
    assert_eq!(
        install(&entries, &["PATH=%/mvn/current/bin", "JAVA_HOME=%/jdk"], "mvn"),
        [
            "etc/java-17 jdk/bin jdk/conf jdk/lib jdk/release mvn/3/bin mvn/3/boot mvn/3/lib",
            "mvn/3/bin jdk/bin"
        ]
    );
}

#[test]
fn go_and_dotnet_come_with_their_own_parts() {
    let entries = [
        "go/bin/go",
        "go/pkg/tool/x",
        "go/src/x",
        "home/.dotnet/dotnet",
        "home/.dotnet/host/x",
        "home/.dotnet/corefx/cryptography/key.pfx",
    ];
    assert_eq!(install(&entries, &["PATH=%/go/bin"], "go")[0], "go/bin go/pkg go/src");
    assert_eq!(install(&entries, &[], "dotnet")[0], "home/.dotnet/dotnet home/.dotnet/host");
}

#[test]
fn a_pyenv_shim_stands_for_the_version_that_pyenv_would_pick() {
    let disk = Disk::with(&[
        ".pyenv/shims/python3",
        ".pyenv/version: 3.9.1",
        ".pyenv/versions/3.9.1/bin/python3",
        ".pyenv/versions/3.12.9/bin/python3",
        ".pyenv/versions/3.12.10/bin/python3",
        "shop/.python-version: 3.12\r\n",
        "bin/python3",
    ]);
    for (variable, expected) in [
        ("PWD=%/home", ".pyenv/versions/3.9.1/bin/python3"),
        ("PWD=%/shop/src", ".pyenv/versions/3.12.10/bin/python3"),
        ("PYENV_VERSION=3.12.9", ".pyenv/versions/3.12.9/bin/python3"),
        ("PYENV_VERSION=system", "bin/python3"),
    ] {
        assert_eq!(which(&disk, &["PATH=%/.pyenv/shims:%/bin", variable], "python3"), expected);
    }
}

#[test]
fn shims_of_asdf_mise_and_volta_follow_their_pins() {
    let disk = Disk::with(&[
        "asdf/shims/go",
        "asdf/installs/golang/1.21.0/go/bin/go",
        "asdf/installs/golang/1.24.0/go/bin/go",
        "home/.tool-versions: nodejs 99\ngolang 1.21.0 # for now",
        "mise/shims/node",
        "mise/installs/node/20.1.0/bin/node",
        "mise/installs/node/22.1.0/bin/node",
        "shop/mise.toml: [tools]\nnode = '20'",
        "volta/bin/volta-shim",
        "volta/bin/node -> volta-shim",
        r#"volta/tools/user/platform.json: {"node":{"runtime":"18.0.0"}}"#,
        "volta/tools/image/node/18.0.0/bin/node",
        "volta/tools/image/node/24.0.0/bin/node",
    ]);
    for (variables, program, expected) in [
        (["PATH=%/asdf/shims", "PWD=%"], "go", "asdf/installs/golang/1.21.0/go/bin/go"),
        (["PATH=%/mise/shims", "PWD=%/shop"], "node", "mise/installs/node/20.1.0/bin/node"),
        (["PATH=%/mise/shims", "PWD=%"], "node", "mise/installs/node/22.1.0/bin/node"),
        (["PATH=%/volta/bin", "PWD=%"], "node", "volta/tools/image/node/18.0.0/bin/node"),
    ] {
        assert_eq!(which(&disk, &variables, program), expected);
    }
}

#[test]
fn circles_of_links_and_interpreters_end() {
    let disk = Disk::with(&["bin/a -> b", "bin/b -> a", "bin/c: #!/usr/bin/env c"]);
    let machine = disk.machine(&["PATH=%/bin"]);
    assert_eq!(machine.install_of("a"), None);
    assert_eq!(disk.show(machine.install_of("c").unwrap().mounts), "bin/c");
}

#[test]
fn the_agent_whose_key_is_set_comes_first() {
    let disk = Disk::with(&["bin/claude", "bin/codex"]);
    for (variable, expected) in [
        ("OPENAI_API_KEY=made-up", Some(Cli::Codex)),
        ("OPENAI_API_KEY=", Some(Cli::Claude)),
        ("GEMINI_API_KEY=made-up", Some(Cli::Claude)),
        ("PATH=", None),
    ] {
        assert_eq!(disk.machine(&["PATH=%/bin", variable]).agent(), expected, "{variable}");
    }
}

#[test]
fn mirrors_come_without_their_credentials() {
    let disk = Disk::with(&[
        "etc/pip.conf: [global]\nindex-url = https://overridden.example/simple",
        "home/.config/pip/pip.conf: [global]\r\nindex-url = https://me:SECRET@pip.example/simple\r\n\
         extra-index-url =\r\n  https://a.example:8443/?token=SECRET\r\n  file:///wheels\r\n",
        "home/.config/uv/uv.toml: [[index]]\nurl = 'https://SECRET@uv.example/s'\ndefault = true",
        "home/.npmrc: registry=https://npm.example/\n//npm.example/:_authToken=SECRET\n\
         @acme:registry=https://me:SECRET@scope.example/\n_auth=SECRET",
        "home/.cargo/config.toml: [source.crates-io]\nreplace-with = 'corp'\n\
         [registries.corp]\nindex = 'sparse+https://me:SECRET@cargo.example/i/'\ntoken = 'SECRET'\n\
         [source.other]\nreplace-with = 'vendored'\n[source.vendored]\ndirectory = '/vendor'",
    ]);
    let machine = disk.machine(&["GOPROXY=https://me:SECRET@go.example|direct"]);
    let grant = machine.toolchains(&[]);
    let env: Vec<_> = grant.env.iter().map(|(name, value)| format!("{name}={value}")).collect();
    assert_eq!(
        env,
        [
            "GOPROXY=https://go.example/|direct",
            "PIP_EXTRA_INDEX_URL=https://a.example:8443/",
            "PIP_INDEX_URL=https://pip.example/simple",
            "UV_DEFAULT_INDEX=https://uv.example/s",
        ]
    );
    assert_eq!(
        grant.home_files[".npmrc"],
        "@acme:registry=https://scope.example/\nregistry=https://npm.example/\n"
    );
    assert_eq!(
        grant.home_files[".cargo/config.toml"],
        "[registries.corp]\nindex = \"sparse+https://cargo.example/i/\"\n\n\
         [source.crates-io]\nreplace-with = \"corp\"\n"
    );
    let hosts: Vec<_> = machine.mirrors().iter().map(ToString::to_string).collect();
    assert_eq!(
        hosts.join(" "),
        "a.example:8443 cargo.example go.example npm.example pip.example scope.example uv.example"
    );
    assert!(grant.hosts.is_empty() && grant.private_hosts.is_empty());
}

#[test]
fn an_address_whose_secret_cannot_be_cut_out_is_left_behind() {
    for url in [
        "https://pip.example/a1B2c3D4e5F6g7H8/acme/simple",
        "https://me:12/34@pip.example/simple",
        "https://me:pass/word@pip.example/simple",
        "https://pip.example/${TOKEN}/simple",
    ] {
        let grant = Disk::with(&[]).machine(&[&format!("PIP_INDEX_URL={url}")]).toolchains(&[]);
        assert_eq!(grant, Grant::default(), "{url}");
    }
}
