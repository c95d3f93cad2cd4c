//! The checkpoints of one test: which to resume from, when to write the next, and what to say when
//! the disk fails. A failed write never stops a test; the next checkpoint is the retry.

use super::watch::Watch;
use super::{Processor, RunError, Settings};
use crate::outcome::ErrorCounts;
use crate::residue::{Exponent, Residue};
use crate::store::ReadError;
use crate::store::record::{self, State};
use crate::store::savefile::{Family, Header, Savefile};
use crate::store::shelf::{self, Entry, Shelf};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The first checkpoint comes early: it shows a bad card at once, and gives AutoPrimeNet a speed.
const FIRST_INTERVAL: Duration = Duration::from_secs(30);

/// A write for the background thread. Its result goes to [`Saves::written`].
pub type Write = Box<dyn FnOnce(&Residue) -> io::Result<()> + Send>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    Generation,
    Unverified,
}

pub struct Saves {
    pub shelf: Shelf,
    pub state: State,
    /// As last given to the disk.
    stored_state: State,
    family: Family,
    pub total: u64,
    generations: usize,
    interval: Duration,
    /// When the wait for the next checkpoint began, and its length.
    wait: (Instant, Duration),
    /// When this run took over, at which iteration, and the seconds spent before that.
    origin: (Instant, u64, Option<f64>),
    /// Files that could be neither used nor set aside.
    passed_over: Vec<PathBuf>,
    found_savefiles: bool,
    failure: Option<String>,
}

impl Saves {
    /// Also settles the shift: a test keeps the one that it began with, so that `shift-count` is true of all of it.
    pub fn open(
        family: Family,
        exponent: Exponent,
        total: u64,
        settings: &Settings,
        watch: &mut Watch,
    ) -> Result<Self, RunError> {
        let mut saves = Self {
            shelf: Shelf::new(&settings.folder, family, exponent),
            state: State::default(),
            stored_state: State::default(),
            family,
            total,
            generations: settings.generations,
            interval: settings.save_interval,
            wait: (Instant::now(), settings.save_interval.min(FIRST_INTERVAL)),
            origin: (Instant::now(), 0, Some(0.0)),
            passed_over: Vec::new(),
            found_savefiles: false,
            failure: None,
        };
        let path = saves.shelf.record_path::<State>();
        match record::read(&path) {
            Ok(state) => saves.state = state.unwrap_or_default(),
            Err(error) => saves.reject(&path, &error, watch),
        }
        watch.recovery.errors = saves.state.errors;
        let resuming = !saves.survey(watch).is_empty();
        if let (false, Some(path)) = (resuming, saves.passed_over.first()) {
            return Err(RunError::Refused(format!(
                "{} cannot be used; mend it, or delete it to start from the beginning",
                path.display()
            )));
        }
        let asked = settings.shift.map(|shift| shift % exponent.get());
        saves.state.first_shift %= exponent.get();
        if !resuming {
            let unasked = if family == Family::Ll { fastrand::u64(1..exponent.get()) } else { 0 };
            saves.state.first_shift = asked.unwrap_or(unasked);
            saves.state.jacobi_passed.clear();
            (saves.state.trial_passed, saves.state.gpu) = (None, None);
        }
        if let Processor::Gpu(name) = &settings.processor {
            saves.state.gpu = Some(name.clone());
        }
        saves.stored_state = saves.state.clone();
        let shift = saves.state.first_shift;
        if asked.is_some_and(|asked| asked != shift) {
            watch.note(format!("-shift is for new tests; this one began with shift {shift} and keeps it"));
        } else if shift != 0 {
            watch.note(format!("starting shift {shift}"));
        }
        Ok(saves)
    }

    /// The savefiles whose headers are in order, oldest first.
    fn survey(&mut self, watch: &mut Watch) -> Vec<Entry> {
        let mut usable = Vec::new();
        for entry in self.shelf.entries() {
            if self.passed_over.contains(&entry.path) {
                continue;
            }
            match self.shelf.read_header(&entry).and_then(|header| self.plausible_iteration(&header)) {
                Ok(0) => continue,
                Ok(iteration) => usable.push((iteration, entry)),
                Err(error) => self.reject(&entry.path, &error, watch),
            }
            self.found_savefiles = true;
        }
        // Among equals the one that is listed first wins, which is owl's own.
        usable.reverse();
        usable.sort_by_key(|(iteration, _)| *iteration);
        usable.into_iter().map(|(_, entry)| entry).collect()
    }

    /// A wrong iteration is the one damage that no check of the data can show.
    fn plausible_iteration(&self, header: &Header) -> Result<u64, ReadError> {
        let &Header { iteration, res64, .. } = header;
        match self.state.unverified {
            Some((written, same)) if same == res64 && written != iteration => Err(ReadError::Damaged(
                format!("its header says iteration {iteration}, but it was written at {written}"),
            )),
            _ if iteration >= self.total => {
                Err(ReadError::Damaged("it lies past the end of the test".into()))
            }
            _ => Ok(iteration),
        }
    }

