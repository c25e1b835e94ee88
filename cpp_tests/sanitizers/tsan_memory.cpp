// Rust's instrumentation calls these, and g++ 12's runtime lacks them. It does intercept what they call.
#include <cstring>

extern "C" {
void* __tsan_memcpy(void* to, const void* from, size_t size) { return std::memcpy(to, from, size); }
void* __tsan_memmove(void* to, const void* from, size_t size) { return std::memmove(to, from, size); }
void* __tsan_memset(void* to, int byte, size_t size) { return std::memset(to, byte, size); }
}
