//! What the user may force on the planner.

use super::FftSpec;
use clap::ValueEnum;
use derive_more::Display;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, Display, ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[display(rename_all = "lowercase")]
pub enum Arithmetic {
    /// A floating-point FFT.
    Fp64,
    /// An exact transform over GF(p^2).
    Ntt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display, ValueEnum)]
#[serde(rename_all = "lowercase")]
#[display(rename_all = "lowercase")]
pub enum Carry {
    /// Fused with the width transforms; a group reads its neighbour's writes within the launch.
    Short,
    /// Separate kernels; no group waits for another.
    // gpuOwl 2.0 had a third mode, also unfused.
    #[value(alias = "medium")]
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

impl Request {
    /// As flags, in one spelling. `owl-tune.json` stores these.
    pub fn flags(&self) -> Vec<String> {
        let all = [
            self.arithmetic.map(|arithmetic| format!("-arith {arithmetic}")),
            self.carry.map(|carry| format!("-carry {carry}")),
            self.fft.as_ref().map(|spec| format!("-fft {spec}")),
            self.group.map(|group| format!("-wg {group}")),
        ];
        all.into_iter().flatten().collect()
    }
}
