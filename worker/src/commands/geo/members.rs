//! Stores places and tells about them by name.

use super::grid;
use super::query::{read_point, read_unit};
use super::sphere::Point;
use crate::commands::args::Keyword;
use crate::commands::prelude::*;
use crate::keyspace::types::sorted_set::{Put, Scoring, SortedSet};

pub(super) fn write_point(point: Point, reply: &mut Reply) {
    reply.array(2);
    reply.double(point.longitude);
    reply.double(point.latitude);
}

/// With four decimals, and as a string in either protocol.
pub(super) fn write_distance(distance: f64, reply: &mut Reply) {
    const DECIMALS: usize = 4;
    let mut rest = (distance * 10_f64.powi(DECIMALS as i32)).round_ties_even() as u64;
    let mut text = [b'.'; 24];
    let (mut start, point) = (text.len(), text.len() - DECIMALS - 1);
    while rest > 0 || start >= point {
        start -= 1;
        if start != point {
            (text[start], rest) = (b'0' + (rest % 10) as u8, rest / 10);
        }
    }
    reply.bulk(&text[start..]);
}

pub(super) fn geoadd(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let key = args.bytes()?;
    let (mut only_new, mut only_old, mut counts_moves) = (false, false, false);
    // The word is nearly always a longitude.
    while let Some(word) = args.rest().first().filter(|word| word.len() == 2) {
        match Keyword::new(word).upper() {
            b"NX" => only_new = true,
            b"XX" => only_old = true,
            b"CH" => counts_moves = true,
            _ => break,
        }
        args.optional();
    }
    let ([first, others @ ..], []) = args.rest().as_chunks::<3>() else {
        return Err(CommandError::SYNTAX);
    };
    if only_new && only_old {
        return Err(CommandError::SYNTAX);
    }
    let score = |place: &[&[u8]; 3]| read_point(&mut Args::new(place)).map(grid::score);
    let first_score = score(first)?;
    others.iter().try_for_each(|place| score(place).map(drop))?;

    let mut set = db.edit::<SortedSet>(key)?;
    let mut counts = |name, score| {
        let is_allowed = |old: Option<f64>| if old.is_some() { !only_new } else { !only_old };
        let put = set.put(name, Scoring::Set, |old| is_allowed(old).then_some(score));
        usize::from(put == Put::Added || put == Put::Moved && counts_moves)
    };
    let mut count = counts(first[2], first_score);
    for place in others {
        count += counts(place[2], score(place)?);
    }
    reply.count(count);
    Ok(())
}

/// Answers with what `write` makes of each named place.
fn for_each_named(
    db: &Keyspace,
    mut args: Args,
    reply: &mut Reply,
    write: impl Fn(Option<Point>, &mut Reply),
) -> Outcome {
    let set = db.view_or_empty::<SortedSet>(args.bytes()?)?;
    reply.array(args.rest().len());
    args.rest().iter().for_each(|name| write(set.score(name).map(grid::point), reply));
    Ok(())
}

pub(super) fn geopos(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    for_each_named(db, args, reply, |point, reply| match point {
        Some(point) => write_point(point, reply),
        None => reply.null_array(),
    })
}

pub(super) fn geohash(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    for_each_named(db, args, reply, |point, reply| {
        reply.bulk_or_null(point.map(grid::standard_hash))
    })
}

pub(super) fn geodist(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, names) = (args.bytes()?, [args.bytes()?, args.bytes()?]);
    let unit = match args.rest().len() {
        0 => 1.0,
        1 => read_unit(&mut args)?,
        _ => return Err(CommandError::SYNTAX),
    };
    let set = db.view_or_empty::<SortedSet>(key)?;
    match names.map(|name| set.score(name).map(grid::point)) {
        [Some(from), Some(to)] => write_distance(from.meters_to(to) / unit, reply),
        _ => reply.null(),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::commands::transcript::transcript;

    #[test]
    fn places_print_as_in_redis() {
        transcript(
            r#"
            > GEOADD g 13.361389 38.115556 a 15.087269 37.502669 b 0 0 zero
            (integer) 3
            > ZSCORE g a
            "3479099956230698"
            > GEOPOS g a missing zero
            [["13.361389338970184", "38.1155563954963"], (nil), ["2.682209014892578e-6", "1.2673605809254695e-6"]]
            > GEOHASH g a missing
            ["sqc8b49rny0", (nil)]
            > GEODIST g a b
            "166274.1516"
            > GEODIST g a b mi
            "103.3182"
            > GEODIST g a a
            "0.0000"
            > GEODIST g a missing
            (nil)
        "#,
        );
    }

    #[test]
    fn conditions_and_bad_points_hold_places_back() {
        transcript(
            "
            > GEOADD g XX 1 1 a
            (integer) 0
            > GEOADD g 1 1 a 1 86 b
            (error) ERR invalid longitude,latitude pair 1.000000,86.000000
            > EXISTS g
            (integer) 0
            > GEOADD g 10 1 a
            (integer) 1
            > GEOADD g NX CH 2 2 a 2 2 b
            (integer) 1
            > GEOADD g XX CH 2 2 a 2 2 b 2 2 c
            (integer) 1
        ",
        );
    }
}
