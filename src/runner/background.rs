//! A thread that converts, compares and writes while the calling thread keeps the device busy.
//!
//! Tasks run in order, and their replies come back in that order. Few may wait, which bounds the
//! memory: when the disk falls behind, `submit` blocks.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::Duration;

const WAITING_TASKS: usize = 2;

type Task<R> = Box<dyn FnOnce() -> R + Send>;

/// Dropping it does not wait for a task that is running.
pub struct Background<R> {
    tasks: SyncSender<Task<R>>,
    replies: Receiver<R>,
    outstanding: usize,
}

impl<R: Send + 'static> Background<R> {
    pub fn new() -> Self {
        let (tasks, inbox) = mpsc::sync_channel::<Task<R>>(WAITING_TASKS);
        let (outbox, replies) = mpsc::channel();
        thread::spawn(move || inbox.iter().try_for_each(|task| outbox.send(task()).ok()));
        Self { tasks, replies, outstanding: 0 }
    }

    pub fn submit(&mut self, task: impl FnOnce() -> R + Send + 'static) {
        self.tasks.send(Box::new(task)).expect("a background task has panicked");
        self.outstanding += 1;
    }

    pub fn is_idle(&self) -> bool {
        self.outstanding == 0
    }

    /// The next reply, if one is due and comes within `patience`.
    pub fn reply(&mut self, patience: Duration) -> Option<R> {
        if self.is_idle() {
            return None;
        }
        let reply = match self.replies.recv_timeout(patience) {
            Err(mpsc::RecvTimeoutError::Timeout) => return None,
            received => received.expect("a background task has panicked"),
        };
        self.outstanding -= 1;
        Some(reply)
    }

    /// Lets every task end, and drops the replies.
    pub fn discard(&mut self) {
        while self.reply(Duration::MAX).is_some() {}
    }
}
