//! Every file of owl's begins here, with the permissions that its folder and the umask call for. So a
//! run as root, or by one member of a group, shuts nobody out.

use same_file::Handle;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;
use tempfile::NamedTempFile;

/// Begins the name of a draft, whether or not it is to become a lock.
const DRAFT: &str = ".owl-lck-";

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// For what was created a moment ago; `file` is `None` for a directory. Not every file system can do it.
pub fn follow_folder(path: &Path, file: Option<&File>) {
    let _ = folder_of(path).metadata().and_then(|folder| crate::os::follow_folder(path, file, &folder));
}

fn new(path: &Path, options: &OpenOptions) -> io::Result<File> {
    options.clone().create_new(true).open(path).inspect(|file| follow_folder(path, Some(file)))
}

/// Opens a file, which is created if it is missing.
pub fn open(path: &Path, options: &OpenOptions) -> io::Result<File> {
    match options.open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            new(path, options).or_else(|_| options.clone().create(true).open(path))
        }
        opened => opened,
    }
}

/// An empty file under a name of owl's, also where another user's owl has left one.
pub fn empty(path: &Path) -> io::Result<File> {
    let attempt = || open(path, File::options().write(true).truncate(true));
    attempt().or_else(|error| fs::remove_file(path).map_err(|_| error).and_then(|()| attempt()))
}

/// A synced file under a random name. An OS lock shows that its maker lives; it is a shared one, since
/// Windows lets nobody read a file that is locked exclusively.
pub fn draft(folder: &Path, content: &[u8]) -> io::Result<NamedTempFile> {
    loop {
        let create = |name: &Path| new(name, File::options().read(true).write(true));
        let mut draft = tempfile::Builder::new().prefix(DRAFT).make_in(folder, create)?;
        draft.write_all(content)?;
        draft.as_file().sync_data()?;
        draft.as_file().lock_shared()?;
        // Before the lock, another owl may have swept it away.
        if draft.path().exists() {
            return Ok(draft);
        }
    }
}

/// Deletes the drafts of owls that were killed.
pub fn sweep_drafts(folder: &Path) {
    for entry in fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(DRAFT) {
            remove_if_abandoned(&entry.path(), |_| true);
        }
    }
}

/// Deletes a file that began as a [`draft`], as `is_owls` tells, once its maker is dead.
pub fn remove_if_abandoned(path: &Path, is_owls: impl Fn(&File) -> bool) {
    let attempt = || -> io::Result<()> {
        // NFS grants an exclusive lock only on a file that is open for writing.
        let file = File::options().read(true).write(true).open(path).or_else(|_| File::open(path))?;
        if is_owls(&file) {
            file.try_lock()?;
            // Its maker may have deleted it since it was opened, and the name passed to another file.
            let held = Handle::from_file(file)?;
            if held == Handle::from_path(path)? {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    };
    if path.is_file() {
        let _ = attempt();
    }
}
