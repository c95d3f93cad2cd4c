//! The checkpoints of one task: which to resume from, when to write the next, and what to say when
//! the disk fails. A failed write never stops a task; the next checkpoint is the retry.

use super::{Monitor, Outline, Processor, RunError, Settings};
use crate::store::record::{self, State};
use crate::store::save_dir::{self, Entry, SaveDir};
use crate::store::savefile::{Header, Savefile};
use crate::store::{ReadError, durable};
use crate::theory::Checkpoint;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The first checkpoint comes early: it shows a bad card at once, and gives AutoPrimeNet a speed.
const FIRST_INTERVAL: Duration = Duration::from_secs(30);

/// The name that a savefile takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    /// That of its iteration.
    Generation,
    /// The one that the next unverified savefile takes too.
    Unverified,
}

pub struct Checkpoints {
    /// The latest that has passed a check. Like the next, it serves also where the disk has failed.
    pub passed: Option<Arc<Checkpoint>>,
    /// The latest of all, if it has not.
    pub unchecked: Option<Arc<Checkpoint>>,
    /// When one last passed on its way to the disk. `None` asks for a check of the next.
    pub last_check: Option<Instant>,
    pub(super) latest_slot: Slot,
    /// Where `-iters` ends the run; known once the first iteration is.
    pub(super) limit: Option<u64>,
    pub(super) state: State,
    dir: SaveDir,
    /// As last given to the disk.
    stored_state: State,
    total: u64,
    /// Whether savefiles pass their check only after they are written.
    checks_late: bool,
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

impl Checkpoints {
    /// Also settles the shift: a test keeps the one that it began with, so that `shift-count` is true of all of it.
    pub(super) fn open(
        outline: &Outline,
        settings: &Settings,
        monitor: &mut Monitor,
    ) -> Result<Self, RunError> {
        let exponent = outline.first.value.exponent();
        let mut checkpoints = Self {
            passed: None,
            unchecked: None,
            last_check: None,
            latest_slot: Slot::Generation,
            limit: None,
            dir: SaveDir::new(&settings.folder, outline.format, exponent),
            state: State::default(),
            stored_state: State::default(),
            total: outline.total,
            checks_late: !outline.catches_every_error,
            generations: settings.generations,
            interval: settings.save_interval,
            wait: (Instant::now(), settings.save_interval.min(FIRST_INTERVAL)),
            origin: (Instant::now(), 0, Some(0.0)),
            passed_over: Vec::new(),
            found_savefiles: false,
            failure: None,
        };
        let path = checkpoints.dir.record_path::<State>();
        match record::read(&path) {
            Ok(state) => checkpoints.state = state.unwrap_or_default(),
            Err(error) => checkpoints.reject(&path, &error, monitor),
        }
        monitor.recovery.errors = checkpoints.state.errors;
        let resuming = !checkpoints.survey(monitor).is_empty();
        if let (false, Some(path)) = (resuming, checkpoints.passed_over.first()) {
            return Err(RunError::Refused(format!(
                "{} cannot be used; mend it, or delete it to start from the beginning",
                path.display()
            )));
        }
        let asked = settings.shift.map(|shift| shift % exponent.get());
        checkpoints.state.first_shift %= exponent.get();
        if !resuming {
            let unasked = if outline.shifted { fastrand::u64(1..exponent.get()) } else { 0 };
            checkpoints.state.first_shift = asked.unwrap_or(unasked);
            checkpoints.state.passed_late.clear();
            (checkpoints.state.trial_passed, checkpoints.state.gpu) = (None, None);
        }
        checkpoints.state.injected =
            monitor.trials.injector.is_some() || (resuming && checkpoints.state.injected);
        if let Processor::Gpu(name) = &settings.processor {
            checkpoints.state.gpu = Some(name.clone());
        }
        checkpoints.stored_state = checkpoints.state.clone();
        let shift = checkpoints.state.first_shift;
        if asked.is_some_and(|asked| asked != shift) {
            monitor.note(format!("-shift is for new tests; this one began with shift {shift} and keeps it"));
        } else if shift != 0 {
            monitor.note(format!("starting shift {shift}"));
        }
        Ok(checkpoints)
    }

