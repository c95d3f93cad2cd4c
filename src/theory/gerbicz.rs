//! Squarings under Robert Gerbicz's check.
//!
//! With blocks of L squarings, the check value at a block edge k is C = x[0] * x[L] * ... * x[k-L], and
//! without errors C * x[k] = x[0] * C^(2^L). So C alone gives x[k] back.
//!
//! The check is made on values that have been read from the device and sent back, so it covers the
//! reading too: what passes is exactly what the savefile holds. It takes four registers.

use super::fault::{Checked, Fault, Result, Symptom};
use super::interruptible::{Interruptible, Reading};
use super::{Checkpoint, shift};
use crate::engine::{Register, Snapshot, Step};
use crate::residue::{Exponent, Residue};

/// Up to this exponent the squarings may return to an earlier state by chance.
const SHORT_CYCLES: u64 = 64;

/// PRPLL can resume both lengths. The longer costs half a percent in multiplications.
pub fn default_block(exponent: Exponent) -> u64 {
    if exponent.get() < 100_000 { 200 } else { 1000 }
}

/// The checkpoint at iteration 0. The value of each is its check value, and its res64 that of x[k].
pub fn first(origin: &Residue, block: u64) -> Checkpoint {
    Checkpoint { iteration: 0, block, value: Residue::new(origin.exponent(), 1), res64: origin.res64() }
}

/// A checkpoint that has not been checked.
pub struct Candidate {
    pub checkpoint: Checkpoint,
    /// x[k] * 2^`twist`.
    twisted: Residue,
    /// Makes the two sides of the check differ, and differently at each edge. A stale reading of one
    /// side, which repeats the other or an earlier one, therefore fails.
    twist: u64,
}

impl Candidate {
    /// Whether it shows a dead buffer, and so is sure to fail.
    pub fn is_void(&self) -> bool {
        self.checkpoint.value.is_zero() || self.twisted.is_zero()
    }

    fn new(checkpoint: Checkpoint, data: &Residue) -> Self {
        let twist = 1 + checkpoint.iteration % (data.exponent().get() - 1);
        Self { checkpoint, twisted: data.shifted(twist), twist }
    }
}

/// The two sides of the check, on their way to the CPU.
pub struct Evidence {
    twisted_product: Snapshot,
    power: Snapshot,
}

impl Evidence {
    /// `earlier` is a checkpoint that has been left behind: a device that stands still repeats it.
    pub fn judge(self, candidate: &Candidate, earlier: Option<&Checkpoint>) -> Checked<()> {
        let (product, power) = (self.twisted_product.into_residue(), self.power.into_residue());
        let Checkpoint { iteration, value: check, .. } = &candidate.checkpoint;
        let stood_still =
            check.exponent().get() > SHORT_CYCLES && earlier.is_some_and(|old| old.value == *check);
        // Zero satisfies the equation, and is what a dead buffer holds.
        if product.is_zero() || stood_still || product != power.shifted(candidate.twist) {
            return Err(Fault::new(Symptom::Gerbicz, *iteration, &[&product, &power]));
        }
        Ok(())
    }
}

pub struct Squarings<'a> {
    origin: &'a Residue,
    block: u64,
    iteration: u64,
    data: Register,
    check: Register,
    /// Inside a block, the data as it was at the block's start. At an edge, scratch.
    edge: Register,
    scratch: Register,
    first_shift: u64,
    check_shift: u64,
}

impl<'a> Squarings<'a> {
    /// Begins at x[0] = `origin`, without a shift.
    pub fn start(engine: &mut Interruptible, origin: &'a Residue, block: u64) -> Result<Self> {
        Self::load(engine, origin, &first(origin, block), 0)
    }

    fn load(
        engine: &mut Interruptible,
        origin: &'a Residue,
        at: &Checkpoint,
        first_shift: u64,
    ) -> Result<Self> {
        Ok(Self {
            origin,
            block: at.block,
            iteration: at.iteration,
            data: engine.load(&origin.shifted(first_shift))?,
            check: engine.load(&at.value)?,
            edge: engine.load(origin)?,
            scratch: engine.load(origin)?,
            first_shift,
            check_shift: 0,
        })
    }

    /// Goes on from a checkpoint, at the cost of one block. `None` means that the checkpoint is wrong
    /// and the device is not: a device that errs gives a fault, and casts no doubt on the checkpoint.
    pub fn resume(
        engine: &mut Interruptible,
        origin: &'a Residue,
        at: &Checkpoint,
        first_shift: u64,
    ) -> Result<Option<Self>> {
        // No device could pass the check below on this value.
        if at.value.is_zero() {
            return Ok(None);
        }
        let loaded = Self::load(engine, origin, at, first_shift)?;
        if at.iteration == 0 {
            return Ok(Some(loaded));
        }
        let data = loaded.rebuild_data(engine)?;
        if data.res64() == at.res64 && !data.is_zero() {
            engine.write(loaded.data, &data.shifted(loaded.shift()))?;
            return Ok(Some(loaded));
        }
        let candidate = Candidate::new(at.clone(), &data);
        loaded.examine(engine, &candidate)?.judge(&candidate, None)?;
        engine.release_all();
        Ok(None)
    }

