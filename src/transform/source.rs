//! Turns a plan into kernel source: its constants, the generated butterflies and the files of
//! `cl/`. The text does not depend on the exponent.

use super::codelets;
use super::reductions::{Leg, Reductions};
use crate::plan::{Arithmetic, Carry, Pass, Plan, Prefetch, Stage, Tiles};
use std::fmt::Display;

/// A file of `cl/`, with a marker that lets compiler errors name it.
macro_rules! file {
    ($name:literal) => {
        concat!("#line 1 \"", $name, "\"\n", include_str!(concat!("../../cl/", $name)))
    };
}

/// Kernels are built in separate programs, so that each has its own constants and register cap,
/// and all can be compiled at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Fft,
    Carry,
    Square,
    Multiply,
    Middle,
    /// This and the next are built only for P-1.
    Difference,
    /// The width pass once more, which also multiplies by 3. Being apart, it costs a test nothing.
    Tripling,
}

pub struct Source {
    pub unit: Unit,
    pub text: String,
    pub options: String,
}

/// Threads in a group of the middle pass, unless the plan's groups are smaller.
const MIDDLE_GROUP: u32 = 128;

impl Unit {
    pub fn group(self, plan: &Plan) -> u32 {
        match self {
            Self::Middle => MIDDLE_GROUP.min(plan.group()),
            _ => plan.line(self.pass()).group(),
        }
    }

    /// The groups that a compute unit should hold.
    fn resident(self, plan: &Plan) -> u32 {
        match (self, plan.arithmetic) {
            // A product holds two rows. One with a difference waits for memory, and on an H100 it gains 7%
            // from the registers to load ahead.
            (Self::Multiply | Self::Middle, _) | (Self::Difference, Arithmetic::Fp64) => 1,
            // It needs 128 registers, where a square of three primes does with fewer.
            (Self::Difference, _) if plan.primes == 3 => {
                plan.height.resident.min(512 / plan.height.group()).max(1)
            }
            _ => plan.line(self.pass()).resident,
        }
    }

    fn pass(self) -> Pass {
        if matches!(self, Self::Fft | Self::Carry | Self::Tripling) { Pass::Width } else { Pass::Height }
    }
}

/// `fft4K` for a width of 4096, `fft512` for 512.
pub fn fft_name(plan: &Plan) -> String {
    match plan.column_length() {
        length @ 1024.. => format!("fft{}K", length / 1024),
        length => format!("fft{length}"),
    }
}

/// What the kernels are written for.
#[derive(Clone, Copy)]
pub struct Target {
    pub is_gpu: bool,
    pub compute_units: u32,
    /// For a plan that does not say.
    pub prefetch: Prefetch,
    /// The compute capability, if NVIDIA's own instructions are to be used.
    pub nvidia: Option<u32>,
    /// The version of PTX that NVIDIA's driver takes, times ten.
    pub ptx: u32,
    /// The barriers that the groups on one of NVIDIA's multiprocessors share.
    pub unit_barriers: u32,
    /// The threads in a wave, if AMD's compiler may be given hints.
    pub amd: Option<u32>,
    /// The OpenCL C for the fused carry, where NVIDIA's instructions do not serve.
    pub atomics: Option<&'static str>,
}

/// The programs of a plan, in the order of [`Unit`].
pub fn sources(plan: &Plan, target: Target) -> Vec<Source> {
    let units = [
        Unit::Fft,
        Unit::Carry,
        Unit::Square,
        Unit::Multiply,
        Unit::Middle,
        Unit::Difference,
        Unit::Tripling,
    ];
    let reductions = Reductions::of(plan);
    let source = |unit| Source {
        unit,
        text: text(plan, &reductions, unit, target),
        options: options(plan, unit, target),
    };
    units.into_iter().filter(|&unit| unit != Unit::Middle || plan.middle > 1).map(source).collect()
}

fn options(plan: &Plan, unit: Unit, target: Target) -> String {
    let fused = matches!(unit, Unit::Carry | Unit::Tripling) && plan.carry == Carry::Short;
    let mut options = format!("-cl-std={}", target.atomics.filter(|_| fused).unwrap_or("CL1.2"));
    if target.nvidia.is_some() && unit != Unit::Middle {
        // Each quarter of a multiprocessor has its own registers, and holds whole warps.
        let warps_in_quarter = (unit.group(plan).div_ceil(32) * unit.resident(plan)).div_ceil(4);
        let registers = (512 / warps_in_quarter / 8 * 8).clamp(32, 255);
        options += &format!(" -cl-nv-maxrregcount={registers} -cl-nv-verbose");
    }
    options
}

#[derive(Default)]
struct Text(String);

impl Text {
    fn push(&mut self, text: &str) {
        self.0 += text;
    }

