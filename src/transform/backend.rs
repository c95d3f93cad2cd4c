//! Opens engines on a device: chooses the arithmetic and the plan, checks a known answer, and falls
//! back when the driver refuses or the answer is wrong.

use super::choice::{Chooser, GROUPS, Variant};
use super::doubts::{Doubts, Retreat};
use super::engine::DeviceEngine;
use super::kernels::Kernels;
use super::tuning::{Tuning, TuningFile};
use super::{probe, rates};
use crate::device::{Compiler, Context, Device};
use crate::engine::{Backend, Engine, EngineError, Notify, Result, Trouble};
use crate::plan::{self, Arithmetic, Carry, MIN_EXPONENT, Plan, Request, Size};
use crate::reference::Cpu;
use crate::residue::Exponent;
use std::path::PathBuf;
use std::sync::Arc;

const FORGET: &str = "delete owl-tune.json to try afresh";

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `-fft`, `-carry`, `-wg` and `-arith`.
    pub request: Request,
    /// Holds the tuning file and the kernel cache; with `None` nothing is read or stored.
    pub folder: Option<PathBuf>,
    /// `-maxAlloc`: the most device memory that one engine may take, in bytes.
    pub max_alloc: Option<u64>,
    /// `-time`: an engine reports its time per kernel when it is dropped.
    pub time_kernels: bool,
    /// `-throttle`: the share of the time, 1 to 100 percent, in which the device may work.
    pub throttle: Option<u32>,
}

pub struct Gpu {
    pub(super) device: Device,
    pub(super) options: Options,
    pub(super) notify: Notify,
    context: Option<Arc<Context>>,
    tuning: Option<Tuning>,
    arithmetic: Option<Arithmetic>,
    /// The variants opened for the current exponent, the latest last.
    pub(super) opened: Vec<Variant>,
    pub(super) doubts: Doubts,
    /// The tuning file lacks some of `doubts`.
    pub(super) doubts_unsaved: bool,
}

impl Gpu {
    pub fn new(device: Device, options: Options, notify: Notify) -> Self {
        Self {
            device,
            options,
            notify,
            context: None,
            tuning: None,
            arithmetic: None,
            opened: Vec::new(),
            doubts: Doubts::default(),
            doubts_unsaved: false,
        }
    }

    pub(super) fn context(&mut self) -> Result<Arc<Context>> {
        let context = self.context.take().map_or_else(|| Context::shared(&self.device), Ok)?;
        Ok(self.context.insert(context).clone())
    }

    pub(super) fn compiler<'a>(&'a self, context: &'a Context) -> Compiler<'a> {
        Compiler { context, device: &self.device, folder: self.options.folder.as_deref() }
    }

    pub(super) fn chooser<'a>(&'a self, request: &'a Request) -> Chooser<'a> {
        let memory = self.device.global_memory.min(self.options.max_alloc.unwrap_or(u64::MAX));
        Chooser { device: &self.device, request, memory }
    }

    pub(super) fn tuning_file(&self) -> Option<TuningFile> {
        self.options.folder.as_ref().map(|folder| TuningFile::new(folder, &self.device))
    }

    fn tuning(&mut self) -> &mut Tuning {
        let (file, notify) = (self.tuning_file(), &self.notify);
        self.tuning.get_or_insert_with(|| {
            let Some(file) = file else { return Tuning::default() };
            let ignored = |error| {
                notify(&format!("{} is ignored: {error}; delete it to start afresh", file.path.display()))
            };
            file.load().map_err(ignored).unwrap_or_default()
        })
    }

