//! Takes the checkpoints of a chain to the disk without holding up the device.
//!
//! A checkpoint takes three steps, between which the device goes on squaring: the background thread converts
//! it, the device examines it at a later block edge, and the background thread judges and writes it.
//! Replies come in order, so a checkpoint is written only after every proof residue before it.

use super::background::Background;
use super::saves::{Saves, Slot};
use super::watch::Watch;
use super::{Mark, Report};
use crate::theory::gerbicz::{Chain, Checkpoint, Claim};
use crate::theory::machine::{Checked, Machine, Result};
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A check costs a block. On a slow device, checkpoints are saved unchecked until this many blocks
/// are done or this many intervals have passed; resuming one checks it.
const BLOCKS_PER_CHECK: u64 = 250;
const INTERVALS_PER_CHECK: u32 = 10;

enum Reply {
    Logged(Report),
    Converted(Claim),
    Judged { checkpoint: Checkpoint, verdict: Checked<io::Result<()>> },
    Written(io::Result<()>),
    ProofPoint(Checked<Option<String>>),
}

/// The checkpoint that is under way.
struct Pending {
    report: Report,
    slot: Slot,
    /// Set between its conversion and its examination.
    claim: Option<Claim>,
}

pub struct Pipeline {
    pub saves: Saves,
    pub verified: Option<Arc<Checkpoint>>,
    /// Always later than the verified one.
    pub unverified: Option<Arc<Checkpoint>>,
    last_check: Option<Instant>,
    pending: Option<Pending>,
    /// Log lines that wait for the verdict on an earlier iteration.
    held_reports: Vec<Report>,
    background: Background<Reply>,
}

impl Pipeline {
    pub fn new(saves: Saves) -> Self {
        Self {
            saves,
            verified: None,
            unverified: None,
            last_check: None,
            pending: None,
            held_reports: Vec::new(),
            background: Background::new(),
        }
    }

    /// `store` may return a warning for the log.
    pub fn store_proof_point(&mut self, store: impl FnOnce() -> Checked<Option<String>> + Send + 'static) {
        self.background.submit(|| Reply::ProofPoint(store()));
    }

    pub fn log(&mut self, chain: &Chain, machine: &mut Machine, watch: &mut Watch) -> Result<()> {
        let report = watch.measure(machine, chain.iteration())?;
        if chain.shift() == 0 {
            let res64 = chain.held_res64(machine)?;
            self.logged(Report { res64, ..report }, watch);
        } else {
            let value = chain.snapshot(machine)?;
            self.background
                .submit(move || Reply::Logged(Report { res64: value.into_residue().res64(), ..report }));
        }
        Ok(())
    }

    fn logged(&mut self, report: Report, watch: &mut Watch) {
        if report.res64 == 0 {
            self.last_check = None;
            self.saves.make_due();
        }
        match &self.pending {
            Some(pending) if pending.report.progress.iteration < report.progress.iteration => {
                self.held_reports.push(report)
            }
            _ => watch.observer.report(&report),
        }
    }

    /// Whether the chain's last block edge would make a new savefile.
    fn is_worth_saving(&self, chain: &Chain) -> bool {
        let edge = chain.last_edge();
        edge < self.saves.total && self.verified.as_ref().is_some_and(|verified| edge > verified.iteration)
    }

    /// At a block edge. Returns whether a report on this iteration will follow.
    pub fn tend_checkpoint(
        &mut self,
        chain: &Chain,
        machine: &mut Machine,
        watch: &mut Watch,
    ) -> Result<bool> {
        let (iteration, block) = (chain.iteration(), chain.block());
        if !self.is_worth_saving(chain) {
            return Ok(false);
        }
        // The last savefile is where a stop or a kill during the proof goes back to.
        if iteration + block >= self.saves.total
            || watch.recovery.recheck_at().is_some_and(|at| iteration >= at)
        {
            let report = watch.measure(machine, iteration)?;
            return self.checkpoint_now(chain, machine, watch, report).map(|()| true);
        }
        if self.pending.is_some() || !self.saves.is_due() {
            return self.examine(chain, machine, watch).map(|()| false);
        }
        let blocks = self.verified.as_ref().map_or(0, |verified| (iteration - verified.iteration) / block);
        let overdue =
            self.last_check.is_none_or(|last| last.elapsed() / INTERVALS_PER_CHECK >= self.saves.interval());
        let check = blocks >= BLOCKS_PER_CHECK || overdue || watch.recovery.errors.total() > 0;
        let report = watch.measure(machine, iteration)?;
        self.capture(chain, machine, watch, report, if check { Slot::Generation } else { Slot::Unverified })?;
        Ok(true)
    }

    fn capture(
        &mut self,
        chain: &Chain,
        machine: &mut Machine,
        watch: &Watch,
        report: Report,
        slot: Slot,
    ) -> Result<()> {
        let capture = chain.capture(machine)?;
        self.background.submit(|| Reply::Converted(capture.into_claim()));
        self.pending = Some(Pending { report, slot, claim: None });
        self.saves.start_interval(&watch.recovery.errors);
        Ok(())
    }

