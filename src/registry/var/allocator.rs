//! One library's access to a heap. Closing it ends every call into that library.

use std::sync::Arc;

use once_cell::race::OnceBox;

use super::heap::{Callbacks, Heap, HeapKind, Provider};
use super::{manager, pool};
use crate::error::Result;
use crate::sync::{Revocable, Work};

pub struct Allocator {
    pub heap: Arc<Heap>,
    /// `None` for the built-in allocators.
    pub(super) provider: Option<Provider>,
}

impl Allocator {
    pub fn host() -> &'static Self {
        static HOST: OnceBox<Allocator> = OnceBox::new();
        HOST.get_or_init(|| Self::built_in(b"host", HeapKind::Host))
    }

    pub fn cuda() -> &'static Self {
        static CUDA: OnceBox<Allocator> = OnceBox::new();
        CUDA.get_or_init(|| Self::built_in(b"cuda", HeapKind::Cuda))
    }

    fn built_in(name: &[u8], kind: HeapKind) -> Box<Self> {
        Box::new(Self { heap: Heap::built_in(name, kind), provider: None })
    }

    pub fn new(name: &[u8], callbacks: Box<dyn Callbacks>) -> Result<Self> {
        let heap = Heap::named(name);
        let provider = Arc::new(Revocable::new(callbacks));
        let membership = heap.membership.lock(Work::Restartable)?;
        heap.providers.lock().push(provider.clone());
        drop(membership);
        Ok(Self { heap, provider: Some(provider) })
    }

    pub fn is_built_in(&self) -> bool {
        self.provider.is_none()
    }

    /// If no other allocator can free the heap's memory later, frees it now.
    pub fn close(&self) -> Result<()> {
        let Some(provider) = &self.provider else { return Ok(()) };
        pool::drop_wrappers_of(provider);
        // This fails only inside a free that another `close` of the heap is running, which does the rest.
        let membership = self.heap.membership.lock(Work::Restartable);
        let mut freed = Ok(());
        if self.heap.providers.lock().len() == 1 {
            freed = manager::finalize_all_on(&self.heap).and(pool::remove_sessions_on(&self.heap));
        }
        self.heap.providers.lock().retain(|other| !Arc::ptr_eq(other, provider));
        drop(membership);
        provider.revoke().and(freed)
    }
}
