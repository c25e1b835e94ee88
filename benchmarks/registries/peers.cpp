#include "peers.h"

namespace peers {

template <class Mutex>
using ReadLock = std::conditional_t<std::is_same_v<Mutex, std::shared_mutex>, std::shared_lock<Mutex>,
                                    std::lock_guard<Mutex>>;

template <class Map, class Mutex>
[[gnu::flatten]] auto Locked<Map, Mutex>::get(const Key& key) -> Value {
  const ReadLock<Mutex> lock(mutex_);
  const auto found = map_.find(key);
  return found == map_.end() ? Value() : found->second;
}

template <class Map, class Mutex>
void Locked<Map, Mutex>::set(const Key& key, Value value) {
  const std::lock_guard lock(mutex_);
  map_.insert_or_assign(key, std::move(value));
}

template <class Map, class Mutex>
auto Locked<Map, Mutex>::take(const Key& key) -> Value {
  const std::lock_guard lock(mutex_);
  const auto found = map_.find(key);
  if (found == map_.end()) return Value();
  Value value = std::move(found->second);
  map_.erase(found);
  return value;
}

template <class Map, class Mutex>
void Locked<Map, Mutex>::erase_all_with([[maybe_unused]] void* value) {
  if constexpr (std::is_same_v<Value, void*>) {
    const std::lock_guard lock(mutex_);
    for (auto next = map_.begin(); next != map_.end();) {
      if (const auto entry = next++; entry->second == value) map_.erase(entry);
    }
  }
}

template <class Key, class Value>
Value Tbb<Key, Value>::get(const Key& key) {
  typename Map::const_accessor found;
  return map_.find(found, key) ? found->second : Value();
}

template <class Key, class Value>
void Tbb<Key, Value>::set(const Key& key, Value value) {
  typename Map::accessor entry;
  map_.insert(entry, key);
  entry->second = std::move(value);
}

template <class Key, class Value>
Value Tbb<Key, Value>::take(const Key& key) {
  typename Map::accessor found;
  if (!map_.find(found, key)) return Value();
  Value value = std::move(found->second);
  map_.erase(found);
  return value;
}

template <class Key, class Value>
Value Cuckoo<Key, Value>::get(const Key& key) {
  Value value{};
  map_.find(key, value);
  return value;
}

template <class Key, class Value>
void Cuckoo<Key, Value>::set(const Key& key, Value value) {
  map_.insert_or_assign(key, std::move(value));
}

template <class Key, class Value>
Value Cuckoo<Key, Value>::take(const Key& key) {
  Value value{};
  map_.erase_fn(key, [&](Value& stored) { return value = std::move(stored), true; });
  return value;
}

template <class Map>
void Ranges<Map>::add(void* start, size_t size, void* owner) {
  const std::lock_guard lock(mutex_);
  map_[reinterpret_cast<uintptr_t>(start)] = {size, owner};
}

template <class Map>
void* Ranges<Map>::find(const void* pointer, size_t* offset) {
  const std::shared_lock lock(mutex_);
  auto range = map_.upper_bound(reinterpret_cast<uintptr_t>(pointer));
  if (range == map_.begin()) return nullptr;
  --range;
  *offset = reinterpret_cast<uintptr_t>(pointer) - range->first;
  return *offset < range->second.size ? range->second.owner : nullptr;
}

#define INSTANTIATE(Key, Value)                                                    \
  template class Locked<absl::flat_hash_map<Key, Value, Hash>, std::shared_mutex>; \
  template class Tbb<Key, Value>;                                                  \
  template class Cuckoo<Key, Value>

INSTANTIATE(void*, void*);
INSTANTIATE(CubinKey, void*);
INSTANTIATE(std::string, void*);
INSTANTIATE(void*, Closure);
template class Locked<std::unordered_map<void*, void*>, NoLock>;
template class Locked<std::unordered_map<CubinKey, void*, CubinHasher>, std::mutex>;
template class Locked<std::map<std::string, void*>, std::mutex>;
template class Locked<std::unordered_map<void*, Closure>, std::mutex>;
template class Ranges<std::map<uintptr_t, Extent>>;
template class Ranges<absl::btree_map<uintptr_t, Extent>>;

}  // namespace peers
