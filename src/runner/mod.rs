//! Takes one job to its end: checkpoints, recovery and proof.

mod events;
mod settings;

pub use events::{Ending, Mark, Observer, Progress, ProofStage, Report, RunError};
pub use settings::{BLOCK_LENGTHS, MAX_PROOF_POWER, Settings};

use crate::engine::{self, Backend, Engine};
use crate::job::Job;
use crate::outcome::Outcome;
use crate::residue::Exponent;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

/// Starts or resumes `job`. Once it has finished, every call gives the same outcome until `clean_up`.
pub fn run(
    _job: &Job,
    _backend: &mut dyn Backend,
    _settings: &Settings,
    _stop: &AtomicBool,
    _observer: &mut dyn Observer,
) -> Result<Ending, RunError> {
    Err(RunError::Failed("not built yet".to_owned()))
}

/// Deletes the files of a job whose result is synced, proof moved and line removed.
pub fn clean_up(_job: &Job, _outcome: &Outcome, _settings: &Settings) -> std::io::Result<()> {
    Ok(())
}

/// How far a job has come, by its savefiles' headers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Status {
    /// 0 for a job that has not begun.
    pub iteration: u64,
    pub total: u64,
    pub per_iteration: Option<Duration>,
}

pub fn status(job: &Job, _settings: &Settings) -> Status {
    Status { iteration: 0, total: job.exponent.get(), per_iteration: None }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verification {
    /// `number` is as the file names it: `M11243/1281703`.
    Valid {
        number: String,
        probable_prime: bool,
        res64: u64,
    },
    /// The proof is wrong or malformed; the text names the file and the cause.
    Invalid(String),
    Stopped,
}

/// `-verify`.
pub fn verify(
    _proof: &Path,
    _backend: &mut dyn Backend,
    _stop: &AtomicBool,
    _observer: &mut dyn Observer,
) -> Result<Verification, RunError> {
    Err(RunError::Failed("not built yet".to_owned()))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stress {
    pub exponent: Exponent,
    pub squarings: u64,
    pub passed_checks: u32,
    /// The device is stable if this is 0 and a check has passed.
    pub failed_checks: u32,
    pub worst_roundoff: Option<f64>,
    pub elapsed: Duration,
}

/// `-stress`: checked squarings for `duration`. Without `exponent` it picks one that loads the device.
pub fn stress(
    _duration: Duration,
    _exponent: Option<Exponent>,
    _backend: &mut dyn Backend,
    _stop: &AtomicBool,
    _observer: &mut dyn Observer,
) -> Result<Stress, RunError> {
    Err(RunError::Failed("not built yet".to_owned()))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bench {
    /// For all the iterations, with their Gerbicz multiplications, without set-up and the closing check.
    pub elapsed: Duration,
    /// What the closing check took. A run pays this once per checkpoint.
    pub check: Duration,
    pub res64: u64,
    pub worst_roundoff: Option<f64>,
    pub passed: bool,
}

/// Squares 3 `iterations` times as a PRP test does, and writes no file. `None` if it was stopped.
pub fn bench(
    _engine: &mut dyn Engine,
    _iterations: u64,
    _block: Option<u64>,
    _stop: &AtomicBool,
) -> engine::Result<Option<Bench>> {
    Ok(None)
}
