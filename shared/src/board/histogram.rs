//! Counts durations in buckets whose bounds are powers of two of nanoseconds, as Redis reports them.

pub(super) const BUCKETS: usize = 32;
/// The first bucket ends at 32 ns. The last ends at 69 s, and takes anything longer too.
const FIRST_POWER: usize = 5;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Histogram(pub(super) [u64; BUCKETS]);

impl Histogram {
    #[inline]
    pub(super) fn bucket_of(nanos: u64) -> usize {
        let power = (u64::BITS - nanos.saturating_sub(1).leading_zeros()) as usize;
        power.saturating_sub(FIRST_POWER).min(BUCKETS - 1)
    }

    pub fn count(&self) -> u64 {
        self.0.iter().sum()
    }

    /// Each bound in nanoseconds, with how many durations were no longer.
    pub fn cumulative(&self) -> impl Iterator<Item = (u64, u64)> {
        self.0.iter().zip(FIRST_POWER..).scan(0, |sum, (count, power)| {
            *sum += count;
            Some((1 << power, *sum))
        })
    }

    /// In nanoseconds, taking a bucket's durations to be evenly spread. 0 if there are none.
    pub fn percentile(&self, percent: f64) -> f64 {
        let (rank, mut start, mut before) = (self.count() as f64 * percent / 100.0, 0.0, 0.0);
        for (end, sum) in self.cumulative().map(|(end, sum)| (end as f64, sum as f64)) {
            if sum >= rank && sum > before {
                return start + (end - start) * (rank - before) / (sum - before);
            }
            (start, before) = (end, sum);
        }
        0.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_lies_in_the_bucket_of_its_rank() {
        assert_eq!([0, 32, 33, 1024, u64::MAX].map(Histogram::bucket_of), [0, 0, 1, 5, 31]);
        let mut histogram = Histogram::default();
        assert_eq!(histogram.percentile(50.0).round() as u64, 0);
        histogram.0[Histogram::bucket_of(100)] = 80;
        histogram.0[Histogram::bucket_of(3000)] = 20;
        let found = [40.0, 90.0, 100.0].map(|it| histogram.percentile(it).round() as u64);
        assert_eq!(found, [96, 3072, 4096]);
    }
}
