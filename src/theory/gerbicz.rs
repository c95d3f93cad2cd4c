//! A chain of squarings under Robert Gerbicz's check.
//!
//! With blocks of L squarings, the check value at a block edge k is C = x[0] * x[L] * ... * x[k-L], and
//! a chain without errors has C * x[k] = x[0] * C^(2^L). So C alone gives x[k] back.
//!
//! The check is made on values that have been read from the device and sent back, so it covers the
//! reading too: what passes is exactly what the savefile holds. A chain takes four registers.

use super::machine::{Checked, DoubleReading, Fault, Machine, Result, Symptom};
use super::shift::{self, Shifted};
use crate::engine::{Register, Snapshot, Step};
use crate::residue::{Exponent, Residue};

/// Up to this exponent a chain may return to an earlier state by chance.
const SHORT_CYCLES: u64 = 64;

/// PRPLL can resume both lengths. The longer costs half a percent in multiplications.
pub fn default_block(exponent: Exponent) -> u64 {
    if exponent.get() < 100_000 { 200 } else { 1000 }
}

/// The state of a chain at a block edge, unshifted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    pub iteration: u64,
    pub block: u64,
    pub check: Residue,
    /// Of x[iteration].
    pub res64: u64,
}

impl Checkpoint {
    pub fn first(origin: &Residue, block: u64) -> Self {
        Self { iteration: 0, block, check: Residue::new(origin.exponent(), 1), res64: origin.res64() }
    }
}

/// A block edge on its way to the CPU.
pub struct Capture {
    iteration: u64,
    block: u64,
    check: Shifted,
    data: Shifted,
}

impl Capture {
    pub fn into_claim(self) -> Claim {
        let data = self.data.into_residue();
        let check = self.check.into_residue();
        Claim::new(
            Checkpoint { iteration: self.iteration, block: self.block, check, res64: data.res64() },
            &data,
        )
    }
}

/// A checkpoint that has not been checked.
pub struct Claim {
    pub checkpoint: Checkpoint,
    /// x[k] * 2^`twist`.
    twisted: Residue,
    /// Makes the two sides of the check differ, and differently at each edge. A stale reading of one
    /// side, which repeats the other or an earlier one, therefore fails.
    twist: u64,
}

impl Claim {
    /// Whether it shows a dead buffer, and so is sure to fail.
    pub fn is_void(&self) -> bool {
        self.checkpoint.check.is_zero() || self.twisted.is_zero()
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
    /// `earlier` is a checkpoint that the chain has left behind: a device that stands still repeats it.
    pub fn judge(self, claim: &Claim, earlier: Option<&Checkpoint>) -> Checked<()> {
        let (product, power) = (self.twisted_product.into_residue(), self.power.into_residue());
        let Checkpoint { iteration, check, .. } = &claim.checkpoint;
        let stood_still =
            check.exponent().get() > SHORT_CYCLES && earlier.is_some_and(|old| old.check == *check);
        // Zero satisfies the equation, and is what a dead buffer holds.
        if product.is_zero() || stood_still || product != power.shifted(claim.twist) {
            return Err(Fault::new(Symptom::Gerbicz, *iteration, &[&product, &power]));
        }
        Ok(())
    }
}

pub struct Chain<'a> {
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

impl<'a> Chain<'a> {
    /// Begins at x[0] = `origin`, held times 2^`first_shift`.
    pub fn start(machine: &mut Machine, origin: &'a Residue, block: u64, first_shift: u64) -> Result<Self> {
        Self::load(machine, origin, &Checkpoint::first(origin, block), first_shift)
    }

    fn load(machine: &mut Machine, origin: &'a Residue, at: &Checkpoint, first_shift: u64) -> Result<Self> {
        Ok(Self {
            origin,
            block: at.block,
            iteration: at.iteration,
            data: machine.load(&origin.shifted(first_shift))?,
            check: machine.load(&at.check)?,
            edge: machine.load(origin)?,
            scratch: machine.load(origin)?,
            first_shift,
            check_shift: 0,
        })
    }

    /// Goes on from a checkpoint, at the cost of one block. `None` means that the checkpoint is wrong
    /// and the device is not: a device that errs gives a fault, and casts no doubt on the checkpoint.
    pub fn resume(
        machine: &mut Machine,
        origin: &'a Residue,
        at: &Checkpoint,
        first_shift: u64,
    ) -> Result<Option<Self>> {
        // No device could pass the check below on this value.
        if at.check.is_zero() {
            return Ok(None);
        }
        let chain = Self::load(machine, origin, at, first_shift)?;
        if at.iteration == 0 {
            return Ok(Some(chain));
        }
        let data = chain.rebuild_data(machine)?;
        if data.res64() == at.res64 && !data.is_zero() {
            machine.engine.write(chain.data, &data.shifted(chain.shift()))?;
            return Ok(Some(chain));
        }
        let claim = Claim::new(at.clone(), &data);
        chain.examine(machine, &claim)?.judge(&claim, None)?;
        machine.release_all();
        Ok(None)
    }

