#pragma once

#include <malloc.h>

#include <cstddef>

#ifdef __SANITIZE_ADDRESS__
#define DEVREG_SANITIZER_HEAP
#endif
#ifdef __SANITIZE_THREAD__
#define DEVREG_SANITIZER_HEAP
#endif
#ifdef DEVREG_SANITIZER_HEAP
extern "C" size_t __sanitizer_get_current_allocated_bytes();
#endif

namespace support {

// The bytes that the process has allocated and not freed.
inline ptrdiff_t heap_in_use() {
#ifdef DEVREG_SANITIZER_HEAP
  return static_cast<ptrdiff_t>(__sanitizer_get_current_allocated_bytes());
#else
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<ptrdiff_t>(heap.uordblks + heap.hblkhd);
#endif
}

}  // namespace support
