// Counts the heap of the whole program, the library's share included.
//
// Including this file replaces malloc and its relatives with ones that count the bytes asked for. glibc's own
// figures will not do: they include freed blocks that it caches, and padding that depends on earlier calls.
#pragma once

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <cstring>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)

// A sanitizer has replaced malloc already, and keeps the same count.
#define DEVREG_SANITIZER_HEAP
extern "C" size_t __sanitizer_get_current_allocated_bytes();

namespace support {
inline ptrdiff_t heap_in_use() { return static_cast<ptrdiff_t>(__sanitizer_get_current_allocated_bytes()); }
}  // namespace support

#else

extern "C" void* __libc_memalign(size_t alignment, size_t size);
extern "C" void __libc_free(void* block);

namespace support {
namespace heap {

inline std::atomic<ptrdiff_t> bytes{0}, allocations{0};

// Lies just before the caller's bytes.
struct alignas(std::max_align_t) Header {
  void* block;
  size_t size;
};

inline Header& header(void* memory) { return static_cast<Header*>(memory)[-1]; }

inline void* allocate(size_t alignment, size_t size) {
  const size_t offset = std::max(alignment, sizeof(Header));
  size_t total;
  if (__builtin_add_overflow(offset, size, &total)) return errno = ENOMEM, nullptr;
  char* const block = static_cast<char*>(__libc_memalign(offset, total));
  if (!block) return nullptr;
  header(block + offset) = {block, size};
  bytes += static_cast<ptrdiff_t>(size);
  ++allocations;
  return block + offset;
}

}  // namespace heap

// The bytes that the program has asked for and not freed.
inline ptrdiff_t heap_in_use() { return heap::bytes; }

// How many blocks it has asked for since it started.
inline ptrdiff_t allocations_so_far() { return heap::allocations; }

}  // namespace support

// These are weak so that several files of one program can include this one.
extern "C" {

[[gnu::weak]] void* malloc(size_t size) noexcept { return support::heap::allocate(1, size); }
[[gnu::weak]] void* memalign(size_t alignment, size_t size) noexcept {
  return support::heap::allocate(alignment, size);
}
[[gnu::weak]] void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return memalign(alignment, size);
}
[[gnu::weak]] int posix_memalign(void** memory, size_t alignment, size_t size) noexcept {
  return (*memory = memalign(alignment, size)) ? 0 : ENOMEM;
}
[[gnu::weak]] size_t malloc_usable_size(void* memory) noexcept {
  return memory ? support::heap::header(memory).size : 0;
}

[[gnu::weak]] void free(void* memory) noexcept {
  if (!memory) return;
  support::heap::bytes -= static_cast<ptrdiff_t>(support::heap::header(memory).size);
  __libc_free(support::heap::header(memory).block);
}

[[gnu::weak]] void* calloc(size_t count, size_t size) noexcept {
  size_t total;
  if (__builtin_mul_overflow(count, size, &total)) return errno = ENOMEM, nullptr;
  void* const memory = support::heap::allocate(1, total);
  return memory ? std::memset(memory, 0, total) : nullptr;
}

[[gnu::weak]] void* realloc(void* old, size_t size) noexcept {
  void* const memory = support::heap::allocate(1, size);
  if (memory && old) {
    std::memcpy(memory, old, std::min(size, malloc_usable_size(old)));
    free(old);
  }
  return memory;
}
}

#endif