    /// Defines a macro, or defines it anew.
    fn define(&mut self, name: &str, value: impl Display) {
        let bare = name.split('(').next().unwrap_or(name);
        self.0 += &format!("#undef {bare}\n#define {name} {value}\n");
    }

    fn numbers(&mut self, constants: &[(&str, u32)]) {
        for (name, value) in constants {
            self.define(name, format_args!("{value}u"));
        }
    }
}

fn text(plan: &Plan, reductions: &Reductions, unit: Unit, target: Target) -> String {
    let (pass, mut text) = (unit.pass(), Text::default());
    let (line, numbers) = (plan.line(pass), plan.numbers());
    let can_prefetch = target.nvidia.is_some() && plan.apart() > 1;
    let prefetch = if can_prefetch { plan.code.prefetch.unwrap_or(target.prefetch) } else { Prefetch::Never };
    let barriers = if plan.code.plain_barriers { 1 } else { target.unit_barriers / unit.resident(plan) };
    text.push(&format!("// {} {} {}\n", plan.size(), plan.shape_name(), plan.size().numbers_name()));
    text.numbers(&[
        ("NVIDIA", target.nvidia.unwrap_or(0)),
        ("PTX", target.ptx),
        ("AMD", target.amd.unwrap_or(0)),
        ("IS_GPU", target.is_gpu.into()),
        ("UNITS", target.compute_units),
        ("PREFETCH", (prefetch != Prefetch::Never).into()),
        ("PREFETCH_EARLY", (prefetch == Prefetch::Early).into()),
        ("BARRIERS", line.barriers(pass, barriers)),
        ("TRIPLES", (unit == Unit::Tripling).into()),
        ("GROUP", unit.group(plan)),
        ("WIDTH", plan.column_length()),
        ("COLUMNS", plan.columns()),
        ("MIDDLE", plan.middle),
        ("BANDS", plan.bands()),
        ("BAND_ROWS", plan.band_rows()),
        ("BAND_SLOTS", plan.band_slots()),
        ("TILE", if plan.tiles == Tiles::None { 1 } else { 2 }),
        ("BLOCKED", (plan.tiles == Tiles::Blocked).into()),
        ("APART", plan.apart()),
        ("ODD", plan.odd()),
        ("ODD_INVERSE", plan.odd_inverse()),
        ("DATA_VALUES", plan.data_values() as u32),
        ("LENGTH", line.length(pass)),
        ("THREADS", line.threads),
        ("LINES", line.lines),
        ("RESIDENT", unit.resident(plan)),
        ("POINTS", line.points(pass)),
        ("WHOLE_EXCHANGE", line.whole.into()),
        ("PADDED_LENGTH", plan.padded_length(pass)),
        ("LINE_VECTORS", plan.padded_length(pass) * line.part_bytes(plan.size()) / 16),
        ("MIRROR_ROUNDS", plan.width.radices[0] / plan.bands()),
    ]);
    text.define("STORED_COLUMN(c)", plan.stored_column());
    for (kind, padding) in [("WIDE", plan.wide_padding(pass)), ("NARROW", plan.narrow_padding(pass))] {
        for (name, value) in [("EVERY", padding.every), ("PERIOD", padding.period), ("GAP", padding.gap)] {
            text.numbers(&[(&format!("{kind}_{name}"), value)]);
        }
    }
    let (tables, scratch) = (plan.table_layout(), plan.scratch_layout());
    for (name, vector) in [
        ("TABLES", plan.tables_at()),
        ("WIDTH_TWIDDLES", tables.width),
        ("MIRROR", tables.mirror),
        ("WALKS", tables.walks),
        ("WEIGHTS", tables.weights),
        ("HEIGHT_TWIDDLES", tables.height),
        ("OWN_TWIDDLES", tables.own),
        ("MIDDLE_TWIDDLES", tables.middle),
        ("TABLES_END", tables.end),
        ("CARRIES", scratch.carries),
        ("BORDERS", scratch.borders),
        ("ROUNDOFF", scratch.roundoff),
    ] {
        text.define(&format!("{name}_AT"), vector);
    }
    for (name, value) in numbers.macros() {
        text.define(name, value);
    }
    text.push(file!("device/common.cl"));
    text.push(if target.nvidia.is_some() { file!("device/nvidia.cl") } else { file!("device/portable.cl") });
    match plan.arithmetic {
        Arithmetic::Fp64 => text.push(file!("arith/fp64.cl")),
        Arithmetic::Ntt if plan.primes > 0 => {
            text.push(file!("arith/fp32.cl"));
            text.push(file!("arith/primes.cl"));
        }
        Arithmetic::Ntt => {
            text.push(file!("arith/gf61.cl"));
            if plan.hybrid {
                text.push(file!("arith/fp32.cl"));
            }
            text.push(if plan.hybrid { file!("arith/hybrid.cl") } else { file!("arith/gf31.cl") });
            text.push(file!("arith/ntt.cl"));
        }
    }
    text.push(file!("lib/layout.cl"));
    text.push("#line 1 \"generated butterflies\"\n");
    if unit == Unit::Middle {
        text.push(&codelets::butterfly(numbers, (0..plan.middle).map(|_| 1.0)).function("middle_dft"));
        text.numbers(&[("COPRIME", plan.has_coprime_middle().into())]);
        text.push(file!("middle.cl"));
        return text.0;
    }
    let legs: Vec<_> = reductions.in_pass(plan, pass).collect();
    for (index, (forward, inverse)) in legs.iter().enumerate() {
        text.push(&forward.butterfly.function(&format!("dft_{index}")));
        text.push(&inverse.butterfly.function(&format!("dft_back_{index}")));
    }
    if pass == Pass::Height {
        text.push(&codelets::spread(numbers, line.last_radix()));
        text.numbers(&[("REDUCES_TWINS", reductions.before_square.into())]);
    }
    text.push(file!("lib/line.cl"));
    push_stages(&mut text, plan, pass, &legs);
    if pass == Pass::Width {
        text.define("FFT_NAME", fft_name(plan));
        text.define("IFFT_NAME", format_args!("i{}", fft_name(plan)));
        text.push(file!("lib/column.cl"));
        text.push(file!("lib/walk.cl"));
    } else {
        text.push(file!("lib/row.cl"));
    }
    match (unit, plan.carry) {
        (Unit::Fft, _) => text.push(concat!(file!("fft.cl"), file!("prepare.cl"))),
        (Unit::Carry | Unit::Tripling, Carry::Short) => {
            text.push(concat!(file!("device/signal.cl"), file!("carry_fused.cl")))
        }
        (Unit::Carry, Carry::Long) => text.push(file!("carry.cl")),
        (Unit::Tripling, Carry::Long) => text.push(concat!(file!("carry.cl"), file!("fft.cl"))),
        (Unit::Square, _) => text.push(file!("square.cl")),
        (Unit::Difference, _) => text.push(file!("difference.cl")),
        _ => text.push(file!("multiply.cl")),
    }
    text.0
}

