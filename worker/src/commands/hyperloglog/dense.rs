//! Registers of six bits each, as they are stored, and of a byte each, as they are merged and counted.

use multiversion::multiversion;

use super::estimate::Histogram;
use super::layout::{Body, DENSE_BYTES, REGISTER_BITS, REGISTERS};
use super::sparse;
use crate::commands::Outcome;

const MASK: u8 = (1 << REGISTER_BITS) - 1;
/// Registers are counted in so many columns that no column's count passes a byte.
const COLUMNS: usize = 128;

/// The two bytes to write, and where, so that register `index` has `rank`. None if it has as much.
#[inline]
pub(super) fn raise(dense: &[u8; DENSE_BYTES], index: usize, rank: u8) -> Option<(usize, [u8; 2])> {
    let at = (index * REGISTER_BITS / 8).min(DENSE_BYTES - 2);
    let shift = index * REGISTER_BITS - at * 8;
    let pair = u16::from_le_bytes([dense[at], dense[at + 1]]);
    let old = (pair >> shift) as u8 & MASK;
    (rank > old).then(|| (at, (pair ^ u16::from(old ^ rank) << shift).to_le_bytes()))
}

/// The union of any number of HyperLogLogs. Invariant: each register fits its six bits.
pub(super) struct Registers([u8; REGISTERS]);

impl Registers {
    pub(super) const EMPTY: Self = Self([0; REGISTERS]);

    pub(super) fn merge(&mut self, body: Body) -> Outcome {
        match body {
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
        pack(&self.0)
    }

    /// None if they need the dense form.
    pub(super) fn to_sparse(&self) -> Option<Vec<u8>> {
        sparse::encode(&self.0)
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn merge_dense(registers: &mut [u8; REGISTERS], dense: &[u8; DENSE_BYTES]) {
    let fours = registers.as_chunks_mut::<4>().0.iter_mut();
    for (four, &[low, middle, high]) in fours.zip(dense.as_chunks().0) {
        four[0] = four[0].max(low & MASK);
        four[1] = four[1].max((low >> 6 | middle << 2) & MASK);
        four[2] = four[2].max((middle >> 4 | high << 4) & MASK);
        four[3] = four[3].max(high >> 2);
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn pack(registers: &[u8; REGISTERS]) -> [u8; DENSE_BYTES] {
    let mut dense = [0; DENSE_BYTES];
    let threes = dense.as_chunks_mut().0.iter_mut();
    for (three, &[first, second, third, fourth]) in threes.zip(registers.as_chunks().0) {
        *three = [first | second << 6, second >> 2 | third << 4, third >> 4 | fourth << 2];
    }
    dense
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
}
