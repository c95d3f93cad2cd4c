//! What people, editors and disks do to a folder, at random and mixed with kills, while its queue runs.
//!
//! Before each act every line must be in the queue or have its result. At the end each has one right
//! result, and each PRP test one proof of the power that was asked for.

use crate::common::{Folder, Run, Running, assert_right, md5, run, start};
use crate::primes_from;
use fastrand::Rng;
use serde_json::Value;
use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File, OpenOptions};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::time::Duration;

const POWER: u32 = 3;
/// Lines are added whenever fewer are left, so that owl is never idle for long.
const FEWEST_LEFT: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Act {
    Append,
    Edit,
    Restore,
    Upload,
    Suspend,
    FillDisk,
    HideTmpDir,
    ForgetTmpDir,
    Kill,
    Stop,
}

const ACTS: [Act; 10] = [
    Act::Append,
    Act::Edit,
    Act::Restore,
    Act::Upload,
    Act::Suspend,
    Act::FillDisk,
    Act::HideTmpDir,
    Act::ForgetTmpDir,
    Act::Kill,
    Act::Stop,
];

/// What an act has done, and a later one undoes. Other acts fall in between.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Trouble {
    Suspended,
    DiskFull,
    TmpDirHidden,
}

struct Campaign {
    folder: Folder,
    random: Rng,
    owl: Option<Running>,
    /// Each with the number of acts that it lasts from now.
    troubles: Vec<(Trouble, u32)>,
    /// Every line that was added, by its ID.
    lines: BTreeMap<String, String>,
    /// Earlier states of the queue.
    copies: Vec<String>,
    /// The MD5 of each proof that was taken from `proof/`.
    uploaded: Vec<String>,
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// Whether the folder is on a small disk of the campaign's own. If not, a limit of 0 on the size
/// of owl's files stands for a full disk.
fn has_own_disk() -> bool {
    std::env::var_os("OWL_CAMPAIGN_OWN_DISK").is_some()
}

impl Campaign {
    fn has(&self, trouble: Trouble) -> bool {
        self.troubles.iter().any(|&(other, _)| other == trouble)
    }

    fn begin(&mut self, trouble: Trouble) {
        if !self.has(trouble) {
            self.apply(trouble, true);
            self.troubles.push((trouble, self.random.u32(1..5)));
        }
    }

    fn end(&mut self, trouble: Trouble) {
        if self.has(trouble) {
            self.apply(trouble, false);
            self.troubles.retain(|&(other, _)| other != trouble);
        }
    }

    fn apply(&self, trouble: Trouble, on: bool) {
        let owl = self.owl.as_ref().map_or(String::new(), |owl| owl.id().to_string());
        let script = match (trouble, on) {
            (Trouble::Suspended, true) => format!("kill -s STOP {owl}"),
            (Trouble::Suspended, false) => format!("kill -s CONT {owl}"),
            (Trouble::DiskFull, true) if has_own_disk() => "cat /dev/zero >ballast".into(),
            (Trouble::DiskFull, false) if has_own_disk() => "rm ballast".into(),
            (Trouble::DiskFull, true) => format!("prlimit --fsize=0: --pid {owl}"),
            (Trouble::DiskFull, false) => format!("prlimit --fsize=unlimited: --pid {owl}"),
            (Trouble::TmpDirHidden, true) => "mv mounted away".into(),
            (Trouble::TmpDirHidden, false) => "mv away mounted".into(),
        };
        self.folder.shell(&script).output().unwrap();
    }

    fn start(&mut self, flags: &str) {
        let limit = if self.has(Trouble::DiskFull) && !has_own_disk() { "ulimit -S -f 0;" } else { "" };
        let workers = self.random.u32(1..=2);
        let flags =
            format!("-dir work -device cpu -proof {POWER} -saveEvery 0.01 -workers {workers} {flags}");
        self.owl = Some(start(&mut self.folder.shell(&format!("{limit} exec $OWL {flags}"))));
    }

