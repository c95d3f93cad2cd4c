//! The bytes of a PRP proof of version 2.
//!
//! The length of the file is held against its header before a residue is read.

use super::{ReadError, damaged, decimal, expect_length, header_line, packed_bytes, read_bytes};
use crate::job::validate_factors;
use crate::residue::{Exponent, Residue};
use crate::theory::proof::Proof;
use md5::{Digest, Md5};
use rug::Integer;
use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};

/// The line with the number holds its known factors.
const LONGEST_LINE: u64 = 64 << 10;
const HIGHEST_POWER: u32 = 16;
/// Above a proof of the highest power at the largest exponent that a device takes.
const LARGEST_BODY: u64 = 3 << 30;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProofOfNumber {
    pub factors: Vec<Integer>,
    pub proof: Proof,
}

/// Where a proof waits until its result is reported.
pub fn staging_path(folder: &Path, exponent: Exponent, power: u32) -> PathBuf {
    folder.join("proof-tmp").join(format!("{exponent}-{power}.proof"))
}

/// `M11243/1281703`.
pub fn number(exponent: Exponent, factors: &[Integer]) -> String {
    factors.iter().fold(format!("M{exponent}"), |number, factor| format!("{number}/{factor}"))
}

/// Returns the MD5 of all that it wrote, in hex.
pub fn write(file: &mut impl Write, proof: &Proof, factors: &[Integer]) -> io::Result<String> {
    let number = number(proof.last.exponent(), factors);
    let header = format!("PRP PROOF\nVERSION=2\nHASHSIZE=64\nPOWER={}\nNUMBER={number}\n", proof.power());
    let residues = [&proof.last].into_iter().chain(&proof.middles).map(Residue::to_bytes);
    let mut md5 = Md5::new();
    for bytes in [header.into_bytes()].into_iter().chain(residues) {
        file.write_all(&bytes)?;
        md5.update(&bytes);
    }
    Ok(md5.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

fn parse_number(line: &str) -> Option<(Exponent, Vec<Integer>)> {
    let mut parts = line.strip_prefix("NUMBER=M")?.split('/');
    let exponent = Exponent::new(decimal(parts.next()?).filter(|bits| bits % 2 == 1)?)?;
    Some((exponent, parts.map(decimal).collect::<Option<_>>()?))
}

/// `length` is that of the whole file.
pub fn read(file: &mut impl BufRead, length: u64) -> Result<ProofOfNumber, ReadError> {
    let mut header_length = 0;
    let mut next_line =
        || header_line(file, LONGEST_LINE).inspect(|line| header_length += line.len() as u64 + 1);
    let unexpected = |line: &str, wanted: &str| {
        let start: String = line.chars().take(40).collect();
        ReadError::Damaged(format!("its header has {start:?} where owl needs {wanted}"))
    };
    for wanted in ["PRP PROOF", "VERSION=2", "HASHSIZE=64"] {
        let line = next_line()?;
        if line != wanted {
            return Err(unexpected(&line, wanted));
        }
    }
    let line = next_line()?;
    let power =
        line.strip_prefix("POWER=").and_then(decimal).filter(|power| (1..=HIGHEST_POWER).contains(power));
    let power = power.ok_or_else(|| unexpected(&line, &format!("POWER=1 to POWER={HIGHEST_POWER}")))?;
    let line = next_line()?;
    let (exponent, factors) =
        parse_number(&line).ok_or_else(|| unexpected(&line, "NUMBER=M and an odd exponent"))?;
    let body = u64::from(power + 1) * packed_bytes(exponent);
    expect_length(length.saturating_sub(header_length), body)?;
    if body > LARGEST_BODY {
        return damaged(format!("it is larger than the limit of {} GiB", LARGEST_BODY >> 30));
    }
    if !factors.is_empty() {
        validate_factors(exponent, &factors).or_else(damaged)?;
    }
    let mut residue = || {
        let bytes = read_bytes(file, packed_bytes(exponent))?;
        let residue = Residue::from_bytes(exponent, &bytes);
        if residue.to_bytes() == bytes { Ok(residue) } else { damaged("one of its residues is not reduced") }
    };
    let last = residue()?;
    let middles = (0..power).map(|_| residue()).collect::<Result<_, _>>()?;
    Ok(ProofOfNumber { factors, proof: Proof { last, middles } })
}