    /// The arithmetic for plans that were not tuned. The log says which and why, once.
    pub fn arithmetic(&mut self) -> Result<Arithmetic> {
        if let Some(arithmetic) = self.arithmetic {
            return Ok(arithmetic);
        }
        let (mut arithmetic, mut reason) = match (self.options.request.arithmetic, self.device.has_fp64) {
            (Some(Arithmetic::Fp64), false) => {
                let name = &self.device.name;
                return Err(EngineError::Device(format!(
                    "{name} has no FP64: leave out -arith fp64, and owl uses integers"
                )));
            }
            (Some(forced), _) => (forced, "as -arith asks".to_owned()),
            (None, false) => (Arithmetic::Ntt, "since the device has no FP64".to_owned()),
            (None, true) => match self.fp64_slowness() {
                Ok(slowness) => (
                    if slowness < rates::BREAK_EVEN { Arithmetic::Fp64 } else { Arithmetic::Ntt },
                    format!(
                        "since an FP64 multiplication here takes {slowness:.1} times as long as an integer one"
                    ),
                ),
                Err(hung @ EngineError::Hung(_)) => return Err(hung),
                Err(error) => (Arithmetic::Ntt, format!("since FP64 could not be timed: {error}")),
            },
        };
        self.recall_doubts();
        let wrong = &self.doubts.wrong_arithmetics;
        if wrong.contains(&arithmetic)
            && let Some(other) = self.arithmetics().into_iter().find(|other| !wrong.contains(other))
        {
            (arithmetic, reason) =
                (other, format!("since {arithmetic} has given wrong answers here; {FORGET}"));
        }
        (self.notify)(&format!("arithmetic: {arithmetic}, {reason}"));
        Ok(*self.arithmetic.insert(arithmetic))
    }

    pub(super) fn fp64_slowness(&mut self) -> Result<f64> {
        if let Some(remembered) = self.tuning().fp64_slowness {
            return Ok(remembered);
        }
        let context = self.context()?;
        let slowness = rates::fp64_slowness(&self.compiler(&context))?;
        // If it cannot be stored, the next start measures again.
        let _ = self.tuning_file().map(|file| file.update(|tuning| tuning.fp64_slowness = Some(slowness)));
        self.tuning().fp64_slowness = Some(slowness);
        Ok(slowness)
    }

    /// Has FP64 timed anew when the arithmetic is chosen.
    pub fn forget_fp64_slowness(&mut self) {
        self.tuning().fp64_slowness = None;
    }

    /// The sizes that may run an exponent.
    pub(super) fn sizes(&self, exponent: Exponent, arithmetic: Arithmetic) -> Result<Vec<Size>> {
        plan::sizes(exponent, arithmetic, self.options.request.fft.as_ref()).map_err(EngineError::Unsupported)
    }

    /// What `-tune` chose for an exponent that has the same sizes to choose from.
    fn tuned(&mut self, exponent: Exponent) -> Option<Variant> {
        let plans = self.tuning().plans.clone();
        let request = &self.options.request;
        let applies = |plan: &Plan, tuned_for: u64| {
            let sizes = |exponent| plan::sizes(exponent, plan.arithmetic, None).unwrap_or_default();
            let here = sizes(exponent);
            here.contains(&plan.size())
                && Exponent::new(tuned_for).is_some_and(|there| sizes(there).first() == here.first())
                && request
                    .fft
                    .as_ref()
                    .is_none_or(|spec| spec.fit(exponent, plan.arithmetic) == plan::Fit::Void)
                && request.group.is_none()
                && request.carry.is_none_or(|carry| carry == plan.carry)
                && request.arithmetic.is_none_or(|arithmetic| arithmetic == plan.arithmetic)
                && !self.doubts.wrong_arithmetics.contains(&plan.arithmetic)
                && self.chooser(request).fits(plan)
        };
        let plan = plans.into_iter().rev().find(|tuned| applies(&tuned.plan, tuned.exponent))?.plan;
        if request.carry.is_none() {
            self.explain_carry(plan.carry, "the tuned plan");
        }
        Some(self.device.variant(plan))
    }

    /// Builds a variant, launches each of its kernels, and checks their answer.
    pub(super) fn start(
        &self,
        context: &Arc<Context>,
        exponent: Exponent,
        variant: &Variant,
    ) -> Result<DeviceEngine> {
        let kernels = Kernels::build(&self.compiler(context), variant)?;
        let (plan, notify) = (variant.plan.clone(), self.notify.clone());
        let mut engine =
            DeviceEngine::new(context.clone(), &self.device, kernels, plan, exponent, &self.options, notify)?;
        let right = probe::known_answer(&mut engine);
        engine.take_times();
        right?
            .then_some(engine)
            .ok_or_else(|| EngineError::WrongAnswer("the known answer came out wrong".to_owned()))
    }

