// What the hardware tests share. They open the driver as devreg does, so they start on any machine, and do
// their work in child processes, so that each has a driver of its own.
#pragma once

#include <cuda.h>
#include <gtest/gtest.h>

#include <devreg.hpp>

#include "support/ranks/ranks.h"

namespace hardware {

// An environment variable's value, unless it is unset or empty.
const char* setting(const char* variable, const char* otherwise);

void* driver_symbol(const char* name);

// Calls the driver, and throws if it fails.
#define CU(function, ...) ::hardware::call(&CU_SYMBOL(function), #function, __VA_ARGS__)
// Calls the driver, and gives its code.
#define TRY(function, ...) CU_SYMBOL(function)(__VA_ARGS__)
#define CU_SYMBOL(function) (*reinterpret_cast<decltype(&function)>(::hardware::driver_symbol(#function)))

template <class Function, class... Arguments>
void call(Function function, const char* name, Arguments... arguments) {
  const CUresult result = function(arguments...);
  if (result != CUDA_SUCCESS) throw std::runtime_error(name + (" returned " + std::to_string(result)));
}

struct Machine {
  static constexpr int kMaxGpus = 16;
  int driver_version, gpus;
  char name[kMaxGpus][96];
  int sm[kMaxGpus];
  bool multicast, rdma, peer_access;                        // on every GPU
  CUresult fabric_result;                                   // of making memory for a fabric handle
  size_t allocation_granularity, multicast_granularity[2];  // the minimum, then the recommended
  char no_gpu_reason[256];
};
const Machine& machine();

#define REQUIRE_GPUS(count)                                                                      \
  if (::hardware::machine().gpus < (count))                                                      \
  GTEST_SKIP() << "needs " << (count) << " GPU(s), found " << ::hardware::machine().gpus << ". " \
               << ::hardware::machine().no_gpu_reason

#define REQUIRE_SM(lowest) \
  REQUIRE_GPUS(1);         \
  if (::hardware::machine().sm[0] < (lowest)) GTEST_SKIP() << "needs sm_" << (lowest) << " or later"

// Runs `body` in `count` processes with the driver started.
void in_processes(int count, const std::function<void(const ranks::Rank&)>& body);

inline auto all_gather_of(const ranks::Rank& self) {
  return [&self](const void* send, void* receive, size_t size) {
    if (self(send, receive, size) != 0) throw std::runtime_error("another rank has ended");
  };
}

// Surrounds each process's work. on_double.cpp and on_gpu.cpp each define it.
void supervise(const std::function<void()>& work);

// Has `supervise` overlook this process's broken rules and leaks, for a test that causes them on purpose.
void allow_misuse();

std::string sample(const std::string& name);

// PTX, which suits every GPU, of a kernel that reverses numbers through 64 KiB of shared memory.
std::string large_ptx();
// Launches a cubin of samples/reverse.cu, and checks the result.
void expect_reversal(const devreg::Cubin& cubin, int gpu, uint64_t flags = 0);

// PTX with two kernels: `store_late(unsigned*)` stores 1 after a tenth of a second, and `abort_now()` traps.
extern const char* const kSlowAndFaultyPtx;

// Makes a GPU's primary context current while it lives, and has a stream in it.
class Context {
 public:
  explicit Context(int ordinal);
  Context(const Context&) = delete;
  ~Context();

  template <class T>
  std::vector<T> read(const void* from, size_t count) const {
    std::vector<T> values(count);
    CU(cuMemcpyDtoHAsync_v2, values.data(), reinterpret_cast<CUdeviceptr>(from), count * sizeof(T), stream);
    synchronize();
    return values;
  }
  template <class T>
  void write(void* to, const std::vector<T>& values) const {
    CU(cuMemcpyHtoDAsync_v2, reinterpret_cast<CUdeviceptr>(to), values.data(), values.size() * sizeof(T),
       stream);
    synchronize();
  }
  void synchronize() const { CU(cuStreamSynchronize, stream); }

  CUcontext context = nullptr;
  CUstream stream = nullptr;

 private:
  CUdevice device_ = 0;
};

CUcontext current_context();

}  // namespace hardware
