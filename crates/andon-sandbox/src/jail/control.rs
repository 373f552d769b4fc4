//! The messages between andon and a sandbox's init.
//!
//! andon sends one message: an [`Order`] as a file, the command's input, the files to
//! copy and the cgroups to join. Init answers with a listening socket from the sandbox's network, and last with a
//! [`Report`].

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Seek, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use anyhow::Result;
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
};
use serde::{Deserialize, Serialize};

use super::Jail;
use super::cgroup::Cgroups;

/// The small files of this machine that every job gets a copy of.
const COPIED: [&str; 6] = [
    "/etc/ld.so.cache",
    "/etc/os-release",
    "/etc/protocols",
    "/etc/services",
    "/etc/ssl/cert.pem",
    "/etc/ssl/openssl.cnf",
];
const ROOM: usize = rustix::cmsg_space!(ScmRights(32));

#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Where the copies go.
    pub copies: Vec<String>,
    pub processes: u64,
    pub file_size: u64,
}

/// Sent once nothing but init is left alive.
#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    pub code: i32,
    pub too_many_processes: bool,
}

pub(super) fn pair() -> io::Result<(OwnedFd, OwnedFd)> {
    let (family, kind) = (AddressFamily::UNIX, SocketType::SEQPACKET);
    Ok(rustix::net::socketpair(family, kind, SocketFlags::CLOEXEC, None)?)
}

pub(super) fn send_order(socket: &OwnedFd, jail: &Jail<'_>, cgroups: &Cgroups) -> Result<()> {
    let opened =
        COPIED.iter().filter_map(|path| Some(((*path).to_owned(), File::open(path).ok()?)));
    let (copies, originals): (Vec<String>, Vec<File>) = opened.unzip();
    let order = Order {
        argv: jail.argv.clone(),
        env: jail.env.clone(),
        copies,
        processes: jail.limits.processes,
        file_size: jail.limits.disk.0.saturating_add(1),
    };
    let order = in_memory(&serde_json::to_vec(&order)?)?;
    let input = match jail.stdin {
        Some(text) => in_memory(text.as_bytes())?,
        None => io::stdin().as_fd().try_clone_to_owned()?.into(),
    };
    let files = [&order, &input].into_iter().chain(&originals).chain(&cgroups.doors);
    match send(socket, b"order", &files.map(AsFd::as_fd).collect::<Vec<_>>()) {
        // bubblewrap has gone, and what it printed will say why.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        sent => Ok(sent?),
    }
}

/// A file that nobody can change or grow.
fn in_memory(content: &[u8]) -> io::Result<File> {
    let mut file =
        File::from(memfd_create("andon", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?);
    file.write_all(content)?;
    file.rewind()?;
    fcntl_add_seals(&file, SealFlags::WRITE | SealFlags::GROW | SealFlags::SEAL)?;
    Ok(file)
}

pub(super) fn send(socket: impl AsFd, bytes: &[u8], files: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut room = [MaybeUninit::uninit(); ROOM];
    let mut attached = SendAncillaryBuffer::new(&mut room);
    if !files.is_empty() {
        attached.push(SendAncillaryMessage::ScmRights(files));
    }
    rustix::net::sendmsg(socket, &[IoSlice::new(bytes)], &mut attached, SendFlags::NOSIGNAL)?;
    Ok(())
}

/// The next message. No bytes means that the other side has gone.
pub(super) fn receive(socket: impl AsFd) -> io::Result<(Vec<u8>, Vec<OwnedFd>)> {
    let (mut bytes, mut room) = ([0; 256], [MaybeUninit::uninit(); ROOM]);
    let mut attached = RecvAncillaryBuffer::new(&mut room);
    let into = &mut [IoSliceMut::new(&mut bytes)];
    let length = rustix::net::recvmsg(socket, into, &mut attached, RecvFlags::CMSG_CLOEXEC)?.bytes;
    let files = attached.drain().flat_map(|message| match message {
        RecvAncillaryMessage::ScmRights(files) => files.collect(),
        _ => Vec::new(),
    });
    Ok((bytes[..length].to_vec(), files.collect()))
}
