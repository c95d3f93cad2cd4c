//! `-status`: the queue, its progress and its expected finish. It reads files and changes none.

use super::cli::Flags;
use super::console::print;
use super::progress::{microseconds, percent, time_for, time_left};
use super::settings;
use super::work::schedule::{priority, runnable, skip_message};
use crate::files::client::Outbox;
use crate::files::lane::Lane;
use crate::files::queue::Queue;
use crate::job::Job;
use crate::runner::{self, Status};
use anyhow::{Context, Result};
use std::path::Path;
use std::time::Duration;

/// The jobs of a queue in the order in which they will run, and a message for each line that will not.
pub fn read(path: &Path, flags: &Flags) -> Result<(Vec<Job>, Vec<String>)> {
    let queue = Queue::peek(path).with_context(|| format!("{} cannot be read", path.display()))?;
    let (mut jobs, mut skipped) = (Vec::new(), Vec::new());
    for entry in queue.entries() {
        match runnable(&entry, path) {
            Ok(work) => jobs.push(work.job.clone()),
            Err(reason) => skipped.push(skip_message(path, entry.index, entry.text, &reason)),
        }
    }
    jobs.sort_by_key(|job| priority(job, flags));
    Ok((jobs, skipped))
}

pub fn show(flags: &Flags) -> Result<()> {
    let settings = settings(flags);
    for lane in Lane::all() {
        let (jobs, skipped) = read(&lane.work(), flags)?;
        print(&format!("{}: {} to run, {} passed over", lane.work().display(), jobs.len(), skipped.len()));
        show_jobs(&jobs.into_iter().map(|job| (runner::status(&job, &settings), job)).collect::<Vec<_>>());
        skipped.iter().for_each(|message| print(&format!("  {message}")));
    }
    if let Some(pool) = flags.pool_queue() {
        let (jobs, skipped) = read(&pool, flags)?;
        print(&format!("{}: {} to draw, {} passed over", pool.display(), jobs.len(), skipped.len()));
    }
    let outbox = Outbox::new(flags.pool.as_deref());
    outbox
        .held()
        .iter()
        .for_each(|proof| print(&format!("{} waits for its result to be sent", proof.display())));
    outbox.sending_problem(flags.results.as_deref()).inspect(|problem| print(problem));
    Ok(())
}

/// The finish assumes that one worker runs the jobs in turn, starting now.
fn show_jobs(jobs: &[(Status, Job)]) {
    let measured = jobs.iter().find_map(|(status, job)| Some((status.per_iteration?, job.exponent.get())));
    let mut until_done = Duration::ZERO;
    for (status, job) in jobs {
        let Status { iteration, total, per_iteration } = *status;
        let mut line = format!("  {job}: {iteration} of {total} ({:.2}%)", percent(iteration, total));
        // A squaring's time grows about in proportion to the exponent.
        let scaled =
            measured.map(|(time, exponent)| time_for(job.exponent.get(), time).div_f64(exponent as f64));
        if let Some(speed) = per_iteration.or(scaled) {
            let about = if per_iteration.is_some() { "" } else { "about " };
            until_done = until_done.saturating_add(time_for(total.saturating_sub(iteration), speed));
            line += &format!(", {about}{:.1} us/it, done in {}", microseconds(speed), time_left(until_done));
            let finish = jiff::ZonedDateTime::now().checked_add(until_done).ok();
            line.extend(finish.map(|finish| format!(" at {}", finish.strftime("%Y-%m-%d %H:%M"))));
        }
        print(&line);
    }
}
