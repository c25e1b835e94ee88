// devreg's replacement for TensorRT-LLM's decoderXQAImplJIT/cubinObjRegistry.h. Replace cubinObj.h with it.
// SPDX-License-Identifier: Apache-2.0
#pragma once
#ifndef __linux__
#include "cubinObj.h"  // which says so, once
#else

#include <functional>
#include <memory>
#include <new>
#include <utility>

// Callers may rely on the original including these.
#include <mutex>
#include <unordered_map>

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

// Whole words at a time: clearing single bytes would stall the wider loads that follow.
template <size_t Size, class Word, class... Narrower>
void clearBits(char* bytes, char const* mask) {
  if constexpr (Size >= sizeof(Word)) {
    Word word, cleared;
    std::memcpy(&word, bytes, sizeof word);
    std::memcpy(&cleared, mask, sizeof cleared);
    word &= ~cleared;
    std::memcpy(bytes, &word, sizeof word);
    clearBits<Size - sizeof word, Word, Narrower...>(bytes + sizeof word, mask + sizeof word);
  } else if constexpr (Size > 0) {
    clearBits<Size, Narrower...>(bytes, mask);
  }
}

#if defined(__GNUC__) && __GNUC__ >= 11 && !defined(__CUDACC__)
#define DEVREG_CAN_FIND_PADDING
template <class Key>
struct Padding {
  Padding() {
    alignas(Key) char fields[sizeof(Key)];
    std::memset(fields, 0xFF, sizeof fields);
    __builtin_clear_padding(reinterpret_cast<Key*>(fields));
    for (size_t n = 0; n < sizeof bits; ++n) bits[n] = static_cast<char>(~fields[n]);
  }
  char bits[sizeof(Key)];
};

// Not a local static, whose guard a fork can leave locked. Until it is initialized it clears nothing.
template <class Key>
DEVREG_PER_LIBRARY inline Padding<Key> const kPadding;
#endif

// Serializes a key, with zero for its padding if the compiler can find that. Equal keys then have equal
// bytes, which makes blobs repeatable and lets lookups skip the host's hash.
template <class Key>
[[gnu::always_inline]] inline void write(Key const& key, void* out, size_t size) {
#ifdef DEVREG_CAN_FIND_PADDING
  if constexpr (std::is_trivially_copyable_v<Key> && sizeof(Key) <= 256) {
    using Block = uint64_t __attribute__((vector_size(16)));
    Key copy = key;
    clearBits<sizeof copy, Block, uint64_t, uint32_t, uint8_t>(reinterpret_cast<char*>(&copy),
                                                               kPadding<Key>.bits);
    copy.serialize(out, size);
    return;
  }
#endif
  key.serialize(out, size);
}

// Calls `use` with the serialized key, which is on the stack if it is small.
template <class Key, class Use>
[[gnu::flatten, gnu::always_inline]] inline auto withBytes(Key const& key, Use const& use) {
  size_t const size = key.getSerializationSize();
  alignas(std::max_align_t) char small[256];
  std::unique_ptr<char[]> const large(size > sizeof small ? new char[size] : nullptr);
  char* const bytes = large ? large.get() : small;
  std::memset(bytes, 0, size);
  devreg_detail::write(key, bytes, size);
  return use(::devreg::ByteView(bytes, size));
}

// devreg holds a key in its serialized form. These functions rebuild the key to hash or compare it.
// They throw only on bytes that `normalize` has refused, or when memory runs out, and then miss.
template <class Key, class Hash>
struct KeyFunctions {
  // Spells out both types, and unlike typeid needs no RTTI. Cache entries are filed under this text, so
  // renaming this struct or its namespace would lose them.
  static char const* name() noexcept { return __PRETTY_FUNCTION__; }

  [[gnu::flatten]] static size_t hash(void*, void const* key, size_t size) noexcept {
    try {
      // One for good, as a map has: a hasher may seed itself, and may be needed in a static destructor.
      alignas(Hash) static char storage[sizeof(Hash)];
      static Hash const& hasher = *::new (static_cast<void*>(storage)) Hash();
      return hasher(Key(key, size));
    } catch (...) {
      return 0;
    }
  }

