//! Reads the arguments of the six commands that search, which say the same in different ways.

use super::grid;
use super::sphere::{Point, Region, Shape};
use crate::commands::args::double;
use crate::commands::prelude::*;
use crate::keyspace::types::View;
use crate::keyspace::types::sorted_set::SortedSet;

const BAD_UNIT: CommandError =
    CommandError::new("ERR unsupported unit provided. please use M, KM, FT, MI");
const NO_MEMBER: CommandError = CommandError::new("ERR could not decode requested zset member");
const ANY_NEEDS_COUNT: CommandError =
    CommandError::new("ERR the ANY argument requires COUNT argument");
const NEGATIVE_RADIUS: CommandError = CommandError::new("ERR radius cannot be negative");
const NEGATIVE_SIDE: CommandError = CommandError::new("ERR height or width cannot be negative");

/// Where the search of a missing key may as well be.
const ANYWHERE: Point = Point { longitude: 0.0, latitude: 0.0 };

#[derive(Clone, Copy)]
pub(super) enum Form<'a> {
    AroundPoint { may_store: bool },
    AroundMember { may_store: bool },
    Search { target: Option<&'a [u8]> },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    NearestFirst,
    FarthestFirst,
}

/// What to do with the places that are found.
#[derive(Default)]
pub(super) struct Options<'a> {
    pub(super) order: Option<Order>,
    pub(super) count: Option<usize>,
    /// Whether the search may stop at the first `count` that it meets.
    pub(super) takes_any: bool,
    pub(super) with_distance: bool,
    pub(super) with_hash: bool,
    pub(super) with_point: bool,
    pub(super) target: Option<&'a [u8]>,
    pub(super) stores_distance: bool,
}

pub(super) struct Query<'a> {
    pub(super) region: Region,
    /// The meters in the unit that distances are given in.
    pub(super) unit: f64,
    pub(super) options: Options<'a>,
}

impl<'a> Query<'a> {
    pub(super) fn parse(
        form: Form<'a>,
        mut args: Args<'a>,
        set: View<SortedSet>,
    ) -> Result<Self, CommandError> {
        let mut options = Options::default();
        let (mut point, mut member, mut area) = (None, None, None);
        let may_store = match form {
            Form::AroundPoint { may_store } => {
                (point, area) = (Some(read_point(&mut args)?), Some(read_circle(&mut args)?));
                may_store
            }
            Form::AroundMember { may_store } => {
                member = Some(read_member(&mut args, set)?);
                // Redis does not check the radius when the key is missing.
                let nothing = (Shape::Circle { radius: 0.0 }, 1.0);
                let circle = read_circle(&mut Args::new(&[args.bytes()?, args.bytes()?]));
                area = Some(if set.len() == 0 { nothing } else { circle? });
                may_store
            }
            Form::Search { target } => {
                options.target = target;
                false
            }
        };
        let is_search = matches!(form, Form::Search { .. });
        while let Some(word) = args.keyword() {
            let is_box = area.map(|(shape, _)| matches!(shape, Shape::Box { .. }));
            match (word.upper(), args.rest().len()) {
                (b"WITHDIST", _) => options.with_distance = true,
                (b"WITHHASH", _) => options.with_hash = true,
                (b"WITHCOORD", _) => options.with_point = true,
                (b"ANY", _) => options.takes_any = true,
                (b"ASC", _) => options.order = Some(Order::NearestFirst),
                (b"DESC", _) => options.order = Some(Order::FarthestFirst),
                (b"COUNT", 1..) => options.count = Some(read_count(&mut args)?),
                (name @ (b"STORE" | b"STOREDIST"), 1..) if may_store => {
                    (options.target, options.stores_distance) = (args.optional(), name != b"STORE");
                }
                _ if !is_search => return Err(CommandError::SYNTAX),
                (b"STOREDIST", _) if options.target.is_some() => options.stores_distance = true,
                (b"FROMMEMBER", 1..) if point.is_none() => {
                    member = Some(read_member(&mut args, set)?)
                }
                (b"FROMLONLAT", 2..) if member.is_none() => point = Some(read_point(&mut args)?),
                (b"BYRADIUS", 2..) if is_box != Some(true) => area = Some(read_circle(&mut args)?),
                (b"BYBOX", 3..) if is_box != Some(false) => area = Some(read_box(&mut args)?),
                _ => return Err(CommandError::SYNTAX),
            }
        }
        Self::check(is_search, point.or(member), area, options)
    }

