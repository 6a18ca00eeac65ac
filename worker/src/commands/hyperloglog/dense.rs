//! Registers of six bits each, as they are stored, and of a byte each, as they are merged and counted.

use multiversion::multiversion;

use super::estimate::Histogram;
use super::layout::{Body, DENSE_BYTES, REGISTER_BITS, REGISTERS};
use super::sparse;
use crate::commands::Outcome;

const MASK: u8 = (1 << REGISTER_BITS) - 1;
/// Registers are counted in so many columns that no column's count passes a byte.
const COLUMNS: usize = 128;
/// So many can be read side by side, and the processor still fetches ahead in each.
pub(super) const SOURCES_AT_ONCE: usize = 8;

/// The two bytes to write, and where, so that register `index` has `rank`. None if it has as much.
#[inline]
pub(super) fn raise(dense: &[u8; DENSE_BYTES], index: usize, rank: u8) -> Option<(usize, [u8; 2])> {
    let at = (index * REGISTER_BITS / 8).min(DENSE_BYTES - 2);
    let shift = index * REGISTER_BITS - at * 8;
    let pair = u16::from_le_bytes([dense[at], dense[at + 1]]);
    let old = (pair >> shift) as u8 & MASK;
    (rank > old).then(|| (at, (pair ^ u16::from(old ^ rank) << shift).to_le_bytes()))
}

/// Raises each register of `union` to the highest that any of `sources` has.
pub(super) fn merge_packed(union: &mut [u8; DENSE_BYTES], sources: &[&[u8; DENSE_BYTES]]) {
    for sources in sources.chunks(SOURCES_AT_ONCE) {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            // SAFETY: the processor has AVX2.
            unsafe { super::avx2::unite(union, sources) };
            continue;
        }
        unite(union, sources);
    }
}

/// The union of any number of HyperLogLogs. Invariant: each register fits its six bits.
#[repr(align(32))]
pub(super) struct Registers([u8; REGISTERS]);

impl Registers {
    pub(super) const EMPTY: Self = Self([0; REGISTERS]);

    pub(super) fn merge(&mut self, body: Body) -> Outcome {
        match body {
            #[cfg(target_arch = "x86_64")]
            Body::Dense(dense) if is_x86_feature_detected!("avx2") => {
                // SAFETY: the processor has AVX2.
                unsafe { super::avx2::merge_dense(&mut self.0, dense) }
            }
            Body::Dense(dense) => merge_dense(&mut self.0, dense),
            Body::Sparse(bytes) => sparse::for_each_run(bytes, |registers, value| {
                if value > 0 {
                    self.0[registers].iter_mut().for_each(|old| *old = value.max(*old));
                }
            })?,
        }
        Ok(())
    }

    pub(super) fn histogram(&self) -> Histogram {
        histogram(&self.0)
    }

    pub(super) fn to_dense(&self) -> [u8; DENSE_BYTES] {
        let mut dense = [0; _];
        match &self.0 {
            #[cfg(target_arch = "x86_64")]
            registers if is_x86_feature_detected!("avx2") => {
                // SAFETY: the processor has AVX2.
                unsafe { super::avx2::pack(registers, &mut dense) }
            }
            registers => pack(registers, &mut dense),
        }
        dense
    }

    /// None if they need the dense form.
    pub(super) fn to_sparse(&self) -> Option<Vec<u8>> {
        sparse::encode(&self.0)
    }
}

fn unite(union: &mut [u8; DENSE_BYTES], sources: &[&[u8; DENSE_BYTES]]) {
    let mut registers = [0; REGISTERS];
    [&*union].iter().chain(sources).for_each(|dense| merge_dense(&mut registers, dense));
    pack(&registers, union);
}

fn merge_dense(registers: &mut [u8; REGISTERS], dense: &[u8; DENSE_BYTES]) {
    let fours = registers.as_chunks_mut::<4>().0.iter_mut();
    for (four, &[low, middle, high]) in fours.zip(dense.as_chunks().0) {
        four[0] = four[0].max(low & MASK);
        four[1] = four[1].max((low >> 6 | middle << 2) & MASK);
        four[2] = four[2].max((middle >> 4 | high << 4) & MASK);
        four[3] = four[3].max(high >> 2);
    }
}

fn pack(registers: &[u8; REGISTERS], dense: &mut [u8; DENSE_BYTES]) {
    let threes = dense.as_chunks_mut().0.iter_mut();
    for (three, &[first, second, third, fourth]) in threes.zip(registers.as_chunks().0) {
        *three = [first | second << 6, second >> 2 | third << 4, third >> 4 | fourth << 2];
    }
}

/// Few values occur, so a pass of vector comparisons for each beats one pass of single additions.
#[multiversion(targets("x86_64+avx2"))]
fn histogram(registers: &[u8; REGISTERS]) -> Histogram {
    let (mut histogram, mut uncounted) = ([0; _], REGISTERS as u32);
    let least = registers.iter().fold(MASK, |least, &register| least.min(register));
    for value in least..=MASK {
        let mut columns = [0_u8; COLUMNS];
        for row in registers.as_chunks::<COLUMNS>().0 {
            for (count, &register) in columns.iter_mut().zip(row) {
                *count += u8::from(register == value);
            }
        }
        histogram[usize::from(value)] = columns.iter().map(|&count| u32::from(count)).sum();
        uncounted -= histogram[usize::from(value)];
        if uncounted == 0 {
            break;
        }
    }
    histogram
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_hold_the_same_registers() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut dense, mut model) = ([0; DENSE_BYTES], [0; REGISTERS]);
        for index in (0..REGISTERS).chain((0..REGISTERS).rev()) {
            let rank = rng.u8(..=MASK);
            let change = raise(&dense, index, rank);
            assert_eq!(change.is_some(), rank > model[index]);
            change.inspect(|&(at, bytes)| dense[at..at + 2].copy_from_slice(&bytes));
            model[index] = rank.max(model[index]);
        }
        let mut registers = Registers::EMPTY;
        registers.merge(Body::Dense(&dense)).unwrap();
        assert_eq!((registers.0, registers.to_dense()), (model, dense));
        for (value, count) in (0..).zip(registers.histogram()) {
            assert_eq!(model.iter().filter(|&&register| register == value).count(), count as usize);
        }
    }

    #[test]
    fn this_processor_merges_and_packs_as_the_portable_code_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut registers, mut portable) = (Registers::EMPTY, [0; REGISTERS]);
        let mut dense = [0; DENSE_BYTES];
        for _ in 0..4 {
            rng.fill(&mut dense);
            registers.merge(Body::Dense(&dense)).unwrap();
            merge_dense(&mut portable, &dense);
            pack(&portable, &mut dense);
            assert_eq!((registers.0, registers.to_dense()), (portable, dense));
        }
    }

    #[test]
    fn this_processor_unites_as_the_portable_code_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        for count in [0, 1, 2, SOURCES_AT_ONCE + 1] {
            let mut sources = vec![[0; DENSE_BYTES]; count + 1];
            rng.fill(sources.as_flattened_mut());
            let [mut union, mut portable] = [sources[0]; 2];
            let others = Vec::from_iter(&sources[1..]);
            merge_packed(&mut union, &others);
            unite(&mut portable, &others);
            assert_eq!(union, portable);
        }
    }
}
