//! A plan, and all that follows from it: stages, memory layout and launch sizes.
//!
//! The words form `width` rows of `middle * height` each. `cl/lib/layout.cl` and
//! `cl/lib/stage.cl` explain the terms.

use super::{Arithmetic, Carry, Size};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::fmt;

const MAX_RADIX: u32 = 18;

/// The radices that have butterflies.
pub fn radices(arithmetic: Arithmetic, hybrid: bool) -> &'static [u32] {
    match arithmetic {
        Arithmetic::Fp64 => &[2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 18],
        // Longer ones make kernels that outgrow the instruction cache.
        Arithmetic::Ntt if hybrid => &[2, 3, 4, 5, 7, 8, 9],
        // The field of 2^31 - 1 has no fifth roots.
        Arithmetic::Ntt => &[2, 3, 4, 7, 8, 9],
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// Transforms columns, and carries.
    Width,
    /// Transforms rows, and multiplies.
    Height,
}

/// How a pass transforms one line. The tuning file stores this.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LinePlan {
    pub radices: Vec<u32>,
    /// For each stage, the powers of its twiddle that are loaded, as a mask; the rest are computed.
    pub loads: Vec<u32>,
    /// The leading stages for which each row has full tables of its own.
    pub own_stages: u32,
    pub threads: u32,
    /// Lines in a work-group.
    pub lines: u32,
    /// Whether values cross local memory whole, or 8 bytes at a time in less of it.
    pub whole: bool,
    /// The groups that a compute unit should hold at once.
    pub resident: u32,
}

/// Which columns share cache lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tiles {
    None,
    Neighbours,
    /// Two that different groups reach at the same time: for data that the cache cannot hold.
    Apart,
    /// As `Apart`, with four rows together in memory. The two columns then share pieces of 64 bytes,
    /// so the cache has to be large enough to wait for both.
    Blocked,
}

impl Tiles {
    /// The planner takes the first that suits.
    pub const ALL: [Self; 4] = [Self::Blocked, Self::Apart, Self::Neighbours, Self::None];

    pub fn are_apart(self) -> bool {
        matches!(self, Self::Apart | Self::Blocked)
    }
}

/// How far the kernels fetch ahead into the last cache, which only NVIDIA's cards can be told to do.
///
/// Fetching saves 5% on an H100 once the data outgrows that cache. But what leaves the cache before its use
/// costs more than no fetch. While a group does half its work, about 100 KiB go through L2 for each
/// multiprocessor, which is all that a GeForce before Ada has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Prefetch {
    Never,
    /// The rows that are about to be loaded.
    Late,
    /// Rows that are further off, and the next column too.
    Early,
}

/// Choices that change the code of a plan, and not its data. By default the card's family makes them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Code {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefetch: Option<Prefetch>,
    /// The whole group waits wherever a team of more than 32 threads would.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub plain_barriers: bool,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

/// Everything that decides which kernels run. The tuning file stores this.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    pub arithmetic: Arithmetic,
    /// As in [`Size`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hybrid: bool,
    /// As in [`Size`].
    #[serde(default, skip_serializing_if = "is_zero")]
    pub primes: u32,
    /// As in [`Size`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub small_primes: bool,
    pub width: LinePlan,
    /// The radix of the third pass, or 1.
    pub middle: u32,
    pub height: LinePlan,
    pub tiles: Tiles,
    pub carry: Carry,
    #[serde(flatten)]
    pub code: Code,
}

#[derive(Clone, Copy, Debug)]
pub struct Stage {
    pub radix: u32,
    pub stride: u32,
    /// Blocks into which the earlier stages have split the line.
    pub blocks: u32,
    /// 2 where a butterfly covers both twins: the last stage of the height pass.
    pub twins: u32,
    /// The last stage of the width pass, which pairs each block with its mirror.
    pub mirrored: bool,
    /// The first stage of the width pass, which leaves each block next to its mirror.
    pub pairs_blocks: bool,
    /// Splits off an odd factor, without twiddles.
    pub coprime: bool,
    /// Its inverse twiddles also undo [`Plan::odd_scale`].
    pub rescales: bool,
    /// Different twiddles in this stage of one line.
    pub twiddles: u32,
    pub loads: u32,
    pub has_common: bool,
    pub has_own: bool,
}

