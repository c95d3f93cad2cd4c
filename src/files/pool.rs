//! `-pool`: moves a line from a shared queue to this folder's, exactly once.
//!
//! No rename changes two files, so the move has steps, and a kill after any of them is made good by
//! [`settle`] at the next start:
//!
//! 1. A random token is stored in this folder.
//! 2. The pool's line becomes a comment that bears the token. No other owl can take it now.
//! 3. The line is added to the folder's queue, unless it is there.
//! 4. The comment is removed, then the token. Only now may the job start.

use super::lock::Patience;
use super::queue::LockedQueue;
use super::{here, work_line};
use crate::job::{Job, Kind};
use crate::store::{cert, durable};
use std::path::{Path, PathBuf};
use std::{fs, io};

const TOKEN_FILE: &str = "owl-claim.txt";

/// The name of a Cert's start value.
pub fn cert_file(job: &Job) -> Option<PathBuf> {
    matches!(job.kind, Kind::Cert { .. }).then(|| cert::path(here(), job.exponent))
}

/// Moves the line of `job`, with its copies, from `pool` to the queue `local`.
pub fn take(pool: &mut LockedQueue, job: &Job, local: &Path, patience: Patience) -> io::Result<()> {
    // An earlier move may have failed half-way, and its token is about to be replaced.
    complete(pool, local, patience)?;
    let copies = pool.queue.copies_of(job);
    let Some((&index, copies)) = copies.split_first() else { return Ok(()) };
    let token = format!("# owl claim 1 {:016x}: ", fastrand::u64(..));
    durable::write(Path::new(TOKEN_FILE), token.as_bytes())?;
    let claim = format!("{token}{}", pool.queue.file.lines()[index].content().unwrap_or_default());
    pool.edit(|file| {
        file.replace(index, &claim);
        file.remove(copies);
    })?;
    complete(pool, local, patience)
}

/// Ends a move that was cut short, if there is one.
pub fn settle(pool_queue: &Path, local: &Path, patience: Patience) -> io::Result<()> {
    if !Path::new(TOKEN_FILE).exists() {
        return Ok(());
    }
    complete(&mut LockedQueue::open(pool_queue, patience)?, local, patience)
}

fn complete(pool: &mut LockedQueue, local: &Path, patience: Patience) -> io::Result<()> {
    let token = match fs::read_to_string(TOKEN_FILE) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        token => token?,
    };
    let claimed = pool.queue.file.lines().iter().enumerate().find_map(|(index, line)| {
        let text = line.text.strip_prefix(&token).filter(|_| !token.is_empty())?;
        Some((index, text.to_owned(), work_line::parse_text(text).ok()?.job))
    });
    if let Some((index, text, job)) = claimed {
        if let Some(name) = cert_file(&job).filter(|name| pool.queue.path.with_file_name(name).exists()) {
            durable::rename(&pool.queue.path.with_file_name(&name), &name)?;
        }
        let mut local = LockedQueue::open(local, patience)?;
        if local.queue.copies_of(&job).is_empty() {
            local.edit(|file| file.push(&text))?;
        }
        pool.edit(|file| file.remove(&[index]))?;
    }
    durable::remove(Path::new(TOKEN_FILE))
}
