//! The start value of a Cert, which AutoPrimeNet downloads to `M<E>.cert`.

use super::{ReadError, damaged, expect_length, packed_bytes, read_bytes};
use crate::residue::{Exponent, Residue};
use std::fs::File;
use std::path::{Path, PathBuf};

pub fn path(folder: &Path, exponent: Exponent) -> PathBuf {
    folder.join(format!("M{exponent}.cert"))
}

/// Requires the right length.
pub fn open(path: &Path, exponent: Exponent) -> Result<File, ReadError> {
    let file = File::open(path)?;
    expect_length(file.metadata()?.len(), packed_bytes(exponent)).map(|()| file)
}

pub fn read(path: &Path, exponent: Exponent) -> Result<Residue, ReadError> {
    let mut file = open(path, exponent)?;
    let start = Residue::from_bytes(exponent, &read_bytes(&mut file, packed_bytes(exponent))?);
    if *Residue::new(exponent, start.value() + 1u32).value() <= 2 {
        return damaged("it holds 0, 1 or -1, which no Cert starts from");
    }
    Ok(start)
}
