//! Where a registry's new cubins come from: the disk cache if it has them, or else a compiler.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Cubin, KeyType, Settings};
use crate::cache::{Subject, Visit};
use crate::cuda::{Nvrtc, Source};
use crate::error::{Error, Result, ensure, error};
use crate::log;
use crate::sync::{Key, Turn};

#[derive(Clone, Copy, Default)]
pub struct Stats {
    pub compiles: u64,
    pub failed_compiles: u64,
    pub compile_time: Duration,
    pub cache_hits: u64,
    pub cache_misses: u64,
    pub cache_faults: u64,
}

pub struct Compiler {
    gate: Turn,
    stats: Mutex<Stats>,
}

impl Compiler {
    pub fn new() -> Self {
        Self { gate: Turn::new(), stats: Mutex::default() }
    }

    pub fn stats(&self) -> Stats {
        *self.stats.lock()
    }

    /// With the host's compile function, of whose inputs devreg knows only the key.
    pub fn run_host(
        &self,
        settings: &Settings,
        key: Key<'_>,
        compile: impl FnOnce() -> Result<Arc<Cubin>>,
    ) -> Result<Arc<Cubin>> {
        let keys = &settings.keys;
        let same_key =
            |stored: &[u8]| keys.normalize(stored).is_ok_and(|stored| keys.equal(&stored, key.bytes));
        let subject = |tag: Option<Vec<u8>>| {
            let tag = tag.ok_or_else(|| {
                error!(
                    Unavailable,
                    "DEVREG_CACHE_TAG is not set; set it to a name for this build and this model, \
                     since the host's keys may not tell them apart"
                )
            })?;
            let kernel = settings.symbols.clone().unwrap_or_default().kernel.clone();
            match (keys, &settings.key_type_name) {
                (KeyType::Bytes, _) => Ok(Subject::of_bytes(tag, &kernel, key.bytes)),
                (KeyType::Host(_), Some(name)) => {
                    Ok(Subject::of_host_key(tag, &kernel, name, key.hash, key.bytes, &same_key))
                }
                (KeyType::Host(_), None) => Err(error!(Unavailable, "the registry's key type has no name")),
            }
        };
        let compile = || {
            let _alone = settings.serial_compiles.then(|| self.gate.take()).transpose()?;
            self.counted(compile)
        };
        self.cached(settings, subject, compile, |_, image| {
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
        let compile = || {
            let nvrtc = Nvrtc::open()?;
            self.counted(|| Cubin::new(&nvrtc.compile(source, log)?, None))
        };
        self.cached(
            settings,
            |_| Subject::of_source(source),
            compile,
            |subject, _| {
                let unchanged = Subject::of_source(source)?.has_digest_of(subject);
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

    /// `subject` is given the tag. `check_storable` has the last word on a new image.
    fn cached<'a>(
        &self,
        settings: &Settings,
        subject: impl FnOnce(Option<Vec<u8>>) -> Result<Subject<'a>>,
        compile: impl FnOnce() -> Result<Arc<Cubin>>,
        check_storable: impl FnOnce(&Subject<'a>, &[u8]) -> Result<()>,
    ) -> Result<Arc<Cubin>> {
        let options = settings.cache.clone().unwrap_or_default();
        let Some(folder) = options.folder() else { return compile() };
        let mut visit = match subject(options.tag()).and_then(|subject| Visit::new(folder, &options, subject))
        {
            Ok(visit) => visit,
            Err(fault) => {
                self.report(false, vec![fault.about("not used for this kernel")]);
                return compile();
            }
        };
        let found = visit.find(|image| Cubin::new(image, None));
        let is_hit = found.is_some();
        let cubin = found.map_or_else(compile, Ok);
        if let (false, Ok(cubin)) = (is_hit, &cubin)
            && visit.note(check_storable(&visit.subject, cubin.image())).is_some()
        {
            visit.store(cubin.image());
        }
        self.report(is_hit, visit.finish());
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
