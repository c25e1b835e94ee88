// Controls the strict double of libcuda. Link `cuda_double`, and point devreg at the same file with
// DEVREG_CUDA_LIBRARY=$<TARGET_FILE:cuda_double>. fixture.h wraps this for GoogleTest.
//
// The double answers in two ways. What a correct program may run into (no such kernel, the wrong
// architecture, too much shared memory, no memory left) is only an error code. What breaks the driver's
// contract is an error code and a recorded violation, which starts with the rule's name (see
// README.md).
//
// Device memory is host memory. Launches, memsets and asynchronous copies wait in a queue until something
// synchronises with them, so a missing synchronisation shows as stale data. Every function is thread-safe.
#pragma once

#include <cuda.h>

#include <array>
#include <condition_variable>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace cuda_double {

// ---- The machine

struct Device {
  int sm = 90;
  int max_shared_bytes = 227 * 1024;  // the opt-in limit per block
  size_t memory_bytes = size_t{1} << 30;
  bool multicast = true;
  bool rdma = true;    // its memory can be made fit for GPUDirect RDMA
  bool fabric = true;  // it knows fabric handles, whether or not there is an IMEX channel
  int peer_group = 0;  // it reaches the memory of the devices with the same number, on any host
  int multiprocessors = 132;
};

struct Config {
  std::vector<Device> devices{2};
  int driver_version = 13000;
  // Whether cuLibraryLoadData itself refuses a bad image, as cuda.h allows. Driver 580 never does.
  bool eager_loading = false;

  bool exports_close_on_exec = true;  // as driver 580's descriptors are, though nothing promises it

  int host = 0;          // processes with the same number see the same devices and can pass descriptors
  int imex_channel = 0;  // fabric handles work within one channel; 0 is none, whatever the attribute says
  // As on H100s. The multicast ones are what others measured.
  size_t allocation_granularity = 2 << 20;
  size_t multicast_granularity = 2 << 20;  // the minimum
  size_t recommended_multicast_granularity = 512 << 20;
  // Without junk, memory costs nothing until it is written, so a test can have more than the machine.
  bool fills_with_junk = true;
  int watchdog_ms = 300000;  // how long a bind may block before that counts as a hang
};

// Sets the machine and forgets faults, hooks, emulations, call counts, the last launch and violations.
// cuInit and live resources are kept, as the library under test remembers them.
void reset(const Config& config = {});

// Lets this process and those it forks afterwards hold only `count` multicast objects between them.
// 0 lifts the limit.
void limit_multicast_objects(int count);

// A program that cannot call reset() sets CUDA_DOUBLE_DEVICES to a number of devices, and perhaps
// CUDA_DOUBLE_IMEX_CHANNEL. It then exits with status 1 if it broke a rule or leaked.

// ---- Making calls fail or wait. A call's name is its symbol, with or without "_v2".

constexpr const char* kEveryCall = "*";  // except cuGetErrorName and cuGetErrorString

struct Fault {
  std::string call;
  unsigned code;              // any value, even one that cuda.h lacks
  int occurrence = 1;         // 1 is the next such call
  bool sticky = false;        // every later such call fails too
  bool takes_effect = false;  // the call does its work, then reports the code, as after a kernel's fault
};

void inject(const Fault& fault);
inline void fail(const std::string& call, unsigned code, int occurrence = 1) {
  inject({call, code, occurrence});
}
inline void fail_always(const std::string& call, unsigned code) { inject({call, code, 1, true}); }
void clear_faults();

// Runs `hook` at the start of each such call, on the caller's thread and under no lock. Null removes it.
void on_call(const std::string& call, std::function<void()> hook);

// Holds the next such call until release() or destruction. Join the stalled thread before destroying it.
class Stall {
 public:
  explicit Stall(std::string call);
  ~Stall();
  void wait_until_reached();
  void release();

 private:
  std::string call_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool reached_ = false, released_ = false;
};

// ---- Kernels

struct Launch {
  std::string kernel;
  int device = 0;
  CUstream stream = nullptr;
  std::array<unsigned, 3> grid{}, block{};
  unsigned shared_bytes = 0;
  bool programmatic_dependent_launch = false;
  std::vector<std::string> arguments;                   // each parameter's bytes, sized as the image declares
  std::map<std::string, std::string> globals;           // the image's globals, as first loaded
  std::map<std::string, CUdeviceptr> global_addresses;  // of those that were asked for on this device
  std::array<unsigned, 3> cluster{};                    // zeros if there is none
  bool cooperative = false;
  std::vector<unsigned> attributes;  // their ids, in order

  template <class T>
  T argument(size_t index) const {
    return as<T>(arguments.at(index));
  }
  template <class T>
  T global(const std::string& name) const {
    return as<T>(globals.at(name));
  }

 private:
  template <class T>
  static T as(const std::string& bytes) {
    if (bytes.size() != sizeof(T)) throw std::logic_error("the image declares another size");
    T value;
    std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }
};

// Runs `body` in place of the kernel of that name; other kernels do nothing. It must not call the driver.
// A result other than CUDA_SUCCESS is a device fault, which every later call reports.
void emulate(const std::string& kernel, std::function<CUresult(const Launch&)> body);

// Stands in for kernel_mha of samples/reverse.cu, and faults as it does when shared memory is short.
CUresult reverse_kernel(const Launch& launch);

// For emulated kernels: stores to a multicast address, and so to the memory of every device in
// the team. It is a violation and a fault if one of them has no memory bound there.
CUresult multimem_store(CUdeviceptr address, const void* bytes, size_t size);

// ---- What happened

std::optional<Launch> last_launch();

// How often a call was made since reset(), failed ones included.
int calls(const std::string& call = kEveryCall);

// The names of the calls made since reset(), in order.
std::vector<std::string> call_history();

// How many of each kind of resource are alive; kinds with none are left out. The kinds are "allocations",
// "libraries", "streams", "graphs", "user objects", "context references", "pushed contexts", "handles",
// "reservations", "mappings", "bindings" and "pinned allocations".
using Resources = std::map<std::string, int>;
Resources live();
int live(const std::string& kind);

// The calling thread's contexts, the current one last.
std::vector<CUcontext> context_stack();

// The device that holds this address, or -1.
int device_of(const void* address);

// Returns the violations so far and forgets them.
std::vector<std::string> take_violations();

}  // namespace cuda_double
