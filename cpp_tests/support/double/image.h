// Reads what the driver would from a cubin, a fatbin or PTX.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <vector>

namespace cuda_double {

struct KernelCode {
  std::vector<size_t> parameter_sizes;
  int static_shared_bytes = 0;
  std::array<unsigned, 3> required_cluster{};  // zeros unless the source has __cluster_dims__
  int registers = 8;                           // for each thread; of PTX, its .maxnreg

  // A block has 65,536 registers. Threads get them in eights, and in groups of four warps.
  int max_threads() const { return std::min(1024, 65536 / ((registers + 7) / 8 * 8) / 128 * 128); }
};

// The code for one architecture.
struct Module {
  int sm = 0;
  char suffix = 0;  // 'a' or 'f'
  bool ptx = false;
  int ptx_version = 0;    // 8.7 is 8070
  std::string ptx_error;  // what the driver's compiler will say of it
  bool needs_linking = false;
  std::map<std::string, KernelCode> kernels;
  std::map<std::string, std::string> globals;   // initial bytes by name
  std::map<std::string, std::string> pointers;  // the globals that start as the address of another, in PTX

  bool runs_on(int device_sm) const;
};

// Like the driver, trusts the image to be whole. Empty for an unknown format.
std::vector<Module> read_image(const char* image);

// ptx.cpp
std::vector<Module> read_ptx(const std::string& source);

// decompress.cpp. Each is empty unless the data unpacks to `size` bytes.
std::string decompress_lz4(const std::string& packed, size_t size);
std::string decompress_zstd(const std::string& packed, size_t size);

}  // namespace cuda_double