impl Stage {
    pub fn butterflies(&self) -> u32 {
        self.blocks * self.stride / self.twins
    }

    /// The values that each of so many threads has room for.
    pub fn held(&self, threads: u32) -> u32 {
        self.butterflies().div_ceil(threads) * self.radix * self.twins
    }

    pub fn is_twiddled(&self) -> bool {
        self.has_common || self.has_own
    }

    pub fn loads_all(&self) -> bool {
        self.loaded_powers().count() as u32 == self.radix - 1
    }

    pub fn loaded_powers(self) -> impl Iterator<Item = u32> {
        (1..self.radix).filter(move |power| self.loads >> power & 1 == 1)
    }
}

impl LinePlan {
    pub const ALL_TWIDDLES: u32 = (1 << MAX_RADIX) - 2;

    /// Has the butterflies of FP64 load every fourth twiddle and compute the others, or load as `many` as pays
    /// where FP64 is slow. An H100 is 2% faster with four loads than with six, and 15% faster than with all.
    pub fn choose_loads(&mut self, pass: Pass, many: bool) {
        const EVERY_FOURTH: u32 = 1 << 1 | 1 << 4 | 1 << 8 | 1 << 12 | 1 << 16;
        for (stage, loads) in (0..).zip(&mut self.loads) {
            // Correcting a common twiddle for its row takes more than computing it.
            let is_corrected = pass == Pass::Height && stage >= self.own_stages;
            *loads = if stage == 0 || many && !is_corrected { Self::ALL_TWIDDLES } else { EVERY_FOURTH };
        }
    }

    pub fn loads_many(&self) -> bool {
        self.loads.get(1) == Some(&Self::ALL_TWIDDLES)
    }

    pub fn length(&self, pass: Pass) -> u32 {
        self.radices.iter().product::<u32>() * if pass == Pass::Height { 2 } else { 1 }
    }

    pub fn group(&self) -> u32 {
        self.threads * self.lines
    }

    /// The stages, where the line is all that is known of its plan.
    pub fn stages(&self, pass: Pass) -> Vec<Stage> {
        self.stages_after(pass, self.coprime_stages())
    }

    /// The stages, of which so many are coprime.
    pub fn stages_after(&self, pass: Pass, coprime: usize) -> Vec<Stage> {
        let (mut blocks, length) = (1, self.length(pass));
        let (odd, own): (u32, _) = (self.radices[..coprime].iter().product(), self.own_stages as usize);
        let stage = |(index, (&radix, &loads)): (usize, (&u32, &u32))| {
            let (last, height) = (index + 1 == self.radices.len(), pass == Pass::Height);
            let stage = Stage {
                radix,
                stride: length / blocks / radix,
                blocks,
                twins: if last && height { 2 } else { 1 },
                mirrored: last && !height,
                pairs_blocks: index == 0 && !height,
                coprime: index < coprime,
                rescales: false,
                twiddles: if last && !height { blocks / 2 + 1 } else { blocks.div_ceil(odd) },
                loads,
                has_common: index > coprime && (!height || index >= own),
                has_own: height && index >= coprime,
            };
            blocks *= radix;
            stage
        };
        self.radices.iter().zip(&self.loads).enumerate().map(stage).collect()
    }

    /// The most values that a thread holds.
    pub fn points(&self, pass: Pass) -> u32 {
        self.stages(pass).iter().map(|stage| stage.held(self.threads)).max().unwrap_or(0)
    }

