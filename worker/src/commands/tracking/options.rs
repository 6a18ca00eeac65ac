//! CLIENT TRACKING, CACHING, GETREDIR and TRACKINGINFO.

use std::collections::BTreeSet;

use ruvio_shared::board::Gauge;

use super::Invalidation;
use crate::commands::prelude::*;
use crate::commands::{Client, Modes, Shard};

/// The prefixes of one client are compared in pairs, and every write is checked against them.
const MAX_PREFIXES: usize = 1024;

/// The options of a client that has tracking on.
pub(crate) struct Tracker {
    pub(super) mode: Mode,
    pub(crate) redirect: Option<u64>,
    /// Whether the client that it redirects to is known to have gone.
    pub(crate) is_broken: bool,
    /// Empty unless it is in BCAST mode.
    pub(crate) prefixes: BTreeSet<Box<[u8]>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Default,
    OptIn,
    OptOut,
    Broadcast,
}

#[derive(Default)]
struct Options<'a> {
    redirect: Option<u64>,
    prefixes: Vec<&'a [u8]>,
    broadcast: bool,
    opt_in: bool,
    opt_out: bool,
    no_loop: bool,
}

impl<'a> Options<'a> {
    fn read(mut args: Args<'a>, shard: &Shard) -> Result<Self, CommandError> {
        let mut options = Self::default();
        while let Some(option) = args.keyword() {
            match option.upper() {
                b"REDIRECT" if options.redirect.is_some() && !args.is_empty() => {
                    return refuse("A client can only redirect to a single other client");
                }
                b"REDIRECT" => {
                    let target = args.integer()?.cast_unsigned();
                    if !shard.may_be_connected(target) {
                        return refuse("The client ID you want redirect to does not exist");
                    }
                    options.redirect = Some(target);
                }
                b"PREFIX" => options.prefixes.push(args.bytes()?),
                b"BCAST" => options.broadcast = true,
                b"OPTIN" => options.opt_in = true,
                b"OPTOUT" => options.opt_out = true,
                b"NOLOOP" => options.no_loop = true,
                _ => return Err(CommandError::SYNTAX),
            }
        }
        Ok(options)
    }

    /// The mode that they ask for, if a client in mode `old` may have it.
    fn mode(&self, old: Option<Mode>) -> Result<Mode, CommandError> {
        let no_switch = |what| {
            refuse(&format!(
                "You can't switch {what} before disabling tracking for this client, and then \
                 re-enabling it with a different mode."
            ))
        };
        if !self.broadcast && !self.prefixes.is_empty() {
            return refuse("PREFIX option requires BCAST mode to be enabled");
        } else if old.is_some_and(|old| (old == Mode::Broadcast) != self.broadcast) {
            return no_switch("BCAST mode on/off");
        }
        match (self.broadcast, self.opt_in, self.opt_out, old) {
            (true, false, false, _) => Ok(Mode::Broadcast),
            (true, ..) => refuse("OPTIN and OPTOUT are not compatible with BCAST"),
            (_, true, true, _) => refuse("You can't specify both OPTIN mode and OPTOUT mode"),
            (_, true, _, Some(Mode::OptOut)) | (_, _, true, Some(Mode::OptIn)) => {
                no_switch("OPTIN/OPTOUT mode")
            }
            (_, true, ..) => Ok(Mode::OptIn),
            (_, _, true, _) => Ok(Mode::OptOut),
            _ => Ok(Mode::Default),
        }
    }

    fn check_prefixes(&self, existing: &[&[u8]]) -> Outcome {
        if existing.len() + self.prefixes.len() > MAX_PREFIXES {
            return refuse(&format!("a client can track at most {MAX_PREFIXES} prefixes"));
        }
        for (index, prefix) in self.prefixes.iter().enumerate() {
            let overlaps = |other: &&&[u8]| other.starts_with(prefix) || prefix.starts_with(other);
            let later = &self.prefixes[index + 1..];
            for (others, kind) in [(existing, "an existing"), (later, "another provided")] {
                if let Some(other) = others.iter().find(overlaps) {
                    return Err(CommandError::joining(&[
                        b"ERR Prefix '",
                        prefix,
                        format!("' overlaps with {kind} prefix '").as_bytes(),
                        other,
                        b"'. Prefixes for a single client must not overlap.",
                    ]));
                }
            }
        }
        Ok(())
    }
}

fn refuse<T>(reason: &str) -> Result<T, CommandError> {
    Err(format!("ERR {reason}").into())
}

pub(crate) fn tracking(context: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    let switch = args.keyword().ok_or(CommandError::SYNTAX)?;
    let options = Options::read(args, context.shard)?;
    match switch.upper() {
        b"ON" => context.shard.start_tracking(context.client, options)?,
        b"OFF" => context.shard.stop_tracking(context.client),
        _ => return Err(CommandError::SYNTAX),
    }
    reply.ok();
    Ok(())
}

