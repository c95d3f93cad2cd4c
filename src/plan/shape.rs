//! A plan, and all that follows from it: stages, memory layout and launch sizes.
//!
//! The words form `width` rows of `middle * height` each. `cl/lib/layout.cl` and
//! `cl/lib/stage.cl` explain the terms.

use super::{Arithmetic, Carry, Size};
use serde::{Deserialize, Serialize};
use std::fmt;

/// The radices that have butterflies.
pub fn radices(arithmetic: Arithmetic) -> &'static [u32] {
    match arithmetic {
        Arithmetic::Fp64 => &[2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 18],
        // Longer ones make kernels that outgrow the instruction cache.
        Arithmetic::Ntt => &[2, 3, 4, 6, 7, 8, 9],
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
pub struct Line {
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
}

/// Everything that decides which kernels run. The tuning file stores this.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    pub arithmetic: Arithmetic,
    pub width: Line,
    /// The radix of the third pass, or 1.
    pub middle: u32,
    pub height: Line,
    pub tiles: Tiles,
    pub carry: Carry,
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
    pub loads: u32,
    pub has_common: bool,
    pub has_own: bool,
}

impl Stage {
    pub fn flies(&self) -> u32 {
        self.blocks * self.stride / self.twins
    }

    /// The values that each of so many threads has room for.
    fn held(&self, threads: u32) -> u32 {
        self.flies().div_ceil(threads) * self.radix * self.twins
    }

    /// Different twiddles in this stage of one line.
    pub fn twiddles(&self) -> u32 {
        if self.mirrored { self.blocks / 2 + 1 } else { self.blocks }
    }

    pub fn loaded_powers(self) -> impl Iterator<Item = u32> {
        (1..self.radix).filter(move |power| self.loads >> power & 1 == 1)
    }
}

impl Line {
    pub fn length(&self, pass: Pass) -> u32 {
        self.radices.iter().product::<u32>() * if pass == Pass::Height { 2 } else { 1 }
    }

    pub fn group(&self) -> u32 {
        self.threads * self.lines
    }

