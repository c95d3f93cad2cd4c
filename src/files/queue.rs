//! A work file, read whole and replaced whole, under AutoPrimeNet's lock.
//!
//! The client and the user change the file at any time, so nothing read earlier is written back: each
//! change starts from a fresh [`LockedQueue`].

use super::lock::{FileLock, Patience};
use super::text::TextFile;
use super::work_line::{self, Work};
use crate::job::Job;
use crate::store::durable;
use std::io;
use std::path::{Path, PathBuf};

pub struct Queue {
    pub path: PathBuf,
    pub file: TextFile,
}

/// A line that is not a comment.
pub struct Entry<'a> {
    /// Counted from 0.
    pub index: usize,
    pub text: &'a str,
    pub work: Result<Work, String>,
}

/// Tells the lines of one job from other assignments of the same test, also after AutoPrimeNet has
/// rewritten them with a new ID.
#[derive(Clone, Debug)]
pub struct Identity {
    pub job: Job,
    /// The IDs under which the queue asked for the same test when the job was taken.
    pub other_aids: Vec<Option<String>>,
}

fn same_test(a: &Job, b: &Job) -> bool {
    a.exponent == b.exponent && a.kind == b.kind
}

fn same_aid(a: &Option<String>, b: &Option<String>) -> bool {
    a.as_deref().unwrap_or_default().eq_ignore_ascii_case(b.as_deref().unwrap_or_default())
}

impl Queue {
    /// For a look that decides nothing: another program may be half-way through a line.
    pub fn peek(path: &Path) -> io::Result<Self> {
        Ok(Self { path: path.to_owned(), file: TextFile::read(path)? })
    }

    pub fn read(path: &Path, patience: Patience) -> io::Result<Self> {
        let _lock = FileLock::acquire_if_possible(path, patience)?;
        Self::peek(path)
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.entries_with(String::new())
    }

    /// Parses only the lines that hold `needle`, which keeps a search of a long queue quick.
    fn entries_with(&self, needle: String) -> impl Iterator<Item = Entry<'_>> {
        let lines = self.file.lines().iter().enumerate().filter(move |(_, line)| line.text.contains(&needle));
        lines.filter_map(|(index, line)| {
            Some(Entry { index, text: &line.text, work: work_line::parse(line)? })
        })
    }

    /// The index and ID of each line that asks for the test of `job`.
    fn assignments(&self, job: &Job) -> Vec<(usize, Option<String>)> {
        let jobs = self.entries_with(job.exponent.to_string());
        let jobs = jobs.filter_map(|entry| Some((entry.index, entry.work.ok()?.job)));
        jobs.filter(|(_, other)| same_test(other, job)).map(|(index, other)| (index, other.aid)).collect()
    }

    pub fn identify(&self, job: &Job) -> Identity {
        let aids = self.assignments(job).into_iter().map(|(_, aid)| aid);
        Identity { job: job.clone(), other_aids: aids.filter(|aid| !same_aid(aid, &job.aid)).collect() }
    }

    /// The job as the queue has it now.
    pub fn find(&self, identity: &Identity) -> Option<Job> {
        let lines = self.assignments(&identity.job);
        let aids = || lines.iter().map(|(_, aid)| aid);
        let is_new = |aid: &&Option<String>| !identity.other_aids.iter().any(|other| same_aid(other, aid));
        let aid = aids().find(|aid| same_aid(aid, &identity.job.aid)).or_else(|| aids().find(is_new))?;
        Some(Job { aid: aid.clone(), ..identity.job.clone() })
    }

    /// The indices of the lines with the test and the ID of `job`.
    pub fn copies_of(&self, job: &Job) -> Vec<usize> {
        let lines = self.assignments(job).into_iter();
        lines.filter(|(_, aid)| same_aid(aid, &job.aid)).map(|(index, _)| index).collect()
    }
}

pub struct LockedQueue {
    pub queue: Queue,
    _lock: FileLock,
}

impl LockedQueue {
    pub fn open(path: &Path, patience: Patience) -> io::Result<Self> {
        let lock = FileLock::acquire(path, patience)?;
        Ok(Self { queue: Queue::peek(path)?, _lock: lock })
    }

    /// Applies `change` and stores the file. A link is followed, and the file keeps its permissions.
    pub fn edit(&mut self, change: impl FnOnce(&mut TextFile)) -> io::Result<()> {
        change(&mut self.queue.file);
        let target = self.queue.path.canonicalize().unwrap_or_else(|_| self.queue.path.clone());
        durable::write_with(&target, |file| {
            if let Ok(old) = target.metadata() {
                // Some file systems have no permissions to set.
                let _ = file.set_permissions(old.permissions());
            }
            io::Write::write_all(file, &self.queue.file.to_bytes())
        })
    }
}