    pub fn last_radix(&self) -> u32 {
        self.radices.last().copied().unwrap_or(1)
    }

    /// Local memory for each value.
    pub fn part_bytes(&self, size: Size) -> u32 {
        match size.value_bytes() {
            _ if !self.whole => 8,
            32 => 16,
            bytes => bytes,
        }
    }

    /// Local memory for a group, with room for the most that tiles or the fused carry's flags add.
    pub fn local_bytes(&self, pass: Pass, size: Size) -> u64 {
        let before_tiles: u32 = self.radices[..self.coprime_stages().max(1)].iter().product();
        let tile_gaps = if self.whole && pass == Pass::Height { 14 * before_tiles } else { 0 };
        let values = self.length(pass) + self.length(pass) / self.pad_every(pass) + tile_gaps + 1;
        u64::from(values * self.part_bytes(size) * self.lines) + 16
    }

    fn is_well_formed(&self, pass: Pass) -> bool {
        (2..=4).contains(&self.radices.len())
            && self.radices.iter().all(|radix| (2..=MAX_RADIX).contains(radix))
            && self.loads.len() == self.radices.len()
            && self.loads.iter().all(|loads| loads & 2 != 0)
            && (1..=self.radices.len() as u32).contains(&self.own_stages)
            && [self.threads, self.lines, self.resident].iter().all(|count| (1..=1024).contains(count))
            && self.points(pass) <= 20
    }
}

impl Arithmetic {
    /// Bytes of a stored word, and of a carry.
    pub fn word_bytes(self) -> u32 {
        match self {
            Self::Fp64 => 4,
            Self::Ntt => 8,
        }
    }
}

impl Plan {
    pub fn line(&self, pass: Pass) -> &LinePlan {
        match pass {
            Pass::Width => &self.width,
            Pass::Height => &self.height,
        }
    }

    /// Values in a column.
    pub fn column_length(&self) -> u32 {
        self.width.length(Pass::Width)
    }

    pub fn columns(&self) -> u32 {
        self.middle * self.height.length(Pass::Height) / 2
    }

    pub fn size(&self) -> Size {
        Size {
            arithmetic: self.arithmetic,
            hybrid: self.hybrid,
            primes: self.primes,
            small_primes: self.small_primes,
            words: 2 * u64::from(self.column_length()) * u64::from(self.columns()),
        }
    }

    /// The sides of the array of words, as `-fft` takes them.
    pub fn shape(&self) -> Vec<u32> {
        let sides = [self.column_length(), self.middle, self.height.length(Pass::Height)];
        sides.into_iter().filter(|&side| side > 1).collect()
    }

    pub fn shape_name(&self) -> String {
        self.shape().iter().join("x")
    }

    /// Everything that tells one plan from another.
    pub fn in_detail(&self) -> String {
        let line = |line: &LinePlan| {
            let LinePlan { radices, lines, threads, resident, .. } = line;
            let parts = if line.whole { "" } else { ", in parts" };
            let is_loading = self.arithmetic == Arithmetic::Fp64 && line.loads_many();
            let twiddles = if is_loading { ", many twiddles loaded" } else { "" };
            format!("{radices:?} {lines}x{threads} threads, {resident} at once{parts}{twiddles}")
        };
        let tiles = format!("{:?}", self.tiles).to_lowercase();
        let prefetch = self.code.prefetch.map(|when| format!("; prefetch {when:?}").to_lowercase());
        let code =
            prefetch.unwrap_or_default() + if self.code.plain_barriers { "; plain barriers" } else { "" };
        format!("{self}; width {}; height {}; tiles {tiles}{code}", line(&self.width), line(&self.height))
    }

    /// The widest work-group.
    pub fn group(&self) -> u32 {
        self.width.group().max(self.height.group())
    }

