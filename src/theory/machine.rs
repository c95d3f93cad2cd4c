//! An engine that can be interrupted, and the reasons for which work on it ends early.
//!
//! Long runs of squarings are cut into stretches of about 100 ms, whatever the speed of the device,
//! and the stop flag is read before each.

use super::shift::{self, Shifted};
use crate::engine::{Engine, EngineError, ROUNDOFF_LIMIT, Register, Step};
use crate::residue::{Exponent, Residue};
use rug::Integer;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const STRETCH_TIME: Duration = Duration::from_millis(100);
/// No computation takes more, which bounds the device memory of a test.
const MOST_REGISTERS: usize = 4;
const LONGEST_STRETCH: u64 = 1 << 14;
/// From here on round-off is taken to have lost the value, not merely to have come close.
const ROUNDOFF_LOST: f64 = 0.495;

pub type Result<T> = std::result::Result<T, Halt>;
/// The verdict of a check that needs no engine.
pub type Checked<T> = std::result::Result<T, Fault>;

#[derive(Debug)]
pub enum Halt {
    Stopped,
    Engine(EngineError),
    /// A wrong value was caught.
    Fault(Fault),
    /// Round-off reached the limit: the transform is too small for this exponent.
    NearLimit(f64),
}

impl From<EngineError> for Halt {
    fn from(error: EngineError) -> Self {
        Self::Engine(error)
    }
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

/// Two faults are equal if the same check saw the same wrong values at the same iteration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    pub symptom: Symptom,
    pub iteration: u64,
    fingerprint: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symptom {
    Gerbicz,
    Jacobi,
    Roundoff,
    Impossible,
    /// Two readings or two computations of one value differ.
    Mismatch,
    Proof,
    /// The check of a trial, which is no part of the job.
    Trial,
}

impl Fault {
    pub fn new(symptom: Symptom, iteration: u64, evidence: &[&Residue]) -> Self {
        let mut hasher = DefaultHasher::new();
        evidence.iter().for_each(|residue| residue.value().hash(&mut hasher));
        Self { symptom, iteration, fingerprint: hasher.finish() }
    }
}

/// Accepts the round-off that was seen up to `iteration`, or says what is wrong with it.
pub fn judge_roundoff(roundoff: Option<f64>, iteration: u64) -> Result<()> {
    match roundoff {
        None => Ok(()),
        Some(error) if error < ROUNDOFF_LIMIT => Ok(()),
        Some(error) if error < ROUNDOFF_LOST => Err(Halt::NearLimit(error)),
        Some(_) => Err(Fault::new(Symptom::Roundoff, iteration, &[]).into()),
    }
}

/// A register read twice, for a value that goes to disk where no later check covers the reading.
pub struct DoubleReading {
    iteration: u64,
    readings: [Shifted; 2],
}

impl DoubleReading {
    pub fn into_residue(self) -> Checked<Residue> {
        let [first, second] = self.readings.map(Shifted::into_residue);
        if first != second {
            return Err(Fault::new(Symptom::Mismatch, self.iteration, &[&first, &second]));
        }
        Ok(first)
    }
}

pub struct Machine<'a> {
    pub engine: &'a mut dyn Engine,
    stop: &'a AtomicBool,
    deaf_until: Option<Instant>,
    stretch: u64,
    live: Vec<Register>,
}

impl<'a> Machine<'a> {
    pub fn new(engine: &'a mut dyn Engine, stop: &'a AtomicBool) -> Self {
        Self { engine, stop, deaf_until: None, stretch: 1, live: Vec::new() }
    }

    pub fn exponent(&self) -> Exponent {
        self.engine.exponent()
    }

    pub fn heed_stop(&self) -> Result<()> {
        let stopped = self.stop.load(Ordering::Relaxed)
            && self.deaf_until.is_none_or(|deadline| Instant::now() >= deadline);
        if stopped { Err(Halt::Stopped) } else { Ok(()) }
    }

    /// Lets work go on for `grace` in spite of the stop flag.
    pub fn defer_stop(&mut self, grace: Duration) {
        self.deaf_until = Some(Instant::now() + grace);
    }

    pub fn load(&mut self, value: &Residue) -> Result<Register> {
        let x = self.engine.load(value)?;
        self.live.push(x);
        debug_assert!(self.live.len() <= MOST_REGISTERS);
        Ok(x)
    }

    pub fn release(&mut self, x: Register) {
        self.live.retain(|live| *live != x);
        self.engine.release(x);
    }

    /// Frees what an interrupted computation left loaded.
    pub fn release_all(&mut self) {
        self.live.drain(..).for_each(|x| self.engine.release(x));
    }

    pub fn snapshot(&mut self, x: Register, shift: u64) -> Result<Shifted> {
        Ok(Shifted { snapshot: self.engine.snapshot(x)?, shift })
    }

    pub fn read_twice(&mut self, x: Register, shift: u64, iteration: u64) -> Result<DoubleReading> {
        Ok(DoubleReading { iteration, readings: [self.snapshot(x, shift)?, self.snapshot(x, shift)?] })
    }

    /// Does one stretch of at most `limit` squarings, and returns their number.
    pub fn stretch(&mut self, x: Register, step: Step, limit: u64) -> Result<u64> {
        self.heed_stop()?;
        let count = limit.min(self.stretch);
        let began = Instant::now();
        self.engine.square(x, step, count)?;
        let took = began.elapsed();
        if took > STRETCH_TIME {
            self.stretch = ((count as f64 * STRETCH_TIME.div_duration_f64(took)) as u64).max(1);
        } else if took < STRETCH_TIME / 2 && count == self.stretch {
            self.stretch = (2 * count).min(LONGEST_STRETCH);
        }
        Ok(count)
    }

    pub fn square(&mut self, x: Register, mut step: Step, mut count: u64) -> Result<()> {
        while count > 0 {
            let done = self.stretch(x, step, count)?;
            if let Step::MinusTwo { shift } = &mut step {
                *shift = shift::after(self.exponent(), *shift, done);
            }
            count -= done;
        }
        Ok(())
    }

    /// `to = base^power`.
    pub fn power(&mut self, to: Register, base: Register, power: &Integer) -> Result<()> {
        let Some(top) = power.significant_bits().checked_sub(1) else {
            return Ok(self.engine.write(to, &Residue::new(self.exponent(), 1))?);
        };
        self.engine.copy(to, base)?;
        for bit in (0..top).rev() {
            self.square(to, Step::Plain, 1)?;
            if power.get_bit(bit) {
                self.engine.multiply(to, base)?;
            }
        }
        Ok(())
    }
}
