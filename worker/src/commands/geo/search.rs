//! Finds the places in a region, and lists or stores them.

use super::grid;
use super::members::{write_distance, write_point};
use super::query::{Form, Options, Order, Query};
use crate::commands::prelude::*;
use crate::keyspace::types::View;
use crate::keyspace::types::sorted_set::{Member, Run, SortedSet};

struct Place<'a> {
    member: Member<'a>,
    meters: f64,
    /// How many were found before it, which orders those that are equally far.
    serial: usize,
}

pub(super) fn geosearch(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    search(db, Form::Search { target: None }, args, reply)
}

pub(super) fn geosearchstore(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    search(db, Form::Search { target: args.optional() }, args, reply)
}

pub(super) fn georadius(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    search(db, Form::AroundPoint { may_store: true }, args, reply)
}

pub(super) fn georadius_ro(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    search(db, Form::AroundPoint { may_store: false }, args, reply)
}

pub(super) fn georadiusbymember(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    search(db, Form::AroundMember { may_store: true }, args, reply)
}

pub(super) fn georadiusbymember_ro(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    search(db, Form::AroundMember { may_store: false }, args, reply)
}

fn search<'a>(db: &mut Keyspace, form: Form<'a>, mut args: Args<'a>, reply: &mut Reply) -> Outcome {
    let set = db.view_or_empty::<SortedSet>(args.bytes()?)?;
    let query = Query::parse(form, args, set)?;
    let mut places = find(set, &query);
    arrange(&mut places, &query.options);
    let Some(target) = query.options.target else {
        reply.array(places.len());
        places.iter().for_each(|place| write(place, &query, reply));
        return Ok(());
    };
    reply.count(places.len());
    let run = into_run(places, &query);
    db.foresee(run.stored_bytes());
    db.rebuild::<SortedSet>(target).fill(&run);
    Ok(())
}

fn find<'a>(set: View<'a, SortedSet>, Query { region, options, .. }: &Query) -> Vec<Place<'a>> {
    let enough = options.count.filter(|_| options.takes_any).unwrap_or(usize::MAX);
    let mut places = Vec::new();
    for cell in grid::cells_over(region) {
        for member in set.range(set.ranks_by_score(cell.scores())) {
            let Some(meters) = region.measure(grid::point(member.score)) else { continue };
            places.push(Place { member, meters, serial: places.len() });
            if places.len() == enough {
                return places;
            }
        }
    }
    places
}

/// Sorts them if that is asked for, and keeps as many as are wanted.
fn arrange(places: &mut Vec<Place>, options: &Options) {
    let implied = (options.count.is_some() && !options.takes_any).then_some(Order::NearestFirst);
    let Some(order) = options.order.or(implied) else { return };
    // Floats that are not negative have the order of their bits.
    let flip = if order == Order::FarthestFirst { u64::MAX } else { 0 };
    let position = |place: &Place| (place.meters.to_bits() ^ flip, place.serial);
    if let Some(count) = options.count.filter(|&count| count < places.len()) {
        places.select_nth_unstable_by_key(count, position);
        places.truncate(count);
    }
    places.sort_unstable_by_key(position);
}

fn write(place: &Place, Query { unit, options, .. }: &Query, reply: &mut Reply) {
    if options.details() > 0 {
        reply.array(1 + options.details());
    }
    reply.bulk(place.member.name);
    if options.with_distance {
        write_distance(place.meters / unit, reply);
    }
    if options.with_hash {
        reply.integer(place.member.score as i64);
    }
    if options.with_point {
        write_point(grid::point(place.member.score), reply);
    }
}

fn into_run(mut places: Vec<Place>, Query { unit, options, .. }: &Query) -> Run {
    if options.stores_distance {
        places.iter_mut().for_each(|place| place.member.score = place.meters / unit);
    }
    places.sort_unstable_by(|a, b| a.member.partial_cmp(&b.member).expect("no score is NaN"));
    places.iter().map(|place| place.member).collect()
}

#[cfg(test)]
mod tests {
    use ruvio_shared::settings::Settings;

    use crate::commands::transcript::Player;

    fn on_sicily(transcript: &str) {
        let mut player = Player::new(Settings::default());
        player.call("GEOADD g 13.361389 38.115556 a 15.087269 37.502669 b 17.24151 38.788135 c");
        player.play(transcript);
    }

    #[test]
    fn a_box_has_corners_that_a_circle_lacks() {
        on_sicily(
            r#"
            > GEOSEARCH g FROMLONLAT 15 37 BYRADIUS 200 km WITHDIST
            [["a", "190.4424"], ["b", "56.4413"]]
            > GEOSEARCH g FROMLONLAT 15 37 BYBOX 400 400 km DESC
            ["c", "a", "b"]
            > GEORADIUS g 15 37 inf m COUNT 1 WITHCOORD WITHHASH
            [["b", (integer) 3479447370796909, ["15.087267458438873", "37.50266842333162"]]]
            > GEORADIUS_RO g 15 37 200 km COUNT 1 ANY
            ["a"]
            > GEORADIUSBYMEMBER_RO g c 0 ft
            ["c"]
            > GEORADIUSBYMEMBER g missing 1 m
            (error) ERR could not decode requested zset member
            > GEOSEARCH g FROMMEMBER a ASC ASC ASC
            (error) ERR exactly one of BYRADIUS and BYBOX can be specified for GEOSEARCH
        "#,
        );
    }

    #[test]
    fn a_result_replaces_its_destination_or_removes_it() {
        on_sicily(
            r#"
            > SET d x
            OK
            > GEOSEARCHSTORE d g FROMMEMBER b BYRADIUS 200 km STOREDIST
            (integer) 2
            > ZRANGE d 0 0 WITHSCORES
            ["b", "0"]
            > GEORADIUS g 0 0 1 km STORE d
            (integer) 0
            > EXISTS d
            (integer) 0
            > GEORADIUSBYMEMBER g a 200 km STORE g
            (integer) 2
            > GEODIST g a b km
            "166.2742"
        "#,
        );
    }

    #[test]
    fn a_search_crosses_the_date_line() {
        on_sicily(
            r#"
            > GEOADD g 179.99 70 west -179.98 70 east
            (integer) 2
            > GEORADIUS g 179.999 70 1 km ASC
            ["west", "east"]
        "#,
        );
    }
}
