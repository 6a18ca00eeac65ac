//! Reserves runs of loopback ports, safely among threads and among test processes.
//!
//! A block belongs to whoever has bound its first port for UDP. That leaves the TCP ports to the
//! server, even across its restarts, and the kernel lifts the claim when its owner dies.

use std::net::{Ipv4Addr, SocketAddrV4, UdpSocket};
use std::ops::Range;
use std::os::fd::AsRawFd;

use nix::sys::socket::{self, AddressFamily, SockFlag, SockType, SockaddrIn, sockopt};

use crate::wait_for;

/// Below the range from which Linux picks the ports of outgoing connections.
const POOL: Range<u16> = 20_000..32_000;
const BLOCK_PORTS: u16 = 16;

/// Consecutive free TCP ports, ours until this is dropped.
pub struct Ports {
    range: Range<u16>,
    _claims: Vec<UdpSocket>,
}

impl Ports {
    pub fn reserve(count: usize) -> Self {
        let count = u16::try_from(count).expect("the ports fit the pool");
        wait_for("enough consecutive ports are free", || {
            let block = fastrand::u16(..(POOL.end - POOL.start - count) / BLOCK_PORTS);
            let first = POOL.start + block * BLOCK_PORTS;
            let range = first..first + count;
            let claims = range.clone().step_by(BLOCK_PORTS.into());
            let claims = claims.map(|port| UdpSocket::bind((Ipv4Addr::LOCALHOST, port)).ok());
            let _claims = claims.collect::<Option<_>>()?;
            range.clone().all(|port| probe(port).is_ok()).then_some(Self { range, _claims })
        })
    }

    #[track_caller]
    pub fn get(&self, index: usize) -> u16 {
        self.range.clone().nth(index).expect("that many ports were reserved")
    }
}

/// Binds without listening: a child forked meanwhile by another thread holds a copy of the socket
/// for a moment, and a listening copy would keep the server off the port.
fn probe(port: u16) -> nix::Result<()> {
    let probe =
        socket::socket(AddressFamily::Inet, SockType::Stream, SockFlag::SOCK_CLOEXEC, None)?;
    socket::setsockopt(&probe, sockopt::ReuseAddr, &true)?;
    socket::bind(probe.as_raw_fd(), &SockaddrIn::from(SocketAddrV4::new(Ipv4Addr::LOCALHOST, port)))
}