pub(crate) fn caching(
    Context { client, .. }: &mut Context,
    mut args: Args,
    reply: &mut Reply,
) -> Outcome {
    let Some(tracker) = &client.tracker else {
        return refuse(
            "CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or \
             OPTOUT mode enabled",
        );
    };
    let (word, mode, option) = match args.keyword().ok_or(CommandError::SYNTAX)?.upper() {
        b"YES" => ("YES", Mode::OptIn, "OPTIN"),
        b"NO" => ("NO", Mode::OptOut, "OPTOUT"),
        _ => return Err(CommandError::SYNTAX),
    };
    if tracker.mode != mode {
        return refuse(&format!(
            "CLIENT CACHING {word} is only valid when tracking is enabled in {option} mode."
        ));
    }
    client.set_caching(true);
    reply.ok();
    Ok(())
}

pub(crate) fn getredir(context: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    reply.integer(context.client.redirection());
    Ok(())
}

pub(crate) fn trackinginfo(
    Context { client, .. }: &mut Context,
    _: Args,
    reply: &mut Reply,
) -> Outcome {
    let tracker = client.tracker.as_deref();
    let (mode, is_excepted) = (tracker.map(|it| it.mode), client.modes.contains(Modes::CACHING));
    let flags = [
        (if tracker.is_some() { "on" } else { "off" }, true),
        ("bcast", mode == Some(Mode::Broadcast)),
        ("optin", mode == Some(Mode::OptIn)),
        ("caching-yes", mode == Some(Mode::OptIn) && is_excepted),
        ("optout", mode == Some(Mode::OptOut)),
        ("caching-no", mode == Some(Mode::OptOut) && is_excepted),
        ("noloop", client.modes.contains(Modes::NO_LOOP)),
        ("broken_redirect", tracker.is_some_and(|it| it.is_broken)),
    ];
    reply.map(3);
    reply.field("flags").counted(Reply::set, |reply| {
        flags.iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| reply.bulk(flag)).count()
    });
    reply.field("redirect").integer(client.redirection());
    reply.field("prefixes").bulks(Vec::from_iter(client.prefixes()).iter());
    Ok(())
}

impl Client {
    /// As Redis shows it: -1 without tracking, and 0 without REDIRECT.
    pub(crate) fn redirection(&self) -> i64 {
        self.tracker.as_ref().map_or(-1, |tracker| tracker.redirect.unwrap_or(0).cast_signed())
    }

    pub(crate) fn prefixes(&self) -> impl Iterator<Item = &[u8]> {
        self.tracker.iter().flat_map(|tracker| &tracker.prefixes).map(|prefix| &**prefix)
    }

    pub(crate) fn has_prefixes(&self) -> bool {
        self.prefixes().next().is_some()
    }

    /// Notes whether CLIENT CACHING has made an exception of the next command.
    pub(crate) fn set_caching(&mut self, is_excepted: bool) {
        let tracks_reads = match self.tracker.as_ref().map(|tracker| tracker.mode) {
            Some(Mode::Default) => true,
            Some(Mode::OptIn) => is_excepted,
            Some(Mode::OptOut) => !is_excepted,
            Some(Mode::Broadcast) | None => false,
        };
        self.modes.set(Modes::CACHING, is_excepted);
        self.modes.set(Modes::TRACKS_READS, tracks_reads);
    }
}

impl Shard {
    fn start_tracking(&mut self, client: &mut Client, mut options: Options) -> Outcome {
        let mode = options.mode(client.tracker.as_ref().map(|tracker| tracker.mode))?;
        options.check_prefixes(&Vec::from_iter(client.prefixes()))?;
        if mode == Mode::Broadcast && options.prefixes.is_empty() {
            options.prefixes.push(b"");
        }
        let mut prefixes = self.take_tracker(client).map(|old| old.prefixes).unwrap_or_default();
        prefixes.extend(options.prefixes.into_iter().map(Box::from));
        self.tracking.own_prefixes += prefixes.len();
        self.row().set(Gauge::TrackingClients, self.row().get(Gauge::TrackingClients) + 1);

        let redirect = options.redirect;
        client.tracker = Some(Box::new(Tracker { mode, redirect, is_broken: false, prefixes }));
        client.modes.set(Modes::NO_LOOP, options.no_loop);
        client.set_caching(client.modes.contains(Modes::CACHING));
        if mode == Mode::Broadcast {
            client.modes.insert(Modes::NEW_PREFIXES);
            self.set_prefixes(client.id, client.prefixes());
        }
        self.add_cache(client.id);
        if let Some(target) = redirect {
            self.relay_invalidation(target, Invalidation::Redirection { from: client.id });
        }
        Ok(())
    }

    pub(in crate::commands) fn stop_tracking(&mut self, client: &mut Client) {
        if self.take_tracker(client).is_some_and(|old| old.mode == Mode::Broadcast) {
            client.modes.insert(Modes::NEW_PREFIXES);
        }
        client.modes.remove(Modes::NO_LOOP);
        client.set_caching(false);
        self.remove_cache(client.id);
    }

    fn take_tracker(&mut self, client: &mut Client) -> Option<Box<Tracker>> {
        let tracker = client.tracker.take()?;
        self.tracking.own_prefixes -= tracker.prefixes.len();
        self.row().set(Gauge::TrackingClients, self.row().get(Gauge::TrackingClients) - 1);
        Some(tracker)
    }
}
