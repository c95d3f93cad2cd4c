//! What the user may force on the planner.

use super::FftSpec;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Arithmetic {
    /// A floating-point FFT.
    Fp64,
    /// An exact transform over GF(p^2).
    Ntt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Carry {
    /// Fused with the width transforms; a group reads its neighbour's writes within the launch.
    Short,
    /// Separate kernels; no group waits for another.
    Long,
}

/// Each field left `None` is the planner's choice.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub fft: Option<FftSpec>,
    pub carry: Option<Carry>,
    /// The work-group class, 512 or 256.
    pub group: Option<u32>,
    pub arithmetic: Option<Arithmetic>,
}

impl FromStr for Carry {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "short" => Ok(Self::Short),
            // gpuOwl 2.0 had a third mode, also unfused.
            "long" | "medium" => Ok(Self::Long),
            _ => Err("expected short or long".to_owned()),
        }
    }
}

impl FromStr for Arithmetic {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "fp64" => Ok(Self::Fp64),
            "ntt" => Ok(Self::Ntt),
            _ => Err("expected fp64 or ntt".to_owned()),
        }
    }
}

impl fmt::Display for Arithmetic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Fp64 => "fp64",
            Self::Ntt => "ntt",
        })
    }
}

impl fmt::Display for Carry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Short => "short",
            Self::Long => "long",
        })
    }
}
