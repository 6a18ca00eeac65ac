//! Geohashes: the map is halved 26 times each way, and a point's score interleaves the bits of its
//! column and row. A cell of any coarser grid is then one range of scores.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::sphere::{Point, Region};

const FINEST: u32 = 26;
const MAX_LONGITUDE: f64 = 180.0;
/// Where the square Mercator map ends.
const MAX_LATITUDE: f64 = 85.051_128_78;
const MAP_HALF_WIDTH_METERS: f64 = 20_037_726.37;

/// A cell and its neighbours, as steps east and north. Unsorted results come in this order.
const AROUND: [(i32, i32); 9] =
    [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)];

/// One of the pieces that are left when the map has been halved `depth` times each way.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Cell {
    column: u32,
    row: u32,
    depth: u32,
}

impl Cell {
    #[inline]
    fn holding(point: Point, depth: u32, max_latitude: f64) -> Self {
        let index =
            |degrees: f64, max: f64| ((degrees + max) / (2.0 * max) * f64::from(1 << depth)) as u32;
        let column = index(point.longitude, MAX_LONGITUDE);
        Self { column, row: index(point.latitude, max_latitude), depth }
    }

    /// Its south-western and north-eastern corners.
    #[inline]
    fn corners(self) -> [Point; 2] {
        let edge = |index: u32, max: f64| {
            f64::from(index) / f64::from(1 << self.depth) * (2.0 * max) - max
        };
        [0, 1].map(|step| Point {
            longitude: edge(self.column.wrapping_add(step), MAX_LONGITUDE),
            latitude: edge(self.row.wrapping_add(step), MAX_LATITUDE),
        })
    }

    /// A step over an edge of the map comes back at the other.
    fn neighbour(self, east: i32, north: i32) -> Self {
        let moved = |index: u32, step| match step {
            0 => index,
            _ => index.wrapping_add_signed(step) % (1 << self.depth),
        };
        Self { column: moved(self.column, east), row: moved(self.row, north), ..self }
    }

    #[inline]
    fn hash(self) -> u64 {
        spread(self.column) << 1 | spread(self.row)
    }

    pub(super) fn scores(self) -> Range<f64> {
        let score = |hash: u64| (hash << (2 * (FINEST - self.depth))) as f64;
        score(self.hash())..score(self.hash() + 1)
    }
}

pub(super) fn is_on_map(point: Point) -> bool {
    point.longitude.abs() <= MAX_LONGITUDE && point.latitude.abs() <= MAX_LATITUDE
}

#[inline]
pub(super) fn score(point: Point) -> f64 {
    Cell::holding(point, FINEST, MAX_LATITUDE).hash() as f64
}

/// The middle of the cell that `score` names. One that only ZADD could have stored is cut to 64
/// bits as Redis cuts it on x86.
#[inline]
pub(super) fn point(score: f64) -> Point {
    let hash =
        if score < 0.0 { score as i64 as u64 } else { (score as u128).try_into().unwrap_or(0) };
    let [low, high] =
        Cell { column: gather(hash >> 1), row: gather(hash), depth: FINEST }.corners();
    Point {
        longitude: ((low.longitude + high.longitude) / 2.0).clamp(-MAX_LONGITUDE, MAX_LONGITUDE),
        latitude: ((low.latitude + high.latitude) / 2.0).clamp(-MAX_LATITUDE, MAX_LATITUDE),
    }
}

/// The geohash that the rest of the world uses, whose map reaches the poles. Our bits do not fill
/// the last letter, which is always `0`.
pub(super) fn standard_hash(point: Point) -> [u8; 11] {
    const LETTERS: &[u8; 32] = b"0123456789bcdefghjkmnpqrstuvwxyz";
    let hash = Cell::holding(point, FINEST, 90.0).hash();
    std::array::from_fn(|at| match (2 * FINEST).checked_sub(5 * (at as u32 + 1)) {
        Some(shift) => LETTERS[(hash >> shift) as usize % LETTERS.len()],
        None => LETTERS[0],
    })
}

/// The cells in which to look for the places of `region`.
pub(super) fn cells_over(region: &Region) -> ArrayVec<Cell, { AROUND.len() }> {
    let Region { center, reach, .. } = *region;
    let (west, east) = (center.longitude - reach.longitude, center.longitude + reach.longitude);
    let (south, north) = (center.latitude - reach.latitude, center.latitude + reach.latitude);

    let mut middle = Cell::holding(center, depth_for(region), MAX_LATITUDE);
    let ([low, _], [_, high]) =
        (middle.neighbour(-1, -1).corners(), middle.neighbour(1, 1).corners());
    let falls_short = low.longitude > west
        || high.longitude < east
        || low.latitude > south
        || high.latitude < north;
    if falls_short && middle.depth > 1 {
        middle = Cell::holding(center, middle.depth - 1, MAX_LATITUDE);
    }

    let [low, high] = middle.corners();
    let is_needless = |(step_east, step_north)| {
        step_east < 0 && low.longitude < west
            || step_east > 0 && high.longitude > east
            || step_north < 0 && low.latitude < south
            || step_north > 0 && high.latitude > north
    };
    let mut cells = ArrayVec::new();
    for (east, north) in AROUND.into_iter().filter(|&step| middle.depth == 1 || !is_needless(step))
    {
        let cell = middle.neighbour(east, north);
        if !cells.contains(&cell) {
            cells.push(cell);
        }
    }
    cells
}

/// A depth whose cells are about as wide as `region`. They narrow towards the poles.
fn depth_for(region: &Region) -> u32 {
    let (mut meters, mut doublings) = (region.shape.radius(), 0_u32);
    while meters < MAP_HALF_WIDTH_METERS && doublings < 2 * FINEST {
        (meters, doublings) = (meters * 2.0, doublings + 1);
    }
    let latitude = region.center.latitude.abs();
    let coarser = 1 + u32::from(latitude > 66.0) + u32::from(latitude > 80.0);
    doublings.saturating_sub(coarser).clamp(1, FINEST)
}

/// The masks of alternating runs of 1, 2, 4, 8, 16 and 32 bits.
const RUNS: [u64; 6] = [
    0x5555_5555_5555_5555,
    0x3333_3333_3333_3333,
    0x0f0f_0f0f_0f0f_0f0f,
    0x00ff_00ff_00ff_00ff,
    0x0000_ffff_0000_ffff,
    0x0000_0000_ffff_ffff,
];

/// Moves each bit to twice its position.
#[inline]
fn spread(bits: u32) -> u64 {
    (0..5).rfold(bits.into(), |bits: u64, level| (bits | bits << (1 << level)) & RUNS[level])
}

/// Moves the even bits back.
#[inline]
fn gather(bits: u64) -> u32 {
    (0..5).fold(bits & RUNS[0], |bits, level| (bits | bits >> (1 << level)) & RUNS[level + 1])
        as u32
}
