//! What the user may force on the planner.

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

/// The value of `-fft`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FftSpec {
    /// A number of words: `7.5M`, or the size of a PRPLL shape such as `512:15:512`.
    Size(u64),
    /// Words along each axis, width first: `2048x3840`, or `2048x9x4096` with a middle pass.
    Shape(Vec<u32>),
}

impl FftSpec {
    pub fn words(&self) -> u64 {
        match self {
            Self::Size(words) => *words,
            Self::Shape(sides) => sides.iter().fold(1, |words, &side| words.saturating_mul(side.into())),
        }
    }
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

/// A whole number with an optional K or M (powers of 1024), such as `1K` or `7.5M`.
fn scaled(text: &str) -> Option<u64> {
    let (digits, unit) = match text.as_bytes().last()? {
        b'k' | b'K' => (&text[..text.len() - 1], 1024.0),
        b'm' | b'M' => (&text[..text.len() - 1], 1_048_576.0),
        _ => (text, 1.0),
    };
    if !digits.bytes().all(|b| b.is_ascii_digit() || b == b'.') {
        return None;
    }
    let value = (digits.parse::<f64>().ok()? * unit).round();
    (1.0..=4e9).contains(&value).then_some(value as u64)
}

impl FromStr for FftSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let spec = if text.contains(':') {
            // PRPLL: [type:]width:middle:height[:variants]. No width is as small as a type number.
            let fields: Vec<&str> = text.split(':').collect();
            let typed = fields[0].parse::<u32>().is_ok_and(|first| first < 64);
            let sides = fields.get(usize::from(typed)..usize::from(typed) + 3);
            sides
                .and_then(|sides| sides.iter().try_fold(2u64, |words, side| words.checked_mul(scaled(side)?)))
                .map(Self::Size)
        } else if text.contains('x') {
            let sides = text.split('x').map(|side| u32::try_from(scaled(side)?).ok());
            sides.collect::<Option<Vec<u32>>>().filter(|sides| sides.len() <= 3).map(Self::Shape)
        } else {
            scaled(text).map(Self::Size)
        };
        spec.ok_or_else(|| "expected a size such as 7.5M or a shape such as 2048x3840".to_owned())
    }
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