    /// The first of `variants` that works; `None` if there was none to try.
    pub(super) fn first_working(
        &self,
        context: &Arc<Context>,
        exponent: Exponent,
        variants: impl Iterator<Item = Variant>,
    ) -> Result<Option<(Variant, DeviceEngine)>> {
        let (mut tried, mut refusals) = (self.opened.clone(), Vec::new());
        let mut failure: fn(String) -> EngineError = EngineError::Device;
        for variant in variants {
            if tried.contains(&variant) {
                continue;
            }
            match self.start(context, exponent, &variant) {
                Ok(engine) => {
                    if !refusals.is_empty() {
                        let briefly: Vec<&str> =
                            refusals.iter().filter_map(|refusal: &String| refusal.lines().next()).collect();
                        (self.notify)(&format!("{}; now running {variant}", briefly.join("; ")));
                    }
                    return Ok(Some((variant, engine)));
                }
                Err(hung @ EngineError::Hung(_)) => return Err(hung),
                Err(error) => {
                    if matches!(error, EngineError::WrongAnswer(_)) {
                        failure = EngineError::WrongAnswer;
                    }
                    refusals.push(format!("{variant} refused: {error}"))
                }
            }
            tried.push(variant);
        }
        if refusals.is_empty() {
            return Ok(None);
        }
        Err(failure(format!("no kernel works on {}:\n{}", self.device.name, refusals.join("\n"))))
    }

    fn explain_carry(&self, asked: Carry, by: &str) {
        if asked == Carry::Short && !self.device.can_fuse() {
            (self.notify)(&format!(
                "{by} asks for the short carry, which is not safe without atomics of device scope, \
                 and this driver has none; running the long carry"
            ));
        }
    }

    /// Says why the groups are narrower than 512, where no refusal has said so.
    fn explain_width(&self, plan: &Plan, tuned: bool) {
        let (limit, group) = (self.device.max_group, plan.group());
        let reason = if tuned {
            "this plan is the one that -tune measured fastest".to_owned()
        } else if self.options.request.group.is_some() || group == GROUPS[0] {
            return;
        } else if limit < GROUPS[0] {
            format!("groups of {} refused: the device's limit is {limit}", GROUPS[0])
        } else if self.device.nvidia().is_some() {
            format!("narrower groups than {} were measured faster on NVIDIA", GROUPS[0])
        } else {
            return;
        };
        (self.notify)(&format!("{reason}; now running groups of {group}"));
    }

    /// What recovery chose for `exponent`, if that can still run.
    fn remembered(&self, exponent: Exponent) -> Option<Retreat> {
        self.doubts.retreat(exponent).filter(|&Retreat { arithmetic, words, .. }| {
            self.arithmetics().contains(&arithmetic)
                && !self.doubts.wrong_arithmetics.contains(&arithmetic)
                && plan::sizes(exponent, arithmetic, None)
                    .is_ok_and(|all| all.iter().any(|size| size.words == words))
        })
    }

