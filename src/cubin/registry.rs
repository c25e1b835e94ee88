//! Cubins by key: compiled once, looked up without a lock.

use std::sync::Arc;

use super::compiler::{Compiler, Stats};
use super::image_bytes::ImageBytes;
use super::{Cubin, Settings, wire};
use crate::cuda::Source;
use crate::error::{Error, Result, ensure_room};
use crate::sync::{Enrolled, Key, OnceMap, Record, Roster};
use crate::text::Hex;

static REGISTRIES: Roster<State> = Roster::new();

pub struct Registry(Enrolled<State>);

pub struct State {
    cubins: OnceMap<Arc<Cubin>>,
    settings: Settings,
    compiler: Compiler,
}

fn about(key: &[u8]) -> impl Fn(Error) -> Error {
    move |error| error.about(format_args!("cubin {:.64}", Hex(key)))
}

/// More bytes than an entry's record, cubin and share of the tables take. Its image is not counted.
fn entry_cost(key: &[u8]) -> usize {
    640 + key.len()
}

impl Registry {
    pub fn new(settings: Settings) -> Self {
        let state = State { cubins: OnceMap::new(), settings, compiler: Compiler::new() };
        Self(REGISTRIES.enrol(state))
    }

    /// Of entries with equal keys, the first wins.
    pub fn deserialize(blob: &[u8], settings: Settings) -> Result<Self> {
        let entries = wire::parse(blob)?;
        let registry = Self::new(settings);
        let mut images = Vec::new();
        images.try_reserve_exact(entries.len())?;
        images.extend(entries.iter().map(|entry| entry.image));
        let images = ImageBytes::copy_all(&images)?;
        ensure_room(entries.iter().map(|entry| entry_cost(entry.key)).sum())?;
        registry.cubins.lock().reserve(entries.len())?;
        for (entry, image) in entries.into_iter().zip(images) {
            let add = || {
                let record = registry.record(&registry.settings.keys.normalize(entry.key)?)?;
                let cubin = Cubin::from_bytes(image, registry.settings.symbols.clone());
                registry.cubins.lock().fill(record, cubin);
                Ok(())
            };
            add().map_err(|error: Error| error.about(format_args!("registry blob: {}", entry.place)))?;
        }
        Ok(registry)
    }

    pub fn try_clone(&self) -> Result<Self> {
        let clone = Self::new(self.settings.clone());
        ensure_room(self.weigh(entry_cost))?;
        let copies = self.collect(Cubin::duplicate);
        let mut entries = clone.cubins.lock();
        entries.reserve(copies.len())?;
        for (record, copy) in &copies {
            let record = entries.add(record.key())?;
            entries.fill(record, copy.clone());
        }
        drop(entries);
        Ok(clone)
    }

    /// Looks at every live registry, under a lock.
    pub fn survey<R>(look: impl FnMut(&State) -> R) -> Vec<R> {
        REGISTRIES.survey(look)
    }
}

impl std::ops::Deref for Registry {
    type Target = State;

    #[inline]
    fn deref(&self) -> &State {
        &self.0
    }
}

impl State {
    fn find(&self, key: &[u8]) -> Option<&Record> {
        let keys = &self.settings.keys;
        self.cubins.find(keys.key(key), |a, b| keys.equal(a, b))
    }

    fn record(&self, key: &[u8]) -> Result<&Record> {
        let keys = &self.settings.keys;
        self.cubins.record(keys.key(key), |a, b| keys.equal(a, b))
    }

    /// The address of the key's cubin, or 0. Takes no lock.
    pub fn address_of(&self, key: &[u8]) -> usize {
        self.cubins.peek(0, key).or_else(|| self.find(key)).map_or(0, Record::word)
    }

    /// A shortcut to [`Self::address_of`] that needs no loop and no call, for the sizes that TensorRT-LLM's
    /// key has had. Each branch is compiled for its own size.
    #[inline(always)]
    pub fn peek(&self, key: &[u8]) -> Option<usize> {
        match key.len() {
            40 => self.cubins.peek(0, &key[..40]),
            48 => self.cubins.peek(0, &key[..48]),
            36 => self.cubins.peek(0, &key[..36]),
            _ => None,
        }
        .map(Record::word)
    }

    pub fn get(&self, key: &[u8]) -> Option<Arc<Cubin>> {
        let record = self.find(key)?;
        self.cubins.lock().get(record).cloned()
    }

    /// Stores a copy of `cubin` unless the key has one.
    pub fn insert(&self, key: &[u8], cubin: &Cubin) -> Result<()> {
        let record = self.record(key).map_err(about(key))?;
        self.cubins.lock().fill(record, cubin.duplicate_with(&self.settings.symbols));
        Ok(())
    }

