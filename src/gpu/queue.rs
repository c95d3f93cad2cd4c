//! Feeds a device without flooding it and without spinning.
//!
//! Launches go out in batches, a few at a time. The host polls their events and sleeps in between,
//! because blocking calls spin on some drivers and never return from a hung device.

use super::opencl::{Buffer, CommandQueue, Context, Event, Kernel, abandon_objects};
use crate::engine::{EngineError, Result};
use bytemuck::Pod;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

const BATCHES_IN_FLIGHT: usize = 5;
const BATCH_TIME: Duration = Duration::from_millis(8);
/// Drivers spin once some hundreds of launches are waiting.
const MAX_BATCH: u32 = 64;
const SHORTEST_NAP: Duration = Duration::from_micros(30);
/// Overrides [`WATCHDOG`], in seconds.
const WATCHDOG_VARIABLE: &str = "OWL_WATCHDOG_SECONDS";
/// Some drivers compile a kernel at its first launch, so this is generous.
const WATCHDOG: Duration = Duration::from_secs(180);

struct Batch {
    done: Event,
    launches: u32,
    timed: Vec<(Arc<str>, Event)>,
}

/// Launches of one kernel, and their time on the device.
#[derive(Clone, Copy, Default)]
pub struct KernelTime {
    pub launches: u64,
    pub nanoseconds: u64,
}

pub struct Queue {
    commands: CommandQueue,
    in_flight: VecDeque<Batch>,
    /// The batch being filled.
    launches: u32,
    timed: Vec<(Arc<str>, Event)>,
    /// A running estimate, and when the oldest batch in flight began.
    per_launch: Duration,
    busy_since: Instant,
    watchdog: Duration,
    /// The device's share of the time, in percent.
    share: u32,
    pub times: Option<BTreeMap<Arc<str>, KernelTime>>,
}

impl Queue {
    pub fn new(context: &Context, time_kernels: bool, throttle: Option<u32>) -> Result<Self> {
        let seconds = std::env::var(WATCHDOG_VARIABLE).ok().and_then(|seconds| seconds.parse().ok());
        Ok(Self {
            commands: context.command_queue(time_kernels)?,
            in_flight: VecDeque::new(),
            launches: 0,
            timed: Vec::new(),
            per_launch: BATCH_TIME / 2,
            busy_since: Instant::now(),
            watchdog: seconds.map_or(WATCHDOG, Duration::from_secs),
            share: throttle.unwrap_or(100).clamp(1, 100),
            times: time_kernels.then(BTreeMap::new),
        })
    }

    pub fn launch(&mut self, kernel: &Kernel, groups: u32) -> Result<()> {
        self.begin();
        if let Some(event) = self.commands.launch(kernel, groups, self.times.is_some())? {
            self.timed.push((kernel.name.clone(), event));
        }
        self.count()
    }

    fn begin(&mut self) {
        if self.in_flight.is_empty() && self.launches == 0 {
            self.busy_since = Instant::now();
        }
    }

    /// Adds what was just queued to the open batch.
    fn count(&mut self) -> Result<()> {
        self.launches += 1;
        if self.launches >= MAX_BATCH || self.per_launch * self.launches >= BATCH_TIME {
            self.submit(if self.share < 100 { 0 } else { BATCHES_IN_FLIGHT })?;
        }
        Ok(())
    }

    /// Waits for all queued work.
    pub fn finish(&mut self) -> Result<()> {
        self.submit(0)
    }

    pub fn copy(&mut self, to: &Buffer, from: &Buffer, bytes: u64) -> Result<()> {
        self.begin();
        self.commands.copy(to, from, bytes)?;
        self.count()
    }

    pub fn read<T: Pod>(&mut self, from: &Buffer, offset: u64, count: usize) -> Result<Vec<T>> {
        let mut content = bytemuck::zeroed_vec(count);
        self.finish()?;
        self.commands.read(from, offset, &mut content)?;
        Ok(content)
    }

    pub fn write<T: Pod>(&mut self, to: &Buffer, content: &[T]) -> Result<()> {
        self.finish()?;
        Ok(self.commands.write(to, content)?)
    }

    /// Sends the open batch, and waits until at most `left` are in flight.
    fn submit(&mut self, left: usize) -> Result<()> {
        if self.launches == 0 && self.in_flight.is_empty() {
            return Ok(());
        }
        let (launches, timed) = (std::mem::take(&mut self.launches), std::mem::take(&mut self.timed));
        self.in_flight.push_back(Batch { done: self.commands.submit()?, launches, timed });
        while self.in_flight.len() > left {
            let Some(batch) = self.in_flight.pop_front() else { break };
            self.wait_for(&batch)?;
            self.account(&batch)?;
        }
        Ok(())
    }

    fn wait_for(&self, batch: &Batch) -> Result<()> {
        // Only naps count towards the watchdog, so a suspended machine does not set it off.
        let mut napped = Duration::ZERO;
        while !batch.done.is_complete()? {
            if napped > self.watchdog {
                abandon_objects();
                let seconds = self.watchdog.as_secs();
                return Err(EngineError::Hung(format!("the device has made no progress for {seconds} s")));
            }
            // With work queued behind it a late wake costs nothing; without, the device stands idle.
            let behind: u32 = self.in_flight.iter().map(|batch| batch.launches).sum();
            let to_go = (self.per_launch * batch.launches).saturating_sub(self.busy_since.elapsed());
            let nap =
                (to_go / 2 + self.per_launch * behind / 4).max(napped / 16).clamp(SHORTEST_NAP, BATCH_TIME);
            std::thread::sleep(nap);
            napped += nap;
        }
        Ok(())
    }

    fn account(&mut self, batch: &Batch) -> Result<()> {
        if batch.launches > 0 {
            let busy = self.busy_since.elapsed();
            self.per_launch = (self.per_launch * 3 + (busy / batch.launches).min(BATCH_TIME)) / 4;
            std::thread::sleep((busy * (100 - self.share) / self.share).min(Duration::from_secs(1)));
            self.busy_since = Instant::now();
        }
        if let Some(times) = &mut self.times {
            for (name, event) in &batch.timed {
                let time = times.entry(name.clone()).or_default();
                time.launches += 1;
                time.nanoseconds += event.nanoseconds()?;
            }
        }
        Ok(())
    }
}
