//! The residues that a PRP test saves for its proof, a file for each, named by its iteration.

use super::{ReadError, damaged, decimal, durable, expect_length, read_bytes, word_bytes};
use crate::residue::{Exponent, Residue};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub struct ProofResidues {
    exponent: Exponent,
    /// New residues go to the first. PRPLL's lie in the work folder, whatever `-tmpDir` says.
    directories: [PathBuf; 2],
}

impl ProofResidues {
    pub fn new(folder: &Path, tmp_dir: Option<&Path>, exponent: Exponent) -> Self {
        let below = |root: &Path| root.join(exponent.to_string()).join("proof");
        Self { exponent, directories: [below(tmp_dir.unwrap_or(folder)), below(folder)] }
    }

    pub fn directory(&self) -> &Path {
        &self.directories[0]
    }

    pub fn file_size(&self) -> u64 {
        4 + word_bytes(self.exponent)
    }

    pub fn free_space(&self) -> io::Result<u64> {
        let existing = self.directory().ancestors().find(|directory| directory.is_dir());
        fs4::available_space(existing.unwrap_or(Path::new(".")))
    }

    fn paths(&self, iteration: u64) -> impl Iterator<Item = PathBuf> {
        self.directories.iter().map(move |directory| directory.join(iteration.to_string()))
    }

    /// Looks at the size alone: reading a whole test's residues would take minutes.
    pub fn has(&self, iteration: u64) -> bool {
        self.paths(iteration).any(|path| fs::metadata(path).is_ok_and(|file| file.len() == self.file_size()))
    }

    /// An older file of this iteration may come from a chain that was rolled back, so it goes even if
    /// the new one cannot be written.
    pub fn write(&self, iteration: u64, residue: &Residue) -> io::Result<()> {
        self.paths(iteration).filter(|path| path.is_file()).try_for_each(fs::remove_file)?;
        durable::create_dir(self.directory())?;
        let words = residue.to_word_bytes();
        durable::write_with(&self.directory().join(iteration.to_string()), |file| {
            file.write_all(&crc32fast::hash(&words).to_le_bytes())?;
            file.write_all(&words)
        })
    }

    /// PRPLL and owl put the CRC before the data, gpuOwl 6 and 7 behind it.
    pub fn read(&self, iteration: u64) -> Result<Residue, ReadError> {
        let Some(path) = self.paths(iteration).find(|path| path.exists()) else {
            return damaged("it is missing");
        };
        let mut file = File::open(path)?;
        expect_length(file.metadata()?.len(), self.file_size())?;
        let bytes = read_bytes(&mut file, self.file_size())?;
        let ((crc_before, after), (before, crc_after)) = (bytes.split_at(4), bytes.split_at(bytes.len() - 4));
        let layouts = [(after, crc_before), (before, crc_after)];
        match layouts.iter().find(|(words, crc)| crc32fast::hash(words).to_le_bytes() == *crc) {
            Some((words, _)) => Ok(Residue::from_bytes(self.exponent, words)),
            None => damaged("its checksum does not match its data"),
        }
    }

    /// Deletes the residues, and the directories that this leaves empty.
    pub fn clear(&self) -> io::Result<()> {
        for directory in self.directories.iter().filter(|directory| directory.is_dir()) {
            for file in fs::read_dir(directory)? {
                let path = file?.path();
                if path
                    .file_name()
                    .and_then(|name| decimal::<u64>(name.to_str()?.trim_end_matches(".new")))
                    .is_some()
                    && path.is_file()
                {
                    fs::remove_file(path)?;
                }
            }
            let _ = directory.ancestors().take(2).try_for_each(fs::remove_dir);
        }
        Ok(())
    }
}