    /// x[k] = x[0] * C^(2^L - 1). From C^(2^n - 1), n doubles or grows by one as the bits of L say.
    fn rebuild_data(&self, engine: &mut Interruptible) -> Result<Residue> {
        engine.copy(self.data, self.check)?;
        for bit in (0..self.block.ilog2()).rev() {
            engine.copy(self.edge, self.data)?;
            engine.square(self.data, self.block >> (bit + 1))?;
            engine.multiply(self.data, self.edge)?;
            if self.block >> bit & 1 == 1 {
                engine.square(self.data, 1)?;
                engine.multiply(self.data, self.check)?;
            }
        }
        // Loading has left the origin in the scratch register.
        engine.multiply(self.data, self.scratch)?;
        engine.read(self.data)
    }

    pub fn iteration(&self) -> u64 {
        self.iteration
    }

    pub fn block(&self) -> u64 {
        self.block
    }

    /// The latest block edge: this iteration, or the one at which the current block began.
    pub fn last_edge(&self) -> u64 {
        self.iteration - self.iteration % self.block
    }

    pub fn at_edge(&self) -> bool {
        self.iteration == self.last_edge()
    }

    pub fn shift(&self) -> u64 {
        self.shift_at(self.iteration)
    }

    fn shift_at(&self, iteration: u64) -> u64 {
        shift::after(self.origin.exponent(), self.first_shift, iteration)
    }

    /// Does one stretch toward `goal`, which must lie ahead. A stretch never crosses a block edge.
    pub fn advance(&mut self, engine: &mut Interruptible, goal: u64) -> Result<()> {
        let began = self.last_edge();
        if self.at_edge() {
            engine.copy(self.edge, self.data)?;
        }
        let limit = goal.min(began + self.block) - self.iteration;
        self.iteration += engine.stretch(self.data, Step::Plain, limit)?;
        if self.at_edge() {
            engine.multiply(self.check, self.edge)?;
            self.check_shift = (self.check_shift + self.shift_at(began)) % self.origin.exponent().get();
        }
        Ok(())
    }

    pub fn advance_to(&mut self, engine: &mut Interruptible, goal: u64) -> Result<()> {
        while self.iteration < goal {
            self.advance(engine, goal)?;
        }
        Ok(())
    }

    /// Gives up the squarings since the last block edge.
    pub fn rewind(&mut self, engine: &mut Interruptible) -> Result<()> {
        if !self.at_edge() {
            engine.copy(self.data, self.edge)?;
            self.iteration = self.last_edge();
        }
        Ok(())
    }

    /// The low bits of the data as held; they are those of x[k] only without a shift.
    pub fn held_res64(&self, engine: &mut Interruptible) -> Result<u64> {
        engine.res64(self.data)
    }

    pub fn snapshot(&self, engine: &mut Interruptible) -> Result<Snapshot> {
        engine.snapshot(self.data, self.shift())
    }

    pub fn read_twice(&self, engine: &mut Interruptible) -> Result<Reading> {
        engine.read_twice(self.data, self.shift(), self.iteration)
    }

    /// Reads x[k] and goes on from what was read, so that the next check vouches for this very value.
    pub fn read_covered(&self, engine: &mut Interruptible) -> Result<Residue> {
        let value = self.snapshot(engine)?.into_residue();
        engine.write(self.data, &value.shifted(self.shift()))?;
        Ok(value)
    }

    /// Takes this block edge off the device. What is left to do is CPU work for any thread.
    pub fn capture(&self, engine: &mut Interruptible) -> Result<impl FnOnce() -> Candidate + use<>> {
        assert!(self.at_edge());
        let (check, data) = (engine.snapshot(self.check, self.check_shift)?, self.snapshot(engine)?);
        let Self { iteration, block, .. } = *self;
        Ok(move || {
            let (value, data) = (check.into_residue(), data.into_residue());
            Candidate::new(Checkpoint { iteration, block, value, res64: data.res64() }, &data)
        })
    }

    /// Computes both sides of the check of a candidate, in one block of squarings. Only at a block edge,
    /// which may be a later one than the candidate's.
    pub fn examine(&self, engine: &mut Interruptible, candidate: &Candidate) -> Result<Evidence> {
        assert!(self.at_edge());
        engine.heed_stop()?;
        engine.write(self.edge, &candidate.checkpoint.value)?;
        engine.write(self.scratch, &candidate.twisted)?;
        engine.multiply(self.scratch, self.edge)?;
        let twisted_product = engine.snapshot(self.scratch, 0)?;
        engine.square(self.edge, self.block)?;
        engine.write(self.scratch, self.origin)?;
        engine.multiply(self.edge, self.scratch)?;
        Ok(Evidence { twisted_product, power: engine.snapshot(self.edge, 0)? })
    }

    /// Checks all up to this block edge and waits for the verdict.
    pub fn check_now(&self, engine: &mut Interruptible, earlier: Option<&Checkpoint>) -> Result<Checked<()>> {
        let candidate = self.capture(engine)?();
        Ok(self.examine(engine, &candidate)?.judge(&candidate, earlier))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_candidate_is_void_if_either_of_its_values_is_zero() {
        let residue = |value: u32| Residue::new(Exponent::new(127).unwrap(), value);
        let is_void =
            |(check, data)| Candidate::new(Checkpoint::plain(5, residue(check)), &residue(data)).is_void();
        assert_eq!([(3, 3), (0, 3), (3, 0)].map(is_void), [false, true, true]);
    }
}
