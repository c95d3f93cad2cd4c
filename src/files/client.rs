//! Living beside AutoPrimeNet, the client that sends results and proofs to PrimeNet.
//!
//! The client sends only results that name a program on its list, yet it uploads and deletes every
//! proof in `proof/`. So where it is at work, a proof waits in `proof-held/` until the client's sent
//! file shows the result that carries its MD5.

use super::lock::{FileLock, Patience};
use super::results::{self, PROGRAM, TIME_FORMAT};
use super::{here, name_between, paths_in};
use crate::outcome::ProofFile;
use crate::store::{durable, proof_file};
use serde::Deserialize;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

const SETTINGS: &str = "prime.ini";
const PUBLISHED: &str = "proof";
const HELD: &str = "proof-held";

/// What the client looks for, anywhere in a line. Each is split after the text that it starts with.
const LISTED: [(&str, &str); 11] = [
    ("\"", "Prime95\""),
    ("\"", "Mlucas\""),
    ("\"", "gpuowl\""),
    ("\"", "prpll\""),
    ("\"", "prmers\""),
    ("\"", "mfaktc\""),
    ("\"", "mfakto\""),
    ("\"", "cofact\""),
    ("\"", "gvtf\""),
    ("CUDA", "Lucas v"),
    ("CUDA", "Pm1 v"),
];

/// Keeps a computer named `gpuowl` from carrying a line past the client's list. One letter becomes a
/// JSON escape, so the value is unchanged.
pub fn without_other_programs(line: String) -> String {
    LISTED.iter().fold(line, |line, (start, rest)| {
        let escaped = format!("{start}\\u{:04x}{}", rest.as_bytes()[0], &rest[1..]);
        line.replace(&format!("{start}{rest}"), &escaped)
    })
}

/// The folder from which results and proofs leave: the pool, or else the work folder.
pub struct Outbox {
    folder: PathBuf,
}

/// A result, as far as sending it goes.
#[derive(PartialEq, Eq, Hash, Deserialize)]
struct Reported {
    program: Program,
    exponent: u64,
    timestamp: String,
    proof: Option<Proof>,
}

#[derive(PartialEq, Eq, Hash, Deserialize)]
struct Program {
    name: String,
}

#[derive(PartialEq, Eq, Hash, Deserialize)]
struct Proof {
    md5: String,
}

/// owl's results in a file.
fn reported_in(path: PathBuf) -> impl Iterator<Item = Reported> {
    let lines = results::lines(&path).into_iter().flatten().map_while(Result::ok);
    let all = lines.filter_map(|line| serde_json::from_slice::<Reported>(&line).ok());
    all.filter(|result| result.program.name == PROGRAM)
}

/// Whether a client in `home` was given `folder` by its `--dir`.
fn is_served_from(home: &Path, folder: &Path) -> bool {
    let settings = fs::read(home.join(SETTINGS)).unwrap_or_default();
    String::from_utf8_lossy(&settings).lines().filter_map(|line| line.split_once('=')).any(|(key, value)| {
        key.trim().eq_ignore_ascii_case("directory")
            && same_file::is_same_file(home.join(value.trim()), folder).unwrap_or(false)
    })
}

impl Outbox {
    pub fn new(pool: Option<&Path>) -> Self {
        Self { folder: pool.unwrap_or(here()).to_owned() }
    }

    fn files(&self, prefix: &'static str) -> impl Iterator<Item = PathBuf> {
        paths_in(&self.folder).filter(move |path| name_between(path, prefix, ".txt").is_some())
    }

    /// Every results file and sent file here, and `other`.
    pub fn results_files(&self, other: Option<&Path>) -> Vec<PathBuf> {
        let mut files: Vec<PathBuf> = self.files("results").chain(other.map(Path::to_owned)).collect();
        files.sort();
        files.dedup();
        files
    }

    /// A client that serves several folders has its settings in only one, most often the one above
    /// them, and a sent file in each once it has sent something.
    pub fn has_client(&self) -> bool {
        let folder = Path::new(".").join(&self.folder).canonicalize().unwrap_or_default();
        // Where a link leads to the folder, the way by which the user came may pass the client.
        let typed = std::env::var_os("PWD").map(PathBuf::from).unwrap_or_default();
        self.files("results_sent").next().is_some()
            || folder.ancestors().take(2).any(|home| home.join(SETTINGS).exists())
            || folder.ancestors().chain(typed.ancestors()).any(|home| is_served_from(home, &folder))
    }

    /// Moves a finished proof to where it belongs, unless that was done before, and names the place.
    pub fn deposit(&self, proof: &ProofFile, patience: Patience) -> io::Result<Option<PathBuf>> {
        let place = if self.has_client() { HELD } else { PUBLISHED };
        proof.path.is_file().then(|| self.move_into(place, &proof.path, patience)).transpose()
    }

    fn move_into(&self, place: &str, proof: &Path, patience: Patience) -> io::Result<PathBuf> {
        let folder = self.folder.join(place);
        durable::create_dir(&folder)?;
        // The owls of a pool must not choose one name at once.
        let _lock = FileLock::acquire_if_possible(&folder, patience)?;
        let target = proof_file::free_name(&folder, proof)?;
        durable::rename(proof, &target).map(|()| target)
    }

    fn sent(&self) -> impl Iterator<Item = Reported> {
        self.files("results_sent").flat_map(reported_in)
    }

    pub fn held(&self) -> Vec<PathBuf> {
        paths_in(&self.folder.join(HELD)).filter(|path| name_between(path, "", ".proof").is_some()).collect()
    }

    /// Publishes the held proofs whose results were sent, and tells where each went.
    pub fn release(&self, patience: Patience) -> Vec<io::Result<PathBuf>> {
        let held = self.held();
        if held.is_empty() {
            return Vec::new();
        }
        let mut claims: HashMap<u64, Vec<String>> = HashMap::new();
        for Reported { exponent, proof, .. } in self.sent() {
            claims.entry(exponent).or_default().extend(proof.map(|proof| proof.md5));
        }
        let was_sent = |proof: &Path| {
            let claims = claims.get(&name_between(proof, "", "")?.split('-').next()?.parse().ok()?)?;
            Some(claims.contains(&proof_file::md5_of(proof).ok()?))
        };
        let sent = held.iter().filter(|proof| was_sent(proof) == Some(true));
        sent.map(|proof| self.move_into(PUBLISHED, proof, patience)).collect()
    }

    /// What to tell the user if the client is not sending owl's results, or has yet to send one.
    pub fn sending_problem(&self, results_file: Option<&Path>) -> Option<String> {
        if !self.has_client() {
            return None;
        }
        let sent: HashSet<Reported> = self.sent().collect();
        // The client sends at once on Linux, and elsewhere when it next wakes, by default every hour.
        let overdue = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(2);
        let overdue = overdue.strftime(TIME_FORMAT).to_string();
        let written = self.results_files(results_file).into_iter().flat_map(reported_in);
        let unsent = written.filter(|result| result.timestamp < overdue && !sent.contains(result)).count();
        let state = match unsent {
            0 if sent.is_empty() => "AutoPrimeNet has not sent a result of owl's from this folder yet".into(),
            0 => return None,
            _ => format!("AutoPrimeNet is not sending owl's results ({unsent} over two hours old)"),
        };
        Some(format!(
            "{state}. It skips programs that it does not list: add owl to RESULT_PATTERN in \
             autoprimenet.py and restart it, or paste the results into mersenne.org's manual results page. \
             A proof waits in {HELD}/ until its result is sent"
        ))
    }
}
