//! Where a registry's new cubins come from: the disk cache if it has them, or else a compiler.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::options::RegistryOptions;
use crate::cache::{CacheKey, CacheLookup, EntryFile};
use crate::compile::{self, NvrtcFile, Source};
use crate::error::{Error, Result, ensure, error};
use crate::image::Image;
use crate::kernel::{Cubin, is_image_fault};
use crate::log;
use crate::sync::{KeyLock, Mutex};

thread_local! {
    /// How many sources this thread has asked the built-in compiler for.
    static SOURCES_ASKED: Cell<u64> = const { Cell::new(0) };
}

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
    pub fn stats(&self) -> Result<Stats> {
        Ok(*self.stats.read()?)
    }

    /// With the host's compile function, of whose inputs devreg knows only the key.
    /// With `initialize`, a cached image that fails to load is compiled anew.
    pub fn run_host(
        &self,
        options: &RegistryOptions,
        key: &[u8],
        compile: impl FnOnce() -> Result<Arc<Cubin>>,
        initialize: bool,
    ) -> Result<Arc<Cubin>> {
        let compile = || {
            let _alone = options.serial_compiles.then(|| self.gate.lock()).transpose()?;
            self.counted(compile)
        };
        let mut lookup = match open_cache(options, |tag| host_key(options, tag, key)) {
            Ok(Some(lookup)) => lookup,
            Ok(None) => return compile(),
            Err(fault) => {
                let before = SOURCES_ASKED.get();
                let cubin = compile();
                // A function that goes through the built-in compiler is cached there, and needs no tag.
                if SOURCES_ASKED.get() == before {
                    self.report(false, vec![fault]);
                }
                return cubin;
            }
        };
        let found = lookup.find(|image, file| accept(options, image, file, initialize), || None);
        let is_hit = found.is_some();
        let cubin = found.unwrap_or_else(|| compile().map(|cubin| store(&mut lookup, cubin, None)));
        self.report(is_hit, lookup.finish());
        cubin
    }

    /// With NVRTC, whose compiles may overlap and so need no gate.
    pub fn run_nvrtc(
        &self,
        options: &RegistryOptions,
        source: &Source<'_>,
        log: &mut Vec<u8>,
        initialize: bool,
    ) -> Result<Arc<Cubin>> {
        let source = &source.with_kernel(options.symbols.as_ref().map_or(c"", |symbols| &symbols.kernel));
        let nvrtc = &NvrtcFile::find(source.arch)?;
        SOURCES_ASKED.set(SOURCES_ASKED.get() + 1);
        let mut compile = |for_cache| {
            self.counted(|| {
                let compiled = compile::compile(nvrtc, source, for_cache, log)?;
                Ok((Cubin::new(&compiled.cubin, None)?, compiled.manifest))
            })
        };
        let mut lookup = match open_cache(options, |_| compile::source_key(nvrtc, source)) {
            Ok(Some(lookup)) => lookup,
            unused => {
                if let Err(fault) = unused {
                    self.report(false, vec![fault]);
                }
                return compile(false).map(|(cubin, _)| cubin);
            }
        };
        let found = lookup.find(
            |image, file| accept(options, image, file, initialize),
            || compile::former_key(nvrtc, source),
        );
        let is_hit = found.is_some();
        let cubin = found.unwrap_or_else(|| {
            let (cubin, manifest) = compile(true)?;
            Ok(match lookup.note(manifest.map_err(|fault| fault.about("this kernel is not stored"))) {
                Some(manifest) => store(&mut lookup, cubin, Some(&manifest)),
                None => cubin,
            })
        });
        self.report(is_hit, lookup.finish());
        cubin
    }

    fn counted<T>(&self, compile: impl FnOnce() -> Result<T>) -> Result<T> {
        let start = Instant::now();
        let compiled = compile();
        let mut stats = self.stats.lock()?;
        stats.compiles += 1;
        stats.failed_compiles += u64::from(compiled.is_err());
        stats.compile_time += start.elapsed();
        compiled
    }

    fn report(&self, is_hit: bool, faults: Vec<Error>) {
        let Ok(mut stats) = self.stats.lock() else { return };
        stats.cache_hits += u64::from(is_hit);
        stats.cache_misses += u64::from(!is_hit);
        stats.cache_faults += faults.len() as u64;
        drop(stats);
        faults.into_iter().for_each(|fault| log::warn(fault.about("kernel cache")));
    }
}

/// `None` if the cache is off. `cache_key` is given the tag.
fn open_cache<'a>(
    options: &RegistryOptions,
    cache_key: impl FnOnce(Option<Vec<u8>>) -> Result<CacheKey<'a>>,
) -> Result<Option<CacheLookup<'a>>> {
    let cache = options.cache.clone().unwrap_or_default();
    let open = |folder| CacheLookup::new(folder, &cache, cache_key(cache.tag())?);
    let lookup = cache.folder().and_then(|folder| folder.map(open).transpose());
    lookup.map_err(|fault| fault.about("not used for this kernel"))
}

fn host_key<'a>(options: &'a RegistryOptions, tag: Option<Vec<u8>>, key: &'a [u8]) -> Result<CacheKey<'a>> {
    let tag = tag.ok_or_else(|| {
        error!(
            Unavailable,
            "DEVREG_CACHE_TAG is not set; set it to a name for this build and this model, \
             since the host's keys may not tell them apart"
        )
    })?;
    let kernel = options.symbols.clone().unwrap_or_default().kernel.clone();
    let Some(keys) = &options.key_type else { return Ok(CacheKey::of_bytes(tag, &kernel, key)) };
    let name = keys.name().ok_or_else(|| error!(Unavailable, "the registry's key type has no name"))?;
    let same_key = |stored: &[u8]| keys.normalize(stored).is_ok_and(|stored| keys.equal(&stored, key));
    Ok(CacheKey::of_host_key(tag, &kernel, name, keys.hash(key), key, same_key))
}

/// Bytes of a kind that devreg does not know are the host's business.
fn check_whole(image: &[u8]) -> Result<()> {
    ensure!(!image.is_empty(), BadData, "the image is empty");
    if Image::is_known_kind(image) { Image::parse(image).map(drop) } else { Ok(()) }
}

/// The host may load a cubin long after it was cached, and the entry must go then too if that fails.
fn tied_to(file: EntryFile, cubin: &Cubin) -> Arc<Cubin> {
    cubin.on_image_fault(Arc::new(move || file.discard()))
}

/// Refuses a bad image. The inner error is one that another image would meet too, such as a missing driver.
fn accept(
    options: &RegistryOptions,
    image: &[u8],
    file: EntryFile,
    initialize: bool,
) -> Result<Result<Arc<Cubin>>> {
    check_whole(image).inspect_err(|_| file.discard())?;
    let cubin = tied_to(file, &*Cubin::new(image, options.symbols.clone())?);
    match if initialize { cubin.initialize() } else { Ok(()) } {
        Err(error) if is_image_fault(&error) => Err(error),
        loaded => Ok(loaded.map(|()| cubin)),
    }
}

fn store(lookup: &mut CacheLookup<'_>, cubin: Arc<Cubin>, manifest: Option<&[u8]>) -> Arc<Cubin> {
    let whole = check_whole(cubin.image()).map_err(|fault| fault.about("the compiled image is not stored"));
    match lookup.note(whole).and_then(|()| lookup.store(cubin.image(), manifest)) {
        Some(file) => tied_to(file, &cubin),
        None => cubin,
    }
}
