//! Makes a registry's new cubins, with NVRTC or with the host's own compiler, and counts what that took.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::options::RegistryOptions;
use super::tagged_cache::TaggedCache;
use crate::cache::CacheCounts;
use crate::compile::{Activity, Source, SourceJob};
use crate::error::Result;
use crate::kernel::Cubin;
use crate::os::process::Uncancellable;
use crate::sync::{KeyLock, Mutex};

#[derive(Clone, Copy, Default)]
pub struct Stats {
    pub compiles: u64,
    pub failed_compiles: u64,
    pub compile_time: Duration,
    pub cache: CacheCounts,
}

/// Makes a key's cubin. Each `insert` below takes the key's lock, and calls this unless the key has a cubin.
pub type Make<'a> = &'a mut dyn FnMut() -> Result<Arc<Cubin>>;

#[derive(Default)]
pub struct Compiler {
    gate: KeyLock,
    stats: Mutex<Stats>,
}

impl Compiler {
    pub fn stats(&self) -> Result<Stats> {
        Ok(*self.stats.read()?)
    }

    /// NVRTC's compiles may overlap, so they need no gate. All that calls the dynamic loader is done outside
    /// `insert`, since a library's constructor holds the loader's lock and may want the same key.
    pub fn run_nvrtc(
        &self,
        options: &RegistryOptions,
        source: &Source<'_>,
        log: &mut Vec<u8>,
        insert: impl Fn(Make<'_>) -> Result<()>,
    ) -> Result<()> {
        let _uncancellable = Uncancellable::begin();
        let source = source.with_kernel(options.symbols.as_ref().map_or(c"", |symbols| &symbols.kernel));
        let cache = options.cache.clone().unwrap_or_default();
        let (mut job, mut has_failed) = (SourceJob::prepare(&source, &cache)?, false);
        let inserted = loop {
            let inserted = insert(&mut || {
                let compiled = job.run();
                has_failed = compiled.is_err();
                compiled.and_then(|(image, names)| Cubin::with_lowered_names(&image, names, None))
            });
            match if inserted.is_err() { job.prepare_retry() } else { Ok(false) } {
                Ok(true) => {}
                unprepared => break unprepared.and(inserted),
            }
        };
        *log = job.log;
        self.count(job.activity, has_failed);
        inserted
    }

    /// With the host's compile function.
    #[cold]
    pub fn run_host(
        &self,
        options: &RegistryOptions,
        key: &[u8],
        compile: impl FnOnce() -> Result<Arc<Cubin>>,
        initialize: bool,
        insert: impl Fn(Make<'_>) -> Result<()>,
    ) -> Result<()> {
        let _uncancellable = Uncancellable::begin();
        let (mut compile, mut activity, mut has_failed) = (Some(compile), Activity::default(), false);
        let cache = TaggedCache::open(options, &mut activity.cache);
        let inserted = insert(&mut || {
            let mut compile = || {
                let _alone = options.serial_compiles.then(|| self.gate.lock()).transpose()?;
                let (start, compiled) = (Instant::now(), compile.take().expect("a key is made once")());
                (activity.compile_time, has_failed) = (Some(start.elapsed()), compiled.is_err());
                compiled
            };
            match &cache {
                Some(cache) => cache.get(key, compile, initialize, &mut activity.cache),
                None => compile(),
            }
        });
        self.count(activity, has_failed);
        inserted
    }

    fn count(&self, activity: Activity, has_failed: bool) {
        if let Ok(mut stats) = self.stats.lock() {
            if let Some(time) = activity.compile_time {
                stats.compiles += 1;
                stats.failed_compiles += u64::from(has_failed);
                stats.compile_time += time;
            }
            activity.cache.add_to(&mut stats.cache);
        }
        activity.cache.log();
    }
}