    /// Takes a file out of the way, for good if its content is to blame.
    pub fn reject(&mut self, path: &Path, error: &ReadError, watch: &mut Watch) {
        let aside = matches!(error, ReadError::Damaged(_)).then(|| shelf::set_aside(path).ok()).flatten();
        let fate = aside
            .as_ref()
            .map_or("left alone".to_owned(), |aside| format!("set aside as {}", aside.display()));
        watch.note(format!("{} cannot be used: {error}; {fate}", path.display()));
        if aside.is_none() {
            self.passed_over.push(path.to_owned());
        }
    }

    /// Sets aside, newest first, the savefiles that lie beyond `iteration`.
    pub fn reject_after(&mut self, iteration: u64, reason: &str, watch: &mut Watch) {
        for entry in self.survey(watch).into_iter().rev() {
            if self.shelf.read_header(&entry).is_ok_and(|header| header.iteration > iteration) {
                self.reject(&entry.path, &ReadError::Damaged(reason.into()), watch);
            }
        }
    }

    /// The most advanced savefile whose checksum holds. Its mathematics is for the caller to check.
    pub fn newest(&mut self, watch: &mut Watch) -> Option<(PathBuf, Savefile)> {
        for entry in self.survey(watch).into_iter().rev() {
            match self.shelf.read(&entry) {
                Ok(savefile) => return Some((entry.path, savefile)),
                Err(error) => self.reject(&entry.path, &error, watch),
            }
        }
        if self.found_savefiles {
            watch.note("WARNING: no usable savefile is left; the test starts again from iteration 0");
        }
        self.origin = (Instant::now(), 0, Some(0.0));
        None
    }

    pub fn resumed(&mut self, path: &Path, header: &Header, watch: &mut Watch) {
        watch.note(format!("resuming at iteration {} from {}", header.iteration, path.display()));
        self.origin = (Instant::now(), header.iteration, header.seconds);
        // Another program counts its errors in the header alone.
        let errors = &mut watch.recovery.errors;
        errors.gerbicz =
            errors.gerbicz.saturating_add(header.errors.saturating_sub(self.state.errors.total()));
    }

    pub fn interval(&self) -> Duration {
        self.interval
    }

    pub fn is_due(&self) -> bool {
        self.wait.0.elapsed() >= self.wait.1
    }

    pub fn make_due(&mut self) {
        self.wait.1 = Duration::ZERO;
    }

    /// A card that has erred is checked twice as often.
    pub fn start_interval(&mut self, errors: &ErrorCounts) {
        self.wait = (Instant::now(), if errors.total() == 0 { self.interval } else { self.interval / 2 });
    }

    /// AutoPrimeNet divides this by the iteration, so work of unknown duration counts at today's speed.
    fn seconds_until(&self, iteration: u64) -> f64 {
        let (began, first, earlier) = self.origin;
        let elapsed = began.elapsed().as_secs_f64();
        elapsed
            + earlier
                .unwrap_or_else(|| elapsed * first as f64 / iteration.saturating_sub(first).max(1) as f64)
    }

    /// `block` and `res64` are 0 for LL.
    pub fn prepare(
        &mut self,
        slot: Slot,
        iteration: u64,
        block: u64,
        res64: u64,
        errors: ErrorCounts,
    ) -> Write {
        self.state.errors = errors;
        if slot == Slot::Unverified {
            self.state.unverified = Some((iteration, res64));
        }
        self.stored_state = self.state.clone();
        let seconds = Some(self.seconds_until(iteration));
        let header = Header { family: self.family, iteration, block, res64, errors: errors.total(), seconds };
        let (shelf, state, generations) = (self.shelf.clone(), self.state.clone(), self.generations);
        Box::new(move |value| {
            shelf.write_state(&state)?;
            if slot == Slot::Unverified {
                return shelf.write_unverified(&header, value);
            }
            shelf.write_generation(&header, value)?;
            // An LL savefile is written before its check, so none may go until one has passed.
            if header.family == Family::Ll && state.jacobi_passed.is_empty() {
                return Ok(());
            }
            let spared: Vec<u64> = state.jacobi_passed.into_iter().chain(state.trial_passed).collect();
            shelf.prune(iteration, generations, &spared)
        })
    }

    pub fn written(&mut self, result: io::Result<()>, watch: &mut Watch) {
        let directory = self.shelf.directory();
        let failure = result.err().map(|error| format!("cannot save in {}: {error}", directory.display()));
        match (&self.failure, &failure) {
            (None, Some(failure)) => watch.note(format!(
                "WARNING: {failure}. Earlier savefiles are intact; the test goes on and tries again at each checkpoint"
            )),
            (Some(_), None) => watch.note("saving works again"),
            _ => {}
        }
        self.failure = failure;
    }

    /// Puts new errors and passed checks on record: the next checkpoint may never come. No write may
    /// be under way.
    pub fn record_state(&mut self, watch: &mut Watch) {
        self.state.errors = watch.recovery.errors;
        if self.state != self.stored_state {
            self.stored_state = self.state.clone();
            if let Err(error) = self.shelf.write_state(&self.state) {
                self.written(Err(error), watch);
            }
        }
    }

    /// Why the latest checkpoint is not on disk, if it is not.
    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }
}
