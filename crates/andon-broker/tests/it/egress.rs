//! The proxy's grants, with servers on loopback standing in for hosts.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, mpsc};

use andon_broker::{Ask, Policy, Reach};
use andon_core::host::Host;
use andon_testkit::model::Model;

use crate::wire::{Answer, Canned, PATIENCE, Peer};
use crate::world::{Job, env};

fn grant(host: impl std::fmt::Display) -> BTreeSet<Host> {
    [host.to_string().parse().unwrap()].into()
}

fn private(host: impl std::fmt::Display) -> Policy {
    Policy { private_hosts: grant(host), ..Policy::default() }
}

fn tunnel(job: &Job, host: impl std::fmt::Display) -> (Answer, Peer) {
    let mut peer = job.connect();
    (peer.send(&format!("CONNECT {host} HTTP/1.1\r\n\r\n")).answer(), peer)
}

fn get(job: &Job, url: &str) -> Answer {
    job.connect().send(&format!("GET {url} HTTP/1.1\r\n\r\n")).answer()
}

#[test]
fn without_grants_every_host_is_refused_and_logged_once() {
    let site = Canned::start("200 OK", "", "");
    let job = Job::start(Policy::default());
    let answer = get(&job, &site.url());
    assert_eq!(answer.status, 403);
    let why = format!("andon: refused {}: the operator has not granted this host\n", site.address);
    assert_eq!(answer.body, why);
    assert_eq!(tunnel(&job, site.address).0.status, 403);
    assert_eq!(tunnel(&job, "Nowhere.invalid:443").0.status, 403);
    assert_eq!(get(&job, "http://nowhere.invalid/").status, 403);
    let hosts = [site.address.to_string(), "nowhere.invalid".into()];
    assert_eq!(job.refused(), hosts);
    assert_eq!(job.session.finish().refused_hosts, hosts.map(|host| host.parse().unwrap()));
    assert_eq!(site.request(), None);
}

#[test]
fn a_public_grant_does_not_reach_a_private_address() {
    let site = Canned::start("200 OK", "", "");
    let host = format!("localhost:{}", site.address.port());
    let job = Job::start(Policy { hosts: grant(&host), ..Policy::default() });
    assert!(tunnel(&job, &host).0.body.contains("`private_hosts`"));
    assert_eq!(tunnel(&Job::start(private(&host)), &host).0.status, 200);
}

#[test]
fn a_grant_covers_its_own_port_only() {
    let [granted, other] = [(); 2].map(|()| Canned::start("200 OK", "", ""));
    assert_eq!(get(&Job::start(private(granted.address)), &other.url()).status, 403);
}

#[test]
fn plain_http_goes_out_under_the_checked_name_without_the_hops_headers() {
    let site = Canned::start("201 Created", "x-site: 1\r\nkeep-alive: timeout=5\r\n", "made");
    let job = Job::start(private(site.address));
    let headers = "proxy-authorization: hop\r\nconnection: x-hop\r\nx-hop: 1\r\nx-job: 1\r\n";
    let answer = job.connect().post(&format!("{}/a?b", site.url()), headers, "data").answer();
    assert_eq!((answer.status, &*answer.body), (201, "made"));
    assert!(answer.head.contains("x-site") && !answer.head.contains("keep-alive"));
    let request = site.request().unwrap();
    assert!(request.starts_with("POST /a?b HTTP/1.1") && request.ends_with("data"), "{request}");
    assert!(request.contains(&format!("host: {}\r\n", site.address)), "{request}");
    assert!(request.contains("x-job") && !request.contains("hop"), "{request}");
}

#[test]
fn a_tunnel_carries_bytes_both_ways_until_the_session_is_dropped() {
    let site = Canned::start("200 OK", "", "");
    let job = Job::start(private(site.address));
    let (_, mut peer) = tunnel(&job, site.address);
    assert_eq!(peer.send("GET / HTTP/1.1\r\n\r\n").answer().status, 200);
    assert_eq!(peer.send("ping\n").line(), "ping\n");
    drop(job);
    assert_eq!(peer.line(), "");
}

