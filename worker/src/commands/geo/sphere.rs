//! Distances and shapes on the Earth, taken as a sphere.
//!
//! Each formula rounds in the same steps as Redis's, so distances print alike and a place on the
//! edge of a shape falls on the same side.

const EARTH_RADIUS_METERS: f64 = 6_372_797.560_856;
/// Widens a rough test, by a share and by degrees, past anything that rounding can do.
const SLACK: f64 = 1e-6;

/// In degrees.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub(super) longitude: f64,
    pub(super) latitude: f64,
}

impl Point {
    /// By the haversine formula.
    #[inline]
    pub(super) fn meters_to(self, other: Self) -> f64 {
        let half_sine = |from: f64, to: f64| ((to.to_radians() - from.to_radians()) / 2.0).sin();
        let across = half_sine(self.longitude, other.longitude);
        if across == 0.0 {
            return self.meters_to_latitude(other.latitude);
        }
        let along = half_sine(self.latitude, other.latitude);
        let narrowing = self.latitude.to_radians().cos() * other.latitude.to_radians().cos();
        let haversine = along * along + narrowing * across * across;
        2.0 * EARTH_RADIUS_METERS * haversine.min(1.0).sqrt().asin()
    }

    fn meters_to_latitude(self, latitude: f64) -> f64 {
        EARTH_RADIUS_METERS * (latitude.to_radians() - self.latitude.to_radians()).abs()
    }
}

/// In meters.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    Circle { radius: f64 },
    Box { half_width: f64, half_height: f64 },
}

impl Shape {
    /// How far it reaches in any direction.
    pub(super) fn radius(self) -> f64 {
        match self {
            Self::Circle { radius } => radius,
            Self::Box { half_width, half_height } => half_width.hypot(half_height),
        }
    }

    /// How far it reaches east and north, as angles at the Earth's center.
    fn radians(self) -> [f64; 2] {
        let meters = match self {
            Self::Circle { radius } => [radius, radius],
            Self::Box { half_width, half_height } => [half_width, half_height],
        };
        meters.map(|meters| meters / EARTH_RADIUS_METERS)
    }
}

/// A shape around a point.
pub(super) struct Region {
    pub(super) center: Point,
    pub(super) shape: Shape,
    /// About how many degrees it reaches from the center. Near a pole this means little.
    pub(super) reach: Point,
    /// How many it certainly does not pass.
    limit: Point,
}

impl Region {
    pub(super) fn new(center: Point, shape: Shape) -> Self {
        let [east, north] = shape.radians();
        let poleward = center.latitude.abs() + north.to_degrees();
        let widest = east / poleward.to_radians().cos();
        let reach = Point { longitude: widest.to_degrees(), latitude: north.to_degrees() };
        // The haversine formula, less its term for latitude, where the meridians are closest.
        let half_sine = if poleward < 90.0 { widest / 2.0 * (1.0 + SLACK) } else { 1.0 };
        let limit = Point {
            longitude: (2.0 * half_sine.min(1.0).asin()).to_degrees() + SLACK,
            latitude: reach.latitude + SLACK,
        };
        Self { center, shape, reach, limit }
    }

    /// How many meters `point` is from the center, if it lies inside.
    #[inline]
    pub(super) fn measure(&self, point: Point) -> Option<f64> {
        let Self { center, shape, limit, .. } = *self;
        // Most of the points that a search meets fail here, before any sine is computed.
        let apart = (point.longitude - center.longitude).abs();
        if (point.latitude - center.latitude).abs() > limit.latitude
            || apart.min(360.0 - apart) > limit.longitude
        {
            return None;
        }
        match shape {
            Shape::Circle { radius } => Some(center.meters_to(point)).filter(|&far| far <= radius),
            Shape::Box { half_width, half_height } => {
                let is_inside = center.meters_to_latitude(point.latitude) <= half_height
                    && point.meters_to(Point { latitude: point.latitude, ..center }) <= half_width;
                is_inside.then(|| center.meters_to(point))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rough_test_turns_away_nothing_that_lies_inside() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut up_to = |most: f64| (rng.f64() * 2.0 - 1.0) * most;
        for spread in [1e-6, 1e-3, 1.0, 30.0, 180.0].repeat(2000) {
            let center = Point { longitude: up_to(180.0), latitude: up_to(85.0) };
            let point = Point {
                longitude: (center.longitude + up_to(spread) + 540.0) % 360.0 - 180.0,
                latitude: (center.latitude + up_to(spread)).clamp(-85.0, 85.0),
            };
            let radius = center.meters_to(point);
            let half_width = point.meters_to(Point { latitude: point.latitude, ..center });
            let half_height = center.meters_to_latitude(point.latitude);
            for shape in [Shape::Circle { radius }, Shape::Box { half_width, half_height }] {
                assert_eq!(Region::new(center, shape).measure(point), Some(radius));
            }
        }
    }
}
