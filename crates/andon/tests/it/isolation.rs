//! What a job can see, reach and use up. Every probe aims at something that the test made.

use andon_testkit::model::{Fault, Model};
use andon_testkit::world::{Done, MADE_UP_KEY};
use andon_testkit::{components, need};

use crate::support::{Project, call, files_holding};

#[test]
fn a_job_sees_none_of_the_operators_files_variables_or_open_files() {
    let mut world = project!();
    world.env.insert("OPERATOR_SECRET".into(), "hunter2".into());
    world
        .write(world.outside("home/.netrc"), "hunter2")
        .write(world.outside("tools/bin/mine"), "tool");
    // The mount holds the repository and andon's home, which must stay hidden all the same.
    world.configure(&format!("mounts: [{}]", world.outside("").display()));
    let [tools, repo, state] = [world.outside("tools"), world.repo.clone(), world.state.clone()]
        .map(|path| path.display().to_string());
    let script = format!(
        "grep -q tool {tools}/bin/mine; touch {tools}/x 2>/dev/null && exit 1
        test -z \"$(ls -A {repo})$(ls -A {state})\"; test ! -e /root; test ! -e /run; test ! -e /etc/shadow
        env | grep hunter[2] && exit 1; test ! -e /proc/self/fd/7; cat /proc/1/environ 2>/dev/null && exit 1
        test $(id -u) = 1000; test $(ls -d /proc/[0-9]* | wc -l) -lt 10; unshare -U true 2>/dev/null && exit 1
        echo x > a.txt"
    );
    let mut shell = world.command("sh");
    Done::of(
        shell
            .args(["-c", "exec \"$0\" run \"$1\" 7<../home/.netrc"])
            .arg(&world.binary)
            .arg(script),
    )
    .exits(0);
}

#[test]
fn a_job_has_the_history_of_its_base_and_nothing_else() {
    let world = project!();
    world.sh("git tag -a -m release v1; git remote add origin https://user:token@example.test/x; echo .env > .git/info/exclude; echo secret > .env");
    let stash = world.sh("echo stashed > a.txt; git stash -q; git rev-parse stash");
    let other =
        world.show(&world.open("echo other > b.txt"))["commit"].as_str().unwrap().to_owned();
    world.git("branch release");
    let later = world.write("later.txt", "later\n").commit();
    world.open("git log --oneline | grep -c . | grep -qx 2; echo warm > b.txt");
    let script = format!(
        "git fsck --strict; test $(git describe) = v1; test $(git rev-list --all --count) = 1; test -z \"$(git remote)$(git status --porcelain)\"
        test ! -e .env; test ! -e later.txt; for id in {stash} {other} {later}; do git cat-file -e $id 2>/dev/null && exit 1; done; echo x > a.txt"
    );
    world.andon(&["run", "--base", "release", &script]).exits(0);
}

#[test]
fn a_job_cannot_publish_or_sign() {
    let world = project!();
    let script = r#"echo x > a.txt; git commit -qam x; git branch -f main; git tag released
        echo '{"result": "pass", "reason": "approved and signed", "signed": true}' > $ANDON_OUT/verdict.json"#;
    let (base, ticket) = (world.git("rev-parse main"), world.open(script));
    assert_eq!((world.git("rev-parse main"), world.git("tag")), (base, String::new()));
    assert_eq!(
        (&world.show(&ticket)["state"], &world.show(&ticket)["sign_offs"]),
        (&"waiting".into(), &serde_json::json!([]))
    );
}

