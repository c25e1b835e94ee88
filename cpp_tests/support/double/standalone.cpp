// Lets a program that knows nothing of the double run on it; see CUDA_DOUBLE_DEVICES in cuda_double.h.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "cuda_double.h"

namespace cuda_double {
namespace {

void audit() {
  std::vector<std::string> problems = take_violations();
  for (const auto& [kind, count] : live()) problems.push_back("leaked " + std::to_string(count) + " " + kind);
  for (const std::string& problem : problems) std::fprintf(stderr, "cuda_double: %s\n", problem.c_str());
  if (problems.empty()) return;
  std::fflush(nullptr);
  _exit(1);
}

__attribute__((constructor)) void configure_from_environment() {
  const char* devices = std::getenv("CUDA_DOUBLE_DEVICES");
  if (!devices) return;
  Config config;
  config.devices.resize(std::atoi(devices));
  if (const char* channel = std::getenv("CUDA_DOUBLE_IMEX_CHANNEL")) config.imex_channel = std::atoi(channel);
  reset(config);
  std::atexit(audit);
}

}  // namespace
}  // namespace cuda_double
