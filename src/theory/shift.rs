//! A shifted test holds `value * 2^shift`, so that two runs of one test give the transform different data.
//!
//! Since 2^E = 1, that product is a rotation. It changes neither the size of the words nor the round-off.
//! Only registers are shifted: savefiles, checks, proofs and results see the value itself.

use crate::residue::Exponent;
use rug::Integer;

/// The shift after `squarings`, each of which doubles it.
pub fn after(exponent: Exponent, shift: u64, squarings: u64) -> u64 {
    if shift == 0 {
        return 0;
    }
    let factor = Integer::from(2).pow_mod(&squarings.into(), &exponent.get().into());
    factor.map_or(0, |factor| u64::from((factor * shift).mod_u(exponent.bits())))
}