    pub fn stages(&self, pass: Pass) -> Vec<Stage> {
        let (mut blocks, length) = (1, self.length(pass));
        let stage = |(index, (&radix, &loads)): (usize, (&u32, &u32))| {
            let (last, height) = (index + 1 == self.radices.len(), pass == Pass::Height);
            let stage = Stage {
                radix,
                stride: length / blocks / radix,
                blocks,
                twins: if last && height { 2 } else { 1 },
                mirrored: last && !height,
                loads,
                has_common: index >= if height { self.own_stages as usize } else { 1 },
                has_own: height,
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

    /// Local memory has a gap after this many values: those of one last butterfly, or of two short
    /// ones, since eight neighbours take up all the banks.
    pub fn pad_every(&self, pass: Pass) -> u32 {
        match (pass, self.last_radix()) {
            (Pass::Width, 4) => 8,
            (Pass::Width, radix) => radix,
            (Pass::Height, radix) => 2 * radix,
        }
    }

    /// Whether the exchange before a stage keeps each value within an aligned run of 32 threads.
    pub fn exchanges_within_32(&self, pass: Pass, stage: usize) -> bool {
        let stages = self.stages(pass);
        let Some([before, after]) = stages.get(stage.saturating_sub(1)..=stage) else { return false };
        let run = |stage: &Stage| 32 * stage.held(self.threads);
        self.threads == 32
            || self.threads.is_multiple_of(32)
                && stage > 1
                && !after.mirrored
                && run(before) == run(after)
                && run(before).is_multiple_of(before.radix * before.stride)
    }

    /// Local memory for each value.
    pub fn cell_bytes(&self, arithmetic: Arithmetic) -> u32 {
        if self.whole { arithmetic.value_bytes() } else { 8 }
    }

    /// Local memory for a group, with room for the most that tiles or the fused carry's flags add.
    pub fn local_bytes(&self, pass: Pass, arithmetic: Arithmetic) -> u64 {
        let tile_gaps = if self.whole && pass == Pass::Height { 14 * self.radices[0] } else { 0 };
        let values = self.length(pass) + self.length(pass) / self.pad_every(pass) + tile_gaps + 1;
        u64::from(values * self.cell_bytes(arithmetic) * self.lines) + 16
    }

    /// The frequency, modulo the number of blocks, of the block at this place in a stage.
    pub fn frequency(&self, stage: usize, mut block: u32) -> u32 {
        self.radices[..stage].iter().rev().fold(0, |frequency, radix| {
            let digit = block % radix;
            block /= radix;
            frequency * radix + digit
        })
    }

    fn is_sound(&self, pass: Pass, arithmetic: Arithmetic) -> bool {
        (2..=4).contains(&self.radices.len())
            && self.radices.iter().all(|radix| radices(arithmetic).contains(radix))
            && self.loads.len() == self.radices.len()
            && self.loads.iter().all(|loads| loads & 2 != 0)
            && (1..=self.radices.len() as u32).contains(&self.own_stages)
            && [self.threads, self.lines, self.resident].iter().all(|count| (1..=1024).contains(count))
            && self.points(pass) <= 20
    }
}

impl Arithmetic {
    pub fn value_bytes(self) -> u32 {
        match self {
            Self::Fp64 => 16,
            Self::Ntt => 24,
        }
    }

    /// Bytes of a stored word, and of a carry.
    pub fn word_bytes(self) -> u32 {
        match self {
            Self::Fp64 => 4,
            Self::Ntt => 8,
        }
    }
}

impl Plan {
    pub fn line(&self, pass: Pass) -> &Line {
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
            words: 2 * u64::from(self.column_length()) * u64::from(self.columns()),
        }
    }

    /// The sides of the array of words, as `-fft` takes them.
    pub fn shape(&self) -> Vec<u32> {
        let sides = [self.column_length(), self.middle, self.height.length(Pass::Height)];
        sides.into_iter().filter(|&side| side > 1).collect()
    }

    pub fn shape_name(&self) -> String {
        self.shape().iter().map(u32::to_string).collect::<Vec<_>>().join("x")
    }

    /// Everything that tells one plan from another.
    pub fn in_detail(&self) -> String {
        let line = |line: &Line| {
            let Line { radices, lines, threads, resident, .. } = line;
            format!(
                "{radices:?} {lines}x{threads} threads, {resident} at once{}",
                if line.whole { "" } else { ", in parts" }
            )
        };
        let tiles = format!("{:?}", self.tiles).to_lowercase();
        format!("{self}; width {}; height {}; tiles {tiles}", line(&self.width), line(&self.height))
    }

    /// The widest work-group.
    pub fn group(&self) -> u32 {
        self.width.group().max(self.height.group())
    }

    /// The distance between the two columns of a tile: half of what one first butterfly steps over.
    pub fn apart(&self) -> u32 {
        if self.tiles == Tiles::Apart { self.height.stages(Pass::Height)[0].stride / 4 } else { 1 }
    }

    /// Runs of columns that no walk crosses.
    pub fn runs(&self) -> u32 {
        if self.tiles == Tiles::Apart { self.columns() / self.apart() } else { 1 }
    }

    /// Extra room in local memory between the columns of a tile, to put them on different banks.
    pub fn tile_gap(&self, pass: Pass) -> u32 {
        let (line, positions) = (self.line(pass), 2 * self.apart());
        let wanted = pass == Pass::Height && self.tiles == Tiles::Apart && line.whole;
        if wanted { (12 - (positions + positions / line.pad_every(pass)) % 8) % 8 } else { 0 }
    }

    pub fn padded_length(&self, pass: Pass) -> u32 {
        let line = self.line(pass);
        let tile_gaps = line.length(pass) / (2 * self.apart()) * self.tile_gap(pass);
        (line.length(pass) + line.length(pass) / line.pad_every(pass) + tile_gaps).next_multiple_of(2)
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
        self.data_values() * u64::from(self.arithmetic.value_bytes())
    }

    /// Whether the kernels can run this plan. A stored plan is checked before anything else is
    /// derived from it.
    pub fn is_sound(&self) -> bool {
        let (width, height) = (&self.width, &self.height);
        width.is_sound(Pass::Width, self.arithmetic)
            && height.is_sound(Pass::Height, self.arithmetic)
            && (self.middle == 1 || radices(self.arithmetic).contains(&self.middle))
            && self.column_length().is_power_of_two()
            && width.threads * width.radices[0] == self.column_length()
            && [self.bands(), 2 * self.bands()].contains(&width.radices[0])
            && width.threads >= 2
            && (self.tiles == Tiles::None || height.stages(Pass::Height)[0].stride.is_multiple_of(4))
            && (self.tiles != Tiles::Apart || self.apart() > 1 && height.radices[1].is_multiple_of(2))
            && (self.columns() / self.runs()).is_multiple_of(width.lines)
            // Where the first stage's inverse twiddles carry a scale, none may be a product of others.
            && (self.odd_scale() == 1 || height.stages(Pass::Height)[0].loaded_powers().count() as u32 == height.radices[0] - 1)
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (size, shape) = (self.size(), self.shape_name());
        write!(f, "{size} {shape} {}, groups of {}, {} carry", self.arithmetic, self.group(), self.carry)
    }
}
