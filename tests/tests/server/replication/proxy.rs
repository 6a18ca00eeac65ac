//! A TCP proxy on loopback between a primary and its replicas, with a port for each shard.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};

use ruvio_tests::{Ports, eventually};

/// How much of each direction of a connection is kept for [`Proxy::has_carried`].
const RECORDED_BYTES: usize = 64 << 10;

pub(super) struct Proxy {
    valve: Arc<Valve>,
    acceptors: Vec<JoinHandle<()>>,
    ports: Ports,
}

#[derive(Default)]
struct Valve {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// How many more bytes may go to the replicas, if there is a limit.
    allowance: Option<usize>,
    /// A bit for each shard whose port takes no connection.
    closed: u64,
    is_over: bool,
    /// Tells a stalled connection that it has been cut.
    cuts: usize,
    connections: usize,
    links: Vec<Link>,
    keeps_primary_ends: bool,
    recordings: Vec<Vec<u8>>,
}

struct Link {
    shard: usize,
    primary: TcpStream,
    replica: TcpStream,
}

impl Drop for Link {
    fn drop(&mut self) {
        self.primary.shutdown(Shutdown::Both).ok();
        self.replica.shutdown(Shutdown::Both).ok();
    }
}

impl Proxy {
    pub(super) fn start(target: u16, shards: usize) -> Self {
        let (valve, ports) = (Arc::<Valve>::default(), Ports::reserve(shards));
        let acceptors = (0..shards).zip(target..).map(|(shard, target)| {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, ports.get(shard))).unwrap();
            let valve = valve.clone();
            thread::spawn(move || valve.accept(&listener, shard, target))
        });
        Self { acceptors: acceptors.collect(), valve, ports }
    }

    pub(super) fn port(&self) -> u16 {
        self.ports.get(0)
    }

    /// Ends the present connections.
    pub(super) fn cut(&self) {
        self.valve.change(|state| {
            state.cuts += 1;
            state.links.clear();
        });
    }

    /// Ends the present connections for the replicas, while the primary hears nothing of it.
    pub(super) fn cut_unnoticed(&self) {
        self.valve.change(|state| {
            state.keeps_primary_ends = true;
            state.links.iter().for_each(|link| drop(link.replica.shutdown(Shutdown::Both)));
        });
    }

    /// Ends the present connections, and new ones as they come.
    pub(super) fn close(&self) {
        self.valve.change(|state| state.closed = u64::MAX);
        self.cut();
    }

    /// Like [`Proxy::close`], for one shard.
    pub(super) fn close_port(&self, shard: usize) {
        self.valve.change(|state| {
            state.closed |= 1 << shard;
            state.links.retain(|link| link.shard != shard);
        });
    }

    /// Lets everything through.
    pub(super) fn open(&self) {
        self.valve.change(|state| (state.closed, state.allowance) = (0, None));
    }

    /// Lets so many more bytes reach the replicas, and then holds the rest back.
    pub(super) fn allow(&self, bytes: usize) {
        self.valve.change(|state| (state.closed, state.allowance) = (0, Some(bytes)));
    }

    #[track_caller]
    pub(super) fn await_stall(&self) {
        eventually("the allowance is spent", || self.valve.lock().allowance == Some(0));
    }

    /// Waits for `count` more connections, of which all but the last must then have been given up.
    #[track_caller]
    pub(super) fn await_connections(&self, count: usize) {
        let wanted = self.valve.lock().connections + count;
        eventually("the replica dials", || self.valve.lock().connections >= wanted);
    }

    pub(super) fn has_carried(&self, text: &str) -> bool {
        let holds = |bytes: &Vec<u8>| bytes.windows(text.len()).any(|part| part == text.as_bytes());
        self.valve.lock().recordings.iter().any(holds)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.valve.change(|state| state.is_over = true);
        self.cut();
        for (shard, acceptor) in self.acceptors.drain(..).enumerate() {
            TcpStream::connect((Ipv4Addr::LOCALHOST, self.ports.get(shard))).ok();
            acceptor.join().ok();
        }
    }
}

impl Valve {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.lock());
        self.changed.notify_all();
    }

    fn accept(self: Arc<Self>, listener: &TcpListener, shard: usize, target: u16) {
        for replica in listener.incoming().flatten() {
            let mut state = self.lock();
            if state.is_over {
                return;
            }
            if state.closed & 1 << shard != 0 {
                continue;
            }
            let Ok(primary) = TcpStream::connect((Ipv4Addr::LOCALHOST, target)) else { continue };
            state.connections += 1;
            for (from, to, is_metered) in [(&primary, &replica, true), (&replica, &primary, false)]
            {
                let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                let (valve, cuts, recording) = (self.clone(), state.cuts, state.recordings.len());
                state.recordings.push(Vec::new());
                thread::spawn(move || {
                    to.set_nodelay(true).ok();
                    valve.relay(&from, &to, is_metered.then_some(cuts), recording);
                    if is_metered || !valve.lock().keeps_primary_ends {
                        to.shutdown(Shutdown::Both).ok();
                    }
                });
            }
            state.links.push(Link { shard, primary, replica });
        }
    }

    /// A direction that counts against the allowance comes with the number of cuts at its start.
    fn relay(
        &self,
        mut from: &TcpStream,
        mut to: &TcpStream,
        cuts: Option<usize>,
        recording: usize,
    ) {
        let mut buffer = [0; 16 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let mut rest = &buffer[..length];
            self.change(|state| {
                let recording = &mut state.recordings[recording];
                recording.extend(rest.iter().take(RECORDED_BYTES - recording.len()));
            });
            while !rest.is_empty() {
                let granted = cuts.map_or(rest.len(), |cuts| self.grant(rest.len(), cuts));
                if granted == 0 || to.write_all(&rest[..granted]).is_err() {
                    return;
                }
                rest = &rest[granted..];
            }
        }
    }

    /// Waits until some of `wanted` bytes may pass. None may once the connection is cut.
    fn grant(&self, wanted: usize, cuts: usize) -> usize {
        let is_stalled = |state: &mut State| state.allowance == Some(0) && state.cuts == cuts;
        let mut state = self.changed.wait_while(self.lock(), is_stalled).unwrap();
        if state.cuts != cuts {
            return 0;
        }
        let granted = wanted.min(state.allowance.unwrap_or(wanted));
        state.allowance = state.allowance.map(|allowance| allowance - granted);
        granted
    }
}
