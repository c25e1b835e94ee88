//! Allocators: the built-in ones, and one for each set of callbacks that the host registers.
//!
//! A call goes through the allocator that its caller holds, so a shared object runs only its own callbacks.
//! Another allocator stands in only after that one has been destroyed.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use once_cell::race::OnceBox;

use super::heap::{Callbacks, Heap};
use super::ledger::Ledger;
use crate::cuda::Driver;
use crate::error::Result;
use crate::sync::{Mutex, Revocable};

/// Those that have not been destroyed, oldest first.
static ALLOCATORS: Mutex<Vec<Arc<Allocator>>> = Mutex::new(Vec::new());

/// The allocators that have one name. Each can free what the others allocated.
pub struct Family {
    pub name: Vec<u8>,
    pub ledger: Arc<Ledger>,
    /// How many members can still allocate. Once that is 0, no allocator joins the family again.
    members: AtomicUsize,
}

impl Family {
    pub fn all() -> Vec<Arc<Self>> {
        let mut families: Vec<Arc<Self>> = Vec::new();
        for Allocator { family, .. } in ALLOCATORS.read_or_reset(Vec::new).iter().map(Arc::as_ref) {
            if !families.iter().any(|listed| Arc::ptr_eq(listed, family)) {
                families.push(family.clone());
            }
        }
        families
    }

    fn join(&self) -> bool {
        self.members.fetch_update(Ordering::AcqRel, Ordering::Acquire, |n| (n != 0).then_some(n + 1)).is_ok()
    }

    /// True for the last member to leave.
    pub(super) fn leave(&self) -> bool {
        self.members.fetch_sub(1, Ordering::AcqRel) == 1
    }
}

pub struct Allocator {
    pub family: Arc<Family>,
    kind: Kind,
}

enum Kind {
    BuiltIn(Heap<'static>),
    Callbacks(Functions),
}

/// The same callbacks twice, because destroying an allocator ends its allocations before its frees.
pub(super) struct Functions {
    pub allocating: Revocable<Arc<dyn Callbacks>>,
    pub freeing: Revocable<Arc<dyn Callbacks>>,
}

impl Allocator {
    pub fn host() -> &'static Arc<Self> {
        static HOST: OnceBox<Arc<Allocator>> = OnceBox::new();
        HOST.get_or_init(|| Box::new(Self::register(b"host", Kind::BuiltIn(Heap::Host))))
    }

    pub fn cuda() -> &'static Arc<Self> {
        static CUDA: OnceBox<Arc<Allocator>> = OnceBox::new();
        CUDA.get_or_init(|| Box::new(Self::register(b"cuda", Kind::BuiltIn(Heap::Cuda))))
    }

    pub fn cuda_packed() -> &'static Arc<Self> {
        static PACKED: OnceBox<Arc<Allocator>> = OnceBox::new();
        PACKED.get_or_init(|| Box::new(Self::register(b"cuda-packed", Kind::BuiltIn(Heap::Packed))))
    }

    /// An allocator with an empty name is a family of its own.
    pub fn new(name: &[u8], callbacks: Arc<dyn Callbacks>) -> Arc<Self> {
        let allocating = Revocable::new(callbacks.clone());
        Self::register(name, Kind::Callbacks(Functions { allocating, freeing: Revocable::new(callbacks) }))
    }

    fn register(name: &[u8], kind: Kind) -> Arc<Self> {
        let mut allocators = ALLOCATORS.lock_or_reset(Vec::new);
        let is_namesake = |other: &&Arc<Self>| {
            !name.is_empty()
                && other.family.name == name
                && other.functions().is_some() == matches!(kind, Kind::Callbacks(_))
        };
        let family = match allocators.iter().filter(is_namesake).find(|other| other.family.join()) {
            Some(namesake) => namesake.family.clone(),
            None => Arc::new(Family { name: name.into(), ledger: Arc::default(), members: 1.into() }),
        };
        let allocator = Arc::new(Self { family, kind });
        allocators.push(allocator.clone());
        allocator
    }

    pub(super) fn unregister(&self) {
        ALLOCATORS.lock_or_reset(Vec::new).retain(|other| !std::ptr::eq(&**other, self));
    }

    pub fn is_built_in(&self) -> bool {
        self.functions().is_none()
    }

    pub(super) fn is_packed(&self) -> bool {
        matches!(self.kind, Kind::BuiltIn(Heap::Packed))
    }

    pub(super) fn functions(&self) -> Option<&Functions> {
        if let Kind::Callbacks(functions) = &self.kind { Some(functions) } else { None }
    }

    pub(super) fn is_related_to(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.family, &other.family)
    }

    /// Call this before locking a key. Opening the driver takes the dynamic loader's lock, and a thread that
    /// holds that lock, to run a plugin's constructor, may be waiting for the key.
    pub(super) fn open_driver(&self) -> Result<Option<&'static Driver>> {
        matches!(self.kind, Kind::BuiltIn(Heap::Cuda | Heap::Packed)).then(Driver::get).transpose()
    }

    /// Destroying the allocator waits for `work`, so what `work` allocates and stores is not missed.
    pub(super) fn allocating<R>(&self, work: impl FnOnce(Result<Heap<'_>>) -> R) -> R {
        self.with_heap(|functions| &functions.allocating, work)
    }

    /// Destroying the allocator waits for `work`, so what `work` takes out of a manager can still be freed.
    pub(super) fn freeing<R>(&self, work: impl FnOnce(Result<Heap<'_>>) -> R) -> R {
        self.with_heap(|functions| &functions.freeing, work)
    }

    fn with_heap<R>(
        &self,
        purpose: fn(&Functions) -> &Revocable<Arc<dyn Callbacks>>,
        work: impl FnOnce(Result<Heap<'_>>) -> R,
    ) -> R {
        let refusal = match &self.kind {
            Kind::BuiltIn(heap) => return work(Ok(*heap)),
            Kind::Callbacks(own) => match purpose(own).borrow() {
                Ok(callbacks) => return work(Ok(Heap::Callbacks(&**callbacks))),
                Err(refusal) => refusal.about("the allocator"),
            },
        };
        let allocators = ALLOCATORS.read_or_reset(Vec::new).clone();
        let mut relatives = allocators.iter().filter(|other| other.is_related_to(self));
        let callbacks = relatives.find_map(|other| purpose(other.functions()?).borrow().ok());
        work(callbacks.as_ref().map(|callbacks| Heap::Callbacks(&***callbacks)).ok_or(refusal))
    }
}
