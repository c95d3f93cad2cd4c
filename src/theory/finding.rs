//! From the end of a chain to what is reported: residue types, cofactors and Cert hashes.

use super::machine::{Fault, Machine, Result, Symptom};
use crate::job::ResidueType;
use crate::outcome::Finding;
use crate::residue::{Exponent, Residue};
use rug::Integer;
use sha3::{Digest, Sha3_256};

/// The base of every PRP test, and so its x[0].
pub fn prp_base(exponent: Exponent) -> Residue {
    Residue::new(exponent, 3)
}

/// The iteration of the chain from which the reported residue comes.
pub fn reported_iteration(exponent: Exponent, residue_type: ResidueType) -> u64 {
    exponent.get() - u64::from(matches!(residue_type, ResidueType::Euler | ResidueType::EulerPlus))
}

/// The reported residue, from x[`reported_iteration`].
pub fn reported_residue(residue_type: ResidueType, value: &Residue) -> Residue {
    match residue_type {
        ResidueType::Fermat | ResidueType::Cofactor => third(&third(value)),
        ResidueType::Euler => third(value),
        ResidueType::FermatPlus | ResidueType::EulerPlus => value.clone(),
    }
}

/// Division by 3. For an odd E, M is 1 modulo 3, so 0, 1 or 2 times M complete a multiple of 3.
fn third(value: &Residue) -> Residue {
    let missing = (3 - value.value().mod_u(3)) % 3;
    Residue::new(value.exponent(), (value.exponent().modulus() * missing + value.value()).div_exact_u(3))
}

/// Whether M, or what `factors` leave of it, is a probable prime. `last` is x[E].
pub fn is_probable_prime(machine: &mut Machine, last: &Residue, factors: &[Integer]) -> Result<bool> {
    let exponent = last.exponent();
    if factors.is_empty() {
        return Ok(*last == Residue::new(exponent, 9));
    }
    // With M = F * C, the test is 3^(M-1) = 3^(F-1) modulo C: C divides x[E] - 3^(F+1), or M divides F times that.
    let product: Integer = factors.iter().product();
    let power = checked_power_of_3(machine, &(product.clone() + 1))?;
    Ok(Residue::new(exponent, Integer::from(last.value() - power.value()) * product).is_zero())
}

/// No Gerbicz check covers this power, so it is computed a second time by way of the one before it.
fn checked_power_of_3(machine: &mut Machine, power: &Integer) -> Result<Residue> {
    let exponent = machine.exponent();
    let base = machine.load(&prp_base(exponent))?;
    let result = machine.load(&prp_base(exponent))?;
    machine.power(result, base, power)?;
    let direct = machine.engine.read(result)?;
    machine.engine.write(base, &prp_base(exponent))?;
    machine.power(result, base, &(power.clone() - 1))?;
    let tripled = Residue::new(exponent, machine.engine.read(result)?.value() * 3u32);
    if direct.is_zero() || direct != tripled {
        return Err(Fault::new(Symptom::Mismatch, exponent.get(), &[&direct, &tripled]).into());
    }
    Ok(direct)
}

pub fn prp(probable_prime: bool, residue_type: ResidueType, reported: &Residue) -> Finding {
    let res2048 = format!("{:0512x}", Integer::from(reported.value().keep_bits_ref(2048)));
    Finding::Prp { probable_prime, residue_type, res64: reported.res64(), res2048 }
}

/// M2 = 3 is prime, but shares a factor with the base. It gets the residue that every other prime has.
pub fn prp_of_m2(exponent: Exponent, residue_type: ResidueType) -> Finding {
    let of_a_prime = match residue_type {
        ResidueType::Fermat | ResidueType::Cofactor => 1,
        ResidueType::Euler => -1,
        ResidueType::FermatPlus => 9,
        ResidueType::EulerPlus => -3,
    };
    prp(true, residue_type, &Residue::new(exponent, of_a_prime))
}

/// PrimeNet takes the digest as a little-endian number.
pub fn cert(last: &Residue) -> Finding {
    let digest = Sha3_256::digest(last.to_bytes());
    Finding::Cert { sha3: digest.iter().rev().map(|byte| format!("{byte:02x}")).collect() }
}
