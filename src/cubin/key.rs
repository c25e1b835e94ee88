//! When two keys are the same. A host's key struct has padding, so its bytes alone cannot say.

use std::borrow::Cow;
use std::ffi::c_void;

use crate::error::{Result, ensure, error};
use crate::sync::{Key, scatter};

type Hash = unsafe extern "C" fn(*mut c_void, *const c_void, usize) -> usize;
type Equal = unsafe extern "C" fn(*mut c_void, *const c_void, usize, *const c_void, usize) -> bool;
type Normalize = unsafe extern "C" fn(*mut c_void, *const c_void, usize, *mut c_void, *mut usize) -> i32;

/// The host's functions, as `DevregKeyType` describes them.
#[derive(Clone, Copy)]
pub struct HostKeys {
    context: usize,
    hash: Hash,
    equal: Equal,
    normalize: Option<Normalize>,
}

#[derive(Clone, Copy, Default)]
pub enum KeyType {
    #[default]
    Bytes,
    Host(HostKeys),
}

#[allow(unsafe_code)]
impl HostKeys {
    /// # Safety
    /// The functions keep `DevregKeyType`'s contract for as long as any copy of the result is used.
    pub unsafe fn new(context: *mut c_void, hash: Hash, equal: Equal, normalize: Option<Normalize>) -> Self {
        Self { context: context.expose_provenance(), hash, equal, normalize }
    }

    fn context(&self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.context)
    }

    fn hash(&self, key: &[u8]) -> usize {
        // SAFETY: the promise made to `new`.
        unsafe { (self.hash)(self.context(), key.as_ptr().cast(), key.len()) }
    }

    fn equal(&self, a: &[u8], b: &[u8]) -> bool {
        // SAFETY: the promise made to `new`.
        unsafe { (self.equal)(self.context(), a.as_ptr().cast(), a.len(), b.as_ptr().cast(), b.len()) }
    }

    fn normalize(&self, normalize: Normalize, key: &[u8]) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        let mut size = key.len();
        // The first call may only report that it needs more room.
        for _ in 0..2 {
            out.try_reserve_exact(size - out.len())?;
            out.resize(size, 0);
            // SAFETY: the promise made to `new`; `out` has `size` bytes.
            let code = unsafe {
                normalize(self.context(), key.as_ptr().cast(), key.len(), out.as_mut_ptr().cast(), &mut size)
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

impl KeyType {
    pub(super) fn key<'a>(&self, bytes: &'a [u8]) -> Key<'a> {
        match self {
            Self::Host(host) => Key { hash: scatter(host.hash(bytes)), scope: 0, bytes },
            Self::Bytes => Key::exact(0, bytes),
        }
    }

    pub(super) fn equal(&self, a: &[u8], b: &[u8]) -> bool {
        match self {
            Self::Host(host) => host.equal(a, b),
            Self::Bytes => a == b,
        }
    }

    /// A key from a blob as the host would write it.
    pub(super) fn normalize<'a>(&self, key: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        match self {
            Self::Host(host @ HostKeys { normalize: Some(normalize), .. }) => {
                host.normalize(*normalize, key).map(Cow::Owned)
            }
            _ => Ok(Cow::Borrowed(key)),
        }
    }
}
