//! Paths as people write them for a shell, where no shell has read them: `~/x`, `$HOME/x`, `%TEMP%\x`.

use super::words::Word;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

const PATH_FLAGS: [&str; 7] = ["dir", "results", "pool", "tmpDir", "verify", "dump", "onEvent"];

/// What the first part of a path stands for; `None` if it stands for itself.
fn meaning(first: &str) -> Option<Result<PathBuf, String>> {
    if let Some(user) = first.strip_prefix('~') {
        let home = std::env::home_dir().filter(|_| user.is_empty());
        return Some(
            home.ok_or_else(|| format!("the home folder {first} is unknown: write the path in full")),
        );
    }
    let forms = [("${", "}"), ("$", ""), ("%", "%")];
    let name = forms.iter().find_map(|(before, after)| first.strip_prefix(before)?.strip_suffix(after))?;
    let value = std::env::var_os(name).filter(|value| !value.is_empty());
    Some(value.map(PathBuf::from).ok_or_else(|| format!("the variable {first} is not set")))
}

fn expanded(path: &Path) -> Option<Result<OsString, String>> {
    // A folder that really has this name may hold the residues of a test.
    if path.is_file() || path.read_dir().is_ok_and(|mut content| content.next().is_some()) {
        return None;
    }
    let mut parts = path.iter();
    let start = meaning(parts.next()?.to_str()?)?;
    Some(start.map(|start| parts.fold(start, |path, part| path.join(part)).into()))
}

pub fn expand(words: &mut [Word]) -> Result<(), String> {
    for word in words {
        if let Word::Own { long, value: Some(value) } = word
            && PATH_FLAGS.contains(&long.as_str())
            && let Some(path) = expanded(Path::new(value))
        {
            *value = path.map_err(|reason| format!("-{long}: {reason}"))?;
        }
    }
    Ok(())
}