    fn check(
        is_search: bool,
        center: Option<Point>,
        area: Option<(Shape, f64)>,
        options: Options<'a>,
    ) -> Result<Self, CommandError> {
        let name = if options.target.is_some() { "GEOSEARCHSTORE" } else { "GEOSEARCH" };
        if options.target.is_some() && options.details() > 0 {
            let what = if is_search { name } else { "STORE option in GEORADIUS" };
            let details = "WITHDIST, WITHHASH and WITHCOORD";
            return Err(format!("ERR {what} is not compatible with {details} options").into());
        }
        let lacks = |what| format!("ERR exactly one of {what} can be specified for {name}");
        let center = center.ok_or_else(|| lacks("FROMMEMBER or FROMLONLAT"))?;
        let (shape, unit) = area.ok_or_else(|| lacks("BYRADIUS and BYBOX"))?;
        if options.takes_any && options.count.is_none() {
            return Err(ANY_NEEDS_COUNT);
        }
        Ok(Self { region: Region::new(center, shape), unit, options })
    }
}

impl Options<'_> {
    /// How many things are told of a place besides its name.
    pub(super) fn details(&self) -> usize {
        [self.with_distance, self.with_hash, self.with_point].into_iter().map(usize::from).sum()
    }
}

#[inline]
pub(super) fn read_point(args: &mut Args) -> Result<Point, CommandError> {
    let point @ Point { longitude, latitude } =
        Point { longitude: args.double()?, latitude: args.double()? };
    if !grid::is_on_map(point) {
        let pair = format!("ERR invalid longitude,latitude pair {longitude:.6},{latitude:.6}");
        return Err(pair.into());
    }
    Ok(point)
}

/// The meters in the unit that the next argument names.
pub(super) fn read_unit(args: &mut Args) -> Result<f64, CommandError> {
    match args.keyword().ok_or(CommandError::SYNTAX)?.upper() {
        b"M" => Ok(1.0),
        b"KM" => Ok(1000.0),
        b"FT" => Ok(0.3048),
        b"MI" => Ok(1609.34),
        _ => Err(BAD_UNIT),
    }
}

fn read_member(args: &mut Args, set: View<SortedSet>) -> Result<Point, CommandError> {
    let point = set.score(args.bytes()?).map(grid::point);
    point.or((set.len() == 0).then_some(ANYWHERE)).ok_or(NO_MEMBER)
}

fn read_count(args: &mut Args) -> Result<usize, CommandError> {
    usize::try_from(args.integer()?)
        .ok()
        .filter(|&count| count > 0)
        .ok_or(CommandError::COUNT_NOT_POSITIVE)
}

fn read_length(args: &mut Args, name: &str) -> Result<f64, CommandError> {
    double(args.bytes()?).map_err(|_| format!("ERR need numeric {name}").into())
}

fn read_circle(args: &mut Args) -> Result<(Shape, f64), CommandError> {
    let radius = read_length(args, "radius")?;
    if radius < 0.0 {
        return Err(NEGATIVE_RADIUS);
    }
    let unit = read_unit(args)?;
    Ok((Shape::Circle { radius: radius * unit }, unit))
}

fn read_box(args: &mut Args) -> Result<(Shape, f64), CommandError> {
    let (width, height) = (read_length(args, "width")?, read_length(args, "height")?);
    if width < 0.0 || height < 0.0 {
        return Err(NEGATIVE_SIDE);
    }
    let unit = read_unit(args)?;
    Ok((Shape::Box { half_width: width * unit / 2.0, half_height: height * unit / 2.0 }, unit))
}