    pub fn first_shift(&self) -> u64 {
        self.state.first_shift
    }

    pub fn latest(&self) -> Option<&Arc<Checkpoint>> {
        self.unchecked.as_ref().or(self.passed.as_ref())
    }

    /// For one that has proved wrong.
    pub(super) fn forget_latest(&mut self) {
        if self.unchecked.take().is_none() {
            self.passed = None;
        } else if self.latest_slot == Slot::Unverified {
            let _ = durable::remove(&self.dir.unverified_path());
        }
    }

    pub(super) fn pass(&mut self, checkpoint: Arc<Checkpoint>) {
        let iteration = checkpoint.iteration;
        if self.checks_late {
            let before = self.state.passed_late.iter().copied().filter(|&before| before < iteration).max();
            self.state.passed_late = before.into_iter().chain([iteration]).collect();
        }
        self.unchecked.take_if(|unchecked| unchecked.iteration <= iteration);
        self.passed = Some(checkpoint);
    }

    /// Gives up all that came after the last checkpoint that passed. If none has, the savefile of
    /// `iteration` was wrong when the run began. No write may be under way.
    pub(super) fn fail(&mut self, iteration: u64, reason: &str, monitor: &mut Monitor) {
        self.unchecked = None;
        if self.passed.is_none() {
            self.limit = None;
            // This says nothing about today's hardware, and the savefiles will run out.
            monitor.recovery.advanced_to(u64::MAX);
        }
        let last_good = self.passed.as_ref().map_or(iteration.saturating_sub(1), |passed| passed.iteration);
        self.reject_after(last_good, reason, monitor);
    }

