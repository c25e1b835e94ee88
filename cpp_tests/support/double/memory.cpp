// Plain device memory, copies and memsets: rules A.
#include <algorithm>
#include <cstdlib>
#include <new>

#include "driver.h"

namespace cuda_double {
namespace {

constexpr std::align_val_t kAlignment{256};
constexpr int kJunk = 0xA5;

char* host_view(CUdeviceptr address) { return reinterpret_cast<char*>(address); }

// What cuMemAlloc takes from an H100. Smaller allocations share blocks, which the double does not model.
size_t rounded(size_t size) {
  constexpr size_t kBlock = 2 << 20;
  return size > kBlock / 2 ? std::max(size, (size + kBlock - 1) / kBlock * kBlock) : size;
}

const Allocation* allocation_around(CUdeviceptr address, size_t size) {
  const auto next = driver().allocations.upper_bound(address);
  if (next == driver().allocations.begin()) return nullptr;
  const auto& [start, allocation] = *std::prev(next);
  const size_t offset = address - start;
  return offset < allocation.size && size <= allocation.size - offset ? &allocation : nullptr;
}

// Queues `run`, which reads or writes this range of device memory.
void enqueue_access(CUstream stream, CUdeviceptr address, size_t size, std::function<void()> run) {
  const int device = stream_device(stream);
  if (size == 0) return;
  for (CUdeviceptr at = address; !allocation_around(address, size) && at - address < size;) {
    const auto* found = mapping_around(at, 1);
    require(found, "A5: the range is not device memory");
    require(!found->second.object->is_multicast(), "M10: only multimem instructions may use this address");
    require(found->second.accessible_from.count(device), "V4: this device has no access to the mapping");
    at = found->first + found->second.size;
  }
  enqueue({device, stream, nullptr, {address}, std::move(run)});
}

// Pageable memory is staged at once, but reaches the device later. Pinned memory is read only then.
void copy_to_device(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  if (const auto pinned = driver().pinned.find(from); pinned != driver().pinned.end()) {
    require(size <= pinned->second, "A5: the copy runs past its pinned memory");
    return enqueue_access(stream, to, size, [=] { std::memcpy(host_view(to), from, size); });
  }
  const std::string staged(static_cast<const char*>(from), size);
  enqueue_access(stream, to, size, [=] { staged.copy(host_view(to), size); });
}

void copy_to_host(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  enqueue_access(stream, from, size, [=] { std::memcpy(to, host_view(from), size); });
}

void fill(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
  enqueue_access(stream, to, size, [=] { std::memset(host_view(to), value, size); });
}

}  // namespace

size_t free_bytes(int device) {
  size_t used = 0;
  for (const auto& [address, allocation] : driver().allocations) {
    if (allocation.device == device) used += rounded(allocation.size);
  }
  for (const auto& [id, object] : held_objects()) {
    if (object->header().device == global_device_id(device)) used += object->header().size;
  }
  const size_t capacity = device_at(device).memory_bytes;
  return capacity - std::min(used, capacity);
}

CUdeviceptr allocate(int device, size_t size, bool is_global) {
  if (rounded(size) > free_bytes(device)) refuse(CUDA_ERROR_OUT_OF_MEMORY);
  const auto address =
      reinterpret_cast<CUdeviceptr>(std::memset(operator new(size, kAlignment), kJunk, size));
  driver().allocations[address] = {device, size, is_global};
  return address;
}

void deallocate(CUdeviceptr address) {
  driver().allocations.erase(address);
  operator delete(host_view(address), kAlignment);
}

void require_idle(CUdeviceptr address, size_t size, const char* rule) {
  const auto inside = [&](CUdeviceptr touched) { return touched - address < size; };
  std::set<int> busy;
  for (const Work& work : driver().queue) {
    if (std::any_of(work.touches.begin(), work.touches.end(), inside)) busy.insert(work.device);
  }
  if (!busy.empty()) flag(rule);
  for (const int device : busy) drain_device(device);
}

int device_of(const void* address) {
  const std::lock_guard lock(driver().mutex);
  const Allocation* allocation = allocation_around(reinterpret_cast<CUdeviceptr>(address), 1);
  return allocation ? allocation->device : -1;
}

}  // namespace cuda_double

using namespace cuda_double;

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  return call(__func__, [&] {
    const int device = current_device();
    forbid_during_capture();
    require(size > 0, "A1: the size is 0");
    output(address) = allocate(device, size, false);
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return call(__func__, [&] {
    if (!address) return;
    forbid_during_capture();
    const auto found = driver().allocations.find(address);
    require(found != driver().allocations.end() && !found->second.is_global, "A2: not a live allocation");
    drain_device(found->second.device);
    deallocate(address);
  });
}

CUresult cuMemHostAlloc(void** address, size_t size, unsigned flags) {
  return call(__func__, [&] {
    current_device();
    forbid_during_capture();
    require(size > 0 && flags == 0, "the double pins only plain memory of some size");
    driver().pinned[output(address) = std::memset(operator new(size), kJunk, size)] = size;
  });
}

CUresult cuMemFreeHost(void* address) {
  return call(__func__, [&] {
    forbid_during_capture();
    require(driver().pinned.erase(address), "A2: not live pinned memory");
    operator delete(address);
  });
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return call(__func__, [&] {
    output(free) = free_bytes(current_device());
    output(total) = device_at(current_device()).memory_bytes;
  });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  return call(__func__, [&] {
    const auto* mapped = mapping_around(address, 1);
    if (mapped && attribute == CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE) {
      output(static_cast<int*>(value)) = mapped->second.object->header().rdma_capable;
      return;
    }
    require(attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, "the double does not know this attribute");
    const Allocation* allocation = allocation_around(address, 1);
    if (!allocation) refuse(CUDA_ERROR_INVALID_VALUE);
    output(static_cast<int*>(value)) = allocation->device;
  });
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t size) {
  return call(__func__, [&] { copy_to_device(to, from, size, nullptr); });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  return call(__func__, [&] { copy_to_device(to, from, size, stream); });
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t size) {
  return call(__func__, [&] {
    copy_to_host(to, from, size, nullptr);
    drain_stream(nullptr);
  });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  return call(__func__, [&] { copy_to_host(to, from, size, stream); });
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t size) {
  return call(__func__, [&] { fill(to, value, size, nullptr); });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
  return call(__func__, [&] { fill(to, value, size, stream); });
}
