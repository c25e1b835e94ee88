//! Where a registry's new cubins come from: the disk cache if it has them, or else a compiler.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Cubin, Settings};
use crate::cache::{CacheKey, CacheLookup};
use crate::error::{Error, Result, ensure, error};
use crate::jit::{Nvrtc, Source, source_key};
use crate::log;
use crate::sync::{KeyLock, Mutex, Work};

#[derive(Clone, Copy, Default)]
pub struct Stats {
    pub compiles: u64,
    pub failed_compiles: u64,
    pub compile_time: Duration,
    pub cache_hits: u64,
    pub cache_misses: u64,
    pub cache_faults: u64,
}

#[derive(Default)]
pub struct Compiler {
    gate: KeyLock,
    stats: Mutex<Stats>,
}

impl Compiler {
    pub fn stats(&self) -> Stats {
        *self.stats.lock()
    }

    /// With the host's compile function, of whose inputs devreg knows only the key.
    pub fn run_host(
        &self,
        settings: &Settings,
        key: &[u8],
        compile: impl FnOnce() -> Result<Arc<Cubin>>,
    ) -> Result<Arc<Cubin>> {
        let same_key = |stored: &[u8]| {
            let key_type = settings.key_type.as_ref();
            key_type.is_some_and(|keys| keys.normalize(stored).is_ok_and(|stored| keys.equal(&stored, key)))
        };
        let cache_key = |tag: Option<Vec<u8>>| {
            let tag = tag.ok_or_else(|| {
                error!(
                    Unavailable,
                    "DEVREG_CACHE_TAG is not set; set it to a name for this build and this model, \
                     since the host's keys may not tell them apart"
                )
            })?;
            let kernel = settings.symbols.clone().unwrap_or_default().kernel.clone();
            let Some(key_type) = &settings.key_type else { return Ok(CacheKey::of_bytes(tag, &kernel, key)) };
            let name =
                key_type.name().ok_or_else(|| error!(Unavailable, "the registry's key type has no name"))?;
            Ok(CacheKey::of_host_key(tag, &kernel, name, key_type.hash(key), key, &same_key))
        };
        let compile = || {
            let _alone = settings.serial_compiles.then(|| self.gate.lock(Work::HostCallback)).transpose()?;
            self.counted(compile)
        };
        self.cached(settings, cache_key, compile, |_, image| {
            ensure!(
                !image.is_empty(),
                BadData,
                "the compile function gave an empty image, which is not stored"
            );
            Ok(())
        })
    }

    /// With NVRTC, which is thread-safe and so needs no gate.
    pub fn run_nvrtc(
        &self,
        settings: &Settings,
        source: &Source<'_>,
        log: &mut Vec<u8>,
    ) -> Result<Arc<Cubin>> {
        let source = &source.with_kernel(settings.symbols.as_ref().map_or(c"", |symbols| &symbols.kernel));
        let compile = || {
            let nvrtc = Nvrtc::open()?;
            self.counted(|| Cubin::new(&nvrtc.compile(source, log)?, None))
        };
        self.cached(
            settings,
            |_| source_key(source),
            compile,
            |cache_key, _| {
                let unchanged = source_key(source)?.has_digest_of(cache_key);
                ensure!(
                    unchanged,
                    Conflict,
                    "a header or NVRTC changed during the compile, which is not stored"
                );
                Ok(())
            },
        )
    }

    fn counted(&self, compile: impl FnOnce() -> Result<Arc<Cubin>>) -> Result<Arc<Cubin>> {
        let start = Instant::now();
        let compiled = compile();
        let mut stats = self.stats.lock();
        stats.compiles += 1;
        stats.failed_compiles += u64::from(compiled.is_err());
        stats.compile_time += start.elapsed();
        compiled
    }

    /// `cache_key` is given the tag. `check_storable` has the last word on a new image.
    fn cached<'a>(
        &self,
        settings: &Settings,
        cache_key: impl FnOnce(Option<Vec<u8>>) -> Result<CacheKey<'a>>,
        compile: impl FnOnce() -> Result<Arc<Cubin>>,
        check_storable: impl FnOnce(&CacheKey<'a>, &[u8]) -> Result<()>,
    ) -> Result<Arc<Cubin>> {
        let options = settings.cache.clone().unwrap_or_default();
        let Some(folder) = options.folder() else { return compile() };
        let mut lookup = match cache_key(options.tag())
            .and_then(|cache_key| CacheLookup::new(folder, &options, cache_key))
        {
            Ok(lookup) => lookup,
            Err(fault) => {
                self.report(false, vec![fault.about("not used for this kernel")]);
                return compile();
            }
        };
        let found = lookup.find(|image| Cubin::new(image, None));
        let is_hit = found.is_some();
        let cubin = found.map_or_else(compile, Ok);
        if let (false, Ok(cubin)) = (is_hit, &cubin)
            && lookup.note(check_storable(&lookup.cache_key, cubin.image())).is_some()
        {
            lookup.store(cubin.image());
        }
        self.report(is_hit, lookup.finish());
        cubin
    }

    fn report(&self, is_hit: bool, faults: Vec<Error>) {
        let mut stats = self.stats.lock();
        stats.cache_hits += u64::from(is_hit);
        stats.cache_misses += u64::from(!is_hit);
        stats.cache_faults += faults.len() as u64;
        drop(stats);
        faults.into_iter().for_each(|fault| log::warn(fault.about("kernel cache")));
    }
}
