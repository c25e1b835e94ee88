// devreg's replacement for TensorRT-LLM's decoderXQAImplJIT/cubinObjRegistry.h. Replace cubinObj.h with it.
// SPDX-License-Identifier: Apache-2.0
#pragma once
#ifndef __linux__
#include "cubinObj.h"  // which says so, once
#else

#include <functional>
#include <memory>
#include <utility>

// Callers may rely on the original including these.
#include <mutex>
#include <unordered_map>

#include <devreg/typed_registry.hpp>

#include "compileEngine.h"
#include "cubinObj.h"
#include "serializationUtils.h"
#if __has_include("tensorrt_llm/kernels/decoderMaskedMultiheadAttention/decoderXQAImplCommon.h")
#include "tensorrt_llm/kernels/decoderMaskedMultiheadAttention/decoderXQAImplCommon.h"
#else
#include "tensorrt_llm/kernels/decoderMaskedMultiheadAttention/decoderXQARunnerUtils.h"
#endif

DEVREG_TRTLLM_BEGIN
namespace kernels::jit {
namespace devreg_detail {

template <class Key, class Hash>
struct KeyFunctions {
  // Spells out both types, and unlike typeid needs no RTTI. Cache entries are filed under this text, so
  // renaming this struct or its namespace would lose them.
  static char const* name() noexcept { return __PRETTY_FUNCTION__; }
};

}  // namespace devreg_detail

inline namespace DEVREG_TRTLLM_COMPAT {

template <typename Key, class Hash = std::hash<Key> >
class CubinObjRegistryTemplate {
  using Registry = ::devreg::TypedRegistry<Key, Hash>;

 public:
  CubinObjRegistryTemplate()
      : mRegistry(make([](auto* options, auto* keyName) { return Registry(options, keyName); })) {}

  CubinObjRegistryTemplate(void const* buffer, size_t buffer_size)
      : mRegistry(make([&](auto* options, auto* keyName) {
          return Registry::deserialize({buffer, buffer_size}, options, keyName);
        })) {}

  CubinObjRegistryTemplate(CubinObjRegistryTemplate const&) = delete;
  CubinObjRegistryTemplate& operator=(CubinObjRegistryTemplate const&) = delete;

  std::unique_ptr<CubinObjRegistryTemplate> clone() const {
    return std::unique_ptr<CubinObjRegistryTemplate>(
        new CubinObjRegistryTemplate(devreg_detail::translated([&] { return mRegistry.clone(); })));
  }

  size_t getSerializationSize() const noexcept { return devreg().serialized_size(); }

  void serialize(void* buffer, size_t buffer_size) const {
    devreg_detail::translated([&] { devreg().serialize(buffer, buffer_size); });
  }

  void insertCubinIfNotExists(Key const& key, CompileEngine* compileEngine, bool initialize = false) {
    if (compileEngine == nullptr) devreg_detail::raise("insertCubinIfNotExists: compileEngine is null");
    auto const compile = [&] { return ::devreg::Cubin(compileEngine->compile().devreg()); };
    devreg_detail::translated([&] { mRegistry.insert_compiled(key, compile, initialize); });
  }

  // From the interface of versions 0.11 to 0.14.
  void insertCubin(Key const& key, CubinObj&& obj) {
    devreg_detail::translated([&] { mRegistry.insert(key, obj.devreg()); });
  }

  CubinObj* getCubin(Key const& key) {
    auto const* const cubin = mRegistry.find(key);
    static_assert(sizeof(CubinObj) == sizeof *cubin && std::is_standard_layout_v<CubinObj>);
    return reinterpret_cast<CubinObj*>(const_cast< ::devreg::Cubin*>(cubin));
  }

  // From the interface of version 0.10, whose cubins are always loaded.
  CubinObj* getCubin(Key const& key, CompileEngine* compileEngine) {
    if (CubinObj* const cubin = getCubin(key)) {
      if (!cubin->isInitialized()) cubin->initialize();
      return cubin;
    }
    insertCubinIfNotExists(key, compileEngine, true);
    return getCubin(key);
  }

  void merge(CubinObjRegistryTemplate const& other, bool initialize = false) {
    devreg_detail::translated([&] { mRegistry.merge(other.mRegistry, initialize); });
  }

  void clear() {
    devreg_detail::translated([&] { mRegistry.clear(); });
  }

  // Not in the original: the rest of devreg's interface, such as serializing in one call.
  ::devreg::CubinRegistry const& devreg() const noexcept { return mRegistry.untyped(); }

 private:
  explicit CubinObjRegistryTemplate(Registry registry) : mRegistry(std::move(registry)) {}

  template <class Construct>
  static Registry make(Construct construct) {
    devreg_detail::logWarnings();
    auto options = ::devreg::detail::sized<DevregCubinRegistryOptions>();
    options.flags = DEVREG_REGISTRY_SERIAL_COMPILES;  // the host's compiler keeps its last error in a global
    return devreg_detail::translated(
        [&] { return construct(&options, devreg_detail::KeyFunctions<Key, Hash>::name()); });
  }

  Registry mRegistry;
};

}  // namespace DEVREG_TRTLLM_COMPAT

using CubinObjKey = XQAKernelFullHashKey;
using CubinObjHasher = XQAKernelFullHasher;
using CubinObjRegistry = CubinObjRegistryTemplate<CubinObjKey, CubinObjHasher>;

}  // namespace kernels::jit
DEVREG_TRTLLM_END

#endif  // __linux__
