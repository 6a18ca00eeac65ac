//! Makes one reply of the replies that all shards gave to one request.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ruvio_shared::resp::{Protocol, Reply, parse_integer};

use crate::commands::Merge;

pub(super) fn merge(rule: Merge, replies: &[&[u8]], out: &mut Vec<u8>) {
    // Integers and array headers are the same in both protocols.
    let mut merged = Reply::new(out, Protocol::Resp2);
    if matches!(rule, Merge::Found) && replies.contains(&&b"+OK\r\n"[..]) {
        return merged.ok();
    } else if let Some(error) = replies.iter().find(|reply| reply.starts_with(b"-")) {
        return merged.raw(error);
    }
    let total = || replies.iter().map(|reply| split_header(reply).0).sum();
    match rule {
        Merge::Same => merged.raw(replies[0]),
        Merge::Sum | Merge::Found => merged.count(total()),
        Merge::Text => {
            let is_verbatim = replies[0].starts_with(b"=");
            let start = if is_verbatim { "txt:".len() } else { 0 };
            let texts = replies.iter().map(|reply| split_header(reply));
            merged.set_protocol(if is_verbatim { Protocol::Resp3 } else { Protocol::Resp2 });
            merged.verbatim(Vec::from_iter(texts.map(|(len, text)| &text[start..len])).concat());
        }
        Merge::Join => {
            merged.array(total());
            replies.iter().for_each(|reply| merged.raw(split_header(reply).1));
        }
        Merge::Top(limit) => top(replies, limit.into(), &mut merged),
        Merge::Newest => {
            let mut entries =
                Vec::from_iter(replies.iter().flat_map(|it| bulks(split_header(it).1)));
            entries.sort_by_cached_key(|entry| Reverse(split_header(split_header(entry).1).0));
            entries.truncate(split_header(replies[0]).0);
            merged.array(entries.len());
            entries.iter().for_each(|entry| merged.raw(entry));
        }
        Merge::Any => {
            let is_null = |reply: &[u8]| matches!(reply, b"$-1\r\n" | b"_\r\n");
            let found: Vec<_> = replies.iter().filter(|reply| !is_null(reply)).collect();
            merged.raw(fastrand::choice(found).unwrap_or(&replies[0]));
        }
    }
}

fn top(replies: &[&[u8]], limit: usize, merged: &mut Reply) {
    let mut ranks = BTreeMap::<&[u8], usize>::new();
    for reply in replies {
        let (count, mut rest) = split_header(reply);
        for _ in 0..count {
            let (len, name) = split_header(rest);
            let (name_bytes, name) = split_header(name);
            let last = (2..len).fold(&name[name_bytes + 2..], |figures, _| split_header(figures).1);
            let (rank, after) = split_header(last);
            *ranks.entry(&rest[..rest.len() - last.len()]).or_default() += rank;
            rest = after;
        }
    }
    let mut ranking = Vec::from_iter(ranks);
    ranking.sort_by_key(|&(_, rank)| Reverse(rank));
    ranking.truncate(limit);
    merged.array(ranking.len());
    for (entry, rank) in ranking {
        merged.raw(entry);
        merged.count(rank);
    }
}

/// The contents of the bulk strings that make up `unread`.
fn bulks(mut unread: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (len, rest) = (!unread.is_empty()).then(|| split_header(unread))?;
        unread = &rest[len + 2..];
        Some(&rest[..len])
    })
}

/// The number in a reply's first line, and what follows that line.
fn split_header(reply: &[u8]) -> (usize, &[u8]) {
    let end = memchr::memchr(b'\r', reply).expect("a reply has a line");
    let number = parse_integer(&reply[1..end]).expect("merged replies start with a count");
    (number as usize, &reply[end + 2..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_gives_one_reply_and_errors_win() {
        for (rule, replies, expected) in [
            (Merge::Sum, [":2\r\n", ":40\r\n"], ":42\r\n"),
            (Merge::Join, ["*1\r\n+a\r\n", "*2\r\n+b\r\n+c\r\n"], "*3\r\n+a\r\n+b\r\n+c\r\n"),
            (Merge::Any, ["$-1\r\n", "$1\r\nk\r\n"], "$1\r\nk\r\n"),
            (
                Merge::Top(1),
                [
                    "*2\r\n*2\r\n$1\r\na\r\n:3\r\n*2\r\n$1\r\n\r\r\n:2\r\n",
                    "*1\r\n*2\r\n$1\r\n\r\r\n:2\r\n",
                ],
                "*1\r\n*2\r\n$1\r\n\r\r\n:4\r\n",
            ),
            (Merge::Any, ["_\r\n", "_\r\n"], "_\r\n"),
            (Merge::Same, ["+OK\r\n", "-ERR no\r\n"], "-ERR no\r\n"),
        ] {
            let mut out = Vec::new();
            merge(rule, &replies.map(str::as_bytes), &mut out);
            assert_eq!(out, expected.as_bytes());
        }
    }
}
