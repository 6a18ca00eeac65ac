//! How a link begins. Both sides run it on a helper thread.
//!
//! Invariant: the secret never crosses the link. A primary shows nothing but its version, and a
//! replica takes nothing, until the other side has proved that it knows the secret.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use hmac::{Hmac, Mac};
use ruvio_shared::data_dir::{Lineage, MAX_ERAS};
use ruvio_shared::settings::Settings;
use ruvio_shared::slot::ShardId;
use sha2::Sha256;

use super::frame::{Frame, pack, unpack};
use super::violation;
use super::wire::{Vigil, Wire};

pub(super) const PATIENCE: Duration = Duration::from_secs(5);
const VERSION: &str = env!("CARGO_PKG_VERSION");
const WRONG_SECRET: &str = "the two sides' replication_password, or else requirepass, differ";

/// Where a replica's log stands.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub(super) origin: u64,
    pub(super) era: u64,
    pub(super) sequence: u64,
}

pub(super) struct Request {
    pub(super) name: u64,
    /// Where the replica serves its clients.
    pub(super) port: u16,
    pub(super) position: Option<Position>,
}

pub(super) struct Offer {
    pub(super) lineage: Lineage,
    pub(super) last_sequence: u64,
    /// Whether it goes on from the replica's position, and does not begin with a full copy.
    pub(super) resumes: bool,
}

pub(super) struct Handshake<'a> {
    pub(super) wire: Wire,
    pub(super) vigil: Vigil,
    settings: &'a Settings,
    shard: ShardId,
    deadline: Instant,
    /// The primary's, then the replica's.
    nonces: Vec<u8>,
}

impl<'a> Handshake<'a> {
    /// Exchanges the greetings.
    pub(super) fn begin(wire: Wire, settings: &'a Settings, shard: ShardId) -> io::Result<Self> {
        let (vigil, deadline) = (Vigil::over(&wire)?, Instant::now() + PATIENCE);
        let mut this = Self { wire, vigil, settings, shard, deadline, nonces: Vec::new() };
        let mut ours = [0; 32];
        getrandom::fill(&mut ours).map_err(io::Error::other)?;
        this.wire.send(Frame::Greeting { version: VERSION.as_bytes(), nonce: &ours });
        let Frame::Greeting { version, nonce } = this.receive()? else { return Err(out_of_turn()) };
        if version != VERSION.as_bytes() {
            let theirs = version[..version.len().min(64)].escape_ascii();
            return Err(violation(format!("it runs Ruvio {theirs}, and this is {VERSION}")));
        }
        let theirs = <[u8; 32]>::try_from(nonce).map_err(|_| out_of_turn())?;
        this.nonces = if settings.is_replica() { [theirs, ours] } else { [ours, theirs] }.concat();
        Ok(this)
    }

    /// The replica's part.
    pub(super) fn request(&mut self, name: u64, position: Option<Position>) -> io::Result<Offer> {
        let (settings, primary_proof) = (self.settings, self.proof("primary"));
        self.wire.send(Frame::Request {
            proof: &self.proof("replica").finalize().into_bytes(),
            shards: settings.shards.into(),
            hot_keys: hot_keys_of(settings).as_bytes(),
            shard: self.shard.into(),
            databases: settings.protocol.databases,
            port: settings.address.port().into(),
            name,
            origin: position.map_or(0, |position| position.origin),
            era: position.map_or(0, |position| position.era),
            position: position.map(|position| position.sequence),
        });
        match self.receive()? {
            Frame::Offer { proof, origin, eras, last_sequence, resumes } => {
                primary_proof.verify_slice(proof).map_err(|_| violation(WRONG_SECRET))?;
                let eras = unpack(eras).as_chunks().0.iter().copied().take(MAX_ERAS).collect();
                let lineage = Lineage { origin, found_at: None, eras };
                let fits = !resumes || position.is_some_and(|position| position.origin == origin);
                fits.then_some(Offer { lineage, last_sequence, resumes }).ok_or_else(out_of_turn)
            }
            Frame::Refusal { reason } => {
                let reason = String::from_utf8_lossy(reason).replace(char::is_control, " ");
                Err(violation(format!("it refuses: {reason}")))
            }
            _ => Err(out_of_turn()),
        }
    }

    /// The first of the primary's parts.
    pub(super) fn hear_request(&mut self) -> io::Result<Request> {
        let (ours, our_shard, replica_proof) = (self.settings, self.shard, self.proof("replica"));
        let Frame::Request {
            proof,
            shards,
            hot_keys,
            shard,
            databases,
            port,
            name,
            origin,
            era,
            position,
        } = self.receive()?
        else {
            return Err(out_of_turn());
        };
        let refusal = if replica_proof.verify_slice(proof).is_err() {
            WRONG_SECRET.to_owned()
        } else if shards != u64::from(ours.shards) {
            format!("shards is {} on the primary and {shards} on the replica", ours.shards)
        } else if hot_keys != hot_keys_of(ours).as_bytes() {
            format!("hot_keys is [{}] on the primary and differs on the replica", hot_keys_of(ours))
        } else if shard != u64::from(our_shard) {
            format!("shard {shard} has reached shard {our_shard}; check replication.primary's port")
        } else if ours.shards == 1 && databases < ours.protocol.databases {
            format!("the replica needs protocol.databases of at least {}", ours.protocol.databases)
        } else {
            let position = position.map(|sequence| Position { origin, era, sequence });
            return Ok(Request { name: name.max(1), port: port as u16, position });
        };
        Err(self.refuse(&refusal))
    }

    /// Tells the replica why it is not served, and gives that as an error.
    pub(super) fn refuse(&mut self, reason: &str) -> io::Error {
        self.wire.send(Frame::Refusal { reason: reason.as_bytes() });
        self.wire.flush().err().unwrap_or_else(|| violation(reason))
    }

    /// Returns once the replica has accepted.
    pub(super) fn offer(
        &mut self,
        Offer { lineage, last_sequence, resumes }: Offer,
    ) -> io::Result<()> {
        self.wire.send(Frame::Offer {
            proof: &self.proof("primary").finalize().into_bytes(),
            origin: lineage.origin,
            eras: &pack(lineage.eras.as_flattened()),
            last_sequence,
            resumes,
        });
        self.await_frame()
    }

    /// It names its side, so that one side's proof cannot be sent back as the other's.
    fn proof(&self, side: &str) -> Hmac<Sha256> {
        let secret = self.settings.replication_secret().expose().as_bytes();
        let keyed = Hmac::new_from_slice(secret).expect("HMAC takes a key of any length");
        Mac::chain_update(Mac::chain_update(keyed, side), &self.nonces)
    }

    fn receive(&mut self) -> io::Result<Frame<'_>> {
        self.await_frame()?;
        Ok(self.wire.take()?.0)
    }

    fn await_frame(&mut self) -> io::Result<()> {
        loop {
            self.wire.flush()?;
            if self.wire.has_frame()? {
                // Reading may have ended TLS's own handshake, for which our frame was waiting.
                return self.wire.flush();
            }
            self.wire.flush()?;
            let left = self.deadline.checked_duration_since(Instant::now());
            let late = || io::Error::new(ErrorKind::TimedOut, "it did not finish the handshake");
            self.vigil.sleep(left.ok_or_else(late)?)?;
        }
    }
}

/// Both sides must put each key in the same partition, whatever the order of their patterns.
fn hot_keys_of(settings: &Settings) -> String {
    let mut patterns = settings.hot_patterns().to_vec();
    patterns.sort();
    patterns.join(",")
}

pub(super) fn out_of_turn() -> io::Error {
    violation("a frame came out of turn")
}
