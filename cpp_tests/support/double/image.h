// Reads what the driver would from a cubin, an uncompressed fatbin or PTX.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace cuda_double {

// The code for one architecture.
struct Module {
  int sm = 0;
  bool exact_sm = false;  // the `a` suffix
  bool ptx = false;
  std::map<std::string, std::vector<size_t>> kernels;  // parameter sizes by kernel name
  std::map<std::string, std::string> globals;          // initial bytes by name

  bool runs_on(int device_sm) const;
};

// Like the driver, trusts the image to be whole. Empty for an unknown format.
std::vector<Module> read_image(const char* image);

}  // namespace cuda_double
