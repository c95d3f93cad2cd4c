//! Decides which line each worker runs next.
//!
//! The queues are read afresh for every choice. No two workers hold one exponent, since its jobs
//! share files, and an exponent stays held until its result is handed in.

use super::Task;
use crate::app::cli::Flags;
use crate::app::console::Log;
use crate::files::lane::Lane;
use crate::files::lock::Patience;
use crate::files::pool;
use crate::files::queue::{Entry, LockedQueue, Queue};
use crate::files::text::excerpt;
use crate::files::work_line::Work;
use crate::job::{Job, Kind};
use crate::residue::Exponent;
use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

/// A device that refuses this many lines in a row draws no more from the pool, where others may run them.
const MAX_REFUSALS: usize = 3;

#[derive(Default)]
pub struct Schedule {
    held: Vec<Exponent>,
    /// Which worker could not run which job.
    refused: Vec<(usize, Job)>,
    pub refusals_in_a_row: usize,
    /// Problems that were reported, as a file and a line's text or an error.
    reported: HashSet<(PathBuf, String)>,
    /// Lines that the last look at the queues passed over.
    pub passed_over: usize,
    /// Whether the last look failed to read or change a queue.
    pub unreadable: bool,
}

/// Lower runs first: Certs, then with `-smallest` by exponent.
pub fn priority(job: &Job, flags: &Flags) -> (bool, Option<Exponent>) {
    (!matches!(job.kind, Kind::Cert { .. }), flags.smallest.then_some(job.exponent))
}

/// The work of a line, unless it is wrong or its start file is missing.
pub fn runnable<'a>(entry: &'a Entry, queue: &Path) -> Result<&'a Work, String> {
    let work = entry.work.as_ref().map_err(String::clone)?;
    match pool::cert_file(&work.job).map(|name| queue.with_file_name(name)) {
        Some(start) if !start.exists() => Err(format!("its start file {} is missing", start.display())),
        _ => Ok(work),
    }
}

pub fn skip_message(queue: &Path, index: usize, text: &str, reason: &str) -> String {
    // AutoPrimeNet would take two numbers with two spaces between them for a progress line.
    let text = excerpt(text).split_whitespace().collect::<Vec<_>>().join(" ");
    format!("{} line {}: skipped '{text}': {reason}", queue.display(), index + 1)
}

impl Schedule {
    /// A schedule that never gives out these exponents.
    pub fn without(held: Vec<Exponent>) -> Self {
        Self { held, ..Self::default() }
    }

    pub fn release(&mut self, exponent: Exponent) {
        self.held.retain(|&held| held != exponent);
    }

    pub fn refuse(&mut self, worker: usize, job: &Job) {
        self.refused.push((worker, job.clone()));
        self.refusals_in_a_row += 1;
    }

    /// The next task of `worker`, whose exponent is then held.
    pub fn next(&mut self, worker: usize, flags: &Flags) -> Option<Task> {
        let home = Lane::of_worker(worker);
        let log = Log::to(home.log());
        log.patiently(|patience| {
            let pool = flags.pool_queue();
            self.unreadable = false;
            if let Some(pool) = &pool {
                self.attempt(pool, &log, pool::settle(pool, &Lane::of_worker(0).work(), patience))?;
            }
            self.next_here(worker, flags, &log, patience).or_else(|| {
                let pool = pool.filter(|_| !self.unreadable && self.refusals_in_a_row < MAX_REFUSALS)?;
                let drawn = self.draw(&pool, worker, flags, &log, patience);
                self.attempt(&pool, &log, drawn)?.then(|| self.next_here(worker, flags, &log, patience))?
            })
        })
    }

    fn next_here(&mut self, worker: usize, flags: &Flags, log: &Log, patience: Patience) -> Option<Task> {
        let home = Lane::of_worker(worker);
        self.passed_over = 0;
        let mut tasks = Vec::new();
        for lane in Lane::all() {
            let read = Queue::read(&lane.work(), patience);
            let Some(queue) = self.attempt(&lane.work(), log, read) else { continue };
            tasks.extend(self.best_of(&queue, worker, flags, log).map(|(index, work)| Task {
                identity: queue.identify(&work.job),
                owes_p1: work.owes_p1,
                lane,
                queued: true,
                line: (index, queue.file.lines()[index].text.clone()),
            }));
        }
        let task = tasks.into_iter().min_by_key(|task| {
            let (is_test, size) = priority(&task.identity.job, flags);
            (is_test, task.lane != home, size)
        })?;
        self.held.push(task.identity.job.exponent);
        Some(task)
    }

    /// Moves a line from the pool to this folder's first queue, and tells whether there was one.
    fn draw(
        &mut self,
        pool: &Path,
        worker: usize,
        flags: &Flags,
        log: &Log,
        patience: Patience,
    ) -> io::Result<bool> {
        let mut locked = LockedQueue::open(pool, patience)?;
        let Some((_, work)) = self.best_of(&locked.queue, worker, flags, log) else { return Ok(false) };
        pool::take(&mut locked, &work.job, &Lane::of_worker(0).work(), patience)?;
        log.note(&format!("took {} from {}", work.job, pool.display()));
        Ok(true)
    }

    /// The line to run first, with its index. Reports each line that cannot run, once.
    fn best_of(&mut self, queue: &Queue, worker: usize, flags: &Flags, log: &Log) -> Option<(usize, Work)> {
        let (mut best, mut reported) = (None::<(usize, Work)>, Vec::new());
        for entry in queue.entries() {
            match runnable(&entry, &queue.path) {
                Ok(work) if self.refused.iter().any(|(by, job)| (*by, job) == (worker, &work.job)) => {
                    self.passed_over += 1;
                }
                Ok(work) if self.held.contains(&work.job.exponent) => {}
                Ok(work) => {
                    let rank = priority(&work.job, flags);
                    if best.as_ref().is_none_or(|(_, best)| rank < priority(&best.job, flags)) {
                        best = Some((entry.index, work.clone()));
                    }
                }
                Err(reason) => {
                    self.passed_over += 1;
                    let problem = (queue.path.clone(), entry.text.to_owned());
                    if !self.reported.contains(&problem) {
                        log.warn(&skip_message(&queue.path, entry.index, entry.text, &reason));
                        reported.push(problem);
                    }
                }
            }
        }
        self.reported.extend(reported);
        best
    }

    /// Reports an error with a queue, once.
    fn attempt<T>(&mut self, queue: &Path, log: &Log, outcome: io::Result<T>) -> Option<T> {
        if let Err(error) = &outcome
            && error.kind() != io::ErrorKind::Interrupted
        {
            self.unreadable = true;
            if self.reported.insert((queue.to_owned(), error.to_string())) {
                log.warn(&format!("{} cannot be used: {error}", queue.display()));
            }
        }
        outcome.ok()
    }
}
