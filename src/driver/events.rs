//! What a run tells its caller, while it goes and when it ends.

use crate::engine::{Description, EngineError};
use std::time::Duration;

/// Hears from a run, always on the thread that started it. That thread feeds the device, so be quick.
pub trait Observer {
    /// An engine begins to work: at the start, and again after a change of plan.
    fn engine_opened(&mut self, engine: &Description);
    /// For a progress bar; comes up to about ten times a second.
    fn progress(&mut self, progress: &Progress);
    /// For the log: every `-log` iterations, and after each check.
    fn report(&mut self, report: &Report);
    /// For a progress bar, in multiplications.
    fn proof_progress(&mut self, stage: ProofStage, done: u64, total: u64);
    /// One line for the log.
    fn note(&mut self, text: &str);
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    pub iteration: u64,
    pub total: u64,
    /// Recent wall time per squaring, checks included. Zero until it is known.
    pub per_iteration: Duration,
    pub errors: u32,
    /// Of P-1.
    pub stage: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Report {
    pub progress: Progress,
    /// Of the unshifted value at that iteration.
    pub res64: u64,
    pub mark: Mark,
    /// Stands in the log for the mark of an unchecked line.
    pub tag: &'static str,
    /// The worst round-off since the last report, where the arithmetic has any.
    pub roundoff: Option<f64>,
}

impl Report {
    pub(super) fn at(self, iteration: u64) -> Self {
        Self { progress: Progress { iteration, ..self.progress }, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Unchecked,
    /// `OK` in the log.
    Passed,
    /// `EE` in the log.
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProofStage {
    Building,
    Verifying,
}

/// Why a run ends without its outcome.
#[derive(Clone, Debug, thiserror::Error)]
pub enum RunError {
    /// By the stop flag or by `-iters`. `res64` belongs to `iteration`; it is `None` if the stop
    /// came before that value was known. Progress is saved.
    #[error("stopped at iteration {iteration}")]
    Stopped { iteration: u64, res64: Option<u64> },
    /// This job cannot run here; another may.
    #[error("{0}")]
    Refused(String),
    /// The device is lost, hung or unreliable. No job should follow on it.
    #[error("{0}")]
    Failed(String),
}

impl From<EngineError> for RunError {
    fn from(error: EngineError) -> Self {
        match error {
            EngineError::Unsupported(reason) => Self::Refused(reason),
            EngineError::Device(reason) | EngineError::WrongAnswer(reason) | EngineError::Hung(reason) => {
                Self::Failed(reason)
            }
        }
    }
}
