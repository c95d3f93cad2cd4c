//! The Lucas-Lehmer sequence, and what can be known about a term without computing it again.
//!
//! s[0] = 4 and s[k+1] = s[k]^2 - 2. M is prime if and only if s[E-2] = 0.

use super::fault::{Checked, Fault, Result, Symptom, judge_roundoff};
use super::interruptible::Interruptible;
use super::{Checkpoint, shift};
use crate::engine::{Register, Step};
use crate::residue::{Exponent, Residue};

/// The last checkpoint lies this far before the end. A prime is confirmed from it.
pub const CONFIRMED_STEPS: u64 = 1000;

/// The iteration whose value decides.
pub fn last_iteration(exponent: Exponent) -> u64 {
    exponent.get() - 2
}

pub fn first(exponent: Exponent) -> Checkpoint {
    Checkpoint::plain(0, Residue::new(exponent, 4))
}

fn require(term: &Checkpoint, holds: bool, symptom: Symptom) -> Checked<()> {
    if holds { Ok(()) } else { Err(Fault::new(symptom, term.iteration, &[&term.value])) }
}

fn plus(value: &Residue, small: i32) -> Residue {
    Residue::new(value.exponent(), value.value() + small)
}

/// Rejects -2 to 2, from which the sequence falls into a fixed point, as it does from a dead buffer.
/// Only the last term may be zero.
pub fn check_possible(term: &Checkpoint) -> Checked<()> {
    let decides = term.iteration == last_iteration(term.value.exponent());
    require(term, *plus(&term.value, 2).value() > 4 || (decides && term.value.is_zero()), Symptom::Impossible)
}

/// The Jacobi symbol (s[k] - 2 | M) is -1 for every k from 1. From the step after an error it keeps
/// one value for good, the wrong one in half of all cases. So this takes the symbol of the next
/// term, and whatever follows from a term that passes will pass too.
pub fn check_jacobi(term: &Checkpoint) -> Checked<()> {
    check_symbol(term, &plus(&term.value.square(), -4))
}

/// Also takes the symbol of this term itself, which catches damage to a stored value more often.
pub fn check_stored(term: &Checkpoint) -> Checked<()> {
    check_possible(term)?;
    check_symbol(term, &plus(&term.value, -2))?;
    check_jacobi(term)
}

/// The symbol is 0, with no error, if a factor of M divides an earlier term.
fn check_symbol(term: &Checkpoint, of: &Residue) -> Checked<()> {
    require(term, of.value().jacobi(&of.exponent().modulus()) != 1, Symptom::Jacobi)
}

/// Does the last step again on the CPU. A dead buffer looks like a prime, but a true zero follows
/// only from a square root of 2, which is +-2^((E+1)/2).
fn check_last_step(before: &Checkpoint, last: &Checkpoint) -> Checked<()> {
    let symptom = if last.value.is_zero() { Symptom::Impossible } else { Symptom::Mismatch };
    require(last, before.value.square() == plus(&last.value, 2), symptom)
}

/// s[`iteration`] times 2^`shift`, in a register.
#[derive(Clone, Copy)]
pub struct Sequence {
    pub register: Register,
    pub iteration: u64,
    pub shift: u64,
}

impl Sequence {
    pub fn load(engine: &mut Interruptible, from: &Checkpoint, shift: u64) -> Result<Self> {
        Ok(Self { register: engine.load(&from.value.shifted(shift))?, iteration: from.iteration, shift })
    }

    pub fn copy_from(&mut self, engine: &mut Interruptible, other: Self) -> Result<()> {
        *self = Self { register: self.register, ..other };
        engine.copy(self.register, other.register)
    }

    /// Does one stretch toward `goal`, which must lie ahead.
    pub fn advance(&mut self, engine: &mut Interruptible, goal: u64) -> Result<()> {
        let done =
            engine.stretch(self.register, Step::MinusTwo { shift: self.shift }, goal - self.iteration)?;
        self.iteration += done;
        self.shift = shift::after(engine.exponent(), self.shift, done);
        Ok(())
    }

    fn read(&self, engine: &mut Interruptible) -> Result<Checkpoint> {
        Ok(Checkpoint::plain(self.iteration, engine.snapshot(self.register, self.shift)?.into_residue()))
    }

    /// Goes on to the end, and returns the last term once the CPU has repeated the step that led to it.
    pub fn finish(&mut self, engine: &mut Interruptible) -> Result<Checkpoint> {
        let end = last_iteration(engine.exponent());
        while self.iteration < end - 1 {
            self.advance(engine, end - 1)?;
        }
        let before = self.read(engine)?;
        self.advance(engine, end)?;
        let last = self.read(engine)?;
        judge_roundoff(engine.take_roundoff()?, end)?;
        check_possible(&last)?;
        check_last_step(&before, &last)?;
        Ok(last)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reference::CpuEngine;
    use std::sync::atomic::AtomicBool;

    #[test]
    fn terms_from_minus_two_to_two_are_impossible_but_for_a_last_zero() {
        let exponent = Exponent::new(127).unwrap();
        let possible = |iteration| -> Vec<i32> {
            let term = |value| Checkpoint::plain(iteration, Residue::new(exponent, value));
            (-3..=3).filter(|&value| check_possible(&term(value)).is_ok()).collect()
        };
        assert_eq!([possible(124), possible(125)], [vec![-3, 3], vec![-3, 0, 3]]);
    }

    #[test]
    fn a_copy_of_a_sequence_stays_behind_when_the_other_goes_on() {
        let (exponent, stop) = (Exponent::new(127).unwrap(), AtomicBool::new(false));
        let mut cpu = CpuEngine::new(exponent);
        let engine = &mut Interruptible::new(&mut cpu, &stop);
        let [mut ahead, mut copy] =
            [5, 0].map(|shift| Sequence::load(engine, &first(exponent), shift).unwrap());
        ahead.advance(engine, 1).unwrap();
        copy.copy_from(engine, ahead).unwrap();
        ahead.advance(engine, 2).unwrap();
        let term = |iteration, value| Checkpoint::plain(iteration, Residue::new(exponent, value));
        assert_eq!([copy, ahead].map(|each| each.read(engine).unwrap()), [term(1, 14), term(2, 194)]);
    }
}
