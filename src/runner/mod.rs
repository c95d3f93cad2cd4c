//! Takes one job to its end: checkpoints, recovery and proof.
//!
//! An outcome is on disk before `run` returns it, and stays there until `clean_up`. A kill in between
//! costs nothing: the next `run` returns the same outcome.

mod background;
mod chain_run;
mod events;
mod exercise;
mod inject;
mod ll_run;
mod pipeline;
mod processor;
mod proof_points;
mod proving;
mod recovery;
mod saves;
mod settings;
mod supervisor;
mod trials;
mod watch;
mod work;

pub use events::{Ending, Mark, Observer, Progress, ProofStage, Report, RunError};
pub use exercise::{bench, stress};
pub use processor::Processor;
pub use proving::{Verification, verify};
pub use settings::{BLOCK_LENGTHS, MAX_PROOF_POWER, Settings};

use crate::engine::Backend;
use crate::job::{Job, Kind};
use crate::outcome::Outcome;
use crate::store::proof_residues::ProofResidues;
use crate::store::record::{self, Finished};
use crate::store::savefile::Family;
use crate::store::shelf::Shelf;
use crate::store::{cert, durable, proof_file};
use crate::theory::ll;
use std::io;
use std::sync::atomic::AtomicBool;
use std::time::Duration;
use supervisor::Supervisor;

/// How a stretch of squarings ends when nothing interrupts it.
enum Leg<T> {
    Done(T),
    /// `-iters` has run out.
    Paused {
        iteration: u64,
        res64: u64,
    },
}

fn family(job: &Job) -> Family {
    match job.kind {
        Kind::Prp { .. } => Family::Prp,
        Kind::Ll => Family::Ll,
        Kind::Cert { .. } => Family::Cert,
    }
}

/// The squarings of the whole job.
fn total(job: &Job) -> u64 {
    match job.kind {
        Kind::Prp { .. } => job.exponent.get(),
        Kind::Ll => ll::last_iteration(job.exponent),
        Kind::Cert { squarings } => squarings,
    }
}

/// Names all that the outcome depends on. Stored in records, so it must never change.
fn work_name(job: &Job) -> String {
    match &job.kind {
        Kind::Prp { residue_type, factors } => {
            format!("PRP {} type {}", proof_file::number(job.exponent, factors), residue_type.number())
        }
        Kind::Ll => format!("LL M{}", job.exponent),
        Kind::Cert { squarings } => format!("Cert M{} squarings {squarings}", job.exponent),
    }
}

fn shelf(job: &Job, settings: &Settings) -> Shelf {
    Shelf::new(&settings.folder, family(job), job.exponent)
}

/// A prime's files are kept for those who will confirm it.
fn keeps_files(outcome: &Outcome, settings: &Settings) -> bool {
    settings.no_clean || outcome.finding.is_prime()
}

fn clear_proof_residues(job: &Job, outcome: &Outcome, settings: &Settings) -> io::Result<()> {
    if family(job) != Family::Prp || settings.keeps_proof_residues() || keeps_files(outcome, settings) {
        return Ok(());
    }
    ProofResidues::new(&settings.folder, settings.tmp_dir.as_deref(), job.exponent).clear()
}

/// The outcome that an earlier run left for this job. Files whose result is out are moved away.
fn recall(job: &Job, settings: &Settings, observer: &mut dyn Observer) -> io::Result<Option<Outcome>> {
    let shelf = shelf(job, settings);
    let path = shelf.record_path::<Finished>();
    match record::read::<Finished>(&path) {
        Ok(Some(Finished { work, aid, mut outcome })) if work == work_name(job) => {
            // AutoPrimeNet may have given the line its ID since. Another ID is another assignment.
            if aid.as_ref().zip(job.aid.as_ref()).is_none_or(|(then, now)| then.eq_ignore_ascii_case(now)) {
                outcome.replayed = true;
                if let Some(proof) = &mut outcome.proof {
                    proof.path = proof_file::staging_path(&settings.folder, job.exponent, proof.power);
                }
                return Ok(Some(outcome));
            }
            shelf.mark_reported()?;
        }
        Ok(_) => {}
        Err(error) => observer
            .note(&format!("{} cannot be used: {error}; the end of the test is done again", path.display())),
    }
    if let Some(archive) = shelf.archive_reported()? {
        observer.note(&format!(
            "this test has been reported before and starts afresh; its old files are in {}",
            archive.display()
        ));
    }
    Ok(None)
}

/// Starts or resumes `job`. Once it has finished, every call gives the same outcome until `clean_up`.
pub fn run(
    job: &Job,
    backend: &mut dyn Backend,
    settings: &Settings,
    stop: &AtomicBool,
    observer: &mut dyn Observer,
) -> Result<Ending, RunError> {
    job.validate().map_err(RunError::Refused)?;
    let shelf = shelf(job, settings);
    let directory = shelf.directory();
    let recalled = recall(job, settings, observer).map_err(|error| {
        RunError::Refused(format!(
            "cannot move the files of an earlier test in {}: {error}",
            directory.display()
        ))
    })?;
    if let Some(outcome) = recalled {
        observer.note("an earlier run has finished this test");
        return Ok(Ending::Finished(outcome));
    }
    let mut supervisor = Supervisor::new(job.exponent, total(job), backend, stop, observer)?;
    supervisor.watch.trials.run_length = settings.iterations;
    processor::check(job, settings, &mut supervisor)?;
    let ending = work::perform(job, settings, &mut supervisor)?;
    drop(supervisor);
    if let Ending::Finished(outcome) = &ending {
        let record = Finished { work: work_name(job), aid: job.aid.clone(), outcome: outcome.clone() };
        // The residues go now: a kill just before the clean-up would leave gigabytes behind for good.
        if let Err(error) =
            shelf.write_record(&record).and_then(|()| clear_proof_residues(job, outcome, settings))
        {
            observer.note(&format!("WARNING: cannot update {}: {error}", directory.display()));
        }
    }
    Ok(ending)
}

/// Deletes the files of a job whose result is synced, proof moved and line removed.
pub fn clean_up(job: &Job, outcome: &Outcome, settings: &Settings) -> io::Result<()> {
    // AutoPrimeNet would take a leftover start file for that of the next Cert.
    if family(job) == Family::Cert {
        durable::remove(&cert::path(&settings.folder, job.exponent))?;
    }
    clear_proof_residues(job, outcome, settings)?;
    let shelf = shelf(job, settings);
    if keeps_files(outcome, settings) { shelf.mark_reported() } else { shelf.clear() }
}

/// How far a job has come, by its savefiles' headers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Status {
    /// 0 for a job that has not begun.
    pub iteration: u64,
    pub total: u64,
    pub per_iteration: Option<Duration>,
}

/// Changes no file, so it may run beside the test.
pub fn status(job: &Job, settings: &Settings) -> Status {
    let (shelf, total) = (shelf(job, settings), total(job));
    let entries = if shelf.is_reported() { Vec::new() } else { shelf.entries() };
    let headers = entries.iter().filter_map(|entry| shelf.read_header(entry).ok());
    let newest =
        headers.filter(|header| (1..total).contains(&header.iteration)).max_by_key(|header| header.iteration);
    let per_iteration = newest
        .as_ref()
        .and_then(|header| Some(Duration::from_secs_f64(header.seconds? / header.iteration as f64)));
    Status { iteration: newest.map_or(0, |header| header.iteration), total, per_iteration }
}
