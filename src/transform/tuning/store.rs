//! A device's entry of the tuning file, kept in memory, so that a file that cannot be read or
//! written stops nothing.

use super::file::{Tuning, TuningFile};
use crate::device::Device;
use crate::engine::Notify;
use crate::transform::doubts::Doubts;
use std::path::Path;

pub struct TuningStore {
    pub tuning: Tuning,
    file: Option<TuningFile>,
    notify: Notify,
    said_unreadable: bool,
    /// The file lacks some of the doubts.
    doubts_unsaved: bool,
}

impl TuningStore {
    /// Without a folder, nothing is read or stored.
    pub fn new(folder: Option<&Path>, device: &Device, notify: Notify) -> Self {
        let file = folder.map(|folder| TuningFile::new(folder, device));
        Self { tuning: Tuning::default(), file, notify, said_unreadable: false, doubts_unsaved: false }
    }

    /// Reads the file again, since another worker may have added to it.
    pub fn reload(&mut self) {
        let Some(file) = self.file.as_ref().filter(|_| !self.doubts_unsaved) else { return };
        match file.load() {
            Ok(tuning) => self.tuning = tuning,
            Err(_) if self.said_unreadable => {}
            Err(error) => {
                self.said_unreadable = true;
                let path = file.path.display();
                (self.notify)(&format!("{path} is ignored: {error}; delete it to start afresh"));
            }
        }
    }

    /// Makes a change here and in the file. After an error it holds here alone.
    pub fn change(&mut self, change: impl Fn(&mut Tuning)) -> Result<(), String> {
        change(&mut self.tuning);
        let Some(file) = &self.file else { return Ok(()) };
        file.update(change).map_err(|error| format!("{} was not written: {error}", file.path.display()))
    }

    pub fn doubts(&self) -> &Doubts {
        &self.tuning.doubts
    }

    pub fn doubt(&mut self, change: impl Fn(&mut Doubts)) {
        if let Err(error) = self.change(|tuning| change(&mut tuning.doubts)) {
            self.doubts_unsaved = true;
            (self.notify)(&format!("WARNING: {error}; a restart will not know of this change of plan"));
        }
    }
}
