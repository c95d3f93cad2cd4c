//! Resolves the flags once: the pool's `config.txt`, then the folder's, then the command line.
//!
//! The later flag wins. Every error here is bad usage, found before any file is changed.

mod flags;
#[cfg(test)]
mod packaging;
mod paths;
mod values;
mod words;

pub use flags::Flags;
pub use values::DeviceChoice;

use crate::files::config;
use crate::files::lane::Lane;
use crate::files::text::TextFile;
use crate::job::{Job, Kind};
use crate::residue::Exponent;
use clap::{CommandFactory, Parser};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use words::Word;

pub struct Invocation {
    pub flags: Flags,
    /// The flags of gpuOwl and PRPLL that were given and mean nothing to owl, each once.
    pub ignored: Vec<String>,
}

impl Flags {
    pub fn pool_queue(&self) -> Option<PathBuf> {
        self.pool.as_ref().map(|pool| pool.join(Lane::PLAIN.work()))
    }

    /// The exponent of `-prp` or `-ll` if it is good only for timing, and why.
    pub fn untestable(&self) -> Option<(Exponent, String)> {
        let exponent = self.prp.or(self.ll)?;
        Some((exponent, Job { exponent, kind: Kind::Ll, aid: None }.validate().err()?))
    }

    /// The work folder's queues, then the pool's.
    pub fn queues(&self) -> impl Iterator<Item = PathBuf> {
        Lane::all().into_iter().map(Lane::work).chain(self.pool_queue())
    }
}

/// Reads the flags, and makes the work folder the current one.
pub fn resolve(arguments: impl IntoIterator<Item = OsString>) -> Result<Invocation, String> {
    let mut typed = words::read(arguments)?;
    paths::expand(&mut typed)?;
    let flags = parse(&typed)?;
    if flags.help || flags.version {
        return Ok(Invocation { flags, ignored: Vec::new() });
    }
    if let Some(folder) = &flags.dir {
        std::env::set_current_dir(folder).map_err(|error| format!("-dir {}: {error}", folder.display()))?;
    }
    let mut words = [read_config(Path::new(config::FILE_NAME))?, typed].concat();
    let mut flags = parse(&words)?;
    if let Some(pool) = usable_pool(flags.pool.take())? {
        words = [read_config(&pool.join(config::FILE_NAME))?, words].concat();
        flags = Flags { pool: Some(pool), ..parse(&words)? };
    }
    if let Some((_, reason)) = flags.untestable().filter(|_| flags.iters.is_none()) {
        return Err(format!("{reason}; with -iters, owl times its squarings"));
    }
    let mut ignored = Vec::new();
    for word in words {
        match word {
            Word::Peer(name) if !ignored.contains(&name) => ignored.push(name),
            _ => {}
        }
    }
    Ok(Invocation { flags, ignored })
}

/// PRPLL users name the work folder itself as pool, so that `worktodo.txt` is read. owl reads it anyway.
fn usable_pool(pool: Option<PathBuf>) -> Result<Option<PathBuf>, String> {
    match pool {
        Some(pool) if !pool.is_dir() => Err(format!("-pool {}: there is no such folder", pool.display())),
        pool => Ok(pool.filter(|pool| !same_file::is_same_file(pool, ".").unwrap_or(false))),
    }
}

fn parse(words: &[Word]) -> Result<Flags, String> {
    let arguments = words.iter().filter_map(|word| {
        let Word::Own { long, value } = word else { return None };
        let mut argument = OsString::from(format!("--{long}"));
        argument.extend(value.iter().flat_map(|value| ["=".as_ref(), value.as_os_str()]));
        Some(argument)
    });
    Flags::try_parse_from(std::iter::once("owl".into()).chain(arguments)).map_err(|error| {
        let text = error.to_string();
        let reason = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        words::with_single_dashes(&reason.split_whitespace().collect::<Vec<_>>().join(" "))
    })
}

fn read_config(path: &Path) -> Result<Vec<Word>, String> {
    let file = TextFile::read(path).map_err(|error| format!("{} cannot be read: {error}", path.display()))?;
    let mut all = Vec::new();
    for (index, line) in file.lines().enumerate() {
        let words = config::words(&line).map_err(str::to_owned).and_then(config_line);
        all.extend(words.map_err(|reason| format!("{} line {}: {reason}", path.display(), index + 1))?);
    }
    Ok(all)
}

fn config_line(line: Vec<String>) -> Result<Vec<Word>, String> {
    match line.first() {
        None => return Ok(Vec::new()),
        Some(first) if first.starts_with('!') => return Ok(vec![Word::Peer("! lines".to_owned())]),
        Some(_) => {}
    }
    let mut words = words::read(line.into_iter().map(OsString::from))?;
    for word in &mut words {
        let Word::Own { long, value } = word else { continue };
        match (long.as_str(), value) {
            ("dir" | "help" | "version", _) => return Err(format!("-{long} works only on the command line")),
            // The peers take these as options of an ordinary run. For owl they would replace the run.
            ("dump", _) | ("roe", None) => *word = Word::Peer(format!("-{long}")),
            _ => {}
        }
    }
    paths::expand(&mut words)?;
    parse(&words)?;
    Ok(words)
}

pub fn help() -> String {
    let help = Flags::command().override_usage("owl [FLAGS]").long_about(None).render_help().to_string();
    words::with_single_dashes(&help).replace("\n      -", "\n  -")
}
