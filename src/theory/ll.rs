//! What can be known about a Lucas-Lehmer value without computing it again.
//!
//! s[0] = 4 and s[k+1] = s[k]^2 - 2. M is prime if and only if s[E-2] = 0.

use super::machine::{Checked, Fault, Symptom};
use crate::residue::{Exponent, Residue};
use rug::Integer;

/// s[iteration], unshifted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Term {
    pub iteration: u64,
    pub value: Residue,
}

/// The iteration whose value decides.
pub fn last_iteration(exponent: Exponent) -> u64 {
    exponent.get() - 2
}

impl Term {
    pub fn first(exponent: Exponent) -> Self {
        Self { iteration: 0, value: Residue::new(exponent, 4) }
    }

    fn require(&self, holds: bool, symptom: Symptom) -> Checked<()> {
        if holds { Ok(()) } else { Err(Fault::new(symptom, self.iteration, &[&self.value])) }
    }

    fn plus(&self, small: i32) -> Residue {
        Residue::new(self.value.exponent(), self.value.value() + small)
    }

    /// Rejects -2 to 2, from which the sequence falls into a fixed point, as it does from a dead buffer.
    /// Only the last term may be zero.
    pub fn check_possible(&self) -> Checked<()> {
        let decides = self.iteration == last_iteration(self.value.exponent());
        self.require(*self.plus(2).value() > 4 || (decides && self.value.is_zero()), Symptom::Impossible)
    }

    /// The Jacobi symbol (s[k] - 2 | M) is -1 for every k from 1. From the step after an error it keeps
    /// one value for good, the wrong one in half of all cases. So this takes the symbol of the next
    /// term, and whatever follows from a term that passes will pass too.
    pub fn check_jacobi(&self) -> Checked<()> {
        self.check_symbol(&Residue::new(
            self.value.exponent(),
            self.value.square().value() - Integer::from(4),
        ))
    }

    /// Also takes the symbol of this term itself, which catches damage to a stored value more often.
    pub fn check_jacobi_of_stored(&self) -> Checked<()> {
        self.check_symbol(&self.plus(-2)).and_then(|()| self.check_jacobi())
    }

    /// The symbol is 0, with no error, if a factor of M divides an earlier term.
    fn check_symbol(&self, of: &Residue) -> Checked<()> {
        self.require(of.value().jacobi(&of.exponent().modulus()) != 1, Symptom::Jacobi)
    }

    /// Does the last step again on the CPU. A dead buffer looks like a prime, but a true zero follows
    /// only from a square root of 2, which is +-2^((E+1)/2).
    pub fn check_last_step(&self, before: &Self) -> Checked<()> {
        let symptom = if self.value.is_zero() { Symptom::Impossible } else { Symptom::Mismatch };
        self.require(before.value.square() == self.plus(2), symptom)
    }
}
