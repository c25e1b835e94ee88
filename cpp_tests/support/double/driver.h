// The double's state in this process, and the frame that every driver call runs in.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <list>
#include <set>
#include <thread>
#include <utility>

#include "cuda_double.h"
#include "image.h"
#include "shared_object.h"

namespace cuda_double {

struct Allocation {
  int device;
  size_t size;
  bool is_global;  // belongs to a library, not to the caller
};

struct KernelSettings {
  std::optional<int> kernel_shared_limit, function_shared_limit;
  bool non_portable_clusters = false;
};

struct Library {
  std::vector<Module> modules;
  bool is_ptx = false;                                             // and not in a fatbin
  std::map<std::pair<int, std::string>, CUdeviceptr> globals;      // by device and name
  std::map<std::pair<int, std::string>, KernelSettings> settings;  // by device and kernel
  std::set<std::pair<int, std::string>> loaded;  // the kernels that a device's context has loaded
  std::map<std::string, CUkernel> handles;
  char* jit_log = nullptr;  // the caller's, and written whenever PTX is compiled
  size_t jit_log_size = 0;
};

struct Kernel {
  CUlibrary library;
  std::string name;
  int device;  // -1 for a CUkernel, which belongs to no context
};

// Something queued on a stream.
struct Work {
  int device;
  CUstream stream;    // null for the legacy stream
  CUlibrary library;  // null unless this is a launch
  std::vector<CUdeviceptr> touches;
  std::function<void()> run;
};

struct Capture {
  std::thread::id thread;
  CUstreamCaptureMode mode;
  bool spoiled = false;
  CUgraph graph;  // its handle is the capture's id too
};

struct Stream {
  int device;
  bool blocking;
  std::optional<Capture> capture;
  CUgreenCtx green_context = nullptr;
};

// Its deleter is a user object's destructor.
using UserObject = std::shared_ptr<void>;

struct Graph {
  std::vector<Work> work;
  std::vector<UserObject> objects;
};

struct Mapping {
  std::shared_ptr<SharedObject> object;
  size_t size;
  std::set<int> accessible_from;
};

struct Binding {
  uint64_t multicast_id;
  int device;
  size_t offset, size;
  std::weak_ptr<SharedObject> memory;
};

struct Driver {
  std::mutex mutex;  // held for the whole of a call
  Config config;
  pid_t initialized_in = 0;
  CUresult device_fault = CUDA_SUCCESS;
  uintptr_t last_handle = 0x10000;

  std::map<int, int> context_references;  // by device
  int pushed_contexts = 0;
  std::map<CUdeviceptr, Allocation> allocations;
  std::map<const void*, size_t> pinned;
  std::map<CUlibrary, Library> libraries;
  std::map<const void*, Kernel> kernels;
  std::map<CUstream, Stream> streams;
  std::map<const void*, Graph> graphs;
  std::multimap<CUuserObject, UserObject> user_objects;  // the references that callers own
  std::map<CUgreenCtx, int> green_contexts;              // each one's device
  std::list<Work> queue;
  std::map<CUmemGenericAllocationHandle, std::shared_ptr<SharedObject>> handles;
  std::set<CUmemGenericAllocationHandle> imported;
  std::map<CUdeviceptr, size_t> reservations;
  std::map<CUdeviceptr, Mapping> mappings;
  std::list<Binding> bindings;
  std::vector<int> multicast_slots;

  std::list<Fault> faults;
  std::map<std::string, std::function<void()>> hooks;
  std::map<std::string, std::function<CUresult(const Launch&)>> emulations;
  std::map<std::string, int> calls;
  std::vector<std::string> history;
  std::optional<Launch> last_launch;
  std::vector<std::string> violations;
};

Driver& driver();

// Handles are never reused, so that a stale one is always caught.
template <class Handle>
Handle new_handle() {
  return reinterpret_cast<Handle>(driver().last_handle += 16);
}

enum class Needs { kNothing, kInit };

// Runs hooks, counts the call, applies faults and rules P1 to P3, then runs `body` under the lock.
CUresult call(const char* name, const std::function<void()>& body, Needs needs = Needs::kInit);

// For what both tests and emulated kernels call: takes the lock, unless this thread's call holds it.
std::unique_lock<std::mutex> lock_unless_in_call();

// Runs a user object's destructor, and flags any call that it makes.
void run_destructor(CUhostFn destroy, void* data);

struct Refusal {
  CUresult code;
};

// Ends the running call with an error that a correct program may meet.
[[noreturn]] void refuse(CUresult code);
// Records a violation and lets the call go on.
void flag(const std::string& rule);
// Unless `holds`, records a violation and ends the running call.
void require(bool holds, const char* rule, CUresult code = CUDA_ERROR_INVALID_VALUE);

template <class T>
T& output(T* pointer) {
  require(pointer, "P8: a required pointer is null");
  return *pointer;
}

template <class Map, class Key>
auto& lookup(Map& map, const Key& handle, const char* rule, CUresult code = CUDA_ERROR_INVALID_HANDLE) {
  const auto found = map.find(handle);
  require(found != map.end(), rule, code);
  return found->second;
}

template <class Container, class Predicate>
void erase_where(Container& container, Predicate doomed) {
  for (auto it = container.begin(); it != container.end();) it = doomed(*it) ? container.erase(it) : ++it;
}

// context.cpp
const Device& device_at(CUdevice device);
CUcontext context_of(int device);
int current_device();
// Names a device across hosts. Never 0.
uint64_t global_device_id(CUdevice device);

// library.cpp
Library& find_library(CUlibrary library);
Kernel find_kernel(const void* kernel);
// The closest cubin, or else the newest PTX.
const Module& module_for(const Library& library, int device);
const KernelCode& code_for(const Kernel& kernel, int device);
int dynamic_shared_limit(const Kernel& kernel, int device);

// graph.cpp
Graph& find_graph(const void* graph);

// stream.cpp
int stream_device(CUstream stream);
void enqueue(Work work);
void spoil_capture(CUstream stream);
void drain_stream(CUstream stream);
void drain_device(int device);
void forbid_during_capture();

// memory.cpp
CUdeviceptr allocate(int device, size_t size, bool is_global);
void deallocate(CUdeviceptr address);
// What this process leaves of the device's memory.
size_t free_bytes(int device);
// Flags queued work that still needs this range, and lets it finish.
void require_idle(CUdeviceptr address, size_t size, const char* rule);

// virtual_memory.cpp
CUmemGenericAllocationHandle add_handle(std::shared_ptr<SharedObject> object);
std::shared_ptr<SharedObject> find_object(CUmemGenericAllocationHandle handle);
void check_handle_types(unsigned long long types, const Device& device);
// The memory and multicast objects that this process holds by a handle or a mapping, by id.
std::map<uint64_t, std::shared_ptr<SharedObject>> held_objects();
// The mapping that holds the whole range, with its start, or null.
const std::pair<const CUdeviceptr, Mapping>* mapping_around(CUdeviceptr address, size_t size);

// multicast.cpp
void wait_for_whole_team(const SharedObject& multicast);

}  // namespace cuda_double