    fn open_in(&mut self, exponent: Exponent, arithmetic: Arithmetic) -> Result<Box<dyn Engine>> {
        let (tuned, context) = (self.tuned(exponent), self.context()?);
        let retreat = self.remembered(exponent).filter(|retreat| retreat.arithmetic == arithmetic);
        let (least, safest) = (retreat.map_or(0, |retreat| retreat.words), self.doubts.need_safest(exponent));
        let mut request = self.options.request.clone();
        request.fft =
            request.fft.filter(|spec| retreat.is_none() || spec.exceeds(least, exponent, arithmetic));
        let mut sizes =
            plan::sizes(exponent, arithmetic, request.fft.as_ref()).map_err(EngineError::Unsupported)?;
        sizes.retain(|size| size.words >= least);
        let chooser = self.chooser(&request);
        let first = match retreat {
            None => tuned.clone(),
            Some(retreat) => {
                let smallest = chooser.variants(&sizes[..1]);
                tuned.clone().into_iter().chain(smallest).find(|variant| retreat.describes(&variant.plan))
            }
        };
        let variants = first.into_iter().chain(chooser.variants(&sizes));
        let variants = variants.map(|variant| variant.safest_if(safest));
        let Some(found) = self.first_working(&context, exponent, variants)? else {
            return Err(EngineError::Unsupported(format!(
                "exponent {exponent}: {}",
                chooser.obstacle(&sizes)
            )));
        };
        if safest || retreat.is_some() {
            (self.notify)(&format!("{exponent} keeps to the safer plan that recovery chose; {FORGET}"));
        } else {
            self.explain_width(&found.0.plan, tuned.as_ref() == Some(&found.0));
        }
        request
            .fft
            .iter()
            .filter_map(|spec| spec.remark(exponent, &found.0.plan))
            .for_each(|remark| (self.notify)(&remark));
        Ok(self.adopt(found))
    }

    /// Tries the arithmetics other than `failed`, whose refusals are in `failure`.
    fn open_in_another(
        &mut self,
        exponent: Exponent,
        failed: Arithmetic,
        mut failure: String,
    ) -> Result<Box<dyn Engine>> {
        let mut wrong = vec![failed];
        for other in self.arithmetics().into_iter().filter(|&other| other != failed) {
            (self.notify)(&format!("no {failed} kernel gives the known answer; trying {other}"));
            match self.open_in(exponent, other) {
                Ok(engine) => {
                    self.arithmetic = Some(other);
                    self.doubt(|doubts| {
                        doubts.wrong_arithmetics.retain(|old| *old != other && !wrong.contains(old));
                        doubts.wrong_arithmetics.extend(&wrong);
                    });
                    return Ok(engine);
                }
                Err(hung @ EngineError::Hung(_)) => return Err(hung),
                Err(error) => {
                    wrong.extend(matches!(error, EngineError::WrongAnswer(_)).then_some(other));
                    failure += &format!("\nand in {other}, {error}");
                }
            }
        }
        Err(EngineError::WrongAnswer(failure))
    }

    pub(super) fn adopt(&mut self, (variant, engine): (Variant, DeviceEngine)) -> Box<dyn Engine> {
        self.opened.push(variant);
        Box::new(engine)
    }
}

impl Backend for Gpu {
    fn name(&self) -> String {
        self.device.name.clone()
    }

    fn open(&mut self, exponent: Exponent) -> Result<Box<dyn Engine>> {
        self.opened.clear();
        if exponent.get() < MIN_EXPONENT {
            return Cpu.open(exponent);
        }
        plan::sizes(exponent, Arithmetic::Fp64, None).map_err(EngineError::Unsupported)?;
        if let Some(group) = self.options.request.group.filter(|&group| group > self.device.max_group) {
            let Device { name, max_group, .. } = &self.device;
            return Err(EngineError::Device(format!(
                "-wg {group} is above the limit of {name}, which is {max_group}"
            )));
        }
        self.explain_carry(self.options.request.carry.unwrap_or(Carry::Long), "-carry");
        self.recall_doubts();
        let usual = self.arithmetic()?;
        let arithmetic = self.remembered(exponent).map_or(usual, |retreat| retreat.arithmetic);
        match self.open_in(exponent, arithmetic) {
            Err(EngineError::WrongAnswer(failure)) => self.open_in_another(exponent, arithmetic, failure),
            opened => opened,
        }
    }

    fn is_on_safest_plan(&self) -> bool {
        self.opened.last().is_none_or(Variant::is_safest)
    }

    fn open_safer(&mut self, exponent: Exponent, trouble: Trouble) -> Result<Option<Box<dyn Engine>>> {
        self.retreat(exponent, trouble)
    }
}
