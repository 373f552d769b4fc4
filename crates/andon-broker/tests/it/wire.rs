//! HTTP by hand, so that a test controls every byte and the moment of hanging up.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

pub const PATIENCE: Duration = Duration::from_secs(20);

pub struct Peer(BufReader<TcpStream>);

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub head: String,
    pub body: String,
    /// Whether the body had a proper end.
    pub whole: bool,
}

impl Peer {
    pub fn connect(address: SocketAddr) -> Self {
        Self::new(TcpStream::connect(address).unwrap())
    }

    fn new(socket: TcpStream) -> Self {
        socket.set_nodelay(true).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(socket))
    }

    pub fn send(&mut self, text: &str) -> &mut Self {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
        self
    }

    pub fn post(&mut self, target: &str, headers: &str, body: &str) -> &mut Self {
        let length = body.len();
        self.send(&format!(
            "POST {target} HTTP/1.1\r\nhost: job\r\n{headers}content-length: {length}\r\n\r\n{body}"
        ))
    }

    /// Empty once the other side has closed.
    pub fn line(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        line
    }

    pub fn head(&mut self) -> String {
        std::iter::repeat_with(|| self.line()).take_while(|line| !line.trim().is_empty()).collect()
    }

    fn take(&mut self, length: usize) -> String {
        let mut bytes = vec![0; length];
        self.0.read_exact(&mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    }

    /// Empty at the proper end of a body, and `None` at a cut.
    pub fn chunk(&mut self) -> Option<String> {
        let length = usize::from_str_radix(self.line().trim(), 16).ok()?;
        let chunk = self.take(length);
        self.line();
        Some(chunk)
    }

    fn sized_body(&mut self, head: &str) -> String {
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        self.take(length.map_or(0, |length| length.parse().unwrap()))
    }

    pub fn answer(&mut self) -> Answer {
        let head = self.head();
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        let (mut body, mut whole) = (self.sized_body(&head), !head.contains("chunked"));
        while !whole && let Some(chunk) = self.chunk() {
            whole = chunk.is_empty();
            body += &chunk;
        }
        Answer { status, head, body, whole }
    }
}

/// A server that gives one fixed answer to its first client, and then echoes.
pub struct Canned {
    pub address: SocketAddr,
    requests: Receiver<String>,
}

impl Canned {
    pub fn start(status: &str, headers: &str, body: &str) -> Self {
        let length = body.len();
        let answer =
            format!("HTTP/1.1 {status}\r\n{headers}content-length: {length}\r\n\r\n{body}");
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let (record, requests) = mpsc::channel();
        thread::spawn(move || {
            let mut peer = Peer::new(listener.accept().unwrap().0);
            let head = peer.head();
            let body = peer.sized_body(&head);
            record.send(head + &body).unwrap();
            peer.send(&answer);
            let Peer(mut socket) = peer;
            let mut back = socket.get_ref().try_clone().unwrap();
            let _ = std::io::copy(&mut socket, &mut back);
        });
        Self { address, requests }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The request, if one has come.
    pub fn request(&self) -> Option<String> {
        self.requests.try_recv().ok()
    }
}
