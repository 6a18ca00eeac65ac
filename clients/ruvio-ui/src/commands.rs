//! Runs the commands of one request, and writes their replies as JSON.
//!
//! Invariant: each command has one reply, in order. They are sent a few at a time, so that the
//! replies of a long request are never all in memory.

use ruvio_client::{Client, Error, ErrorKind, Pipeline, Value};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::bytes::{Bytes, to_text};
use crate::http::Refusal;
use crate::screen::{self, ends_transaction, is};
use crate::server::{Account, MAX_REPLY_BYTES};

const MAX_COMMANDS: usize = 10_000;
const MAX_RESPONSE_BYTES: usize = 64 << 20;
/// A transaction may make a round longer, since only its last reply can be large.
const ROUND_COMMANDS: usize = 16;

#[derive(Deserialize)]
pub(crate) struct Batch {
    #[serde(default)]
    database: u16,
    shard: Option<usize>,
    commands: Vec<Vec<Bytes>>,
}

pub(crate) fn run(account: &Account, batch: &Batch) -> Result<String, Refusal> {
    if batch.commands.len() > MAX_COMMANDS {
        return Err(Refusal::bad_request(format_args!("there are over {MAX_COMMANDS} commands")));
    }
    let objections = screen::objections(&batch.commands);
    let admitted = batch.commands.iter().zip(&objections).filter(|(_, why)| why.is_none());
    let admitted: Vec<_> = admitted.map(|(command, _)| command.as_slice()).collect();

    let mut answers = exchange(account, batch, &admitted)?.into_iter();
    let replies = objections.iter().filter_map(|objection| match objection {
        Some(why) => Some(error(format!("ERR the command was not sent: {why}")).to_string()),
        None => answers.next(),
    });
    Ok(format!(r#"{{"replies":[{}]}}"#, Vec::from_iter(replies).join(",")))
}

fn exchange(
    account: &Account,
    batch: &Batch,
    commands: &[&[Bytes]],
) -> Result<Vec<String>, Refusal> {
    let mut client = account.borrow(batch.database)?;
    let (mut answers, mut room, mut is_reusable) = (Vec::new(), MAX_RESPONSE_BYTES, true);
    while answers.len() < commands.len() {
        if !account.is_open() {
            return Err(Refusal::signed_out().after(answers.len()));
        }
        let round = next_round(&commands[answers.len()..]);
        let replies = send(&mut client, batch.shard, round);
        let replies = replies.map_err(|error| account.note(error).after(answers.len()))?;
        for (command, reply) in round.iter().zip(replies) {
            // A DISCARD that the user may not run leaves its transaction open, and a socket that
            // was opened anew without AUTH may have found that a password is needed by now.
            is_reusable &= !matches!(&reply, Value::Error(error)
                if ends_transaction(command) || error.kind() == ErrorKind::Auth);
            answers.push(within(&mut room, to_json(reply).to_string()));
        }
    }
    if is_reusable {
        account.give_back(client);
    }
    Ok(answers)
}

fn next_round<'a, 'b>(commands: &'a [&'b [Bytes]]) -> &'a [&'b [Bytes]] {
    let mut in_transaction = false;
    let last = commands.iter().zip(1..).position(|(command, count)| {
        in_transaction = (in_transaction || is(command, "MULTI")) && !ends_transaction(command);
        count >= ROUND_COMMANDS && !in_transaction
    });
    last.map_or(commands, |last| &commands[..=last])
}

fn send(
    client: &mut Client,
    shard: Option<usize>,
    round: &[&[Bytes]],
) -> Result<Vec<Value>, Error> {
    let mut pipeline = Pipeline::new();
    for command in round {
        pipeline.call(command);
    }
    match shard {
        Some(shard) => client.run_on(shard, &pipeline),
        None => client.run(&pipeline),
    }
}

fn within(room: &mut usize, answer: String) -> String {
    let Some(left) = room.checked_sub(answer.len()) else {
        return too_large("the replies of its request are", MAX_RESPONSE_BYTES).to_string();
    };
    *room = left;
    answer
}

fn to_json(reply: Value) -> Json {
    match reply {
        Value::Null => Json::Null,
        Value::Status(text) => json!({ "status": to_text(text.as_bytes()) }),
        Value::Integer(number) => json!({ "integer": number.to_string() }),
        Value::Bulk(bytes) => to_text(&bytes).into(),
        Value::Array(items) => items.into_iter().map(to_json).collect(),
        Value::Error(reply) if reply.kind() == ErrorKind::TooLarge => {
            too_large("its reply is", MAX_REPLY_BYTES)
        }
        Value::Error(reply) => error(to_text(reply.message().as_bytes())),
    }
}

fn too_large(what: &str, max_bytes: usize) -> Json {
    error(format!("TOOLARGE the command ran, but {what} over {} MiB", max_bytes >> 20))
}

fn error(text: String) -> Json {
    json!({ "error": text })
}
