//! The trial of a plan: a short chain on full-length values under the Gerbicz check.
//!
//! It finds the rare errors that a known answer of three products misses, so its time goes to squarings:
//! the check stays on the engine, and the host only compares its two sides. A trial takes two registers.

use super::machine::{Fault, Machine, Result, Symptom, judge_roundoff};
use crate::engine::{Register, Step};
use crate::residue::{Exponent, Residue};
use std::time::{Duration, Instant};

const TIME: Duration = Duration::from_secs(1);
const LONGEST_BLOCK: u64 = 100;
/// Two blocks, and one for the check. With fewer, both sides would be the same computation.
pub const SHORTEST: u64 = 3;

/// Powers of 3 take some thirty squarings to fill the words; this value fills them at once.
pub fn dense_value(exponent: Exponent) -> Residue {
    let mut bytes = vec![0; exponent.get().div_ceil(8) as usize];
    fastrand::Rng::with_seed(exponent.get()).fill(&mut bytes);
    Residue::from_bytes(exponent, &bytes)
}

/// The most squarings that a trial may add to a job of `total`.
pub fn length(total: u64) -> u64 {
    (total / 100).max(SHORTEST)
}

/// Squares for about a second, or `most` times if that comes sooner, and returns the number of
/// squarings. A failure is dated `iteration`. Round-off from before the trial is lost.
pub fn run(machine: &mut Machine, most: u64, iteration: u64) -> Result<u64> {
    let origin = dense_value(machine.exponent());
    let registers = [machine.load(&origin)?, machine.load(&origin)?];
    let sides = both_sides(machine, &origin, registers, most);
    registers.into_iter().for_each(|x| machine.release(x));
    let (product, power, squarings) = sides?;
    let roundoff = machine.engine.take_roundoff()?;
    // A dead buffer satisfies the equation, and so does a device that does nothing.
    if product != power || product.is_zero() || product == origin {
        return Err(Fault::new(Symptom::Trial, iteration, &[]).into());
    }
    judge_roundoff(roundoff, iteration).map(|()| squarings)
}

/// C * x[k], x[0] * C^(2^L), and the number of squarings.
fn both_sides(
    machine: &mut Machine,
    origin: &Residue,
    [data, check]: [Register; 2],
    most: u64,
) -> Result<(Residue, Residue, u64)> {
    // Taking the round-off waits for the device, and so times the first squaring.
    machine.engine.take_roundoff()?;
    let began = Instant::now();
    machine.square(data, Step::Plain, 1)?;
    machine.engine.take_roundoff()?;
    let by_time = (TIME / 10).div_duration_f64(began.elapsed()) as u64;
    let block = by_time.min(most / 10).clamp(1, LONGEST_BLOCK);
    machine.square(data, Step::Plain, block - 1)?;
    let mut squarings = 2 * block;
    while squarings < SHORTEST * block || (squarings + block <= most && began.elapsed() < TIME) {
        machine.engine.multiply(check, data)?;
        machine.square(data, Step::Plain, block)?;
        squarings += block;
    }
    machine.engine.multiply(data, check)?;
    let product = machine.engine.read(data)?;
    machine.square(check, Step::Plain, block)?;
    machine.engine.write(data, origin)?;
    machine.engine.multiply(check, data)?;
    machine.heed_stop()?;
    Ok((product, machine.engine.read(check)?, squarings))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Engine;
    use crate::reference::CpuEngine;
    use crate::theory::machine::Halt;
    use std::sync::atomic::AtomicBool;

    #[test]
    fn a_trial_keeps_to_its_length_heeds_a_stop_and_frees_its_registers() {
        let exponent = Exponent::new(521).unwrap();
        for (most, stop) in [(3, false), (47, false), (2500, false), (u64::MAX, true)] {
            let (mut engine, flag) = (CpuEngine::new(exponent), AtomicBool::new(stop));
            match run(&mut Machine::new(&mut engine, &flag), most, 0) {
                Ok(squarings) => assert!(!stop && (SHORTEST..=most).contains(&squarings), "{squarings}"),
                Err(halt) => assert!(stop && matches!(halt, Halt::Stopped), "{halt:?}"),
            }
            assert!(engine.load(&dense_value(exponent)).unwrap().0 < 2);
        }
    }
}
