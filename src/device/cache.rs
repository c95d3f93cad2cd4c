//! Compiled programs on disk. An entry is a CRC-32 and the driver's binary, named by a hash of all
//! that went into it. The cache is never needed: whatever fails here is compiled again.

use crate::store::durable;
use sha3::{Digest, Sha3_256};
use std::fs;
use std::path::{Path, PathBuf};

const FOLDER: &str = "owl-cache";

pub struct Entry(PathBuf);

impl Entry {
    pub fn new(work_folder: &Path, key: &[&str]) -> Self {
        let hash = Sha3_256::digest(key.join("\0"));
        Self(work_folder.join(FOLDER).join(hex::encode(&hash[..16])))
    }

    /// Drivers may crash on a damaged binary, so none reaches them.
    pub fn load(&self) -> Option<Vec<u8>> {
        let bytes = fs::read(&self.0).ok()?;
        let (crc, binary) = bytes.split_first_chunk()?;
        (!binary.is_empty() && u32::from_le_bytes(*crc) == crc32fast::hash(binary)).then(|| binary.to_vec())
    }

    pub fn store(&self, binary: &[u8]) {
        let _ = durable::write_shared(&self.0, &[&crc32fast::hash(binary).to_le_bytes(), binary].concat());
    }
}
