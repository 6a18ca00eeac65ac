//! Wraps commands of any family in MULTI and EXEC, and pairs the results with them again.

use fastrand::Rng;
use ruvio_tests::{Value, split_words};

use crate::generator::Step;
use crate::layout::Layout;
use crate::{events, families};

/// How rarely a sequence has a transaction in place of one template.
pub(crate) const ONE_IN: u8 = 16;

/// One transaction on `keys`, of commands from `draw`, at times with a watch before it.
pub(crate) fn wrap(
    rng: &mut Rng,
    keys: &[Vec<u8>],
    is_sharded: bool,
    mut draw: impl FnMut(&mut Rng) -> Vec<Step>,
) -> Vec<Step> {
    let line = |line| Step::new(split_words(line));
    let fits = |step: &Step| can_nest(step, keys, is_sharded);
    let mut steps = Vec::new();
    if rng.u8(..3) == 0 {
        let watched = &keys[rng.usize(..keys.len())..];
        steps.push(Step::new([&[b"WATCH".to_vec()], watched].concat()));
        steps.extend(draw(rng).into_iter().filter(|step| !events::changes_otherwise(step)));
        steps.extend((rng.u8(..8) == 0).then(|| line("UNWATCH")));
    }
    steps.push(line("MULTI"));
    for _ in 0..rng.u8(..8) {
        match rng.u8(..60) {
            0 => steps.push(line("MULTI")),
            1 => steps.push(line("UNWATCH")),
            2 => steps.push(line("NOPE")),
            // A restart can end the MULTI, and this watch would then tie the next one to its shard.
            3 if !is_sharded => steps.push(Step::new(vec![b"WATCH".to_vec(), keys[0].clone()])),
            4 => steps.push(line("PING")),
            _ => steps.extend(draw(rng).into_iter().filter(fits)),
        }
    }
    steps.push(line(match rng.u8(..20) {
        0 => "DISCARD",
        1 => "EXEC now",
        _ => "EXEC",
    }));
    steps
}

/// Whether `step` can be part of a transaction or script on `keys`. Scans and picks cannot, since
/// they are judged by further commands.
pub(crate) fn can_nest(step: &Step, keys: &[Vec<u8>], is_sharded: bool) -> bool {
    families::cursor_position(step).is_none()
        && families::picks(step).is_none()
        && (!is_sharded || stays_with(step, keys))
}

/// Whether `step` is sure to run on the shard of `keys`, and on no other.
fn stays_with(step: &Step, keys: &[Vec<u8>]) -> bool {
    let Some(first) = step.words.iter().position(|word| keys.contains(word)) else { return false };
    // A count of keys that is too high makes keys of the options behind them.
    let count = String::from_utf8_lossy(&step.words[first - 1]).parse().unwrap_or(1);
    step.words[first..].iter().take(count).all(|word| keys.contains(word))
        && families::applies(&step.name(), Layout::Forwarded)
        && !step.name().ends_with("SUBSCRIBE")
}

pub(crate) fn is_queued(reply: &Value) -> bool {
    matches!(reply, Value::Status(text) if text == "QUEUED")
}

/// The steps that Redis has queued since its last MULTI.
#[derive(Default)]
pub(crate) struct Queue(Vec<Step>);

impl Queue {
    /// Must see every step with its two replies. For an EXEC that both servers ran, it gives each
    /// queued step with its two results.
    pub(crate) fn follow<'a>(
        &mut self,
        step: &Step,
        redis: &'a Value,
        subject: &'a Value,
    ) -> Option<Vec<(Step, &'a Value, &'a Value)>> {
        match (&*step.name(), redis, subject) {
            _ if is_queued(redis) => self.0.push(step.clone()),
            ("MULTI", Value::Status(_), _) => self.0.clear(),
            ("EXEC", Value::Array(redis), Value::Array(subject))
                if redis.len() == subject.len() =>
            {
                let results = self.0.drain(..).zip(redis).zip(subject);
                return Some(
                    results.map(|((step, redis), subject)| (step, redis, subject)).collect(),
                );
            }
            _ => {}
        }
        None
    }
}