    /// The distance between the two columns of a tile: half of what the first butterfly steps over,
    /// or the last coprime one.
    pub fn apart(&self) -> u32 {
        match self.tiles {
            Tiles::None | Tiles::Neighbours => 1,
            _ if self.odd() > 1 => self.span() / 2,
            _ => self.height.stages(Pass::Height)[0].stride / 4,
        }
    }

    pub fn bands(&self) -> u32 {
        self.width.last_radix()
    }

    pub fn band_rows(&self) -> u32 {
        self.column_length() / self.bands() / 2 + 1
    }

    /// Each band starts on a cache line.
    pub fn band_slots(&self) -> u32 {
        self.band_rows().next_multiple_of(4)
    }

    /// Rows of the spectrum.
    pub fn rows(&self) -> u32 {
        self.bands() * self.band_rows()
    }

    /// Groups that take one column to a line, and one row to a line.
    pub fn column_groups(&self) -> u32 {
        self.columns() / self.width.lines
    }

    pub fn row_groups(&self) -> u32 {
        (self.rows() * self.middle).div_ceil(self.height.lines)
    }

    /// Room for values in a spectrum.
    pub fn data_values(&self) -> u64 {
        u64::from(self.bands() * self.band_slots()) * u64::from(self.columns()) * 2
    }

    pub fn spectrum_bytes(&self) -> u64 {
        self.data_values() * u64::from(self.size().value_bytes())
    }

    /// Whether the numbers of a stored plan are such that anything can be derived from them.
    pub fn is_well_formed(&self) -> bool {
        let width = &self.width;
        width.is_well_formed(Pass::Width)
            && self.height.is_well_formed(Pass::Height)
            && (1..=MAX_RADIX).contains(&self.middle)
            && self.column_length().is_power_of_two()
            && width.threads * width.radices[0] == self.column_length()
            && [self.bands(), 2 * self.bands()].contains(&width.radices[0])
            && width.threads >= 2
            && matches!((self.primes, self.small_primes), (0 | 2, false) | (3, _))
    }

    /// Whether the kernels can run this plan.
    pub fn is_sound(&self) -> bool {
        let (width, height) = (&self.width, &self.height);
        let mut used = width.radices.iter().chain(&height.radices).chain([&self.middle]);
        self.is_well_formed()
            && used.all(|radix| *radix == 1 || radices(self.arithmetic, self.hybrid).contains(radix))
            && if self.arithmetic == Arithmetic::Fp64 { !self.hybrid } else { self.span().is_power_of_two() }
            && (self.primes == 0 || self.suits_primes())
            && (self.tiles == Tiles::None || height.stages(Pass::Height)[0].stride.is_multiple_of(4))
            && (!self.tiles.are_apart() || self.can_tile_apart())
            && (self.tiles != Tiles::Blocked || self.middle == 1)
            && (self.columns() / self.runs()).is_multiple_of(width.lines)
            // Where inverse twiddles carry a scale, none may be a product of others.
            && self.stages(Pass::Height).iter().all(|stage| !stage.rescales || stage.loads_all())
    }

    /// Twiddles that are powers of others are too large. A corrected one is, for all but a short last stage of the height pass.
    fn suits_primes(&self) -> bool {
        let has_room = |stage: &Stage| {
            let is_corrected = stage.has_common && stage.has_own;
            stage.loads_all() && (!is_corrected || stage.twins == 2 && stage.radix <= 4)
        };
        self.hybrid
            && self.size().has_its_primes()
            && [Pass::Width, Pass::Height].into_iter().all(|pass| self.stages(pass).iter().all(has_room))
    }

    fn can_tile_apart(&self) -> bool {
        self.apart() > 1
            && if self.odd() > 1 {
                self.middle == 1 && self.height.coprime_stages() + 1 < self.height.radices.len()
            } else {
                self.height.radices[1].is_multiple_of(2)
            }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (size, shape) = (self.size(), self.shape_name());
        write!(f, "{size} {shape} {}, groups of {}, {} carry", size.numbers_name(), self.group(), self.carry)
    }
}