fn push_stages(text: &mut Text, plan: &Plan, pass: Pass, legs: &[(&Leg, &Leg)]) {
    let (line, stages) = (plan.line(pass), plan.stages(pass));
    let own: u32 = stages.iter().map(Stage::own_factors).sum();
    text.numbers(&[("ODD_ROOTS_AT", own), ("OWN_FACTORS", own + plan.odd_roots())]);
    let reciprocal = plan.numbers().reciprocal(plan.odd_scale().into());
    text.define("RESCALE(a)", format_args!("scale(a, {reciprocal})"));
    text.define("FIRST(name)", "name##_0");
    text.define("LAST(name)", format_args!("name##_{}", stages.len() - 1));
    text.define("BEFORE_LAST(name)", format_args!("name##_{}", stages.len() - 2));
    let team = |stage| line.team(pass, stage).unwrap_or(0);
    for (index, (stage, (forward, inverse))) in stages.iter().zip(legs).enumerate() {
        let earlier = &stages[..index];
        text.define("HERE(name)", format_args!("name##_{index}"));
        text.define("BEFORE(name)", format_args!("name##_{}", index.saturating_sub(1)));
        text.numbers(&[
            ("STAGE", index as u32),
            ("TILED", (index == 0 && pass == Pass::Height && plan.tiles.are_apart()).into()),
            ("TAKES_TWIDDLES", forward.butterfly.takes_twiddles.into()),
            ("REDUCED_BEFORE", forward.reduced),
            ("REDUCED_AFTER", inverse.reduced),
            ("RESCALES", stage.rescales.into()),
            ("SWAPPED_BIT", stage.swapped_bit(line.threads)),
            ("RADIX", stage.radix),
            ("STRIDE", stage.stride),
            ("TWINS", stage.twins),
            ("MIRRORED", stage.mirrored.into()),
            ("BLOCKS", stage.twiddles),
            ("LOADED", stage.loads),
            ("HAS_COMMON", stage.has_common.into()),
            ("HAS_OWN", stage.has_own.into()),
            ("COMMON_AT", earlier.iter().map(Stage::common_factors).sum()),
            ("OWN_AT", earlier.iter().map(Stage::own_factors).sum()),
            ("PAIRS_BLOCKS", stage.pairs_blocks.into()),
            ("TEAM", team(index)),
            ("RUNS_OF_32", (line.threads > 32 && team(index) + team(index + 1) > 0).into()),
        ]);
        text.push(file!("lib/stage.cl"));
    }
}
