//! Measures how much of GET's rate a user's command and key rules take.
//!
//! Two runs of one server differ by more than that, so the rules are turned on and off in one
//! server, and each short round with them is compared with the one before it.

use std::time::Duration;

use anyhow::{Result, ensure};
use ruvio_tests::Value;

use super::{by_turns, speed};
use crate::load::{Load, Picker, Pressure};
use crate::options::Options;
use crate::report::{Better, Column, Table, median};
use crate::scenarios::strings::{GET, MILLION, SET, strings};
use crate::scenarios::{Data, Setup};
use crate::server::Server;

const NAME: &str = "acl-user/get/p16";
const COLUMNS: &[Column] = &[("Cost %", Better::Neither)];
const DATA: Data = strings(MILLION, 64, SET);
const PRESSURE: Pressure = Pressure { connections: 50, pipeline: 16 };
const PAIRS: usize = 30;
const ROUND: Duration = Duration::from_millis(50);

pub(crate) fn names() -> Vec<String> {
    vec![NAME.to_owned()]
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let mut table = Table::begin("A user with rules", COLUMNS, &options.only);
    table.add(NAME, &by_turns(&Setup::IN_MEMORY, options, cost)?);
    table.finish();
    Ok(())
}

fn cost(server: &Server) -> Result<f64> {
    server.for_each_item(&DATA, 0..DATA.items(), DATA.fill)?;
    let picker = Picker::random(DATA.keys, DATA.members);
    let mut load = Load::connect(server.address(), &[GET], DATA.value_bytes, picker, PRESSURE)?;
    let mut admin = server.client()?;
    let mut rate_under = |rules: &str| {
        let reply = admin.run(&format!("ACL SETUSER default {rules}"));
        ensure!(reply == Value::ok(), "ACL SETUSER answered {reply}");
        Ok(speed::round(server, &mut load, ROUND)?[0])
    };
    let mut costs = Vec::new();
    for _ in 0..PAIRS {
        let free = rate_under("allcommands allkeys allchannels")?;
        costs.push(100.0 * (1.0 - rate_under("-flushall resetkeys ~key:*")? / free));
    }
    Ok(median(costs.into_iter()))
}
