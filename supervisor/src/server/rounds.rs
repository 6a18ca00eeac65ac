//! Decides when a SAVE has its answer. A round asks every shard for a checkpoint.
//!
//! Invariant: a SAVE succeeds only once every shard has published a checkpoint that began after it
//! was asked. Shards never wait for one another, so one that is down fails the SAVE and no more.

use ruvio_shared::slot::ShardId;

/// A SAVE that finds this many waiting fails. They pile up only behind a shard or disk that hangs.
const MAX_WAITING: usize = 1 << 16;

/// What to tell a shard's worker.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Order {
    Checkpoint { round: u64 },
    Saved { ticket: u64, succeeded: bool },
}

pub(super) struct Rounds {
    latest: u64,
    shards: Vec<Progress>,
    waiting: Vec<Save>,
    orders: Vec<(ShardId, Order)>,
}

/// The last round that one shard has reached at each step.
#[derive(Clone, Default)]
struct Progress {
    is_up: bool,
    asked: u64,
    answered: u64,
    published: u64,
}

struct Save {
    shard: ShardId,
    ticket: u64,
    round: u64,
}

impl Rounds {
    /// Every shard begins as down.
    pub(super) fn new(shards: u16) -> Self {
        let shards = vec![Progress::default(); shards.into()];
        Self { latest: 0, shards, waiting: Vec::new(), orders: Vec::new() }
    }

    /// What the calls so far have left to send, in order.
    pub(super) fn take_orders(&mut self) -> Vec<(ShardId, Order)> {
        std::mem::take(&mut self.orders)
    }

    /// Begins a round for a client of `shard`, which waits for it if it has a ticket.
    pub(super) fn begin(&mut self, shard: ShardId, ticket: Option<u64>) {
        self.latest += 1;
        (0..self.shards.len() as ShardId).for_each(|shard| self.ask(shard));
        let Some(ticket) = ticket else { return };
        if self.shards.iter().all(|progress| progress.is_up) && self.waiting.len() < MAX_WAITING {
            self.waiting.push(Save { shard, ticket, round: self.latest });
        } else {
            self.orders.push((shard, Order::Saved { ticket, succeeded: false }));
        }
    }

    pub(super) fn came_up(&mut self, shard: ShardId) {
        let (latest, progress) = (self.latest, self.of(shard));
        *progress = Progress { is_up: true, asked: latest, answered: latest, ..*progress };
    }

    pub(super) fn went_down(&mut self, shard: ShardId) {
        self.of(shard).is_up = false;
        // Their tickets would mean other clients to the next worker.
        self.waiting.retain(|save| save.shard != shard);
        self.failed(shard, self.latest);
    }

    /// `shard` has ended a checkpoint that began in `round`, well or badly.
    pub(super) fn answered(&mut self, shard: ShardId, round: u64) {
        let progress = self.of(shard);
        progress.answered = progress.answered.max(round);
        self.ask(shard);
    }

    pub(super) fn published(&mut self, shard: ShardId, round: u64) {
        let progress = self.of(shard);
        progress.published = progress.published.max(round);
        let complete = self.shards.iter().map(|progress| progress.published).min().unwrap_or(0);
        self.settle(true, |asked_in| asked_in <= complete);
    }

    /// `shard`'s checkpoint for `round` will not be published.
    pub(super) fn failed(&mut self, shard: ShardId, round: u64) {
        let published = self.of(shard).published;
        self.settle(false, |asked_in| published < asked_in && asked_in <= round);
    }

    /// A shard has one question open at a time, so that nothing piles up for one that is stopped.
    fn ask(&mut self, shard: ShardId) {
        let (round, progress) = (self.latest, self.of(shard));
        if progress.is_up && progress.answered >= progress.asked && progress.asked < round {
            progress.asked = round;
            self.orders.push((shard, Order::Checkpoint { round }));
        }
    }

    fn settle(&mut self, succeeded: bool, is_settled: impl Fn(u64) -> bool) {
        for Save { shard, ticket, .. } in self.waiting.extract_if(.., |save| is_settled(save.round))
        {
            self.orders.push((shard, Order::Saved { ticket, succeeded }));
        }
    }