    fn finish(&mut self, how: impl FnOnce(Running) -> Run) {
        let Some(owl) = self.owl.take() else { return };
        let ended = how(owl);
        println!("{}exit code {:?}", ended.output, ended.code);
        ended.never_says("panicked");
        self.troubles.retain(|&(trouble, _)| trouble != Trouble::Suspended);
    }

    fn stop(&mut self) {
        self.end(Trouble::Suspended);
        self.finish(|owl| {
            owl.signal("TERM");
            owl.finish()
        });
    }

    /// An owl that is suspended while it changes the queue makes others wait; this user resumes it.
    fn open_queue(&mut self, options: &mut OpenOptions) -> File {
        let path = self.folder.path("work/worktodo.txt");
        match options.clone().custom_flags(libc::O_NONBLOCK).open(&path) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                self.end(Trouble::Suspended);
                options.open(&path).unwrap()
            }
            opened => opened.unwrap(),
        }
    }

    fn read_queue(&mut self) -> String {
        let mut text = String::new();
        self.open_queue(File::options().read(true)).read_to_string(&mut text).unwrap();
        text
    }

    /// As editors do: over the file, or by a rename.
    fn save_queue(&mut self, text: &str) {
        self.end(Trouble::DiskFull);
        if self.random.bool() {
            self.open_queue(File::options().write(true).truncate(true)).write_all(text.as_bytes()).unwrap();
        } else {
            self.folder.write("work/worktodo.txt.new", text);
            fs::rename(self.folder.path("work/worktodo.txt.new"), self.folder.path("work/worktodo.txt"))
                .unwrap();
        }
    }

    fn append(&mut self, text: &str) {
        self.end(Trouble::DiskFull);
        self.open_queue(File::options().append(true)).write_all(text.as_bytes()).unwrap();
    }

    fn add_line(&mut self) {
        let exponent = primes_from(5000).nth(self.lines.len()).unwrap();
        let aid = format!("{:032X}", self.random.u128(..));
        let line = match self.random.u32(..4) {
            0 => format!("DoubleCheck={aid},{exponent},70,1\n"),
            _ => format!("PRP={aid},1,2,{exponent},-1,77,0\n"),
        };
        self.append(&line);
        self.lines.insert(aid, line);
    }

    /// The lines that have no result yet. None of them may be missing from the queue.
    fn left(&mut self) -> usize {
        // A line goes only after its result has come, so the queue is read first.
        let (queue, results) = (self.read_queue(), self.folder.text("work/results.txt"));
        let done: HashSet<&str> = results.split('"').filter(|word| word.len() == 32).collect();
        let left: Vec<&String> = self.lines.keys().filter(|aid| !done.contains(aid.as_str())).collect();
        assert!(left.iter().all(|aid| queue.contains(*aid)), "one of {left:?} is lost from:\n{queue}");
        self.copies.push(queue);
        left.len()
    }

    fn edit(&mut self) {
        let queue = self.read_queue();
        let mut lines: Vec<&str> = queue.lines().filter(|line| line.contains('=')).collect();
        self.random.shuffle(&mut lines);
        let end = ["\n", "\r\n", " ; from Bob\n", "\n# a comment of some length\n\n"][self.random.usize(..4)];
        let work = lines.iter().map(|line| line.split(" ;").next().unwrap());
        self.save_queue(&work.map(|line| format!("{line}{end}")).collect::<String>());
    }

    /// Finished lines come back. The user adds those again that the old copy lacks.
    fn restore(&mut self) {
        let now = self.read_queue();
        let old =
            self.copies[self.random.usize(self.copies.len().saturating_sub(30)..self.copies.len())].clone();
        self.save_queue(&old);
        let lacking = self.lines.iter().filter(|(aid, _)| now.contains(*aid) && !old.contains(*aid));
        self.append(&lacking.map(|(_, line)| line.as_str()).collect::<String>());
    }

    fn upload(&mut self) {
        for name in self.folder.list("work/proof").iter().map(|name| format!("work/proof/{name}")) {
            self.uploaded.push(md5(&self.folder.bytes(&name)));
            fs::remove_file(self.folder.path(&name)).unwrap();
        }
    }

    fn act(&mut self, act: Act) {
        match act {
            Act::Append => self.add_line(),
            Act::Edit => self.edit(),
            Act::Restore => self.restore(),
            Act::Upload => self.upload(),
            Act::Suspend => self.begin(Trouble::Suspended),
            // With both at once, owl gives the last room to its savefiles and not to the proof.
            Act::FillDisk => {
                self.end(Trouble::TmpDirHidden);
                self.begin(Trouble::DiskFull);
            }
            Act::HideTmpDir => {
                self.end(Trouble::DiskFull);
                self.begin(Trouble::TmpDirHidden);
            }
            Act::ForgetTmpDir => {
                self.stop();
                self.start("-wait");
            }
            Act::Kill => self.finish(Running::kill),
            Act::Stop => self.stop(),
        }
    }

    /// Lets time pass, and keeps owl running and supplied.
    fn between_acts(&mut self) {
        self.troubles.iter_mut().for_each(|(_, acts)| *acts -= 1);
        for (trouble, _) in self.troubles.clone().into_iter().filter(|&(_, acts)| acts == 0) {
            self.end(trouble);
        }
        for _ in self.left()..FEWEST_LEFT {
            self.add_line();
        }
        if !self.owl.as_mut().is_some_and(Running::is_alive) {
            self.finish(Running::finish);
            self.start("-wait -tmpDir ../disk");
        }
        std::thread::sleep(Duration::from_micros(self.random.u64(..80_000)));
    }

    fn conclude(&mut self) {
        [Trouble::DiskFull, Trouble::TmpDirHidden].into_iter().for_each(|trouble| self.end(trouble));
        self.stop();
        let flags = format!("-dir work -device cpu -proof {POWER} -tmpDir ../disk");
        println!("{}", run(&mut self.folder.command(&flags)).exits(0).output);
        self.upload();

        let results = self.folder.results_in("work/results.txt");
        results.iter().for_each(assert_right);
        let sorted = |field: fn(&Value) -> Option<&str>| {
            let mut values: Vec<String> = results.iter().filter_map(field).map(str::to_owned).collect();
            values.sort();
            values
        };
        assert_eq!(sorted(|result| result["aid"].as_str()), self.lines.keys().cloned().collect::<Vec<_>>());
        for result in results.iter().filter(|result| result["worktype"] == "PRP-3") {
            assert_eq!(result["proof"]["power"], POWER, "{result}");
        }
        self.uploaded.sort();
        assert_eq!(sorted(|result| result["proof"]["md5"].as_str()), self.uploaded);
        assert!(!self.read_queue().contains('='));
        let is_litter = |name: &String| name.contains("lck") || name.starts_with("owl-re");
        assert_eq!(self.folder.list("work").into_iter().find(is_litter), None);
    }
}