    /// Takes the pending checkpoint through the device, if it is ready for that.
    fn examine(&mut self, chain: &Chain, machine: &mut Machine, watch: &Watch) -> Result<()> {
        let Some(Pending { claim: ready, .. }) = &mut self.pending else { return Ok(()) };
        let evidence = ready.as_ref().map(|claim| chain.examine(machine, claim)).transpose()?;
        let Some((evidence, claim)) = evidence.zip(ready.take()) else { return Ok(()) };
        let Checkpoint { iteration, block, res64, .. } = claim.checkpoint;
        let write = self.saves.prepare(Slot::Generation, iteration, block, res64, watch.recovery.errors);
        let earlier = self.verified.clone();
        self.background.submit(move || {
            let verdict = evidence.judge(&claim, earlier.as_deref()).map(|()| write(&claim.checkpoint.check));
            Reply::Judged { checkpoint: claim.checkpoint, verdict }
        });
        Ok(())
    }

    /// Checks and saves this block edge, and waits for it.
    pub fn checkpoint_now(
        &mut self,
        chain: &Chain,
        machine: &mut Machine,
        watch: &mut Watch,
        report: Report,
    ) -> Result<()> {
        self.collect(watch, Duration::MAX)?;
        if self.is_worth_saving(chain) {
            self.release_reports(watch);
            self.capture(chain, machine, watch, report, Slot::Generation)?;
            self.collect(watch, Duration::MAX)?;
            self.examine(chain, machine, watch)?;
        }
        self.collect(watch, Duration::MAX)
    }

    /// Saves this block edge without a check.
    pub fn checkpoint_unchecked(
        &mut self,
        chain: &Chain,
        machine: &mut Machine,
        watch: &mut Watch,
        report: Report,
    ) -> Result<()> {
        self.collect(watch, Duration::MAX)?;
        if self.is_worth_saving(chain) {
            self.capture(chain, machine, watch, report, Slot::Unverified)?;
        }
        Ok(())
    }

    pub fn write(&mut self, slot: Slot, checkpoint: Arc<Checkpoint>, watch: &Watch) {
        let write = self.saves.prepare(
            slot,
            checkpoint.iteration,
            checkpoint.block,
            checkpoint.res64,
            watch.recovery.errors,
        );
        self.background.submit(move || Reply::Written(write(&checkpoint.check)));
    }

    fn save_unverified(&mut self, claim: Claim, watch: &Watch) {
        let checkpoint = Arc::new(claim.checkpoint);
        self.unverified = Some(checkpoint.clone());
        self.write(Slot::Unverified, checkpoint, watch);
    }

    /// Ends the wait for the pending checkpoint.
    fn release_reports(&mut self, watch: &mut Watch) {
        self.pending = None;
        self.held_reports.drain(..).for_each(|report| watch.observer.report(&report));
    }

    fn report_pending(&mut self, res64: u64, mark: Mark, watch: &mut Watch) {
        if let Some(pending) = &self.pending {
            watch.observer.report(&Report { res64, mark, ..pending.report });
        }
    }

    /// Acts on the replies that come within `patience`. After a fault, all later ones are void.
    pub fn collect(&mut self, watch: &mut Watch, patience: Duration) -> Result<()> {
        while let Some(reply) = self.background.reply(patience) {
            if let Err(fault) = self.accept(reply, watch) {
                self.background.discard();
                self.pending = None;
                self.held_reports.clear();
                return Err(fault.into());
            }
        }
        Ok(())
    }

    fn accept(&mut self, reply: Reply, watch: &mut Watch) -> Checked<()> {
        match reply {
            Reply::Logged(report) => self.logged(report, watch),
            Reply::Written(result) => self.saves.written(result, watch),
            Reply::ProofPoint(stored) => stored?.into_iter().for_each(|warning| watch.note(warning)),
            Reply::Converted(claim) => match &mut self.pending {
                // A void claim must not displace the unverified savefile; its check sets the recovery going.
                Some(pending) if pending.slot == Slot::Generation || claim.is_void() => {
                    pending.claim = Some(claim)
                }
                _ => {
                    self.report_pending(claim.checkpoint.res64, Mark::Unchecked, watch);
                    self.release_reports(watch);
                    self.save_unverified(claim, watch);
                }
            },
            Reply::Judged { checkpoint, verdict } => {
                self.report_pending(
                    checkpoint.res64,
                    if verdict.is_ok() { Mark::Passed } else { Mark::Failed },
                    watch,
                );
                self.saves.written(verdict?, watch);
                self.release_reports(watch);
                watch.recovery.advanced_to(checkpoint.iteration);
                (self.verified, self.unverified) = (Some(Arc::new(checkpoint)), None);
                self.last_check = Some(Instant::now());
            }
        }
        Ok(())
    }

    /// Needs no device: a checkpoint that has reached the CPU is saved even if the device is lost.
    pub fn settle(&mut self, watch: &mut Watch) -> Result<()> {
        self.collect(watch, Duration::MAX)?;
        let claim = self.pending.as_mut().and_then(|pending| pending.claim.take());
        if let Some(claim) = claim.filter(|claim| !claim.is_void()) {
            self.save_unverified(claim, watch);
        }
        self.release_reports(watch);
        self.collect(watch, Duration::MAX)
    }
}
