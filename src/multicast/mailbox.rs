//! Passes descriptors between the ranks of one host, over Unix sockets.
//!
//! The kernel queues a connection and its message before anyone accepts it. So ranks send, vote, and only
//! then receive, and nobody ever waits for a descriptor that is not coming.

use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use bytemuck::{cast_slice, cast_slice_mut};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags,
    SendAncillaryBuffer, SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};
use rustix::process::geteuid;
use rustix::rand::{GetRandomFlags, getrandom};

use super::vote::MAX_RANKS;
use crate::error::{Error, Result, ensure, error};

/// A socket's name, which any process can list, and a secret that only the ranks are told.
pub type Address = [u64; 2];

/// A listening socket in the abstract namespace. It has no file, so even a killed process leaves nothing
/// behind.
pub struct Mailbox {
    socket: OwnedFd,
    pub address: Address,
}

impl Mailbox {
    pub fn open() -> Result<Self> {
        let address = [random()?, random()?];
        let socket = new_socket(SocketFlags::NONBLOCK)?;
        net::bind(&socket, &socket_name(address)?).map_err(failed("bind"))?;
        net::listen(&socket, MAX_RANKS as i32).map_err(failed("listen"))?;
        Ok(Self { socket, address })
    }

    /// The next descriptor that is waiting, with its sender's rank. A connection from another user, or
    /// one without the secret, is closed.
    pub fn receive(&self, deadline: Instant) -> Result<Option<(u64, OwnedFd)>> {
        loop {
            let connection = match net::accept_with(&self.socket, SocketFlags::CLOEXEC) {
                Err(Errno::AGAIN) => return Ok(None),
                accepted => accepted.map_err(failed("accept"))?,
            };
            if is_same_user(&connection)?
                && let Some(letter) = self.read(&connection)?
            {
                return Ok(Some(letter));
            }
            ensure!(
                Instant::now() < deadline,
                Unavailable,
                "timed out turning away connections from strangers"
            );
        }
    }

    fn read(&self, connection: &OwnedFd) -> Result<Option<(u64, OwnedFd)>> {
        let mut words = [0_u64; 2];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
        let read =
            net::recvmsg(connection, &mut [IoSliceMut::new(cast_slice_mut(&mut words))], &mut control, flags);
        let [secret, sender] = words;
        let Some(message) = read.ok().filter(|_| secret == self.address[1]) else { return Ok(None) };
        ensure!(
            !message.flags.contains(ReturnFlags::CTRUNC),
            Unavailable,
            "the kernel dropped the descriptor from rank {sender}; check the limit on open files"
        );
        Ok(control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut descriptors) => Some((sender, descriptors.next()?)),
            _ => None,
        }))
    }
}

/// Leaves `descriptor` in another rank's mailbox. Waits only while that mailbox is full.
pub fn send(descriptor: BorrowedFd<'_>, sender: u32, to: Address, deadline: Instant) -> Result<()> {
    let (socket, name) = (new_socket(SocketFlags::empty())?, socket_name(to)?);
    retry_on_intr(|| {
        // To the kernel, a timeout of zero means waiting forever.
        let left = deadline.saturating_duration_since(Instant::now()).max(Duration::from_millis(1));
        set_socket_timeout(&socket, Timeout::Send, Some(left))?;
        net::connect(&socket, &name)
    })
    .map_err(|errno| match errno {
        Errno::AGAIN => failed("connect")(Errno::TIMEDOUT),
        Errno::CONNREFUSED => {
            error!(Unavailable, "its socket is not there: it has ended, or is not in this network namespace")
        }
        _ => failed("connect")(errno),
    })?;
    ensure!(is_same_user(&socket)?, Unavailable, "its socket belongs to another user");

    let (words, descriptors) = ([to[1], sender.into()], [descriptor]);
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
    net::sendmsg(&socket, &[IoSlice::new(cast_slice(&words))], &mut control, flags)
        .map_err(failed("sendmsg"))?;
    Ok(())
}

pub fn random() -> Result<u64> {
    let mut bytes = [0; 8];
    retry_on_intr(|| getrandom(&mut bytes, GetRandomFlags::empty())).map_err(failed("getrandom"))?;
    Ok(u64::from_ne_bytes(bytes))
}

fn new_socket(flags: SocketFlags) -> Result<OwnedFd> {
    net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags | SocketFlags::CLOEXEC, None)
        .map_err(failed("socket"))
}

fn socket_name(address: Address) -> Result<SocketAddrUnix> {
    SocketAddrUnix::new_abstract_name(format!("devreg-{:016x}", address[0]).as_bytes())
        .map_err(failed("naming"))
}

/// Calls libc directly, because rustix's credentials type cannot hold the pid 0 that a peer in another PID
/// namespace has.
#[allow(unsafe_code)]
fn is_same_user(socket: &OwnedFd) -> Result<bool> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    // SAFETY: `peer` has `size` writable bytes, and any value is valid in them.
    let result = unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            (&raw mut peer).cast(),
            &mut size,
        )
    };
    ensure!(result == 0, Unavailable, "getsockopt failed: {}", std::io::Error::last_os_error());
    Ok(peer.uid == geteuid().as_raw())
}

fn failed(call: &str) -> impl FnOnce(Errno) -> Error {
    move |errno| error!(Unavailable, "{call} failed: {errno}")
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write, pipe};
    use std::os::fd::AsFd;

    use rustix::io::{FdFlags, fcntl_getfd};

    use super::*;

    fn soon() -> Instant {
        Instant::now() + Duration::from_secs(60)
    }

    #[test]
    fn a_descriptor_gets_past_strangers_and_does_not_survive_exec() {
        let mailbox = Mailbox::open().unwrap();
        let (mut reader, writer) = pipe().unwrap();
        let silent = new_socket(SocketFlags::empty()).unwrap();
        net::connect(&silent, &socket_name(mailbox.address).unwrap()).unwrap();
        send(reader.as_fd(), 1, [mailbox.address[0], !mailbox.address[1]], soon()).unwrap();
        send(writer.as_fd(), 2, mailbox.address, soon()).unwrap();
        drop(writer);

        let (sender, received) = mailbox.receive(soon()).unwrap().unwrap();
        assert_eq!((sender, fcntl_getfd(&received).unwrap()), (2, FdFlags::CLOEXEC));
        assert!(mailbox.receive(soon()).unwrap().is_none());
        std::fs::File::from(received).write_all(b"hello").unwrap();
        let mut text = [0; 5];
        reader.read_exact(&mut text).unwrap();
        assert_eq!(&text, b"hello");
    }

    #[test]
    fn a_full_mailbox_holds_neither_side_past_the_deadline() {
        let mailbox = Mailbox::open().unwrap();
        net::listen(&mailbox.socket, 0).unwrap();
        let (reader, _writer) = pipe().unwrap();
        send(reader.as_fd(), 0, [mailbox.address[0], !mailbox.address[1]], soon()).unwrap();

        let refused = send(reader.as_fd(), 0, mailbox.address, Instant::now()).unwrap_err();
        assert!(refused.message().contains("timed out"), "{refused}");
        let flooded = mailbox.receive(Instant::now()).unwrap_err();
        assert!(flooded.message().contains("timed out"), "{flooded}");
    }
}
