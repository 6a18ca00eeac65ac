//! Reads the TLS files at startup, and watches them from a thread of its own afterwards.
//!
//! Invariant: only credentials that make a working configuration leave this module.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;
use std::{io, thread};

use log::error;
use ruvio_shared::control::Start;
use ruvio_shared::settings::Security;
use ruvio_shared::tls::{BadFile, Credentials};

const LOOK_EVERY: Duration = Duration::from_millis(500);

type Reading = Result<Option<Credentials>, BadFile>;

pub(super) fn load(security: &Security) -> Reading {
    check(Credentials::read(security))
}

/// Yields the credentials each time that the files change to something usable.
pub(super) fn watch(start: &Start) -> io::Result<Receiver<Credentials>> {
    let (renewals, receiver) = mpsc::sync_channel(1);
    if start.tls.is_some() {
        let (security, in_use) = (start.settings.security.clone(), Ok(start.tls.clone()));
        thread::Builder::new()
            .name("certificates".into())
            .spawn(move || keep_watch(&security, in_use, &renewals))?;
    }
    Ok(receiver)
}

/// Compares contents, since a swapped link or a restored copy can leave the time as it was.
fn keep_watch(security: &Security, mut judged: Reading, renewals: &SyncSender<Credentials>) {
    let mut previous = judged.clone();
    loop {
        thread::sleep(LOOK_EVERY);
        let reading = Credentials::read(security);
        // A renewal writes one file after the other, so wait until two looks agree.
        if reading == previous && reading != judged {
            judged = reading.clone();
            match check(reading.clone()) {
                Ok(Some(credentials)) if renewals.send(credentials.clone()).is_ok() => {}
                Ok(_) => return,
                Err(problem) => error!("keeping the TLS files as they were last loaded: {problem}"),
            }
        }
        previous = reading;
    }
}

fn check(reading: Reading) -> Reading {
    let credentials = reading?;
    credentials.as_ref().map(Credentials::server_config).transpose()?;
    Ok(credentials)
}