  [[gnu::flatten]] static bool equal(void*, void const* a, size_t aSize, void const* b,
                                     size_t bSize) noexcept {
    try {
      return Key(a, aSize) == Key(b, bSize);
    } catch (...) {
      return false;
    }
  }

  static int32_t normalize(void*, void const* bytes, size_t size, void* out, size_t* outSize) noexcept {
    return ::devreg::detail::Detour().run([&] {
      Key const key(bytes, size);
      size_t const capacity = std::exchange(*outSize, key.getSerializationSize());
      if (*outSize <= capacity) devreg_detail::write(key, out, *outSize);
      return 0;
    });
  }
};

}  // namespace devreg_detail

inline namespace DEVREG_TRTLLM_COMPAT {

template <typename Key, class Hash = std::hash<Key> >
class CubinObjRegistryTemplate {
 public:
  CubinObjRegistryTemplate()
      : mRegistry(make([](auto* options) { return ::devreg::CubinRegistry(options); })) {}

  CubinObjRegistryTemplate(void const* buffer, size_t buffer_size)
      : mRegistry(make([&](auto* options) {
          return ::devreg::CubinRegistry::deserialize({buffer, buffer_size}, options);
        })) {}

  CubinObjRegistryTemplate(CubinObjRegistryTemplate const&) = delete;
  CubinObjRegistryTemplate& operator=(CubinObjRegistryTemplate const&) = delete;

  std::unique_ptr<CubinObjRegistryTemplate> clone() const {
    return std::unique_ptr<CubinObjRegistryTemplate>(
        new CubinObjRegistryTemplate(devreg_detail::translated([&] { return mRegistry.clone(); })));
  }

  size_t getSerializationSize() const noexcept { return mRegistry.serialized_size(); }

  void serialize(void* buffer, size_t buffer_size) const {
    devreg_detail::translated([&] { mRegistry.serialize(buffer, buffer_size); });
  }

  void insertCubinIfNotExists(Key const& key, CompileEngine* compileEngine, bool initialize = false) {
    if (compileEngine == nullptr) devreg_detail::raise("insertCubinIfNotExists: compileEngine is null");
    auto const compile = [&] { return ::devreg::Cubin(compileEngine->compile().devreg()); };
    onKey(key, [&](::devreg::ByteView bytes) { mRegistry.insert_compiled(bytes, compile, initialize); });
  }

  // From the interface of versions 0.11 to 0.14.
  void insertCubin(Key const& key, CubinObj&& obj) {
    onKey(key, [&](::devreg::ByteView bytes) { mRegistry.insert(bytes, obj.devreg()); });
  }

  CubinObj* getCubin(Key const& key) {
    auto const* const cubin =
        devreg_detail::withBytes(key, [&](::devreg::ByteView bytes) { return mRegistry.find(bytes); });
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
  ::devreg::CubinRegistry const& devreg() const noexcept { return mRegistry; }

 private:
  using Functions = devreg_detail::KeyFunctions<Key, Hash>;

  explicit CubinObjRegistryTemplate(::devreg::CubinRegistry registry) : mRegistry(std::move(registry)) {}

  template <class Construct>
  static ::devreg::CubinRegistry make(Construct construct) {
    devreg_detail::logWarnings();
    auto keyType = ::devreg::detail::sized<DevregKeyType>();
    keyType.hash = &Functions::hash;
    keyType.equal = &Functions::equal;
    keyType.normalize = &Functions::normalize;
    keyType.name = Functions::name();
    auto options = ::devreg::detail::sized<DevregCubinRegistryOptions>();
    options.flags = DEVREG_REGISTRY_SERIAL_COMPILES;  // the host's compiler keeps its last error in a global
    options.key_type = &keyType;
    return devreg_detail::translated([&] { return construct(&options); });
  }

  template <class Use>
  static void onKey(Key const& key, Use const& use) {
    devreg_detail::translated([&] { devreg_detail::withBytes(key, use); });
  }

  ::devreg::CubinRegistry mRegistry;
};

}  // namespace DEVREG_TRTLLM_COMPAT

using CubinObjKey = XQAKernelFullHashKey;
using CubinObjHasher = XQAKernelFullHasher;
using CubinObjRegistry = CubinObjRegistryTemplate<CubinObjKey, CubinObjHasher>;

}  // namespace kernels::jit
DEVREG_TRTLLM_END

#endif  // __linux__
