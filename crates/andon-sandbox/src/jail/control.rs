//! The messages between andon and a sandbox's init.
//!
//! andon sends one message: an [`Order`] as a file, the command's input, and the cgroups to
//! join. Init answers with a listening socket from the sandbox's network, and last with a
//! [`Report`].

use std::collections::BTreeMap;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
};
use serde::{Deserialize, Serialize};

const ROOM: usize = rustix::cmsg_space!(ScmRights(8));

#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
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