    /// x[k] = x[0] * C^(2^L - 1). From C^(2^n - 1), n doubles or grows by one as the bits of L say.
    fn rebuild_data(&self, machine: &mut Machine) -> Result<Residue> {
        machine.engine.copy(self.data, self.check)?;
        for bit in (0..self.block.ilog2()).rev() {
            machine.engine.copy(self.edge, self.data)?;
            machine.square(self.data, Step::Plain, self.block >> (bit + 1))?;
            machine.engine.multiply(self.data, self.edge)?;
            if self.block >> bit & 1 == 1 {
                machine.square(self.data, Step::Plain, 1)?;
                machine.engine.multiply(self.data, self.check)?;
            }
        }
        // A chain that was just loaded has the origin in its scratch register.
        machine.engine.multiply(self.data, self.scratch)?;
        Ok(machine.engine.read(self.data)?)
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
    pub fn advance(&mut self, machine: &mut Machine, goal: u64) -> Result<()> {
        let began = self.last_edge();
        if self.at_edge() {
            machine.engine.copy(self.edge, self.data)?;
        }
        let limit = goal.min(began + self.block) - self.iteration;
        self.iteration += machine.stretch(self.data, Step::Plain, limit)?;
        if self.at_edge() {
            machine.engine.multiply(self.check, self.edge)?;
            self.check_shift = (self.check_shift + self.shift_at(began)) % self.origin.exponent().get();
        }
        Ok(())
    }

    pub fn advance_to(&mut self, machine: &mut Machine, goal: u64) -> Result<()> {
        while self.iteration < goal {
            self.advance(machine, goal)?;
        }
        Ok(())
    }

    /// Gives up the squarings since the last block edge.
    pub fn rewind(&mut self, machine: &mut Machine) -> Result<()> {
        if !self.at_edge() {
            machine.engine.copy(self.data, self.edge)?;
            self.iteration = self.last_edge();
        }
        Ok(())
    }

    /// The low bits of the data as held; they are those of x[k] only without a shift.
    pub fn held_res64(&self, machine: &mut Machine) -> Result<u64> {
        Ok(machine.engine.res64(self.data)?)
    }

    pub fn snapshot(&self, machine: &mut Machine) -> Result<Shifted> {
        machine.snapshot(self.data, self.shift())
    }

    pub fn read_twice(&self, machine: &mut Machine) -> Result<DoubleReading> {
        machine.read_twice(self.data, self.shift(), self.iteration)
    }

    /// Reads x[k] and goes on from what was read, so that the next check vouches for this very value.
    pub fn read_covered(&self, machine: &mut Machine) -> Result<Residue> {
        let value = self.snapshot(machine)?.into_residue();
        machine.engine.write(self.data, &value.shifted(self.shift()))?;
        Ok(value)
    }

    /// Only at a block edge.
    pub fn capture(&self, machine: &mut Machine) -> Result<Capture> {
        assert!(self.at_edge());
        let check = machine.snapshot(self.check, self.check_shift)?;
        Ok(Capture { iteration: self.iteration, block: self.block, check, data: self.snapshot(machine)? })
    }

    /// Computes both sides of the check of a claim, in one block of squarings. Only at a block edge,
    /// which may be a later one than the claim's.
    pub fn examine(&self, machine: &mut Machine, claim: &Claim) -> Result<Evidence> {
        assert!(self.at_edge());
        machine.heed_stop()?;
        machine.engine.write(self.edge, &claim.checkpoint.check)?;
        machine.engine.write(self.scratch, &claim.twisted)?;
        machine.engine.multiply(self.scratch, self.edge)?;
        let twisted_product = machine.engine.snapshot(self.scratch)?;
        machine.square(self.edge, Step::Plain, self.block)?;
        machine.engine.write(self.scratch, self.origin)?;
        machine.engine.multiply(self.edge, self.scratch)?;
        Ok(Evidence { twisted_product, power: machine.engine.snapshot(self.edge)? })
    }

    /// Checks the chain up to this block edge and waits for the verdict.
    pub fn check_now(&self, machine: &mut Machine, earlier: Option<&Checkpoint>) -> Result<Checkpoint> {
        let claim = self.capture(machine)?.into_claim();
        self.examine(machine, &claim)?.judge(&claim, earlier)?;
        Ok(claim.checkpoint)
    }
}
