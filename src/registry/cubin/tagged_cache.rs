//! Caches what the host's own compile function makes. devreg sees none of its inputs but the key, so the user
//! names the rest with a tag.

use std::sync::Arc;

use super::options::RegistryOptions;
use crate::cache::entry::CacheEntry;
use crate::cache::{Cache, CacheKey, EntryFile, Lookup, Miss, Report};
use crate::error::{Result, ensure, quoted_path};
use crate::image::Image;
use crate::kernel::{Cubin, is_image_fault};

pub struct TaggedCache<'a> {
    options: &'a RegistryOptions,
    cache: Cache,
    tag: Vec<u8>,
}

impl<'a> TaggedCache<'a> {
    /// `None` if there is no tag, or if the cache is off or cannot be used.
    pub fn open(options: &'a RegistryOptions, report: &mut Report) -> Option<Self> {
        let settings = options.cache.clone().unwrap_or_default();
        let tag = settings.tag()?;
        let open = || -> Result<_> {
            let Some(cache) = settings.open()? else { return Ok(None) };
            let has_name = options.key_type.as_ref().is_none_or(|keys| keys.name().is_some());
            ensure!(has_name, Unavailable, "the registry's key type has no name");
            Ok(Some(cache))
        };
        *report = Report::new(&tag);
        let cache =
            open().map_err(|why| report.refuse(Miss::Unusable, why.about("not used for this kernel")));
        Some(Self { options, cache: cache.ok()??, tag })
    }

    /// With `initialize`, a cached image that fails to load is compiled anew.
    pub fn get(
        &self,
        key: &[u8],
        compile: impl FnOnce() -> Result<Arc<Cubin>>,
        initialize: bool,
        report: &mut Report,
    ) -> Result<Arc<Cubin>> {
        let (RegistryOptions { key_type, symbols, .. }, tag) = (self.options, self.tag.clone());
        let kernel = &symbols.clone().unwrap_or_default().kernel;
        let cache_key = match key_type {
            Some(keys) => {
                CacheKey::of_host_key(tag, kernel, keys.name().unwrap_or_default(), keys.hash(key), key)
            }
            None => CacheKey::of_bytes(tag, kernel, key),
        };
        let is_same_key = |stored: &[u8]| match key_type {
            Some(keys) => keys.normalize(stored).is_ok_and(|stored| keys.equal(&stored, key)),
            None => stored == key,
        };
        let mut lookup = Lookup::new(&self.cache, cache_key, report);
        let found = lookup.find(|entry: &CacheEntry<'_>| {
            is_same_key(entry.key).then(|| Cubin::new(entry.image, symbols.clone())).transpose()
        });
        if let Some((cubin, file)) = found {
            let whole = check_whole(cubin.image()).inspect_err(|_| file.discard());
            let cubin = discarded_on_fault(file.clone(), &cubin);
            match whole.and_then(|()| if initialize { cubin.initialize() } else { Ok(()) }) {
                Err(why) if is_image_fault(&why) => {
                    let why = why.about(format_args!("{} is unusable", quoted_path(&file.path)));
                    lookup.report.refuse(Miss::Unusable, why);
                }
                // Another image would fail in the same way, as for a missing driver.
                loaded => return loaded.map(|()| cubin),
            }
        }

        let cubin = compile()?;
        if !cubin.lowered_names().is_empty() {
            // The built-in compiler made it, and has cached it together with these names.
            lookup.report.miss(Miss::Uncacheable, "an entry under a tag has no room for its kernels' names");
            return Ok(cubin);
        }
        if let Err(why) = check_whole(cubin.image()) {
            lookup.report.refuse(Miss::Uncacheable, why.about("the compiled image is not stored"));
            return Ok(cubin);
        }
        Ok(lookup.store(key, cubin.image()).map_or(cubin.clone(), |file| discarded_on_fault(file, &cubin)))
    }
}

/// Accepts any bytes of a kind that devreg does not know.
fn check_whole(image: &[u8]) -> Result<()> {
    ensure!(!image.is_empty(), BadData, "the image is empty");
    if Image::is_known_kind(image) { Image::parse(image).map(drop) } else { Ok(()) }
}

/// The host may load a cubin long after it was cached. If that fails, the entry must go too.
fn discarded_on_fault(file: EntryFile, cubin: &Cubin) -> Arc<Cubin> {
    cubin.on_image_fault(Arc::new(move || file.discard()))
}
