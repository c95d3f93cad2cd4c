//! What owl does in place of the queue. None of it writes a result or a log, or locks the folder.

use super::cli::Flags;
use super::console::{self, Log, print};
use super::devices::{self, Target};
use super::progress::{Display, time_left};
use super::{Exit, status, stop, tools};
use crate::files::lane::Lane;
use crate::gpu::Device;
use crate::residue::Exponent;
use crate::runner::{self, Verification};
use anyhow::{Context, Result, bail, ensure};
use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

/// The mode that the flags ask for, if any.
pub fn chosen(flags: &Flags) -> Option<Box<dyn FnOnce() -> Result<Exit> + '_>> {
    let context =
        || tools::Context { options: devices::options(flags), print: Arc::new(print), stop: &stop::FLAG };
    let done = |()| Exit::Done;
    Some(if flags.status {
        Box::new(|| status::show(flags))
    } else if let Some(proof) = &flags.verify {
        Box::new(|| verify(flags, proof))
    } else if let Some(duration) = flags.stress {
        Box::new(move || stress(flags, duration))
    } else if flags.selfcheck {
        Box::new(move || {
            stop::fail_if_abandoned();
            let named = devices::was_asked_for(flags).then(|| targets(flags)).transpose()?;
            let named: Option<Vec<Device>> = named.map(|targets| targets.into_iter().flatten().collect());
            tools::selfcheck(&context(), named.as_deref()).map(done)
        })
    } else if flags.sizes {
        Box::new(move || tools::sizes(&context()).map(done))
    } else if let Some(exponents) = &flags.roe {
        let exponents = exponents.clone().unwrap_or_default().0;
        Box::new(move || {
            on_each_device(flags, |device| tools::roe(&context(), device, &exponents, flags.iters))
        })
    } else if flags.tune.is_some() {
        Box::new(move || {
            let exponents = exponents(flags)?;
            on_each_device(flags, |device| tools::tune(&context(), device, &exponents))
        })
    } else if let Some(folder) = &flags.dump {
        Box::new(move || {
            let exponent = exponents(flags)?[0];
            on_each_device(flags, |device| tools::dump(&context(), device, exponent, folder))
        })
    } else {
        let exponents = &flags.bench.as_ref()?.0;
        Box::new(move || {
            let bench = |target: &Target| {
                tools::bench(&context(), target.as_ref(), exponents, flags.iters, flags.workers)
            };
            targets(flags)?.iter().try_for_each(bench).map(done)
        })
    })
}

fn targets(flags: &Flags) -> Result<Vec<Target>> {
    devices::select(flags, &Log::default())
}

fn on_each_device(flags: &Flags, mode: impl Fn(&Device) -> Result<()>) -> Result<Exit> {
    for target in targets(flags)? {
        mode(&target.context("this mode needs an OpenCL device; owl -h lists them")?)?;
    }
    Ok(Exit::Done)
}

fn named_exponents(flags: &Flags) -> Vec<Exponent> {
    flags.prp.or(flags.ll).into_iter().chain(flags.bench.clone().unwrap_or_default().0).collect()
}

/// The exponents of `-prp`, `-ll` or `-bench`, or else of the queues: each once, and at least one.
fn exponents(flags: &Flags) -> Result<Vec<Exponent>> {
    let mut exponents = named_exponents(flags);
    if exponents.is_empty() {
        let pool = flags.pool.as_ref().map(|pool| pool.join(Lane::PLAIN.work()));
        for queue in Lane::all().into_iter().map(Lane::work).chain(pool) {
            exponents.extend(status::read(&queue, flags)?.0.iter().map(|job| job.exponent));
        }
    }
    let mut seen = HashSet::new();
    exponents.retain(|&exponent| seen.insert(exponent));
    ensure!(!exponents.is_empty(), "the queue has no work: name an exponent with -prp");
    Ok(exponents)
}

fn verify(flags: &Flags, proof: &Path) -> Result<Exit> {
    stop::fail_if_abandoned();
    let mut backend = devices::backend(&targets(flags)?[0], flags, Arc::new(print));
    let verification =
        runner::verify(proof, &mut *backend, &stop::FLAG, &mut Display::new("owl", Log::default()));
    match verification? {
        Verification::Valid { number, probable_prime, res64 } => {
            let verdict = if probable_prime { "a probable prime" } else { "composite" };
            print(&format!("{} is valid: {number} is {verdict}, res64 {res64:016x}", proof.display()));
            Ok(Exit::Done)
        }
        Verification::Invalid(reason) => bail!(reason),
        Verification::Stopped => bail!("stopped before {} was checked", proof.display()),
    }
}

/// All the chosen devices work at once, as they will in a real run.
fn stress(flags: &Flags, duration: Duration) -> Result<Exit> {
    stop::fail_if_abandoned();
    let targets = targets(flags)?;
    let all_stable = std::thread::scope(|scope| {
        let threads = targets.iter().map(|target| scope.spawn(move || stress_one(flags, target, duration)));
        let verdicts: Vec<_> = threads.collect::<Vec<_>>().into_iter().map(|thread| thread.join()).collect();
        verdicts.into_iter().all(|stable| stable.unwrap_or(false))
    });
    Ok(if all_stable { Exit::Done } else { Exit::Failure })
}

fn stress_one(flags: &Flags, target: &Target, duration: Duration) -> bool {
    let name = devices::describe(target);
    let mut backend = devices::backend(target, flags, Arc::new(print));
    let exponent = named_exponents(flags).first().copied();
    let stress = runner::stress(
        duration,
        exponent,
        &mut *backend,
        &stop::FLAG,
        &mut Display::new("stress", Log::default()),
    );
    let Ok(stress) = stress.inspect_err(|error| console::complain(&format!("{name}: {error}"))) else {
        return false;
    };
    let verdict = match (stress.failed_checks, stress.passed_checks) {
        (0, 0) => "no verdict, since no check was reached",
        (0, _) => "stable",
        _ => "NOT STABLE: lower its clocks, and check its cooling and power",
    };
    let roundoff =
        stress.worst_roundoff.map(|worst| format!(", worst round-off {worst:.3}")).unwrap_or_default();
    print(&format!(
        "{name}\n{} squarings of M{} in {}: {} checks passed, {} failed{roundoff}\n{verdict}",
        stress.squarings,
        stress.exponent,
        time_left(stress.elapsed),
        stress.passed_checks,
        stress.failed_checks,
    ));
    stress.failed_checks == 0 && stress.passed_checks > 0
}
