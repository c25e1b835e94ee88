// A cubin registry with the caller's own type of key.
// SPDX-License-Identifier: Apache-2.0
#ifndef DEVREG_TYPED_REGISTRY_HPP
#define DEVREG_TYPED_REGISTRY_HPP

#include <functional>

#include "cubin.hpp"
#include "key_bytes.hpp"

namespace devreg {

// As CubinRegistry, but keys are compared by their `==`, so their padding does not matter.
//
// A key is a struct of plain values. One that owns or points to memory must serialize itself: it has
// `getSerializationSize()`, `serialize(void*, size_t)` and a constructor from `(const void*, size_t)`.
// That goes for a member such as a string_view too, which the compiler cannot see: only its address is
// stored.
template <class Key, class Hash = std::hash<Key>>
class TypedRegistry {
 public:
  // `options->key_type` is ignored. `key_name` is DevregKeyType's `name`; by default it spells out both
  // types.
  explicit TypedRegistry(const DevregCubinRegistryOptions* options = nullptr, const char* key_name = nullptr)
      : registry_(Options(options, key_name).get()) {}
  // Each cubin's own kernel is the one of that name.
  explicit TypedRegistry(const std::string& kernel_name)
      : registry_(Options(nullptr, nullptr).with_kernel(detail::whole(kernel_name, "the kernel's name"))) {}
  static TypedRegistry deserialize(ByteView blob, const DevregCubinRegistryOptions* options = nullptr,
                                   const char* key_name = nullptr) {
    return TypedRegistry(CubinRegistry::deserialize(blob, Options(options, key_name).get()));
  }
  TypedRegistry clone() const { return TypedRegistry(registry_.clone()); }

  template <class Compile>
  void insert_compiled(const Key& key, Compile compile, bool initialize = false) {
    detail::with_bytes(
        key, [&](ByteView bytes) { registry_.insert_compiled(bytes, std::move(compile), initialize); });
  }
  std::string insert_source(const Key& key, const Source& source, bool initialize = false) {
    return detail::with_bytes(
        key, [&](ByteView bytes) { return registry_.insert_source(bytes, source, initialize); });
  }
  void insert(const Key& key, const Cubin& cubin) {
    detail::with_bytes(key, [&](ByteView bytes) { registry_.insert(bytes, cubin); });
  }

  [[gnu::always_inline]] const Cubin* find(const Key& key) const {
    return detail::with_bytes(key, [&](ByteView bytes) { return registry_.find(bytes); });
  }
  Cubin acquire(const Key& key) const {
    return detail::with_bytes(key, [&](ByteView bytes) { return registry_.acquire(bytes); });
  }

  bool remove(const Key& key) {
    return detail::with_bytes(key, [&](ByteView bytes) { return registry_.remove(bytes); });
  }
  void merge(const TypedRegistry& other, bool initialize = false) {
    registry_.merge(other.registry_, initialize);
  }
  void clear() { registry_.clear(); }

  Bytes serialize() const { return registry_.serialize(); }
  DevregCubinRegistryStats stats() const { return registry_.stats(); }

  // For the rest. Its keys are bytes.
  const CubinRegistry& untyped() const noexcept { return registry_; }

 private:
  using Functions = detail::KeyFunctions<Key, Hash>;

  struct Options {
    Options(const DevregCubinRegistryOptions* given, const char* key_name)
        : keys{sizeof keys,       Functions::hasher(),   &Functions::hash,
               &Functions::equal, &Functions::normalize, key_name ? key_name : Functions::name()},
          names(detail::sized<DevregCubinOptions>()),
          options(given ? *given : detail::sized<DevregCubinRegistryOptions>()) {
      options.key_type = &keys;
    }
    const DevregCubinRegistryOptions* get() const noexcept { return &options; }
    const DevregCubinRegistryOptions* with_kernel(const char* name) noexcept {
      names.kernel_name = name;
      options.cubin_options = &names;
      return &options;
    }

    DevregKeyType keys;
    DevregCubinOptions names;
    DevregCubinRegistryOptions options;
  };

  explicit TypedRegistry(CubinRegistry registry) : registry_(std::move(registry)) {}

  CubinRegistry registry_;
};

}  // namespace devreg

#endif
