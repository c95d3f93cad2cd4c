//! Host memory for readings of a register, used again: the first touch of fresh pages can cost
//! more than the reading itself.

use std::sync::mpsc::{self, Receiver, SyncSender};

/// Readings come in pairs.
const KEPT: usize = 2;

pub struct HostBuffers {
    entries: usize,
    returned: Receiver<Vec<u64>>,
    home: SyncSender<Vec<u64>>,
}

/// Memory that goes back to its [`HostBuffers`] when it is dropped, on any thread.
pub struct HostBuffer {
    pub entries: Vec<u64>,
    home: SyncSender<Vec<u64>>,
}

impl HostBuffers {
    pub fn new(bytes: u64) -> Self {
        let (home, returned) = mpsc::sync_channel(KEPT);
        Self { entries: bytes.div_ceil(8) as usize, returned, home }
    }

    /// It is zeroed, so that a reading that never came cannot pass for an earlier one.
    pub fn take(&self) -> HostBuffer {
        let entries = self.returned.try_recv().unwrap_or_else(|_| vec![0; self.entries]);
        HostBuffer { entries, home: self.home.clone() }
    }
}

impl Drop for HostBuffer {
    fn drop(&mut self) {
        self.entries.fill(0);
        let _ = self.home.try_send(std::mem::take(&mut self.entries));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_come_back_zeroed_and_few_are_kept() {
        let host_buffers = HostBuffers::new(40);
        let mut buffers = [host_buffers.take(), host_buffers.take(), host_buffers.take()];
        buffers.iter_mut().for_each(|buffer| buffer.entries.fill(7));
        drop(buffers);
        assert_eq!(host_buffers.returned.try_iter().collect::<Vec<_>>(), [[0; 5]; KEPT]);
    }
}
