//! `-status`: the queue, its progress and its expected finish. It reads files and changes none.

use super::cli::Flags;
use super::console::print;
use super::progress::{microseconds, percent, time_for, time_left};
use super::settings;
use super::work::survey::{priority, runnable, skip_message};
use crate::driver::{Settings, Status};
use crate::files::client::Outbox;
use crate::files::lane::Lane;
use crate::files::queue::Queue;
use crate::files::text::Line;
use crate::files::work_line;
use crate::job::Job;
use crate::work;
use anyhow::{Context, Result};
use std::path::Path;
use std::time::Duration;

/// A queue with the order in which its lines will run. Jobs are parsed when wanted: a queue may have millions.
pub struct Listing {
    queue: Queue,
    /// For each line that will run: whether it is a test, its exponent under `-smallest`, and its first byte.
    order: Vec<(bool, u32, u32)>,
    passed_over: usize,
}

impl Listing {
    pub fn read(path: &Path, flags: &Flags) -> Result<Self> {
        let queue = Queue::peek(path).with_context(|| format!("{} cannot be read", path.display()))?;
        let (mut order, mut passed_over) = (Vec::new(), 0);
        for line in queue.file.lines() {
            match job_of(&line, path).map(|job| job.map(|job| priority(&job, flags))) {
                Some(Ok((is_test, size))) => {
                    order.push((is_test, size.map_or(0, |size| size.bits()), line.span.start as u32));
                }
                Some(Err(_)) => passed_over += 1,
                None => {}
            }
        }
        order.sort_unstable();
        Ok(Self { queue, order, passed_over })
    }

    pub fn jobs(&self) -> impl Iterator<Item = Job> {
        let lines = self.order.iter().filter_map(|&(.., start)| self.queue.file.line_at(start as usize));
        lines.filter_map(|line| job_of(&line, &self.queue.path)?.ok())
    }

    fn headline(&self, verb: &str) -> String {
        format!(
            "{}: {} to {verb}, {} passed over",
            self.queue.path.display(),
            self.order.len(),
            self.passed_over
        )
    }

    fn skipped(&self) -> impl Iterator<Item = String> {
        let Queue { path, file } = &self.queue;
        let lines = file.lines().enumerate();
        let message = |(index, line): (usize, Line)| {
            Some(skip_message(path, index, &line.text, &job_of(&line, path)?.err()?))
        };
        lines.filter_map(message).take(self.passed_over)
    }
}

fn job_of(line: &Line, queue: &Path) -> Option<Result<Job, String>> {
    Some(work_line::parse(line)?.and_then(|work| runnable(work, queue)).map(|work| work.job))
}

pub fn show(flags: &Flags) -> Result<()> {
    for lane in Lane::all() {
        let listing = Listing::read(&lane.work(), flags)?;
        print(&listing.headline("run"));
        show_jobs(&listing, &settings(flags));
        listing.skipped().for_each(|message| print(&format!("  {message}")));
    }
    if let Some(pool) = flags.pool_queue() {
        print(&Listing::read(&pool, flags)?.headline("draw"));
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
fn show_jobs(listing: &Listing, settings: &Settings) {
    let jobs = || listing.jobs().map(|job| (work::status(&job, settings), job));
    let measured = jobs().find_map(|(status, job)| Some((status.per_iteration?, job.exponent.get())));
    let mut until_done = Duration::ZERO;
    for (status, job) in jobs() {
        let Status { iteration, total, per_iteration } = status;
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
