//! Temporary: times plans listed in a JSON file, with extra macros.
#![allow(clippy::all, missing_docs)]

use super::kernels::Builder;
use super::opencl::Context;
use super::pipeline::Pipeline;
use super::source::Unit;
use crate::engine::{Engine, Step};
use crate::plan::Plan;
use crate::residue::Exponent;
use serde_json::Value;
use std::sync::{Arc, Mutex};
use std::time::Instant;

static CURRENT: Mutex<Value> = Mutex::new(Value::Null);

pub fn file(name: &str, embedded: &str) -> String {
    match std::env::var("OWL_LAB_CL") {
        Ok(dir) => {
            format!("#line 1 \"{name}\"\n{}", std::fs::read_to_string(format!("{dir}/{name}")).unwrap())
        }
        _ => embedded.to_owned(),
    }
}

pub fn defines(unit: Unit) -> String {
    let current = CURRENT.lock().unwrap();
    let key = match unit {
        Unit::Carry => "A",
        Unit::Square => "B",
        _ => "none",
    };
    let list = current[key].as_str().unwrap_or("").split(';').filter(|d| !d.is_empty());
    list.map(|d| format!("#define {}\n", d.replacen('=', " ", 1))).collect()
}

pub fn number(key: &str) -> Option<u32> {
    CURRENT.lock().unwrap()[key].as_u64().map(|n| n as u32)
}

/// Modes: build I N (warm the cache), run, dump.
pub fn main(path: &str) {
    let args: Vec<String> = std::env::args().collect();
    if path == "plans" {
        let mut device = super::devices().unwrap().remove(0);
        (device.nvidia, device.compute_units, device.max_group, device.max_buffer) =
            (Some(90), 132, 1024, 20 << 30);
        let request = crate::plan::Request::default();
        let chooser = super::choice::Chooser { device: &device, request: &request, memory: 80 << 30 };
        for e in &args[2..] {
            let t = Instant::now();
            let sizes = crate::plan::sizes(
                Exponent::new(e.parse().unwrap()).unwrap(),
                args[1].parse().unwrap(),
                None,
            )
            .unwrap();
            for p in
                chooser.plans(&sizes, crate::plan::Width::Narrow, crate::plan::Carry::Short).iter().take(3)
            {
                let l = |l: &crate::plan::Line| {
                    format!("{:?} t{} l{} r{} {}", l.radices, l.threads, l.lines, l.resident, l.whole)
                };
                println!(
                    "{e} {} {} | {} | {} {:?} {:?}",
                    p.size(),
                    l(&p.width),
                    p.middle,
                    l(&p.height),
                    p.tiles,
                    t.elapsed()
                );
            }
        }
        return;
    }
    let list: Vec<Value> = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    let device = super::devices().unwrap().remove(0);
    let context = Context::shared(device.handle).unwrap();
    let folder = std::path::PathBuf::from("/tmp/lab-cache");
    let builder = Builder { context: &context, device: &device, folder: Some(&folder) };
    for (index, item) in list.iter().enumerate() {
        *CURRENT.lock().unwrap() = item.clone();
        let plan: Plan = serde_json::from_value(item["plan"].clone()).unwrap();
        let name = item["name"].as_str().unwrap();
        if !plan.is_sound() {
            println!("{name}: unsound");
            continue;
        }
        if args[1] == "dump" {
            for source in super::source::sources(&plan, super::source::Target{is_gpu:true,nvidia:Some(90)}) {
                std::fs::write(
                    format!("{}/{index}-{:?}.cl", args[2], source.unit),
                    format!("// {}\n{}", source.options, source.text),
                )
                .unwrap();
            }
            continue;
        }
        if args[1] == "build" {
            if index % args[3].parse::<usize>().unwrap() == args[2].parse::<usize>().unwrap() {
                if let Ok(k) = builder.kernels(&super::choice::Variant { plan: plan.clone(), vendor: true }) {
                    let mut info = String::new();
                    for log in &k.logs[1..3] {
                        let before = |word: &str| {
                            log.split(word)
                                .next()
                                .unwrap()
                                .split_whitespace()
                                .last()
                                .unwrap_or("?")
                                .to_owned()
                        };
                        info += &format!(" r{}/s{}", before(" registers"), before(" bytes spill stores"));
                    }
                    std::fs::write(format!("/tmp/lab-cache/{index}.info"), info).ok();
                }
            }
            continue;
        }
        let began = Instant::now();
        let result = (|| -> crate::engine::Result<String> {
            let exponent = Exponent::new(item["E"].as_u64().unwrap()).unwrap();
            let iters = item["iters"].as_u64().unwrap_or(600);
            let make = |timed| -> crate::engine::Result<Pipeline> {
                let options = super::Options { time_kernels: timed, ..Default::default() };
                Pipeline::new(
                    context.clone(),
                    &device,
                    builder.kernels(&super::choice::Variant { plan: plan.clone(), vendor: true })?,
                    plan.clone(),
                    exponent,
                    &options,
                    Arc::new(|_| {}),
                )
            };
            let mut engine = make(false)?;
            let good = if item["check"] == false { false } else { super::probe::known_answer(&mut engine)? };
            if iters == 0 {
                return Ok(format!("{good:?}"));
            }
            let start = super::probe::dense(exponent);
            let x = engine.load(&start)?;
            engine.square(x, Step::Plain, iters / 3)?;
            engine.finish()?;
            let t = Instant::now();
            engine.square(x, Step::Plain, 60)?;
            let host = t.elapsed().as_secs_f64() * 1e6 / 60.0;
            engine.finish()?;
            let t = Instant::now();
            engine.square(x, Step::Plain, iters)?;
            engine.finish()?;
            let us = t.elapsed().as_secs_f64() * 1e6 / iters as f64;
            let roundoff = engine.take_roundoff()?.unwrap();
            drop(engine);
            let mut engine = make(true)?;
            let x = engine.load(&start)?;
            engine.square(x, Step::Plain, 20)?;
            engine.finish()?;
            engine.take_times();
            engine.square(x, Step::Plain, iters / 6)?;
            engine.finish()?;
            let times: Vec<String> = engine
                .take_times()
                .iter()
                .map(|l| l.split(", ").nth(1).unwrap().split(' ').next().unwrap().to_owned())
                .collect();
            Ok(format!(
                "{us:.1} h{host:.1} [{}] {} e{roundoff:.3}",
                times.join(" "),
                if good { "ok" } else { "--" }
            ))
        })();
        let info = std::fs::read_to_string(format!("/tmp/lab-cache/{index}.info")).unwrap_or_default();
        println!(
            "{name}: {}{info} {:.1}s",
            result.unwrap_or_else(|e| e.to_string().chars().take(900).collect()),
            began.elapsed().as_secs_f64()
        );
    }
}
