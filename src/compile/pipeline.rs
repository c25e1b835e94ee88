//! Gives a request's outputs from the cache, or else compiles it and stores them.

use std::borrow::Cow;
use std::io;
use std::time::{Duration, Instant};

use super::helper::{self, Compiled, Job};
use super::helper_limit::any_running;
use super::inputs::Inputs;
use super::nvrtc::Nvrtc;
use super::nvrtc_file::NvrtcFile;
use super::request::{Outputs, Request};
use super::wire::{decode, encode};
use super::working_directory;
use crate::cache::entry::CacheEntry;
use crate::cache::{Cache, CacheKey, Fields, Lookup, Miss, Options, Report};
use crate::error::{Error, Quoted, Result, ensure, error};
use crate::log;
use crate::os::own_library::Launcher;
use crate::os::settings;

/// Change this whenever `Job`, `Inputs` or `Outputs` change, so that older entries are no longer found.
const ENTRY_KIND: &str = "nvrtc outputs 2";
/// How long to wait for the host to close a descriptor, if no other helper is about to.
const DESCRIPTOR_WAIT: Duration = Duration::from_secs(30);
const DESCRIPTOR_RETRY: Duration = Duration::from_millis(20);

/// What one request took.
#[derive(Default)]
pub struct Activity {
    pub cache: Report,
    /// `None` if nothing was compiled.
    pub compile_time: Option<Duration>,
}

enum Runner {
    Helper(Result<&'static Launcher, &'static str>),
    /// NVRTC reads the host's variables as it is loaded, so what it makes here is never stored.
    Host(Box<Nvrtc>),
}

/// [`Self::prepare`] and [`Self::fall_back`] call the dynamic loader, so their caller must hold no lock that a
/// library's constructor could want. [`Self::run`] does not.
pub struct Pipeline {
    pub nvrtc: NvrtcFile,
    /// For callers that make a compile fail on purpose, as jitify does to learn which headers a source uses.
    pub stores_source_errors: bool,
    cache: Result<Option<Cache>>,
    runner: Runner,
    /// Why the latest run could not start a helper.
    no_helper: Option<io::Error>,
}

impl Pipeline {
    pub fn prepare(nvrtc: NvrtcFile, cache: &Options) -> Result<Self> {
        let runner = match settings::COMPILE_IN_PROCESS.get()? {
            Some(true) => Runner::Host(Box::new(Nvrtc::open(&nvrtc)?)),
            _ => Runner::Helper(Launcher::get()),
        };
        Ok(Self { nvrtc, stores_source_errors: false, cache: cache.open(), runner, no_helper: None })
    }

    /// If [`Self::run`] failed for want of a helper, loads NVRTC into the host and gives true: run it again.
    pub fn fall_back(&mut self) -> Result<bool> {
        let Some(why) = self.no_helper.take() else { return Ok(false) };
        log::warn(format_args!("NVRTC runs in this process, since no helper process can be started: {why}"));
        self.runner = Runner::Host(Box::new(Nvrtc::open(&self.nvrtc)?));
        Ok(true)
    }

    /// A source that NVRTC refuses is no error here; the outputs have its result and its log.
    pub fn run(&mut self, request: &Request, activity: &mut Activity) -> Result<Outputs> {
        let mut deadline = Instant::now() + DESCRIPTOR_WAIT;
        loop {
            let why = match self.attempt(request, activity)? {
                Ok(outputs) => return Ok(outputs),
                Err(why) => why,
            };
            let failure = error!(Unavailable, "cannot start NVRTC's helper process: {why}");
            match why.raw_os_error() {
                // Other helpers hold descriptors and processes that will soon be free.
                Some(libc::EMFILE | libc::ENFILE | libc::EAGAIN) if any_running() => {
                    deadline = Instant::now() + DESCRIPTOR_WAIT
                }
                Some(libc::EMFILE | libc::ENFILE) => {
                    ensure!(Instant::now() < deadline, Unavailable, "{failure}; raise ulimit -n")
                }
                _ => {
                    self.no_helper = Some(why);
                    return Err(failure);
                }
            }
            std::thread::sleep(DESCRIPTOR_RETRY);
        }
    }

