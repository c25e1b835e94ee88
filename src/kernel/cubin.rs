//! One kernel image, and the library that was loaded from it.

use std::ffi::CString;
use std::sync::{Arc, Weak};

use once_cell::sync::OnceCell;

use super::loaded::{Loaded, is_image_fault};
use super::shared_image::SharedImage;
use super::symbols::Symbols;
use crate::cuda::Driver;
use crate::error::{Result, error};
use crate::sync::{KeyLock, Published};

type FaultHook = Arc<dyn Fn() + Send + Sync>;

#[repr(C)]
pub struct Cubin {
    /// The cubin's own address. `devreg.h` promises that it comes first, so that C++ can treat a pointer to a
    /// cubin as a pointer to a handle.
    address: usize,
    /// Set only while `loading` is held and the driver has returned, so nobody ever blocks inside the cell.
    loaded: OnceCell<Arc<Loaded>>,
    image: Arc<SharedImage>,
    /// `None` means the default names, so that copying such a cubin touches no shared reference count.
    symbols: Option<Arc<Symbols>>,
    loading: KeyLock,
    on_image_fault: Option<FaultHook>,
}

impl Cubin {
    /// Copies `image`, which is not looked at before [`Self::initialize`].
    pub fn new(image: &[u8], symbols: Option<Arc<Symbols>>) -> Result<Arc<Self>> {
        Self::with_lowered_names(image, Vec::new(), symbols)
    }

    /// For an image that NVRTC compiled. `lowered` pairs each name, as the source spelled it, with its
    /// symbol. Lookups try those names first, in this cubin and in every copy of it.
    pub fn with_lowered_names(
        image: &[u8],
        lowered: Vec<(CString, CString)>,
        symbols: Option<Arc<Symbols>>,
    ) -> Result<Arc<Self>> {
        Ok(Self::assemble(SharedImage::copy(image, lowered)?, symbols, OnceCell::new(), None))
    }

    fn assemble(
        image: Arc<SharedImage>,
        symbols: Option<Arc<Symbols>>,
        loaded: OnceCell<Arc<Loaded>>,
        on_image_fault: Option<FaultHook>,
    ) -> Arc<Self> {
        Arc::new_cyclic(|this: &Weak<Self>| Self {
            address: this.as_ptr().expose_provenance(),
            loaded,
            image,
            symbols,
            loading: KeyLock::default(),
            on_image_fault,
        })
    }

    /// A cubin that shares the image, and the library if there is one by now.
    pub fn duplicate(&self) -> Arc<Self> {
        self.duplicate_with(&self.symbols)
    }

    pub(crate) fn duplicate_with(&self, symbols: &Option<Arc<Symbols>>) -> Arc<Self> {
        let loaded = if self.symbols == *symbols { self.loaded.clone() } else { OnceCell::new() };
        Self::assemble(self.image.clone(), symbols.clone(), loaded, self.on_image_fault.clone())
    }

    /// A duplicate that calls `hook`, under no lock, when the image makes [`Self::initialize`] fail.
    /// Duplicates of the result call it too.
    pub fn on_image_fault(&self, hook: FaultHook) -> Arc<Self> {
        Self::assemble(self.image.clone(), self.symbols.clone(), self.loaded.clone(), Some(hook))
    }

    pub fn image(&self) -> &[u8] {
        self.image.bytes()
    }

    pub fn lowered_names(&self) -> &[(CString, CString)] {
        &self.image.lowered_names
    }

    #[inline]
    pub fn loaded(&self) -> Option<&Loaded> {
        self.loaded.get().map(Arc::as_ref)
    }

    /// Loads the image unless that has been done. A failure leaves nothing behind.
    pub fn initialize(&self) -> Result<()> {
        self.load_once().inspect_err(|error| {
            if let Some(hook) = self.on_image_fault.as_ref().filter(|_| is_image_fault(error)) {
                hook();
            }
        })
    }

    fn load_once(&self) -> Result<()> {
        if self.loaded().is_none() {
            // Opening the driver takes the dynamic loader's lock. A thread that holds that lock, to run a
            // plugin's constructor, may be waiting for `loading`, so the driver is opened first. Without a driver
            // there is nothing to guard: the load only says what is wrong.
            let driver = Driver::get();
            let _loading = driver.is_ok().then(|| self.loading.lock()).transpose()?;
            if self.loaded().is_none() {
                let loaded = Loaded::load(driver, &self.image, &self.symbols.clone().unwrap_or_default())?;
                self.loaded.get_or_init(|| Arc::new(loaded));
            }
        }
        Ok(())
    }

    /// What [`Self::initialize`] loaded, or an error that says to call it.
    #[inline]
    pub fn initialized(&self) -> Result<&Loaded> {
        self.loaded().ok_or_else(|| error!(InvalidArgument, "the cubin must be initialized first"))
    }
}

impl Published for Arc<Cubin> {
    fn words(&self) -> [usize; 2] {
        [self.address, self.image().len()]
    }
}