    /// The savefiles whose headers are in order, oldest first.
    fn survey(&mut self, monitor: &mut Monitor) -> Vec<Entry> {
        let mut usable = Vec::new();
        for entry in self.dir.entries() {
            if self.passed_over.contains(&entry.path) {
                continue;
            }
            match self.dir.read_header(&entry).and_then(|header| self.plausible_iteration(&header)) {
                Ok(0) => continue,
                Ok(iteration) => usable.push((iteration, entry)),
                Err(error) => self.reject(&entry.path, &error, monitor),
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
    pub(super) fn reject(&mut self, path: &Path, error: &ReadError, monitor: &mut Monitor) {
        let aside = matches!(error, ReadError::Damaged(_)).then(|| save_dir::set_aside(path).ok()).flatten();
        let fate = aside
            .as_ref()
            .map_or("left alone".to_owned(), |aside| format!("set aside as {}", aside.display()));
        monitor.note(format!("{} cannot be used: {error}; {fate}", path.display()));
        if aside.is_none() {
            self.passed_over.push(path.to_owned());
        }
    }

    /// Sets aside, newest first, the savefiles that lie beyond `iteration`.
    pub(super) fn reject_after(&mut self, iteration: u64, reason: &str, monitor: &mut Monitor) {
        self.state.passed_late.retain(|&passed| passed <= iteration);
        for entry in self.survey(monitor).into_iter().rev() {
            if self.dir.read_header(&entry).is_ok_and(|header| header.iteration > iteration) {
                self.reject(&entry.path, &ReadError::Damaged(reason.into()), monitor);
            }
        }
    }

    /// The most advanced savefile whose checksum holds. Its mathematics is for the task to check.
    pub(super) fn newest_stored(&mut self, monitor: &mut Monitor) -> Option<(PathBuf, Savefile)> {
        for entry in self.survey(monitor).into_iter().rev() {
            match self.dir.read(&entry) {
                Ok(savefile) => return Some((entry.path, savefile)),
                Err(error) => self.reject(&entry.path, &error, monitor),
            }
        }
        if self.found_savefiles {
            monitor.note("WARNING: no usable savefile is left; the test starts again from iteration 0");
        }
        self.origin = (Instant::now(), 0, Some(0.0));
        None
    }

    pub(super) fn resumed(
        &mut self,
        path: &Path,
        savefile: Savefile,
        monitor: &mut Monitor,
    ) -> Arc<Checkpoint> {
        let Savefile { checkpoint, errors, seconds } = savefile;
        monitor.note(format!("resuming at iteration {} from {}", checkpoint.iteration, path.display()));
        self.origin = (Instant::now(), checkpoint.iteration, seconds);
        // Another program counts its errors in the header alone.
        let counted = &mut monitor.recovery.errors.gerbicz;
        *counted = counted.saturating_add(errors.saturating_sub(self.state.errors.total()));
        self.latest_slot =
            if path == self.dir.unverified_path() { Slot::Unverified } else { Slot::Generation };
        self.unchecked.insert(Arc::new(checkpoint)).clone()
    }

    pub fn interval(&self) -> Duration {
        self.interval
    }

    pub(super) fn is_due(&self) -> bool {
        self.wait.0.elapsed() >= self.wait.1
    }

    pub(super) fn demand_check(&mut self) {
        (self.wait.1, self.last_check) = (Duration::ZERO, None);
    }

    /// A card that has erred is checked twice as often.
    pub(super) fn start_interval(&mut self, monitor: &Monitor) {
        let has_erred = monitor.recovery.errors.total() > 0;
        self.wait = (Instant::now(), if has_erred { self.interval / 2 } else { self.interval });
    }

    /// A write for the background thread. Its result goes to `written`.
    pub(super) fn writer(
        &mut self,
        slot: Slot,
        monitor: &Monitor,
    ) -> impl FnOnce(&Checkpoint) -> io::Result<()> + Send + 'static {
        self.state.errors = monitor.recovery.errors;
        self.stored_state = self.state.clone();
        let (dir, state) = (self.dir.clone(), self.state.clone());
        let (began, first, earlier) = self.origin;
        // Where savefiles are written before their check, none may go until one has passed.
        let kept =
            if self.checks_late && state.passed_late.is_empty() { usize::MAX } else { self.generations };
        move |checkpoint| {
            let iteration = checkpoint.iteration;
            // AutoPrimeNet divides this by the iteration, so work of unknown duration counts at today's speed.
            let elapsed = began.elapsed().as_secs_f64();
            let earlier =
                earlier.unwrap_or(elapsed * first as f64 / iteration.saturating_sub(first).max(1) as f64);
            let write = |path: PathBuf| dir.write(&path, checkpoint, state.errors.total(), elapsed + earlier);
            dir.write_state(&state)?;
            if slot == Slot::Unverified {
                return write(dir.unverified_path());
            }
            write(dir.generation_path(iteration))?;
            // PRPLL would prefer this file, whatever its iteration.
            durable::remove(&dir.unverified_path())?;
            let spared: Vec<u64> = state.passed_late.into_iter().chain(state.trial_passed).collect();
            dir.prune(iteration, kept, &spared)
        }
    }

    pub(super) fn written(&mut self, result: io::Result<()>, monitor: &mut Monitor) {
        let directory = self.dir.directory();
        let failure = result.err().map(|error| format!("cannot save in {}: {error}", directory.display()));
        match (&self.failure, &failure) {
            (None, Some(failure)) => monitor.note(format!(
                "WARNING: {failure}. Earlier savefiles are intact; the test goes on and tries again at each checkpoint"
            )),
            (Some(_), None) => monitor.note("saving works again"),
            _ => {}
        }
        self.failure = failure;
    }

    /// Puts new errors and passed checks on record: the next checkpoint may never come. No write may
    /// be under way.
    pub(super) fn record_state(&mut self, monitor: &mut Monitor) {
        self.state.errors = monitor.recovery.errors;
        if self.state != self.stored_state {
            self.stored_state = self.state.clone();
            if let Err(error) = self.dir.write_state(&self.state) {
                self.written(Err(error), monitor);
            }
        }
    }

    /// Why the latest checkpoint is not on disk, if it is not.
    pub(super) fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }
}
