//! Cubins by key: compiled once, looked up without a lock.

use std::borrow::Cow;
use std::sync::Arc;

use super::blob;
use super::compiler::{Compiler, Make, Stats};
use super::key_type::MAX_KEY_SIZE;
use super::options::RegistryOptions;
use crate::compile::Source;
use crate::cuda::{Driver, unload_abandoned};
use crate::error::{Error, Hex, Result, ensure, ensure_room};
use crate::kernel::Cubin;
use crate::os::process::Uncancellable;
use crate::sync::{Equivalence, Found, Key, LiveSet, Membership, OnceMap, StoredKey, Totals};

static REGISTRIES: LiveSet<CubinTable> = LiveSet::new();

pub fn registries() -> Vec<Arc<CubinTable>> {
    REGISTRIES.snapshot()
}

/// Dropping it releases its cubins on this thread, even if a state dump still holds the table.
pub struct Registry {
    table: Arc<CubinTable>,
    _membership: Membership<CubinTable>,
}

pub struct CubinTable {
    /// A cubin is marked ready once a call of this registry has seen it initialized.
    cubins: OnceMap<Arc<Cubin>>,
    options: RegistryOptions,
    compiler: Compiler,
}

/// What a listing shows of an entry. It keeps no cubin alive.
pub struct CubinInfo {
    pub key: StoredKey,
    pub image_size: usize,
    pub initialized: bool,
}

fn about(key: &[u8]) -> impl Fn(Error) -> Error {
    move |error| error.about(format_args!("cubin {:.64}", Hex(key)))
}

fn check_size(key: &[u8]) -> Result<()> {
    let size = key.len();
    ensure!(size <= MAX_KEY_SIZE, InvalidArgument, "the key has {size} bytes; the limit is {MAX_KEY_SIZE}");
    Ok(())
}

impl Registry {
    pub fn new(options: RegistryOptions) -> Self {
        let table = Arc::new(CubinTable {
            cubins: OnceMap::with_limit(blob::MAX_ENTRIES),
            options,
            compiler: Compiler::default(),
        });
        Self { _membership: REGISTRIES.add(table.clone()), table }
    }

    /// Of entries with equal keys, the first wins.
    pub fn deserialize(blob: &[u8], options: RegistryOptions) -> Result<Self> {
        let entries = blob::parse(blob)?;
        let registry = Self::new(options);
        ensure_room(
            entries.iter().map(|entry| registry.estimate_bytes(entry.key) + entry.image.len()).sum(),
        )?;
        for entry in entries {
            let add = || {
                let key = match &registry.options.key_type {
                    Some(key_type) => Cow::Owned(key_type.normalize(entry.key)?),
                    None => Cow::Borrowed(entry.key),
                };
                registry.insert_new(&key, Cubin::new(entry.image, registry.options.symbols.clone())?)
            };
            add().map_err(|error| error.about(format_args!("registry blob: {}", entry.place)))?;
        }
        Ok(registry)
    }

    pub fn try_clone(&self) -> Result<Self> {
        let clone = Self::new(self.options.clone());
        clone.merge(self, false)?;
        Ok(clone)
    }
}

impl std::ops::Deref for Registry {
    type Target = CubinTable;

    #[inline]
    fn deref(&self) -> &CubinTable {
        &self.table
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        // This fails only in a child that was forked during a change, where the cubins are best left alone.
        let _ = self.clear();
    }
}