#[test]
fn no_line_result_or_proof_is_lost_or_doubled() {
    let folder = match std::env::var_os("OWL_CAMPAIGN_OWN_DISK") {
        Some(disk) => Folder::below(disk.as_ref()),
        None => Folder::new(),
    };
    folder.write("work/worktodo.txt", "");
    run(&mut folder.shell("mkdir mounted; ln -s mounted disk")).exits(0);
    let mut campaign = Campaign {
        folder,
        random: Rng::with_seed(setting("OWL_CAMPAIGN_SEED", 1)),
        owl: None,
        troubles: Vec::new(),
        lines: BTreeMap::new(),
        copies: Vec::new(),
        uploaded: Vec::new(),
    };
    // Its own generator, since the other one is drawn from as often as the timing has it.
    let (mut choice, mut tally) = (campaign.random.fork(), BTreeMap::<Act, u32>::new());
    for number in 0..setting("OWL_CAMPAIGN_ACTS", 80) {
        campaign.between_acts();
        let act = ACTS[choice.usize(..ACTS.len())];
        println!("act {number}: {act:?}");
        campaign.act(act);
        *tally.entry(act).or_default() += 1;
    }
    campaign.conclude();
    let (lines, proofs) = (campaign.lines.len(), campaign.uploaded.len());
    println!("{lines} lines, each with one right result, and {proofs} proofs, after {tally:?}");
}
