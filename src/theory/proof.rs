//! The PRP proof of version 2: Pietrzak's proof of repeated squaring, as GIMPS uses it.
//!
//! Level i halves the claim "A squared n times is Z" by stating the value in the middle. It is built from
//! 2^i saved residues and the hashes of the levels before it, so the first p levels of any proof are
//! the proof of power p.

use super::fault::{Checked, Fault, Result, Symptom};
use super::finding::PRP_BASE;
use super::interruptible::Interruptible;
use crate::engine::{Register, Step};
use crate::residue::{Exponent, Residue};
use rug::Integer;
use sha3::{Digest, Sha3_256};
use std::collections::BTreeSet;

/// Partial products of subtrees up to this height wait on the device, and higher ones on the host.
/// That keeps a proof of any power within four registers.
const HEIGHT_ON_DEVICE: usize = 3;
/// The squarings of a verification between two reports of progress.
const PROGRESS_STEP: u64 = 1000;

/// PRPLL's choice: 10 from 60 million, and one more for each factor of 4. Small tests get no proof.
pub fn default_power(exponent: Exponent) -> u32 {
    if exponent.get() < 100_000 {
        return 0;
    }
    (3..=13).rev().find(|power| exponent.get() << 20 >= 60_000_000 << (2 * power)).unwrap_or(2)
}

/// Whether all the points of this power lie inside the test.
pub fn fits(exponent: Exponent, power: u32) -> bool {
    spans(exponent, power).iter().sum::<u64>() < exponent.get()
}

/// The length of the claim after each level.
fn spans(exponent: Exponent, power: u32) -> Vec<u64> {
    (1..=power).map(|level| exponent.get().div_ceil(1 << level)).collect()
}

/// The iterations below E whose residues a proof of this power is built from.
pub fn points(exponent: Exponent, power: u32) -> BTreeSet<u64> {
    let mut sums = BTreeSet::from([0]);
    for span in spans(exponent, power) {
        sums.extend(sums.iter().map(|sum| sum + span).collect::<Vec<_>>());
    }
    sums.split_off(&1)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proof {
    /// x[E], or the end of this link of a chained proof.
    pub last: Residue,
    pub middles: Vec<Residue>,
}

/// What a proof's header says of how it was made. Prime95 may cut a test into equal links, and
/// prove each from the end of the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scheme {
    pub version: u32,
    pub hash_bits: u32,
    pub base: u32,
}

impl Scheme {
    pub const OWN: Self = Self { version: 2, hash_bits: 64, base: PRP_BASE };

    /// The squarings beyond E: version 1 goes on until every halving comes out even.
    pub fn excess(self, links: &[Proof]) -> u64 {
        let Some(first) = links.first().filter(|_| self.version == 1) else { return 0 };
        let exponent = first.last.exponent().get();
        exponent.next_multiple_of((links.len() as u64) << first.power()) - exponent
    }

    /// The inner error is a wrong proof or a wrong computation; only the first comes out the same twice.
    /// `progress` gets the squarings done and their total.
    pub fn verify(
        self,
        links: &[Proof],
        engine: &mut Interruptible,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<Checked<()>> {
        let (exponent, count) = (engine.exponent(), links.len().max(1) as u64);
        let squarings = exponent.get() + self.excess(links);
        // What the links leave over comes first.
        let origin = (0..squarings % count).fold(Residue::new(exponent, self.base), |x, _| x.square());
        let starts = [&origin].into_iter().chain(links.iter().map(|link| &link.last));
        for (index, (link, start)) in (0..).zip(links.iter().zip(starts)) {
            let mut overall = |done, total| progress(index * total + done, count * total);
            let verdict = link.verify(start, squarings / count, self.hash_bits, engine, &mut overall)?;
            if verdict.is_err() {
                return Ok(verdict);
            }
        }
        Ok(Ok(()))
    }
}

/// Each level's random power, drawn from all that was stated before it.
struct Challenges {
    hash: [u8; 32],
    bits: u32,
}

impl Challenges {
    fn new(last: &Residue, bits: u32) -> Self {
        Self { hash: Sha3_256::digest(last.to_bytes()).into(), bits }
    }

