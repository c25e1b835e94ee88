// Turns a C++ key into the bytes that a registry holds, and back. Nothing here is for users.
// SPDX-License-Identifier: Apache-2.0
#ifndef DEVREG_KEY_BYTES_HPP
#define DEVREG_KEY_BYTES_HPP

#include <cstddef>
#include <new>

#include "core.hpp"

namespace devreg {
namespace detail {

// With zero for their padding, equal keys have equal bytes. That makes blobs repeatable, and lets lookups
// skip the key's own hash. Only g++ can find padding.
template <class Key, class = void>
struct Padding {
  static const Key& cleared(const Key& key) noexcept { return key; }
};

#if defined(__GNUC__) && __GNUC__ >= 11 && !defined(__CUDACC__)
template <size_t N>
using Size = std::integral_constant<size_t, N>;

inline void clear_bits(char*, const char*, Size<0>) noexcept {}

// Up to 16 bytes at a time: clearing single bytes would stall the wider loads that follow.
template <size_t N>
void clear_bits(char* bytes, const char* mask, Size<N>) noexcept {
  constexpr size_t kWidth = N >= 16 ? 16 : N >= 8 ? 8 : N >= 4 ? 4 : 1;
  typedef unsigned char Word __attribute__((vector_size(kWidth)));
  Word word, cleared;
  std::memcpy(&word, bytes, kWidth);
  std::memcpy(&cleared, mask, kWidth);
  word &= ~cleared;
  std::memcpy(bytes, &word, kWidth);
  clear_bits(bytes + kWidth, mask + kWidth, Size<N - kWidth>());
}

template <class Key>
struct DEVREG_PER_LIBRARY PaddingMask {
  PaddingMask() noexcept {
    alignas(Key) char fields[sizeof(Key)];
    std::memset(fields, 0xFF, sizeof fields);
    __builtin_clear_padding(reinterpret_cast<Key*>(fields));
    for (size_t n = 0; n < sizeof bits; ++n) bits[n] = static_cast<char>(~fields[n]);
  }
  char bits[sizeof(Key)];

  // Not a local static, whose guard a fork can leave locked. Until it is initialized it clears nothing.
  static const PaddingMask instance;
};
template <class Key>
const PaddingMask<Key> PaddingMask<Key>::instance;

// Larger keys are left as they are: after an array of over 64 bytes, g++ takes fields for padding (bug
// 115527).
template <class Key>
struct Padding<Key,
               typename std::enable_if<std::is_trivially_copyable<Key>::value && sizeof(Key) <= 64>::type> {
  [[gnu::always_inline]] static Key cleared(const Key& key) noexcept {
    Key copy = key;
    clear_bits(reinterpret_cast<char*>(std::addressof(copy)), PaddingMask<Key>::instance.bits,
               Size<sizeof(Key)>());
    return copy;
  }
};
#endif

template <class Key, class = void>
struct IsText : std::false_type {};
template <class Key>
struct IsText<Key, decltype(void(sizeof(typename Key::traits_type)))> : std::true_type {};

// A key of plain values is stored as it lies in memory.
template <class Key, class = void>
struct KeyCodec {
  static_assert(std::is_trivially_copy_constructible<Key>::value &&
                    std::is_trivially_destructible<Key>::value && !IsText<Key>::value,
                "a key that owns memory needs getSerializationSize(), serialize(void*, size_t) and a "
                "constructor from (const void*, size_t); for keys that are text, use CubinRegistry");

  static size_t size(const Key&) noexcept { return sizeof(Key); }
  static void write(const Key& key, void* out, size_t) noexcept {
    std::memcpy(out, static_cast<const void*>(std::addressof(key)), sizeof key);
  }
  static Key read(const void* bytes, size_t size) {
    if (size != sizeof(Key)) throw std::length_error("the key is of another type");
    alignas(Key) char aligned[sizeof(Key)];
    return *static_cast<const Key*>(std::memcpy(aligned, bytes, size));
  }
};

// A key that serializes itself, as TensorRT-LLM's do.
template <class Key>
struct KeyCodec<Key, decltype(void(std::declval<const Key&>().getSerializationSize()))> {
  static size_t size(const Key& key) { return key.getSerializationSize(); }
  static void write(const Key& key, void* out, size_t size) { key.serialize(out, size); }
  static Key read(const void* bytes, size_t size) { return Key(bytes, size); }
};

// Calls `use` with the key's bytes, which are on the stack if they are few.
template <class Key, class Use>
[[gnu::flatten, gnu::always_inline]] inline auto with_bytes(const Key& key, const Use& use)
    -> decltype(use("")) {
  const size_t size = KeyCodec<Key>::size(key);
  alignas(std::max_align_t) char small[256];
  const std::unique_ptr<char[]> large(size > sizeof small ? new char[size] : nullptr);
  char* const bytes = large ? large.get() : small;
  std::memset(bytes, 0, size);
  KeyCodec<Key>::write(Padding<Key>::cleared(key), bytes, size);
  return use(ByteView(bytes, size));
}

// The functions of a DevregKeyType. They rebuild the key to hash or compare it. That throws only on bytes
// that `normalize` has refused, or when memory runs out, and the lookup then misses.
template <class Key, class Hash>
struct KeyFunctions {
  // Spells out both types, and unlike typeid needs no RTTI. Cache entries are filed under this text.
  static const char* name() noexcept { return __PRETTY_FUNCTION__; }

  // The context of `hash`. It is made once, since a hasher may seed itself, and is never destroyed, since a
  // static destructor may need it. Hidden, because g++ never unloads a shared object that exports such a
  // static.
  DEVREG_PER_LIBRARY static Hash* hasher() {
    alignas(Hash) static char storage[sizeof(Hash)];
    static Hash* const made = ::new (static_cast<void*>(storage)) Hash();
    return made;
  }

  [[gnu::flatten]] static size_t hash(void* context, const void* key, size_t size) noexcept {
    try {
      return (*static_cast<const Hash*>(context))(KeyCodec<Key>::read(key, size));
    } catch (...) {
      return 0;
    }
  }

  [[gnu::flatten]] static bool equal(void*, const void* a, size_t a_size, const void* b,
                                     size_t b_size) noexcept {
    try {
      return KeyCodec<Key>::read(a, a_size) == KeyCodec<Key>::read(b, b_size);
    } catch (...) {
      return false;
    }
  }

  static int32_t normalize(void*, const void* bytes, size_t size, void* out, size_t* out_size) noexcept {
    return Detour().run([&]() -> int32_t {
      const Key key = KeyCodec<Key>::read(bytes, size);
      const size_t capacity = *out_size;
      *out_size = KeyCodec<Key>::size(key);
      if (*out_size <= capacity) KeyCodec<Key>::write(Padding<Key>::cleared(key), out, *out_size);
      return 0;
    });
  }
};

}  // namespace detail
}  // namespace devreg

#endif
