//! Applies the caps on one address's and one user's connections.
//!
//! Invariant: a client holds seats only on the shard that has its socket, until that is closed.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::IpAddr;

use ruvio_shared::board::Seat;

use super::{Client, CommandError, Outcome, Shard};

const ADDRESS_IS_FULL: CommandError =
    CommandError::new("ERR max number of clients reached for this address (max_per_ip)");
const USER_IS_FULL: CommandError =
    CommandError::new("ERR max number of clients reached for this user (max_per_user)");

/// Where a client is counted on the board.
#[derive(Default)]
pub(crate) struct Seats {
    address: Option<Seat>,
    user: Option<Seat>,
}

impl Shard {
    /// Counts a new client against its address.
    pub(crate) fn seat_address(&self, address: IpAddr) -> Result<Seats, CommandError> {
        let cap = self.settings().connections.max_per_ip;
        Ok(Seats { address: self.seat(address.to_canonical(), cap, ADDRESS_IS_FULL)?, user: None })
    }

    /// Counts a client against the user that it is about to sign in as, and no longer against its
    /// present one. A refusal changes nothing.
    pub(super) fn seat_user(&self, client: &mut Client, name: &[u8]) -> Outcome {
        if client.seats.user.is_none() || client.user_name() != name {
            let seat = self.seat(name, self.settings().connections.max_per_user, USER_IS_FULL)?;
            self.give_up(std::mem::replace(&mut client.seats.user, seat));
        }
        Ok(())
    }

    pub(super) fn unseat_user(&self, seats: &mut Seats) {
        self.give_up(seats.user.take());
    }

    pub(crate) fn unseat(&self, seats: &mut Seats) {
        self.unseat_user(seats);
        self.give_up(seats.address.take());
    }

    /// A cap that is off, or that `max_global` keeps anyway, needs no seat.
    fn seat(
        &self,
        party: impl Hash,
        cap: usize,
        refusal: CommandError,
    ) -> Result<Option<Seat>, CommandError> {
        if !(1..self.settings().connections.max_global).contains(&cap) {
            return Ok(None);
        }
        let mut hasher = DefaultHasher::new();
        (self.start.hash_seed, party).hash(&mut hasher);
        self.board.take_seat(self.start.shard, hasher.finish(), cap).map(Some).ok_or(refusal)
    }

    fn give_up(&self, seat: Option<Seat>) {
        if let Some(seat) = seat {
            self.board.leave_seat(self.start.shard, seat);
        }
    }
}
