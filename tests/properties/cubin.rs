use std::collections::BTreeMap;
use std::sync::Arc;

use proptest::prelude::*;

use super::{for_sequences, kind, refusal};
use devreg::error::{Kind, Result};
use devreg::kernel::Cubin;
use devreg::registry::cubin::{KeyType, Registry, RegistryOptions, blob};

/// The first byte says which key it is. A host's key type takes the rest for padding.
#[derive(Clone, Copy, Debug)]
struct Key {
    id: u8,
    padding: u8,
}

impl Key {
    /// Keys of the same size, and of others.
    fn bytes(self) -> Vec<u8> {
        let mut bytes = vec![self.padding; [2, 36, 40, 48, 81][usize::from(self.id) % 5]];
        bytes[0] = self.id;
        bytes
    }
}

struct FirstByte;

impl KeyType for FirstByte {
    fn name(&self) -> Option<&[u8]> {
        None
    }

    /// Weak, so that different keys share a hash.
    fn hash(&self, key: &[u8]) -> usize {
        usize::from(key[0] % 3)
    }

    fn equal(&self, a: &[u8], b: &[u8]) -> bool {
        a[0] == b[0]
    }

    fn normalize(&self, key: &[u8]) -> Result<Vec<u8>> {
        Ok(key.into())
    }
}

#[derive(Clone, Debug)]
enum Operation {
    Insert(Key, Vec<u8>),
    /// `None` makes the compile fail.
    Compile(Key, Option<Vec<u8>>),
    MergeOther,
    MergeSelf,
    BecomeCloneOfOther,
    BecomeOwnBlob,
    Clear,
}

fn operation() -> impl Strategy<Value = (usize, Operation)> {
    let key = || (0..8_u8, 0..2_u8).prop_map(|(id, padding)| Key { id, padding });
    let image = || prop::collection::vec(any::<u8>(), 0..20);
    let operation = prop_oneof![
        5 => (key(), image()).prop_map(|(key, image)| Operation::Insert(key, image)),
        5 => (key(), prop::option::of(image())).prop_map(|(key, image)| Operation::Compile(key, image)),
        2 => Just(Operation::MergeOther),
        1 => Just(Operation::MergeSelf),
        1 => Just(Operation::BecomeCloneOfOther),
        1 => Just(Operation::BecomeOwnBlob),
        1 => Just(Operation::Clear),
    ];
    (0..2_usize, operation)
}

/// `identity` is the same for keys that `key_type` takes as equal.
fn check(
    key_type: Option<Arc<dyn KeyType>>,
    identity: fn(Key) -> (u8, u8),
    operations: Vec<(usize, Operation)>,
) {
    let settings = RegistryOptions { key_type, ..RegistryOptions::default() };
    let mut registries = [(); 2].map(|()| Registry::new(settings.clone()));
    let mut models = [(); 2].map(|()| BTreeMap::new());
    for (side, operation) in operations {
        let other_model = models[1 - side].clone();
        let (registry, other, model) = (&registries[side], &registries[1 - side], &mut models[side]);
        match operation {
            Operation::Insert(key, image) => {
                registry.insert(&key.bytes(), &Cubin::new(&image, None).unwrap()).unwrap();
                model.entry(identity(key)).or_insert(image);
            }
            Operation::Compile(key, image) => {
                let known = model.contains_key(&identity(key));
                let compile = || {
                    assert!(!known, "a key that has a cubin was compiled");
                    Cubin::new(image.as_ref().ok_or_else(refusal)?, None)
                };
                let expected = if known || image.is_some() { Ok(()) } else { Err(Kind::CallbackFailed) };
                assert_eq!(kind(registry.insert_compiled(&key.bytes(), compile, false)), expected);
                model.extend(image.filter(|_| !known).map(|image| (identity(key), image)));
            }
            Operation::MergeOther => {
                registry.merge(other, false).unwrap();
                *model = other_model.into_iter().chain(model.clone()).collect();
            }
            Operation::MergeSelf => registry.merge(registry, false).unwrap(),
            Operation::BecomeCloneOfOther => {
                registries[side] = other.try_clone().unwrap();
                *model = other_model;
            }
            Operation::BecomeOwnBlob => {
                let blob = registry.serialize(|_| Ok(Vec::new()), Vec::extend_from_slice).unwrap();
                assert_eq!(blob.len(), registry.serialized_size().unwrap());
                registries[side] = Registry::deserialize(&blob, settings.clone()).unwrap();
            }
            Operation::Clear => {
                registry.clear().unwrap();
                model.clear();
            }
        }
        for (registry, model) in registries.iter().zip(&models) {
            assert_eq!(registry.entries().unwrap().len(), model.len());
            let totals = registry.totals().unwrap();
            assert_eq!((totals.values, totals.size), (model.len(), model.values().map(Vec::len).sum()));
            for key in (0..16).map(|n| Key { id: n / 2, padding: n % 2 }) {
                let (bytes, expected) = (key.bytes(), model.get(&identity(key)));
                let cubin = registry.get(&bytes).unwrap();
                assert_eq!(cubin.as_ref().map(|cubin| cubin.image()), expected.map(Vec::as_slice), "{key:?}");
                let address = cubin.map_or(0, |cubin| Arc::as_ptr(&cubin).addr());
                assert_eq!(registry.address_of(&bytes), address);
            }
        }
    }
}

#[test]
fn registries_behave_as_maps_whose_first_image_wins() {
    for_sequences(operation(), 25, |operations| check(None, |key| (key.id, key.padding), operations));
}

#[test]
fn registries_do_so_too_when_the_host_says_which_keys_are_equal() {
    for_sequences(operation(), 25, |operations| {
        check(Some(Arc::new(FirstByte)), |key| (key.id, 0), operations)
    });
}

#[test]
fn a_registry_refuses_the_entry_that_no_blob_could_hold() {
    let (registry, cubin) = (Registry::new(RegistryOptions::default()), Cubin::new(b"", None).unwrap());
    let insert = |n: usize| kind(registry.insert(&n.to_ne_bytes(), &cubin));
    assert!((0..blob::MAX_ENTRIES).all(|n| insert(n).is_ok()));
    assert_eq!([insert(blob::MAX_ENTRIES), insert(0)], [Err(Kind::InvalidArgument), Ok(())]);
}