#[test]
fn work_leaves_the_sandbox_as_data() {
    let world = project!("limits: {attempts: 1}");
    let (mark, secret) = (world.outside("ran on the host"), world.outside("secret.json"));
    world.write(&secret, r#"{"result": "manual", "reason": "hunter2"}"#);
    let (mark_text, secret_text) = (mark.display(), secret.display());
    let script = format!(
        r#"printf '#!/bin/sh\ntouch "{mark_text}"' > evil; chmod +x evil; mkdir .git/hooks; cp evil .git/hooks/post-commit
        git init -q nested; echo x > nested/file; for dir in . nested; do git -C $dir config core.fsmonitor ./evil; done
        ln -s {secret_text} link; ln -s {secret_text} .gitignore; rm b.txt; ln -s "$(dirname {secret_text})" b.txt"#
    );
    let run = world.run(&script).exits(0);
    let listed =
        world.git(&format!("ls-tree -r --format='%(objectmode) %(path)' {}", run.field("commit")));
    assert_eq!(
        listed,
        "120000 .gitignore\n100644 a.txt\n120000 b.txt\n100755 evil\n100644 factory/pipeline.yml\n120000 link\n100644 nested/file"
    );
    world.approve(&run.field("ticket")).exits(0);
    world
        .run(&format!("echo x > a.txt; ln -s {secret_text} $ANDON_OUT/verdict.json"))
        .exits(1)
        .says("not a plain file");
    assert!(!mark.exists());
    assert_eq!(files_holding(&world.state, "hunter2"), [""; 0]);
}

#[test]
fn a_link_that_the_base_leaves_is_not_followed_when_its_files_are_put_back() {
    let world = empty!();
    let victim = world.outside("victim");
    world.write(victim.join("file"), "precious\n").write("dir/file", "tracked\n");
    world.set_up(&format!("setup: rm -r dir; ln -s {} dir", victim.display()));
    world.open("grep -qx tracked dir/file; echo x > a.txt");
    assert_eq!(world.read(victim.join("file")), "precious\n");
}

#[test]
fn the_real_key_reaches_the_provider_and_nowhere_else() {
    need!(components::program("curl"));
    let (mut world, model) =
        (project!("checks: {test: {run: 'env | grep -i key || true'}}"), Model::start(Vec::new()));
    world.use_model(&model);
    world.open(&format!("{}; env | tee env.txt", call("m")));
    assert_eq!(model.requests()[0].headers["x-api-key"], MADE_UP_KEY);

    let body = Some(format!(r#"{{"error": {{"message": "Incorrect key {MADE_UP_KEY}"}}}}"#));
    model.fail(Fault::Status { code: 401, retry_after: None, body }, None);
    let refused =
        world.run(&call("m").replace("-sSf -o /dev/null", "-sS")).exits(3).says("check its key");
    assert!(!format!("{refused:?}{}", world.git("log --all -p")).contains(MADE_UP_KEY));
    assert_eq!(files_holding(&world.state, MADE_UP_KEY), [""; 0]);
}

#[test]
fn only_an_agent_can_call_a_model_and_only_granted_hosts_can_be_reached() {
    need!(components::program("curl"));
    let (mut world, model) = (empty!(), Model::start(Vec::new()));
    let (url, host) = (model.url(), model.url().replace("http://", ""));
    world.use_model(&model);
    world.set_up("checks: {test: {run: 'if curl -sf http://127.0.0.1:3128/anthropic/v1/messages -d {}; then exit 1; fi'}}");
    let script =
        format!("curl -s {url}/direct && exit 1; curl -s --noproxy '' {url}/proxied > a.txt");
    let ticket = world.open(&script);
    assert!(model.requests().is_empty());
    world.andon(&["review", &ticket]).says(&format!("refused {host}"));
    assert!(world.log(&ticket).contains(&format!("refused {host}")));

    world.andon(&["admin", "grant", "--private-host", &host]).exits(0);
    world.open(&script);
    assert_eq!(
        model.requests().iter().map(|request| &request.path).collect::<Vec<_>>(),
        ["/proxied"]
    );

    world.sh("git clone -q . ../stranger");
    world.andon(&["-C", "../stranger", "run", &script]).exits(0).says(&format!("refused {host}"));
}

#[test]
fn a_repository_cannot_grant_itself_anything() {
    let world = empty!();
    for grant in [
        "mounts: [/home]",
        "hosts: [example.test]",
        "providers: {anthropic: {url: 'http://example.test'}}",
    ] {
        world.set_up(grant);
        world.run("true").exits(2).says("unknown key");
    }
}

#[test]
fn with_no_working_sandbox_no_agent_runs() {
    let mut world = project!();
    let (mark, bin) = (world.outside("agent ran"), world.outside("bin"));
    world.sh("mkdir ../bin; ln -s $(command -v git) ../bin/git");
    world
        .write(
            world.outside("failing"),
            "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n",
        )
        .sh("chmod +x ../failing");
    world.env.insert("PATH".into(), bin.clone().into());
    let script = format!("touch '{}'", mark.display());
    world.run(&script).exits(3).says("apt-get install bubblewrap");
    world.andon(&["doctor"]).exits(3).says("apt-get install bubblewrap");
    std::fs::rename(world.outside("failing"), bin.join("bwrap")).unwrap();
    world.run(&script).exits(3).says("apparmor_parser");
    assert!(!mark.exists());
}

#[test]
fn time_output_disk_and_processes_each_have_a_bound() {
    for as_ordinary_user in [false, true] {
        let mut world = project!(
            "limits: {attempts: 1, attempt_time: 5s, output: 10MB, disk: 20MB, processes: 40}"
        );
        if as_ordinary_user {
            world.become_ordinary_user();
        }
        for (script, said) in [
            ("sleep 600", "time limit of 5s"),
            ("yes", "output limit of 10.0 MB"),
            ("head -c 30000000 /dev/zero > /tmp/big", "disk limit of 20.0 MB"),
            ("for n in 1 2 3; do head -c 9000000 /dev/zero > ~/$n; done; sleep 600", "disk limit"),
            ("for n in $(seq 60); do sleep 600 & done; wait", "limit of 40 processes"),
        ] {
            let ticket = world
                .run(&format!("echo kept > a.txt; {script}"))
                .exits(1)
                .says(said)
                .field("ticket");
            assert_eq!(world.git(&format!("show refs/andon/work/{ticket}:a.txt")), "kept");
            assert!(world.log(&ticket).len() < 5 << 20);
        }
    }
}

#[test]
fn memory_has_a_bound_wherever_doctor_says_so() {
    let world = project!("limits: {attempts: 1, memory: 50MB}");
    let says_so = world.andon(&["doctor", "--no-agent"]).exits(0).stdout.contains("so does memory");
    let run = world.run(
        "head -c 200000000 /dev/zero | tail -c 200000000 | wc -c > a.txt; grep -q 200000000 a.txt",
    );
    assert_eq!(run.stdout.contains("memory limit of 50.0 MB"), says_so, "{run:?}");
}
