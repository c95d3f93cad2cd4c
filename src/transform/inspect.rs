//! What `-selfcheck` and `-dump` ask of a device.

use super::Gpu;
use super::choice::Variant;
use super::source::sources;
use crate::engine::{EngineError, Result};
use crate::plan::Plan;
use crate::residue::Exponent;

impl Gpu {
    /// The first variant's kernel source, as file names and texts. Nothing is built.
    pub fn kernel_source(&mut self, exponent: Exponent) -> Result<Vec<(String, String)>> {
        let variant = self.first_variant(exponent)?;
        let files = sources(&variant.plan, self.device.target(variant.vendor)).into_iter().map(|source| {
            (
                format!("{:?}.cl", source.unit).to_lowercase(),
                format!("// {}\n{}", source.options, source.text),
            )
        });
        Ok(files.collect())
    }

    /// Builds, launches and checks the first variant, without falling back.
    pub fn try_first_variant(&mut self, exponent: Exponent) -> Result<Plan> {
        let (variant, context) = (self.first_variant(exponent)?, self.context()?);
        self.start(&context, exponent, &variant).map(|_| variant.plan)
    }

    fn first_variant(&mut self, exponent: Exponent) -> Result<Variant> {
        let arithmetic = self.arithmetic()?;
        let (sizes, chooser) = (self.sizes(exponent, arithmetic)?, self.chooser(&self.options.request));
        let first = chooser.variants(&sizes).next();
        first.ok_or_else(|| EngineError::Unsupported(chooser.obstacle(&sizes)))
    }
}