impl CubinTable {
    /// Calls `use_key` with `bytes` as a key of this registry's type.
    fn with_key<R>(&self, bytes: &[u8], use_key: impl FnOnce(Key<'_>) -> R) -> R {
        let Some(key_type) = &self.options.key_type else { return use_key(Key::exact(0, bytes)) };
        let matches = |stored: &[u8]| key_type.equal(stored, bytes);
        let equivalence = Some(Equivalence { hash: key_type.hash(bytes), matches: &matches });
        use_key(Key { scope: 0, bytes, equivalence })
    }

    /// Takes no lock. It compares bytes first, so most lookups never call the host's hash and equality.
    #[inline(always)]
    fn find(&self, key: &[u8]) -> Option<Found> {
        self.cubins.find_exact(0, key).or_else(|| self.find_equivalent(key))
    }

    #[cold]
    fn find_equivalent(&self, key: &[u8]) -> Option<Found> {
        self.options.key_type.as_ref().and_then(|_| self.with_key(key, |key| self.cubins.find(key)))
    }

    /// The address of the key's cubin, or 0. Takes no lock.
    #[inline(always)]
    pub fn address_of(&self, key: &[u8]) -> usize {
        self.find(key).map_or(0, |Found { words: [address, _], .. }| address)
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Arc<Cubin>>> {
        self.with_key(key, |key| self.cubins.get(key, |cubin, _| cubin.clone()))
    }

    /// Stores a copy of `cubin` unless the key has one.
    pub fn insert(&self, key: &[u8], cubin: &Cubin) -> Result<()> {
        self.insert_new(key, cubin.duplicate_with(&self.options.symbols)).map_err(about(key))
    }

    fn insert_new(&self, key: &[u8], cubin: Arc<Cubin>) -> Result<()> {
        check_size(key)?;
        self.with_key(key, |key| self.cubins.reserve(key))?.fill(cubin, |_| ())
    }

    /// Compiles the key's cubin unless it has one. If compiling or loading fails, nothing is added.
    /// Takes no lock if there is nothing to do.
    #[inline(always)]
    pub fn insert_compiled(
        &self,
        key: &[u8],
        compile: impl FnOnce() -> Result<Arc<Cubin>>,
        initialize: bool,
    ) -> Result<()> {
        if self.has(key, initialize) {
            return Ok(());
        }
        self.compiler.run_host(&self.options, key, compile, initialize, |make: Make<'_>| {
            self.insert_made(key, make, initialize)
        })
    }

    /// [`Self::insert_compiled`] with NVRTC, whose whole log goes to `log`.
    pub fn insert_source(
        &self,
        key: &[u8],
        source: &Source<'_>,
        initialize: bool,
        log: &mut Vec<u8>,
    ) -> Result<()> {
        source.check()?;
        if self.has(key, initialize) {
            return Ok(());
        }
        self.compiler
            .run_nvrtc(&self.options, source, log, |make: Make<'_>| self.insert_made(key, make, initialize))
    }

    #[inline(always)]
    fn has(&self, key: &[u8], initialized: bool) -> bool {
        self.find(key).is_some_and(|found| found.ready || !initialized)
    }

    #[cold]
    fn insert_made(
        &self,
        bytes: &[u8],
        make: impl FnOnce() -> Result<Arc<Cubin>>,
        initialize: bool,
    ) -> Result<()> {
        let _uncancellable = Uncancellable::begin();
        let load =
            |cubin: Arc<Cubin>| if initialize { cubin.initialize().map(|()| cubin) } else { Ok(cubin) };
        let insert = |key: Key<'_>| {
            if initialize {
                // Opening the driver takes the dynamic loader's lock, so it must come before the key's.
                Driver::get()?;
            }
            let create = || load(make()?.duplicate_with(&self.options.symbols));
            let cubin = load(self.cubins.get_or_create(key, create)?)?;
            if initialize {
                self.cubins.mark_ready(key, |current| Arc::ptr_eq(current, &cubin))?;
            }
            Ok(())
        };
        check_size(bytes).and_then(|()| self.with_key(bytes, insert)).map_err(about(bytes))
    }

    /// Adds the entries of `other` whose keys are new here, all or none.
    pub fn merge(&self, other: &Self, initialize: bool) -> Result<()> {
        ensure_room(other.cubins.sum(|key, _| self.estimate_bytes(key))?)?;
        self.cubins.match_capacity(&other.cubins)?;
        let (theirs, mut arrivals) = (other.entries()?, Vec::new());
        arrivals.try_reserve_exact(theirs.len())?;
        for (key, cubin) in &theirs {
            let reservation = self.with_key(key, |key| self.cubins.reserve(key)).map_err(about(key))?;
            let present = if initialize { reservation.value()? } else { None };
            let cubin = present.unwrap_or_else(|| cubin.duplicate_with(&self.options.symbols));
            if initialize {
                cubin.initialize().map_err(about(key))?;
            }
            arrivals.push((reservation, cubin));
        }
        let kept = self.cubins.fill_all(&arrivals)?;
        // Another thread may have given a key its own cubin meanwhile, without loading it.
        std::iter::zip(&theirs, kept)
            .filter(|_| initialize)
            .try_for_each(|((key, _), cubin)| cubin.initialize().map_err(about(key)))
    }

    /// Returns false if the key had no cubin.
    pub fn remove(&self, key: &[u8]) -> Result<bool> {
        Ok(self.with_key(key, |key| self.cubins.remove(key))?.is_some())
    }

    pub fn clear(&self) -> Result<()> {
        unload_abandoned();
        self.cubins.remove_all(false).map(drop)
    }

    /// An upper bound on the memory that a new entry takes, apart from its image.
    fn estimate_bytes(&self, key: &[u8]) -> usize {
        let records = 1 + usize::from(self.options.key_type.is_some());
        512 + key.len() + records * (256 + key.len().next_power_of_two())
    }

    /// The entries at one moment, oldest key first.
    pub fn entries(&self) -> Result<Vec<(StoredKey, Arc<Cubin>)>> {
        self.cubins.snapshot(|key, cubin, _| (key.clone(), cubin.clone()))
    }

    pub fn summary(&self) -> Result<Vec<CubinInfo>> {
        self.cubins.snapshot(|key, cubin, _| CubinInfo {
            key: key.clone(),
            image_size: cubin.image().len(),
            initialized: cubin.loaded().is_some(),
        })
    }

    /// The number of entries, and the size of their images.
    pub fn totals(&self) -> Result<Totals> {
        self.cubins.totals()
    }

    pub fn stats(&self) -> Result<Stats> {
        self.compiler.stats()
    }

    pub fn serialized_size(&self) -> Result<usize> {
        Ok(blob::size([]) + self.cubins.sum(|key, cubin| blob::entry_size(key, cubin.image()))?)
    }

    /// Takes a snapshot of the entries, asks `open` for a buffer of their blob's size, and appends the blob to it.
    pub fn serialize<W>(
        &self,
        open: impl FnOnce(usize) -> Result<W>,
        append: impl Fn(&mut W, &[u8]),
    ) -> Result<W> {
        let (entries, mut borrowed) = (self.entries()?, Vec::new());
        borrowed.try_reserve_exact(entries.len())?;
        borrowed.extend(entries.iter().map(|(key, cubin)| (&**key, cubin.image())));
        let mut out = open(blob::size(borrowed.iter().copied()))?;
        blob::write(&mut borrowed, |bytes| append(&mut out, bytes))?;
        Ok(out)
    }
}
