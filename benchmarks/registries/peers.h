// What devreg is measured against. The methods are compiled in peers.cpp, in a shared library.
#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>
#include <oneapi/tbb/concurrent_hash_map.h>

#include <functional>
#include <libcuckoo/cuckoohash_map.hh>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <unordered_map>

#include "tensorrt_llm/kernels/decoderMaskedMultiheadAttention/decoderXQAImplCommon.h"

namespace peers {

using CubinKey = tensorrt_llm::kernels::XQAKernelFullHashKey;
using CubinHasher = tensorrt_llm::kernels::XQAKernelFullHasher;
using Closure = std::function<int(void*, void*)>;

// Abseil's hash for all three libraries: aligned pointers and the host's hash both have poor low bits.
struct Hash {
  size_t operator()(void* pointer) const { return absl::Hash<void*>()(pointer); }
  size_t operator()(const std::string& name) const { return absl::Hash<std::string>()(name); }
  size_t operator()(const CubinKey& key) const { return absl::Hash<size_t>()(CubinHasher()(key)); }
};

struct NoLock {
  void lock() {}
  void unlock() {}
};

// A map behind a lock. `get` gives an empty value for a miss.
template <class Map, class Mutex>
class Locked {
 public:
  using Key = typename Map::key_type;
  using Value = typename Map::mapped_type;

  Value get(const Key& key);
  void set(const Key& key, Value value);
  Value take(const Key& key);
  void erase_all_with(void* value);

 private:
  Mutex mutex_;
  Map map_;
};

// oneTBB's other map, concurrent_unordered_map, cannot erase or clear while it is read.
template <class Key, class Value>
class Tbb {
 public:
  Value get(const Key& key);
  void set(const Key& key, Value value);
  Value take(const Key& key);

 private:
  struct Compare {
    size_t hash(const Key& key) const { return Hash()(key); }
    bool equal(const Key& a, const Key& b) const { return a == b; }
  };
  using Map = tbb::concurrent_hash_map<Key, Value, Compare>;

  Map map_;
};

template <class Key, class Value>
class Cuckoo {
 public:
  Value get(const Key& key);
  void set(const Key& key, Value value);
  Value take(const Key& key);

 private:
  libcuckoo::cuckoohash_map<Key, Value, Hash> map_{64};  // the default size would spill the cache
};

template <class Key, class Value>
using Abseil = Locked<absl::flat_hash_map<Key, Value, Hash>, std::shared_mutex>;

// As the originals are built.
using PointerBaseline = Locked<std::unordered_map<void*, void*>, NoLock>;
using CubinBaseline = Locked<std::unordered_map<CubinKey, void*, CubinHasher>, std::mutex>;
using VariableBaseline = Locked<std::map<std::string, void*>, std::mutex>;
using MappingBaseline = Locked<std::unordered_map<void*, Closure>, std::mutex>;

struct Extent {
  size_t size;
  void* owner;
};

template <class Map>
class Ranges {
 public:
  void add(void* start, size_t size, void* owner);
  void* find(const void* pointer, size_t* offset);

 private:
  std::shared_mutex mutex_;
  Map map_;
};

using RangeBaseline = Ranges<std::map<uintptr_t, Extent>>;
using RangeAbseil = Ranges<absl::btree_map<uintptr_t, Extent>>;

}  // namespace peers