    /// Compiles the key's cubin unless it has one. If compiling or loading fails, nothing is added.
    pub fn insert_compiled(
        &self,
        key: &[u8],
        compile: impl FnOnce() -> Result<Arc<Cubin>>,
        initialize: bool,
    ) -> Result<()> {
        self.insert_made(key, |key| self.compiler.run_host(&self.settings, key, compile), initialize)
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
        self.insert_made(key, |_| self.compiler.run_nvrtc(&self.settings, source, log), initialize)
    }

    fn insert_made(
        &self,
        key: &[u8],
        make: impl FnOnce(Key<'_>) -> Result<Arc<Cubin>>,
        initialize: bool,
    ) -> Result<()> {
        let load =
            |cubin: Arc<Cubin>| if initialize { cubin.initialize().map(|()| cubin) } else { Ok(cubin) };
        let cubin = self.record(key).and_then(|record| {
            let create = || load(make(record.key())?.duplicate_with(&self.settings.symbols));
            self.cubins.get_or_create(record, create)
        });
        cubin.and_then(load).map(drop).map_err(about(key))
    }

    /// Adds the entries of `other` whose keys are new here, all or none.
    pub fn merge(&self, other: &Self, initialize: bool) -> Result<()> {
        ensure_room(other.weigh(entry_cost))?;
        let mut arrivals = other.collect(|cubin| cubin.duplicate_with(&self.settings.symbols));
        self.cubins.lock().reserve(arrivals.len())?;
        for (record, cubin) in &mut arrivals {
            let key = record.key().bytes;
            *record = self.record(key).map_err(about(key))?;
            if initialize {
                let present = self.cubins.lock().get(record).cloned();
                if let Some(present) = present {
                    *cubin = present;
                }
                cubin.initialize().map_err(about(key))?;
            }
        }
        let mut entries = self.cubins.lock();
        let kept: Vec<_> =
            arrivals.iter().map(|(record, cubin)| entries.fill(record, cubin.clone()).clone()).collect();
        // Before `arrivals`, since dropping one that came too late may unload its library.
        drop(entries);
        // Another thread may have filled a key meanwhile, with a cubin that it did not load.
        std::iter::zip(&arrivals, kept)
            .filter(|_| initialize)
            .try_for_each(|((record, _), cubin)| cubin.initialize().map_err(about(record.key().bytes)))
    }

    pub fn clear(&self) {
        let removed = self.cubins.lock().take_all();
        drop(removed); // after the lock, since this unloads libraries
    }

    /// The sum of `weight` over the keys. Allocates nothing.
    pub fn weigh(&self, weight: impl Fn(&[u8]) -> usize) -> usize {
        self.cubins.lock().iter().map(|(record, _)| weight(record.key().bytes)).sum()
    }

    /// One view of every entry at one moment.
    fn collect<T>(&self, view: impl Fn(&Cubin) -> T) -> Vec<(&Record, T)> {
        self.cubins.lock().iter().map(|(record, cubin)| (record, view(cubin))).collect()
    }

    /// The entries at one moment, oldest key first.
    pub fn entries(&self) -> Vec<(&[u8], Arc<Cubin>)> {
        self.cubins.lock().iter().map(|(record, cubin)| (record.key().bytes, cubin.clone())).collect()
    }

    /// Each key with the size of its image and whether that is loaded. Keeps no cubin alive.
    pub fn summary(&self) -> Vec<(&[u8], usize, bool)> {
        let entries = self.collect(|cubin| (cubin.image().len(), cubin.loaded().is_some()));
        entries.into_iter().map(|(record, (size, loaded))| (record.key().bytes, size, loaded)).collect()
    }

    pub fn stats(&self) -> Stats {
        self.compiler.stats()
    }

    pub fn serialized_size(&self) -> usize {
        wire::size(self.cubins.lock().iter().map(|(record, cubin)| (record.key().bytes, cubin.image())))
    }

    /// Writes the entries of one moment into what `open` makes for their size.
    pub fn serialize<W>(
        &self,
        open: impl FnOnce(usize) -> Result<W>,
        append: impl Fn(&mut W, &[u8]),
    ) -> Result<W> {
        let entries = self.entries();
        let mut entries: Vec<_> = entries.iter().map(|(key, cubin)| (*key, cubin.image())).collect();
        let mut out = open(wire::size(entries.iter().copied()))?;
        wire::write(&mut entries, |bytes| append(&mut out, bytes))?;
        Ok(out)
    }
}
