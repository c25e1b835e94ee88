//! `devreg doctor`. It reports what is missing, and still exits with status 0.

use std::fmt::Display;
use std::io::Write;

use devreg::cache::{Cache, Folder, Options};
use devreg::compile::{self, Nvrtc, Outputs, Source};
use devreg::cuda::Driver;
use devreg::error;
use devreg::error::{Quoted, quoted_path};
use devreg::os::settings;

use crate::failure::Result;
use crate::terminal::count;

const IMEX_CHANNELS: &str = "/dev/nvidia-caps-imex-channels";
const NO_GPUS: &str = "none, and so no multicast or fabric handles; compiling and the cache need none";

struct Report<W>(W);

impl<W: Write> Report<W> {
    fn line(&mut self, topic: &str, text: impl Display) -> Result {
        writeln!(self.0, "{topic:10} {text}")?;
        // Show each line at once, since the next step calls NVIDIA's code, which may hang on a faulty machine.
        Ok(self.0.flush()?)
    }

    fn advice(&mut self, text: impl Display) -> Result {
        self.line("", format_args!("-> {text}"))
    }
}

pub fn run(out: &mut impl Write) -> Result {
    let report = &mut Report(out);
    report.line("devreg", env!("CARGO_PKG_VERSION"))?;
    let cuda = driver(report)?;
    nvrtc(report, cuda)?;
    cache(report)
}

/// Reports the driver and its GPUs. Returns the newest CUDA that the driver supports.
fn driver(report: &mut Report<impl Write>) -> Result<Option<(i32, i32)>> {
    let driver = match Driver::open() {
        Ok(driver) => driver,
        Err(error) => {
            report.line("driver", "not found")?;
            report.advice(error)?;
            report.line("GPUs", NO_GPUS)?;
            return Ok(None);
        }
    };
    let version = driver.version().ok();
    let cuda = version.map_or("version unknown".into(), |(major, minor)| format!("CUDA {major}.{minor}"));
    report.line("driver", format_args!("{}, {cuda}", Quoted(&driver.path)))?;
    let describe_all = |driver: &Driver| -> error::Result<Vec<_>> {
        (0..driver.device_count()?).map(|ordinal| driver.describe(driver.device(ordinal)?)).collect()
    };
    let gpus = match Driver::get().and_then(describe_all) {
        Ok(gpus) => gpus,
        Err(error) => {
            report.line("GPUs", NO_GPUS)?;
            report.advice(error)?;
            return Ok(version);
        }
    };
    let answer = |supported| if supported { "yes" } else { "no" };
    for (ordinal, gpu) in gpus.iter().enumerate() {
        let (name, (major, minor)) = (Quoted(&gpu.name), gpu.compute_capability);
        let (multicast, fabric) = (answer(gpu.multicast), answer(gpu.fabric_handles));
        let text = format!("{name}, sm_{major}{minor}, multicast: {multicast}, fabric handles: {fabric}");
        report.line(&format!("GPU {ordinal}"), text)?;
    }
    if gpus.iter().any(|gpu| !gpu.multicast) {
        report.advice("multicast needs Hopper or newer GPUs on an NVSwitch, with Fabric Manager running")?;
    }
    let has_channel = std::fs::read_dir(IMEX_CHANNELS).is_ok_and(|mut channels| channels.next().is_some());
    if gpus.iter().any(|gpu| gpu.fabric_handles) && !has_channel {
        report.advice(format_args!(
            "to span machines, fabric handles need an IMEX channel, and {IMEX_CHANNELS} has none"
        ))?;
    }
    Ok(version)
}

