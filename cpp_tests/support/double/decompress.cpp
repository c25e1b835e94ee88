// The two kinds of compression in fatbins, by other code than devreg's.
#include <dlfcn.h>

#include "driver.h"

namespace cuda_double {

std::string decompress_lz4(const std::string& packed, size_t size) {
  std::string bytes;
  size_t at = 0;
  const auto next = [&]() -> size_t { return at < packed.size() ? static_cast<uint8_t>(packed[at++]) : 0; };
  const auto extended = [&](size_t length) {
    for (size_t more = length == 15 ? 255 : 0; more == 255;) length += more = next();
    return length;
  };
  while (at < packed.size()) {
    const size_t token = next(), literals = extended(token >> 4);
    bytes.append(packed, at, literals);
    at += literals;
    if (at >= packed.size()) break;
    const size_t low = next(), distance = low | next() << 8;
    if (distance == 0 || distance > bytes.size()) return {};
    for (size_t left = extended(token & 15) + 4; left > 0; --left) bytes += bytes[bytes.size() - distance];
  }
  return bytes.size() == size ? bytes : std::string();
}

// Opened on first use, so that the double links nothing. The library is there wherever g++ is.
std::string decompress_zstd(const std::string& packed, size_t size) {
  static void* const library = dlopen("libzstd.so.1", RTLD_NOW);
  require(library, "the double needs libzstd.so.1 for this fatbin");
  using Decompress = size_t(void*, size_t, const void*, size_t);
  const auto decompress = reinterpret_cast<Decompress*>(dlsym(library, "ZSTD_decompress"));
  std::string bytes(size, '\0');
  return decompress(bytes.data(), size, packed.data(), packed.size()) == size ? bytes : std::string();
}

}  // namespace cuda_double
