//! Living beside AutoPrimeNet, the client that sends results and proofs to PrimeNet.
//!
//! The client sends only results that name a program on its list, yet it uploads and deletes every
//! proof in `proof/`. So where it is at work, a proof waits in `proof-held/` until the client's sent
//! file shows the result that carries its MD5.

use super::results::{self, PROGRAM, TIME_FORMAT};
use super::{here, name_between, paths_in};
use crate::outcome::ProofFile;
use crate::store::durable;
use md5::{Digest, Md5};
use serde_json::Value;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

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

/// A result of owl's, as far as sending it goes.
#[derive(PartialEq)]
struct Reported {
    exponent: u64,
    timestamp: String,
    proof_md5: Option<String>,
}

fn reported_in(path: &Path) -> Vec<Reported> {
    let lines = results::lines(path).into_iter().flatten().map_while(Result::ok);
    let ours = lines.filter_map(|line| {
        let result: Value = serde_json::from_slice(&line).ok()?;
        (result["program"]["name"] == PROGRAM).then_some(Reported {
            exponent: result["exponent"].as_u64()?,
            timestamp: result["timestamp"].as_str()?.to_owned(),
            proof_md5: result["proof"]["md5"].as_str().map(str::to_owned),
        })
    });
    ours.collect()
}

fn md5_of(path: &Path) -> io::Result<String> {
    let (mut file, mut hash) = (BufReader::new(File::open(path)?), Md5::new());
    while !file.fill_buf()?.is_empty() {
        hash.update(file.buffer());
        file.consume(file.buffer().len());
    }
    Ok(hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

impl Outbox {
    pub fn new(pool: Option<&Path>) -> Self {
        Self { folder: pool.unwrap_or(here()).to_owned() }
    }

    fn files(&self, prefix: &'static str) -> impl Iterator<Item = PathBuf> {
        paths_in(&self.folder).filter(move |path| name_between(path, prefix, ".txt").is_some())
    }

    /// A client that serves several folders has its `prime.ini` in only one, and a sent file in each.
    pub fn has_client(&self) -> bool {
        self.folder.join("prime.ini").exists() || self.files("results_sent").next().is_some()
    }

    /// Moves a finished proof to where it belongs, unless that was done before, and names the place.
    pub fn deposit(&self, proof: &ProofFile) -> io::Result<Option<PathBuf>> {
        let place = if self.has_client() { HELD } else { PUBLISHED };
        proof.path.is_file().then(|| self.move_into(place, &proof.path)).transpose()
    }

    fn move_into(&self, place: &str, proof: &Path) -> io::Result<PathBuf> {
        let folder = self.folder.join(place);
        let target = folder.join(proof.file_name().unwrap_or_default());
        durable::create_dir(&folder)?;
        durable::rename(proof, &target).map(|()| target)
    }

    fn sent(&self) -> Vec<Reported> {
        self.files("results_sent").flat_map(|path| reported_in(&path)).collect()
    }

    pub fn held(&self) -> Vec<PathBuf> {
        paths_in(&self.folder.join(HELD)).filter(|path| name_between(path, "", ".proof").is_some()).collect()
    }

    /// Publishes the held proofs whose results were sent, and tells where each went.
    pub fn release(&self) -> Vec<io::Result<PathBuf>> {
        let held = self.held();
        let sent = if held.is_empty() { Vec::new() } else { self.sent() };
        let was_sent = |proof: &&PathBuf| {
            let named =
                |result: &&Reported| name_between(proof, &format!("{}-", result.exponent), "").is_some();
            let mut claims = sent.iter().filter(named).filter_map(|result| result.proof_md5.as_ref());
            claims.any(|claim| md5_of(proof).is_ok_and(|md5| md5 == *claim))
        };
        held.iter().filter(was_sent).map(|proof| self.move_into(PUBLISHED, proof)).collect()
    }

    /// What to tell the user if the client is not sending owl's results, or has yet to send one.
    pub fn sending_problem(&self, results_file: Option<&Path>) -> Option<String> {
        if !self.has_client() {
            return None;
        }
        let sent = self.sent();
        // The client sends at once on Linux, and elsewhere when it next wakes, by default every hour.
        let overdue = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(2);
        let overdue = overdue.strftime(TIME_FORMAT).to_string();
        let mut files: Vec<PathBuf> = self.files("results").chain(results_file.map(Path::to_owned)).collect();
        files.sort();
        files.dedup();
        let written = files.iter().flat_map(|path| reported_in(path));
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
