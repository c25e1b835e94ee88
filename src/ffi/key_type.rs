//! A host's own notion of equal keys.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use super::arguments::{Growable, null, optional_text, pointer, read_struct};
use crate::error::{Result, ensure, error};
use crate::registry::cubin::KeyType;

/// Says when two keys are equal, for keys that cannot be compared as bytes, such as structs with padding.
///
/// The functions run on any thread, on several at once, until the registry and its clones are destroyed.
/// A key may be at any alignment. `hash` and `equal` must reach no cancellation point. A lookup calls them
/// only if no key has identical bytes, so zeroing a key's padding makes it quicker.
#[repr(C)]
pub struct DevregKeyType {
    pub struct_size: usize,
    pub context: *mut c_void,
    /// Required. Equal keys must have equal hashes. devreg mixes the bits, so a weak hash will do.
    pub hash:
        Option<unsafe extern "C" fn(context: *mut c_void, key: *const c_void, key_size: usize) -> usize>,
    /// Required.
    pub equal: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            a: *const c_void,
            a_size: usize,
            b: *const c_void,
            b_size: usize,
        ) -> bool,
    >,
    /// Optional. Checks a key from a blob before the other two see it, and returns non-zero to refuse it.
    /// Otherwise it sets `*out_size`, which starts as the capacity of `out`, to the size of the key as the
    /// host would write it, and writes that to `out` if it fits. If not, it is called again with more room.
    pub normalize: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            key: *const c_void,
            key_size: usize,
            out: *mut c_void,
            out_size: *mut usize,
        ) -> i32,
    >,
    /// Needed for the disk cache, where types with different names share nothing. For that, `hash` must also
    /// give a key the same value in every process.
    pub name: *const c_char,
}

// SAFETY: a size, then pointers.
unsafe impl Growable for DevregKeyType {}

impl DevregKeyType {
    /// # Safety
    /// The header's conventions.
    pub(super) unsafe fn read(key_type: *const Self) -> Result<Option<Arc<dyn KeyType>>> {
        if key_type.is_null() {
            return Ok(None);
        }
        // SAFETY: the caller's promise.
        let Self { context, hash, equal, normalize, name, .. } =
            unsafe { read_struct(key_type, "key_type") }?;
        Ok(Some(Arc::new(HostKeyType {
            context: context.expose_provenance(),
            hash: hash.ok_or_else(|| null("key_type->hash"))?,
            equal: equal.ok_or_else(|| null("key_type->equal"))?,
            normalize,
            // SAFETY: the caller's promise.
            name: unsafe { optional_text(name) }.map(|name| name.to_bytes().into()),
        })))
    }
}

struct HostKeyType {
    context: usize,
    hash: unsafe extern "C" fn(*mut c_void, *const c_void, usize) -> usize,
    equal: unsafe extern "C" fn(*mut c_void, *const c_void, usize, *const c_void, usize) -> bool,
    normalize:
        Option<unsafe extern "C" fn(*mut c_void, *const c_void, usize, *mut c_void, *mut usize) -> i32>,
    name: Option<Vec<u8>>,
}

impl KeyType for HostKeyType {
    fn name(&self) -> Option<&[u8]> {
        self.name.as_deref()
    }

    fn hash(&self, key: &[u8]) -> usize {
        // SAFETY: `DevregKeyType`'s contract.
        unsafe { (self.hash)(pointer(self.context), key.as_ptr().cast(), key.len()) }
    }

    fn equal(&self, a: &[u8], b: &[u8]) -> bool {
        // SAFETY: `DevregKeyType`'s contract.
        unsafe { (self.equal)(pointer(self.context), a.as_ptr().cast(), a.len(), b.as_ptr().cast(), b.len()) }
    }

    fn normalize(&self, key: &[u8]) -> Result<Vec<u8>> {
        let Some(normalize) = self.normalize else { return Ok(key.into()) };
        let (mut out, mut size) = (Vec::new(), key.len());
        // The first call may only report that it needs more room.
        for _ in 0..2 {
            out.try_reserve_exact(size - out.len())?;
            out.resize(size, 0);
            // SAFETY: `DevregKeyType`'s contract; `out` has `size` bytes.
            let code = unsafe {
                normalize(
                    pointer(self.context),
                    key.as_ptr().cast(),
                    key.len(),
                    out.as_mut_ptr().cast(),
                    &mut size,
                )
            };
            ensure!(code == 0, BadData, "its {}-byte key is not one of this registry's type", key.len());
            if size <= out.len() {
                out.truncate(size);
                return Ok(out);
            }
        }
        Err(error!(CallbackFailed, "the normalize function keeps asking for more room"))
    }
}
