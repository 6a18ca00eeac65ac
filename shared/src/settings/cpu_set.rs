//! The cores that workers are pinned to, and their spelling.

use serde::{Deserialize, Serialize};

use super::syntax::{Number, Syntax};

/// The last core that an affinity mask (`cpu_set_t`) has a bit for.
const LAST_CORE: usize = 1023;

/// Where workers run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CpuSet {
    /// On consecutive allowed cores, from the one the supervisor started on.
    Auto,
    /// Wherever the kernel likes.
    None,
    /// Shard `i` runs on the `i`th core of this list, which wraps and is never empty.
    List(Vec<usize>),
}

pub(super) struct Cores;

impl Syntax<CpuSet> for Cores {
    fn parse(&self, text: &str) -> Option<CpuSet> {
        match text.to_ascii_lowercase().as_str() {
            "auto" => Some(CpuSet::Auto),
            "none" => Some(CpuSet::None),
            list => parse_list(list).map(CpuSet::List),
        }
    }

    fn to_toml(&self, cpu_set: &CpuSet) -> Option<toml::Value> {
        Some(match cpu_set {
            CpuSet::Auto => "auto".into(),
            CpuSet::None => "none".into(),
            CpuSet::List(cores) => {
                cores.iter().map(usize::to_string).collect::<Vec<_>>().join(",").into()
            }
        })
    }

    fn describe(&self) -> String {
        format!("auto, none, or a list of cores from 0 to {LAST_CORE}, such as 0,2,4-5")
    }
}

fn parse_list(list: &str) -> Option<Vec<usize>> {
    let mut cores = Vec::new();
    for item in list.split(',') {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let first = Number(0, LAST_CORE).parse(first.trim())?;
        let last = Number(first, LAST_CORE).parse(last.trim())?;
        cores.extend(first..=last);
        if cores.len() > LAST_CORE + 1 {
            return None;
        }
    }
    Some(cores)
}