    fn of(&mut self, shard: ShardId) -> &mut Progress {
        &mut self.shards[usize::from(shard)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two shards, both asked in round 1 for the SAVE with ticket 7 on shard 0.
    fn saving() -> Rounds {
        let mut rounds = Rounds::new(2);
        (0..2).for_each(|shard| rounds.came_up(shard));
        rounds.begin(0, Some(7));
        assert_eq!(rounds.take_orders(), [ask(0, 1), ask(1, 1)]);
        rounds
    }

    fn ask(shard: ShardId, round: u64) -> (ShardId, Order) {
        (shard, Order::Checkpoint { round })
    }

    fn saved(shard: ShardId, ticket: u64, succeeded: bool) -> (ShardId, Order) {
        (shard, Order::Saved { ticket, succeeded })
    }

    fn publish(rounds: &mut Rounds, shard: ShardId, round: u64) -> Vec<(ShardId, Order)> {
        rounds.answered(shard, round);
        rounds.published(shard, round);
        rounds.take_orders()
    }

    #[test]
    fn a_save_waits_for_a_later_checkpoint_of_every_shard() {
        let mut rounds = saving();
        assert_eq!(publish(&mut rounds, 0, 1), []);
        assert_eq!(publish(&mut rounds, 1, 0), []);
        assert_eq!(publish(&mut rounds, 1, 1), [saved(0, 7, true)]);
        assert_eq!(publish(&mut rounds, 1, 1), []);
    }

    #[test]
    fn saves_that_come_during_a_checkpoint_share_the_next() {
        let mut rounds = saving();
        rounds.begin(1, Some(7));
        rounds.begin(0, None);
        rounds.begin(0, Some(8));
        assert_eq!(publish(&mut rounds, 0, 1), [ask(0, 4)]);
        assert_eq!(publish(&mut rounds, 1, 1), [ask(1, 4), saved(0, 7, true)]);
        assert_eq!(publish(&mut rounds, 0, 4), []);
        assert_eq!(publish(&mut rounds, 1, 4), [saved(1, 7, true), saved(0, 8, true)]);
    }

    #[test]
    fn a_failure_ends_only_the_saves_that_needed_that_checkpoint() {
        let mut rounds = saving();
        rounds.begin(0, Some(8));
        rounds.failed(1, 0);
        assert_eq!(rounds.take_orders(), []);
        rounds.answered(1, 1);
        rounds.failed(1, 1);
        assert_eq!(rounds.take_orders(), [ask(1, 2), saved(0, 7, false)]);
        assert_eq!(publish(&mut rounds, 0, 1), [ask(0, 2)]);
        assert_eq!(publish(&mut rounds, 1, 2), []);
        assert_eq!(publish(&mut rounds, 0, 2), [saved(0, 8, true)]);
    }

    #[test]
    fn a_shard_that_has_published_cannot_fail_the_save() {
        let mut rounds = saving();
        publish(&mut rounds, 1, 1);
        rounds.failed(1, 1);
        rounds.went_down(1);
        assert_eq!(publish(&mut rounds, 0, 1), [saved(0, 7, true)]);
    }

    #[test]
    fn a_shard_that_is_down_fails_saves_while_the_others_go_on() {
        let mut rounds = saving();
        rounds.went_down(1);
        assert_eq!(publish(&mut rounds, 0, 1), [saved(0, 7, false)]);
        rounds.begin(0, Some(8));
        assert_eq!(rounds.take_orders(), [ask(0, 2), saved(0, 8, false)]);
        rounds.came_up(1);
        assert_eq!(publish(&mut rounds, 0, 2), []);
        rounds.begin(0, Some(9));
        assert_eq!(publish(&mut rounds, 0, 3), [ask(0, 3), ask(1, 3)]);
        assert_eq!(publish(&mut rounds, 1, 3), [saved(0, 9, true)]);
    }

    #[test]
    fn a_ticket_dies_with_its_worker() {
        let mut rounds = saving();
        rounds.answered(0, 1);
        rounds.went_down(0);
        rounds.published(0, 1);
        rounds.came_up(0);
        assert_eq!(publish(&mut rounds, 1, 1), []);
    }

    #[test]
    fn waiting_saves_are_bounded() {
        let mut rounds = saving();
        (0..MAX_WAITING).for_each(|_| rounds.begin(1, Some(1)));
        assert_eq!(rounds.take_orders(), [saved(1, 1, false)]);
    }
}
