//! Locks: AutoPrimeNet's `.lck` files, and the OS lock that keeps a second owl out of a folder.
//!
//! Whoever creates `F.lck` owns `F`. AutoPrimeNet's lock is empty; owl's holds [`SIGNATURE`] and is
//! under an OS lock from before it has its name until after it is deleted. So a lock with the
//! signature and no OS lock has lost its owner, and is the only kind that owl ever breaks.

use crate::store::durable;
use same_file::Handle;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const SIGNATURE: &str = "owl lock 1\n";
const INSTANCE_FILE: &str = "owl.lock";

/// The `.lck` of one file, released when dropped.
pub struct FileLock {
    path: PathBuf,
    _os_lock: File,
}

/// How to wait for a lock that someone else holds.
#[derive(Clone, Copy)]
pub struct Patience<'a> {
    pub stop: &'a AtomicBool,
    pub say: &'a dyn Fn(&str),
}

impl FileLock {
    /// Waits without limit, unless a stop is requested: that gives `ErrorKind::Interrupted`.
    pub fn acquire(file: &Path, patience: Patience) -> io::Result<Self> {
        let path = durable::with_suffix(file, ".lck");
        let (began, mut announced) = (Instant::now(), false);
        loop {
            if let Some(lock) = Self::try_acquire(path.clone())? {
                return Ok(lock);
            }
            // Another owl holds a lock for milliseconds, which is worth neither a message nor giving up.
            let waited = began.elapsed();
            if waited > Duration::from_secs(1) {
                if patience.stop.load(Ordering::SeqCst) {
                    return Err(io::ErrorKind::Interrupted.into());
                }
                if !std::mem::replace(&mut announced, true) {
                    (patience.say)(&format!(
                        "waiting for the lock {}; if AutoPrimeNet is not running, delete that file",
                        path.display()
                    ));
                }
            }
            std::thread::sleep((waited / 4).clamp(Duration::from_millis(1), Duration::from_millis(200)));
        }
    }

    /// For work that is better done unlocked than not at all: `None` where no lock can be created, as
    /// on a full disk.
    pub fn acquire_if_possible(file: &Path, patience: Patience) -> io::Result<Option<Self>> {
        match Self::acquire(file, patience) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Err(error),
            other => Ok(other.ok()),
        }
    }

    fn try_acquire(path: PathBuf) -> io::Result<Option<Self>> {
        break_if_abandoned(&path);
        if path.symlink_metadata().is_ok() {
            return Ok(None);
        }
        let folder = path.parent().unwrap_or(Path::new(""));
        // Not the library's private mode: another user's owl must be able to read the signature.
        let create = |name: &Path| File::create_new(name);
        let mut draft = tempfile::Builder::new().prefix(".owl-lck-").make_in(folder, create)?;
        draft.as_file().lock()?;
        draft.write_all(SIGNATURE.as_bytes())?;
        // Emptied by a power cut, the lock would pass for AutoPrimeNet's and never be broken.
        draft.as_file().sync_data()?;
        match draft.persist_noclobber(&path) {
            Ok(os_lock) => Ok(Some(Self { path, _os_lock: os_lock })),
            Err(lost) if lost.error.kind() == io::ErrorKind::AlreadyExists => Ok(None),
            Err(failed) => Err(failed.error),
        }
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Deletes the locks that a dead owl left in `folder`, on which AutoPrimeNet would wait for ever.
pub fn break_abandoned_in(folder: &Path) {
    let locks = super::paths_in(folder).filter(|path| path.extension().is_some_and(|kind| kind == "lck"));
    locks.for_each(|path| break_if_abandoned(&path));
}

fn break_if_abandoned(path: &Path) {
    let attempt = || -> io::Result<()> {
        if fs::metadata(path)?.len() != SIGNATURE.len() as u64 {
            return Ok(());
        }
        // NFS grants an exclusive lock only on a file that is open for writing.
        let mut file = File::options().read(true).write(true).open(path).or_else(|_| File::open(path))?;
        file.try_lock()?;
        let mut content = String::new();
        file.read_to_string(&mut content)?;
        // Its owner may have released it since it was opened, and the name passed to another lock.
        let held = Handle::from_file(file)?;
        if content == SIGNATURE && held == Handle::from_path(path)? {
            fs::remove_file(path)?;
        }
        Ok(())
    };
    let _ = attempt();
}

/// A claim on a folder that ends with the process, however that ends.
pub struct FolderLock {
    _os_lock: File,
}

impl FolderLock {
    /// For the one owl that works in `folder`. `None` if another owl uses it.
    pub fn exclusive(folder: &Path) -> io::Result<Option<Self>> {
        Self::take(folder, File::try_lock)
    }

    /// For the owls that use `folder` as their pool. `None` if an owl works in it.
    pub fn shared(folder: &Path) -> io::Result<Option<Self>> {
        Self::take(folder, File::try_lock_shared)
    }

    fn take(folder: &Path, lock: fn(&File) -> Result<(), TryLockError>) -> io::Result<Option<Self>> {
        let path = folder.join(INSTANCE_FILE);
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        match lock(&file) {
            Ok(()) => Ok(Some(Self { _os_lock: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}