    /// The inner error says why no helper could be started.
    fn attempt(&self, request: &Request, activity: &mut Activity) -> Result<io::Result<Outputs>> {
        *activity = Activity { cache: Report::new(&request.label()), compile_time: None };
        let launcher = match &self.runner {
            Runner::Helper(launcher) => *launcher,
            Runner::Host(nvrtc) => {
                if !matches!(self.cache, Ok(None)) {
                    activity
                        .cache
                        .miss(Miss::Uncacheable, "NVRTC runs in the host, whose variables it reads");
                }
                return timed(&mut activity.compile_time, || nvrtc.compile(request)).map(Ok);
            }
        };
        let job = Job {
            nvrtc: Cow::Borrowed(&self.nvrtc),
            request: Cow::Borrowed(request),
            working_directory: working_directory::for_request(request),
            pwd: working_directory::linked_pwd(request),
        };
        let mut lookup = match cache_key(&self.cache, &job) {
            Ok(found) => found.map(|(cache, key)| Lookup::new(cache, key, &mut activity.cache)),
            Err((kind, why)) => {
                activity.cache.refuse(kind, why.about("not used for this kernel"));
                None
            }
        };
        if let Some(outputs) = lookup.as_mut().and_then(|lookup| find(lookup, &job)) {
            return Ok(Ok(outputs));
        }
        let compiled = timed(&mut activity.compile_time, || match launcher {
            Ok(launcher) => helper::compile(launcher, &job),
            Err(why) => Ok(Err(io::Error::other(why))),
        })?;
        if let (Ok(compiled), Some(lookup)) = (&compiled, &mut lookup) {
            store(lookup, compiled, self.stores_source_errors);
        }
        Ok(compiled.map(|compiled| compiled.outputs))
    }
}

fn timed<T>(time: &mut Option<Duration>, compile: impl FnOnce() -> T) -> T {
    let (start, result) = (Instant::now(), compile());
    *time = Some(start.elapsed());
    result
}

/// `None` if the cache is off.
fn cache_key<'a>(
    cache: &'a Result<Option<Cache>>,
    job: &Job<'_>,
) -> Result<Option<(&'a Cache, CacheKey<'a>)>, (Miss, Error)> {
    let unusable = |why| (Miss::Unusable, why);
    let Some(cache) = cache.as_ref().map_err(|why| unusable(why.clone()))? else { return Ok(None) };
    job.request.check_repeatable().map_err(|why| (Miss::Uncacheable, why))?;
    let mut fields = Fields::new(ENTRY_KIND);
    fields.add(&job.nvrtc.fingerprint().map_err(unusable)?).add(job.working_directory.to_bytes());
    fields.add(&encode(&(&job.request, &job.pwd)).map_err(unusable)?);
    Ok(Some((cache, CacheKey::with_variants(&fields, job.request.label()))))
}

fn find(lookup: &mut Lookup<'_>, job: &Job<'_>) -> Option<Outputs> {
    let mut changed = None;
    let found = lookup.find(|entry: &CacheEntry<'_>| {
        let inputs: Inputs = decode(entry.key)?;
        let (fingerprint, builtins) = &inputs.builtins;
        changed = if job.nvrtc.fingerprint_of_sibling(builtins)? == *fingerprint {
            inputs.first_change(&job.request)
        } else {
            Some(Quoted(builtins.as_bytes()).to_string())
        };
        changed.is_none().then(|| Outputs::decode(entry.image)).transpose()
    });
    if let Some(input) = changed {
        lookup.report.miss(Miss::Changed, format_args!("{input} has changed since it was compiled"));
    }
    found.map(|(outputs, _)| outputs)
}

fn store(lookup: &mut Lookup<'_>, Compiled { outputs, inputs }: &Compiled, stores_source_errors: bool) {
    // Other failures may be passing ones, such as a lack of memory. A refused architecture is kept, so that
    // a warm start goes on to the next NVRTC without starting a helper.
    let is_lasting = outputs.refuses_architecture() || (stores_source_errors && outputs.is_source_error());
    if outputs.result != 0 && !is_lasting {
        return;
    }
    let inputs = inputs.as_ref().map_err(|why| error!(Unavailable, "{why}"));
    match inputs.and_then(|inputs| Ok((encode(inputs)?, encode(outputs)?))) {
        Ok((inputs, outputs)) => _ = lookup.store(&inputs, &outputs),
        Err(why) => lookup.report.refuse(Miss::Uncacheable, why.about("this kernel is not stored")),
    }
}
