// Compares the two CUDA allocators on GPU 0, and a resume with one copy of that size from pinned memory.
// usage: weights [COUNT KIB]. The default is 18,432 variables of 3 MiB, as a large model's experts are.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <devreg.hpp>
#include <functional>
#include <vector>

#include "driver.h"

namespace {

constexpr int kRounds = 5;

double milliseconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> times) {
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

double free_bytes() {
  size_t free, total;
  CU(cuMemGetInfo_v2, &free, &total);
  return static_cast<double>(free);
}

void create(devreg::VarManager& manager, size_t count, size_t size) {
  for (size_t n = 0; n < count; ++n) manager.get_or_create(std::to_string(n), 0, size);
}

void time_allocator(const char* name, const DevregAllocator* allocator, size_t count, size_t size) {
  devreg::VarManager manager(allocator);
  const double before = free_bytes(), asked = static_cast<double>(count * size);
  const double creating = milliseconds([&] { create(manager, count, size); });
  const double held = (before - free_bytes()) / asked, counted = manager.stats(0).held_bytes / asked;
  const double finalizing = milliseconds([&] { manager.finalize(); });
  std::printf("| %s | %.3f | %.3f | %.1f | %.1f |\n", name, held, counted, creating, finalizing);
}

double time_copy(size_t size) {
  void* host;
  CUdeviceptr device;
  CU(cuMemHostAlloc, &host, size, 0);
  CU(cuMemAlloc_v2, &device, size);
  const auto copy = [&] {
    CU(cuMemcpyHtoDAsync_v2, device, host, size, nullptr);
    CU(cuStreamSynchronize, nullptr);
  };
  std::vector<double> times;
  for (int round = 0; round < kRounds; ++round) times.push_back(milliseconds(copy));
  CU(cuMemFree_v2, device);
  CU(cuMemFreeHost, host);
  return median(times);
}

void time_sleep(size_t count, size_t size) {
  const double copy = time_copy(count * size), before = free_bytes();
  devreg::VarManager manager(devreg_allocator_cuda_packed());
  create(manager, count, size);
  std::vector<double> suspends, resumes;
  double left = 0;
  for (int round = 0; round < kRounds; ++round) {
    suspends.push_back(milliseconds([&] { manager.suspend(); }));
    left = std::max(left, before - free_bytes());
    resumes.push_back(milliseconds([&] { manager.resume(); }));
  }
  std::printf("\nSuspend: %.1f ms at first, then %.1f ms; %.1f MiB stay on the GPU.\n", suspends[0],
              median(suspends), left / (1 << 20));
  std::printf("Resume: %.1f ms, %.2f times one copy from pinned memory.\n", median(resumes),
              median(resumes) / copy);
}

}  // namespace

int main(int argc, char** argv) try {
  const long count = argc == 3 ? std::atol(argv[1]) : 18432, kib = argc == 3 ? std::atol(argv[2]) : 3072;
  if ((argc != 1 && argc != 3) || count < 1 || kib < 1)
    throw std::runtime_error("usage: weights [COUNT KIB]");
  CUcontext context;
  CU(cuInit, 0);
  CU(cuDevicePrimaryCtxRetain, &context, 0);
  CU(cuCtxSetCurrent, context);
  std::puts(
      "| Allocator | Held / asked | held_bytes / asked | Create, ms | Finalize, ms |\n|---|--:|--:|--:|--:|");
  time_allocator("packed", devreg_allocator_cuda_packed(), count, kib * 1024);
  time_allocator("plain", devreg_allocator_cuda(), count, kib * 1024);
  time_sleep(count, kib * 1024);
  CU(cuDevicePrimaryCtxRelease_v2, 0);
} catch (const std::exception& error) {
  std::fprintf(stderr, "weights: %s\n", error.what());
  return 1;
}