fn nvrtc(report: &mut Report<impl Write>, cuda: Option<(i32, i32)>) -> Result {
    let (nvrtc, found) = match compile::search().and_then(|found| Ok((Nvrtc::open(&found[0].file)?, found))) {
        Ok(found) => found,
        Err(error) => {
            report.line("NVRTC", "not found; only compiling from source needs it")?;
            report.advice(error)?;
            return report.advice("it comes with the CUDA toolkit, and with `pip install nvidia-cuda-nvrtc`");
        }
    };
    let (major, minor) = nvrtc.version;
    report.line("NVRTC", format_args!("{}, version {major}.{minor}", quoted_path(found[0].file.path())))?;
    report.line("", found[0].place)?;
    for other in &found[1..] {
        let reason = other.objection.map_or("it comes later in the search".into(), |why| why.to_string());
        report.line("", format_args!("not {}: {reason}", quoted_path(other.file.path())))?;
    }
    match settings::COMPILE_IN_PROCESS.get() {
        Ok(Some(true)) => report.advice(
            "unset DEVREG_COMPILE_IN_PROCESS, which turns the cache off and lets NVRTC disturb the host",
        )?,
        Ok(_) => {}
        Err(error) => report.advice(error)?,
    }
    // NVRTC opens libnvrtc-builtins.so only when it compiles, so only a compile shows that the file is missing.
    let probe = Source { text: c"__global__ void probe() {}", arch: c"sm_90", ..Source::default() };
    let Outputs { result, log, .. } = nvrtc.compile(&probe.request()?)?;
    if result != 0 {
        let log = Quoted(log.split_last().map_or(&[], |(_nul, text)| text.trim_ascii()));
        report.advice(format_args!("it cannot compile: {log}; keep its libnvrtc-builtins.so beside it"))?;
    }
    if cuda.is_some_and(|(driver_major, _)| driver_major < major) {
        report.advice("the driver is too old for its cubins; update that, or set DEVREG_NVRTC_LIBRARY to an older NVRTC")?;
    }
    Ok(())
}

fn cache(report: &mut Report<impl Write>) -> Result {
    let options = Options::default();
    let Cache { folder, max_size, .. } = match options.open() {
        Ok(Some(cache)) => cache,
        Ok(None) => {
            report.line("cache", "off")?;
            return report
                .advice("set DEVREG_CACHE_DIR to a folder, to compile each kernel once per machine");
        }
        Err(error) => {
            report.line("cache", "unusable")?;
            return report.advice(error);
        }
    };
    match cache_usage(&folder, max_size) {
        Ok(usage) => report.line("cache", format_args!("{}, {usage}", quoted_path(folder.path())))?,
        Err(error) => {
            report.line("cache", format_args!("{}, unusable", quoted_path(folder.path())))?;
            report.advice(error)?;
        }
    }
    // The library creates the folder on first use. Until then, test the nearest parent that exists.
    let nearest = folder.path().ancestors().find(|path| path.exists()).unwrap_or(folder.path());
    if let Err(why) = tempfile::tempfile_in(nearest).and_then(|mut file| file.write_all(b"probe")) {
        report.advice(format_args!(
            "nothing can be stored, since {} cannot be written: {}",
            quoted_path(nearest),
            why.kind()
        ))?;
    }
    for layer in folder.layers() {
        let entries = layer.entries().map(|entries| count(entries.len(), "entry", "entries").to_string());
        let state = entries.unwrap_or_else(|error| format!("unusable: {error}"));
        report.line("read-only", format_args!("{}, {state}", quoted_path(layer.path())))?;
    }
    match options.tag() {
        Some(tag) => report.line("cache tag", Quoted(&tag)),
        None => {
            report.line("cache tag", "not set, so only what devreg compiles is cached")?;
            report.advice("for a host with a compiler of its own, set DEVREG_CACHE_TAG to a name for its build and model")
        }
    }
}

fn cache_usage(folder: &Folder, max_size: u64) -> error::Result<String> {
    let entries = folder.entries()?;
    let bytes: u64 = entries.iter().map(|entry| entry.size).sum();
    Ok(format!("{}, {bytes} of {max_size} bytes", count(entries.len(), "entry", "entries")))
}