    fn answer(&mut self, middle: &Residue) -> Integer {
        self.hash = Sha3_256::new().chain_update(self.hash).chain_update(middle.to_bytes()).finalize().into();
        Integer::from_digits(&self.hash[..8], rug::integer::Order::Lsf).keep_bits(self.bits)
    }
}

/// Builds as many levels, up to `power`, as `residue_at` has the residues for.
pub fn build(
    engine: &mut Interruptible,
    last: &Residue,
    power: u32,
    residue_at: &mut dyn FnMut(u64) -> Option<Residue>,
) -> Result<Proof> {
    let spans = spans(last.exponent(), power);
    let mut challenges = Challenges::new(last, Scheme::OWN.hash_bits);
    let mut levels: Vec<(u64, Integer)> = Vec::new();
    let mut middles = Vec::new();
    for span in spans {
        let Some(product) = fold(engine, &levels, span, residue_at)? else { break };
        let middle = engine.read(product)?;
        engine.release(product);
        levels.push((span, challenges.answer(&middle)));
        middles.push(middle);
    }
    engine.release_all();
    Ok(Proof { last: last.clone(), middles })
}

/// fold(rest, at)^challenge * fold(rest, at + span) for the first of `levels`, and x[at] for none.
fn fold(
    engine: &mut Interruptible,
    levels: &[(u64, Integer)],
    at: u64,
    residue_at: &mut dyn FnMut(u64) -> Option<Residue>,
) -> Result<Option<Register>> {
    let Some(((span, challenge), rest)) = levels.split_first() else {
        engine.heed_stop()?;
        return residue_at(at).map(|residue| engine.load(&residue)).transpose();
    };
    let Some(base) = fold(engine, rest, at, residue_at)? else { return Ok(None) };
    let mut left = engine.load(&Residue::new(engine.exponent(), 0))?;
    engine.power(left, base, challenge)?;
    engine.release(base);
    let parked = if levels.len() > HEIGHT_ON_DEVICE { Some(engine.read(left)?) } else { None };
    if parked.is_some() {
        engine.release(left);
    }
    let Some(right) = fold(engine, rest, at + span, residue_at)? else { return Ok(None) };
    if let Some(parked) = parked {
        left = engine.load(&parked)?;
    }
    engine.multiply(right, left)?;
    engine.release(left);
    Ok(Some(right))
}

impl Proof {
    pub fn power(&self) -> u32 {
        self.middles.len() as u32
    }

    /// Whether `start`, squared `length` times, gives the last value.
    fn verify(
        &self,
        start: &Residue,
        mut length: u64,
        hash_bits: u32,
        engine: &mut Interruptible,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<Checked<()>> {
        let exponent = self.last.exponent();
        let mut challenges = Challenges::new(&self.last, hash_bits);
        let start = engine.load(start)?;
        let end = engine.load(&self.last)?;
        let (middle, power) = (engine.load(&self.last)?, engine.load(&self.last)?);
        for value in &self.middles {
            let challenge = challenges.answer(value);
            if length % 2 == 1 {
                engine.square(end, 1)?;
            }
            engine.write(middle, value)?;
            engine.power(power, middle, &challenge)?;
            engine.multiply(end, power)?;
            engine.power(power, start, &challenge)?;
            engine.multiply(power, middle)?;
            engine.copy(start, power)?;
            length = length.div_ceil(2);
        }
        let mut done = 0;
        while done < length {
            done += engine.stretch(start, Step::Plain, PROGRESS_STEP.min(length - done))?;
            progress(done, length);
        }
        // One side is doubled, so that a stale reading, which repeats the other side, fails.
        engine.write(middle, &Residue::new(exponent, 2))?;
        engine.multiply(end, middle)?;
        let (reached, doubled_end) = (engine.read(start)?, engine.read(end)?);
        engine.release_all();
        // A zero among the middles would make both sides zero, whatever the claim.
        if reached.is_zero() || reached.shifted(1) != doubled_end {
            return Ok(Err(Fault::new(Symptom::Proof, exponent.get(), &[&reached, &doubled_end])));
        }
        Ok(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The spans of 11 are 6, 3, 2 and 1: the third point would be the last iteration itself.
    #[test]
    fn a_power_fits_while_its_last_point_lies_before_the_end() {
        assert_eq!([2, 3, 4].map(|power| fits(Exponent::new(11).unwrap(), power)), [true, false, false]);
    }

    #[test]
    fn the_default_power_steps_up_at_each_factor_of_four() {
        let power = |exponent| default_power(Exponent::new(exponent).unwrap());
        assert_eq!([power(99_999), power(100_000)], [0, 5]);
        for (from, expected) in [(234_375, 6), (15_000_000, 9), (60_000_000, 10), (960_000_000, 12)] {
            assert_eq!([power(from - 1), power(from)], [expected - 1, expected]);
        }
    }
}
