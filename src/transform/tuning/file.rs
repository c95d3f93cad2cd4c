//! `owl-tune.json`: what was measured on each device and driver.
//!
//! It holds `version` and `devices`, which are keyed by name and driver version. A file that cannot be read is reported,
//! ignored and left as it is.

use super::tuned::Tuned;
use crate::device::Device;
use crate::store::durable;
use crate::transform::fallbacks::Fallbacks;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

const FILE: &str = "owl-tune.json";
const VERSION: u32 = 1;
const MAX_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    /// The time of an FP64 multiply-add over that of an integer one.
    #[serde(default)]
    pub fp64_slowness: Option<f64>,
    #[serde(default)]
    pub plans: Vec<Tuned>,
    #[serde(default, rename = "doubts", skip_serializing_if = "Fallbacks::is_empty")]
    pub fallbacks: Fallbacks,
    /// Races that have begun beside a job and never ended, the one under way included.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub races_cut_short: u32,
    /// The shape of the kernels of trial factoring, which `sieve` reads and judges.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trial_factoring: Option<serde_json::Value>,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

#[derive(Serialize, Deserialize)]
struct Content<T> {
    version: u32,
    devices: BTreeMap<String, T>,
}

#[derive(Clone)]
pub struct TuningFile {
    pub path: PathBuf,
    key: String,
}

impl TuningFile {
    pub fn new(folder: &Path, device: &Device) -> Self {
        Self { path: folder.join(FILE), key: format!("{}, driver {}", device.name, device.driver) }
    }

    /// Other devices' entries stay as they are, whatever they hold.
    fn content(&self) -> io::Result<Content<serde_json::Value>> {
        let content: Content<_> = match std::fs::File::open(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Content { version: VERSION, devices: BTreeMap::new() }
            }
            file => serde_json::from_reader(io::BufReader::new(file?.take(MAX_BYTES)))?,
        };
        if content.version != VERSION {
            return Err(io::Error::other(format!(
                "its version is {}, and this owl reads {VERSION}",
                content.version
            )));
        }
        Ok(content)
    }

    pub fn load(&self) -> io::Result<Tuning> {
        self.entry(&mut self.content()?)
    }

    /// Takes this device's entry out of the content.
    fn entry(&self, content: &mut Content<serde_json::Value>) -> io::Result<Tuning> {
        let entry = content.devices.remove(&self.key);
        let tuning: Tuning = entry.map(serde_json::from_value).transpose()?.unwrap_or_default();
        match tuning.plans.iter().find(|tuned| !tuned.plan.is_well_formed()) {
            Some(tuned) => Err(io::Error::other(format!("the plan for {} is impossible", tuned.exponent))),
            None => Ok(tuning),
        }
    }

    /// Changes this device's entry. A file that cannot be read is left alone.
    pub fn update(&self, change: impl FnOnce(&mut Tuning)) -> io::Result<()> {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _guard = ONE_AT_A_TIME.lock();
        let mut content = self.content()?;
        let mut tuning = self.entry(&mut content)?;
        change(&mut tuning);
        content.devices.insert(self.key.clone(), serde_json::to_value(tuning)?);
        durable::write_shared(&self.path, &serde_json::to_vec(&content)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::devices;
    use crate::transform::source::sources;

    /// The fixture has a plan of release 0.1.0 for each arithmetic and odd factor, and for each third pass.
    #[test]
    fn the_plans_of_release_0_1_0_open_and_outlive_a_change() {
        let (folder, device) = (tempfile::tempdir().unwrap(), &devices().unwrap()[0]);
        let file = TuningFile::new(folder.path(), device);
        let text =
            include_str!("../../../tests/device/fixtures/owl-tune-0.1.0.json").replace("DEVICE", &file.key);
        std::fs::write(&file.path, &text).unwrap();
        let (sound, unsound): (Vec<_>, Vec<_>) =
            file.load().unwrap().plans.into_iter().map(|tuned| tuned.plan).partition(|plan| plan.is_sound());
        assert!(sound.len() > unsound.len() && !unsound.is_empty(), "{} {}", sound.len(), unsound.len());
        assert!(sound.iter().all(|plan| sources(plan, device.target(false)).len() >= 4));
        file.update(|_| {}).unwrap();
        let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
        assert_eq!(json(&std::fs::read_to_string(&file.path).unwrap()), json(&text));
    }

    #[test]
    fn a_plan_keeps_its_primes_and_its_choices_of_code() {
        let (folder, device) = (tempfile::tempdir().unwrap(), &devices().unwrap()[0]);
        let file = TuningFile::new(folder.path(), device);
        let text =
            include_str!("../../../tests/device/fixtures/owl-tune-1-code.json").replace("DEVICE", &file.key);
        std::fs::write(&file.path, &text).unwrap();
        let plans = file.load().unwrap().plans;
        let (plan, small) = (&plans[0].plan, &plans[1].plan);
        assert!(small.is_sound() && small.to_string().starts_with("1.75M 1024x1792 ntt3s+fp32"), "{small}");
        let detail = plan.in_detail();
        assert!(plan.is_sound() && detail.starts_with("3M 2048x1536 ntt3+fp32"), "{detail}");
        assert!(detail.ends_with("prefetch late; plain barriers"), "{detail}");
        file.update(|_| {}).unwrap();
        let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
        assert_eq!(json(&std::fs::read_to_string(&file.path).unwrap()), json(&text));
    }
}
