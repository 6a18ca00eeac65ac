//! Gathers samples in any order, and writes them family by family in Prometheus's text format.

use std::fmt;
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

/// A value is never text that a client has chosen.
pub(super) type Labels = Vec<(&'static str, String)>;

#[derive(Debug)]
pub(super) enum Value {
    /// A counter, whose name gets `_total`.
    Count(u64),
    /// A counter of seconds.
    Spent(Duration),
    /// A gauge.
    Level(u64),
    /// A gauge of seconds.
    Time(Duration),
    /// A histogram. Each bucket is its bound in seconds, and how many fell in it and in no lower one.
    Spread { sum: Duration, count: u64, buckets: Vec<(f64, u64)> },
}

#[derive(Debug, Default)]
pub(super) struct Page {
    families: Vec<Family>,
}

#[derive(Debug)]
struct Family {
    name: &'static str,
    help: &'static str,
    kind: MetricType,
    samples: Vec<(Labels, Value)>,
}

impl Page {
    pub(super) fn add(
        &mut self,
        name: &'static str,
        help: &'static str,
        labels: Labels,
        value: Value,
    ) {
        match self.families.iter_mut().rfind(|family| family.name == name) {
            Some(family) => family.samples.push((labels, value)),
            None => {
                let kind = value.kind();
                self.families.push(Family { name, help, kind, samples: vec![(labels, value)] });
            }
        }
    }

    pub(super) fn into_text(self) -> String {
        let (mut registry, mut text) = (Registry::with_prefix("ruvio"), String::new());
        registry.register_collector(Box::new(self));
        prometheus_text::encode(&mut text, &registry).expect("a string takes any text");
        text
    }
}

impl Collector for Page {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for Family { name, help, kind, samples } in &self.families {
            let mut family = encoder.encode_descriptor(name, help, None, *kind)?;
            for (labels, value) in samples {
                value.encode(family.encode_family(labels)?)?;
            }
        }
        Ok(())
    }
}

impl Value {
    fn kind(&self) -> MetricType {
        match self {
            Self::Count(_) | Self::Spent(_) => MetricType::Counter,
            Self::Level(_) | Self::Time(_) => MetricType::Gauge,
            Self::Spread { .. } => MetricType::Histogram,
        }
    }

    fn encode(&self, mut to: MetricEncoder) -> fmt::Result {
        match self {
            Self::Count(count) => to.encode_counter::<NoLabelSet, _, u64>(count, None),
            Self::Spent(time) => to.encode_counter::<NoLabelSet, _, u64>(&time.as_secs_f64(), None),
            Self::Level(level) => to.encode_gauge(level),
            Self::Time(time) => to.encode_gauge(&time.as_secs_f64()),
            Self::Spread { sum, count, buckets } => {
                to.encode_histogram::<NoLabelSet>(sum.as_secs_f64(), *count, buckets, None)
            }
        }
    }
}