#[test]
fn each_host_is_asked_about_once_and_the_answer_holds() {
    let [yes, no] = [(); 2].map(|()| Model::start(Vec::new()));
    let asked = Arc::new(Mutex::new(Vec::new()));
    let (notes, welcome) = (asked.clone(), yes.url());
    let ask: Ask = Arc::new(move |host, reach| {
        notes.lock().unwrap().push((format!("http://{host}"), reach));
        format!("http://{host}") == welcome
    });
    let job = Job::start(Policy { ask: Some(ask), ..Policy::default() });
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(get(&job, &yes.url()).status, 404));
            scope.spawn(|| assert_eq!(get(&job, &no.url()).status, 403));
        }
    });
    let mut expected = [(yes.url(), Reach::Private), (no.url(), Reach::Private)];
    expected.sort();
    asked.lock().unwrap().sort();
    assert_eq!(*asked.lock().unwrap(), expected);
    assert_eq!((yes.requests().len(), no.requests().len()), (4, 0));
}

#[test]
fn an_open_question_holds_up_neither_granted_hosts_nor_the_end() {
    let [granted, other] = [(); 2].map(|()| Canned::start("200 OK", "", ""));
    // The person answers only when the test takes their second message.
    let (person, questions) = mpsc::sync_channel(0);
    let ask: Ask = Arc::new(move |_, _| person.send(()).and_then(|()| person.send(())).is_ok());
    let job = Job::start(Policy { ask: Some(ask), ..private(granted.address) });
    let mut waiting = job.connect();
    waiting.send(&format!("GET {} HTTP/1.1\r\n\r\n", other.url()));
    questions.recv_timeout(PATIENCE).unwrap();
    assert_eq!(get(&job, &granted.url()).status, 200);
    job.session.finish();
    assert_eq!(waiting.line(), "");
}

#[test]
fn granted_hosts_are_reached_through_the_company_proxy() {
    let site = Canned::start("200 OK", "", "");
    // This spelling of loopback is not exempt from the proxy, and resolves without DNS.
    let host = format!("127.1:{}", site.address.port());
    let [secure, plain] = [(); 2].map(|()| Canned::start("200 OK", "", ""));
    let secure_url = format!("http://me:pw@{}", secure.address);
    let env = env(&[("HTTPS_PROXY", &secure_url), ("HTTP_PROXY", &plain.url())]);

    let public = Job::under(&env, Policy { hosts: grant(&host), ..Policy::default() });
    assert_eq!(tunnel(&public, &host).0.status, 403);

    let job = Job::under(&env, private(&host));
    assert_eq!(tunnel(&job, &host).1.send("ping\n").line(), "ping\n");
    let request = secure.request().unwrap();
    assert!(request.starts_with(&format!("CONNECT {host} ")), "{request}");
    assert!(request.contains("proxy-authorization: Basic bWU6cHc="), "{request}");
    assert_eq!(get(&job, &format!("http://{host}/a")).status, 200);
    assert!(plain.request().unwrap().starts_with(&format!("GET http://{host}/a ")));
    assert_eq!(site.request(), None);
}

#[test]
fn a_flood_of_refusals_does_not_flood_the_log() {
    let job = Job::start(Policy::default());
    let mut peer = job.connect();
    for number in 0..300 {
        peer.send(&format!("GET http://n{number}.invalid/ HTTP/1.1\r\n\r\n")).answer();
    }
    assert_eq!(job.refused()[255..], ["n255.invalid", "further requests"]);
    assert_eq!(job.session.finish().refused_hosts.len(), 256);
}

#[test]
fn a_connection_past_the_limit_waits_for_a_place_that_a_tunnel_holds() {
    let site = Canned::start("200 OK", "", "");
    let job = Job::start(private(site.address));
    let (_, tunnel) = tunnel(&job, site.address);
    let _idle: Vec<Peer> = (1..128).map(|_| job.connect()).collect();
    let mut late = job.connect();
    late.send("GET http://late.invalid/ HTTP/1.1\r\n\r\n");
    std::thread::sleep(std::time::Duration::from_millis(100));
    assert!(job.refused().is_empty());
    drop(tunnel);
    assert_eq!(late.answer().status, 403);
}
