// Physical allocations, reservations, mappings and shareable handles: rules V.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "driver.h"

namespace cuda_double {
namespace {

constexpr int kReservedFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

void* as_pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

int check_properties(const CUmemAllocationProp& properties) {
  require(properties.type == CU_MEM_ALLOCATION_TYPE_PINNED &&
              properties.location.type == CU_MEM_LOCATION_TYPE_DEVICE,
          "V1: the memory must be pinned on a device");
  device_at(properties.location.id);
  return properties.location.id;
}

// Not through pwrite, whose every byte a sanitizer would check.
void fill_with_junk(const SharedObject& memory, size_t size) {
  static std::array<char, 64 << 10> junk;  // guarded by the driver's lock
  if (!junk[0]) junk.fill('\xA5');
  for (size_t done = 0; done < size; done += junk.size()) {
    const size_t count = std::min(junk.size(), size - done);
    if (syscall(SYS_pwrite64, memory.descriptor(), junk.data(), count, SharedObject::kDataOffset + done) <
        0) {
      refuse(CUDA_ERROR_OUT_OF_MEMORY);
    }
  }
}

bool overlaps_a_mapping(CUdeviceptr address, size_t size) {
  const auto next = driver().mappings.lower_bound(address);
  return mapping_around(address, 1) || (next != driver().mappings.end() && next->first - address < size);
}

bool is_reserved(CUdeviceptr address, size_t size) {
  const auto& all = driver().reservations;
  return std::any_of(all.begin(), all.end(), [&](const auto& reservation) {
    const size_t offset = address - reservation.first;
    return offset < reservation.second && size <= reservation.second - offset;
  });
}

// The starts of the whole mappings that make up the range.
std::vector<CUdeviceptr> mappings_covering(CUdeviceptr address, size_t size, const char* rule) {
  std::vector<CUdeviceptr> starts;
  CUdeviceptr at = address;
  for (; at - address < size; at += driver().mappings[at].size) {
    require(driver().mappings.count(at), rule);
    starts.push_back(at);
  }
  require(size > 0 && at - address == size, rule);
  return starts;
}

}  // namespace

CUmemGenericAllocationHandle add_handle(std::shared_ptr<SharedObject> object) {
  const CUmemGenericAllocationHandle handle = new_handle<uintptr_t>();
  driver().handles[handle] = std::move(object);
  return handle;
}

std::shared_ptr<SharedObject> find_object(CUmemGenericAllocationHandle handle) {
  return lookup(driver().handles, handle, "V7: not a live handle", CUDA_ERROR_INVALID_VALUE);
}

std::map<uint64_t, std::shared_ptr<SharedObject>> held_objects() {
  std::map<uint64_t, std::shared_ptr<SharedObject>> objects;
  for (const auto& [handle, object] : driver().handles) objects[object->header().id] = object;
  for (const auto& [address, mapping] : driver().mappings)
    objects[mapping.object->header().id] = mapping.object;
  return objects;
}

void check_handle_types(unsigned long long types, const Device& device) {
  if (!(types & CU_MEM_HANDLE_TYPE_FABRIC)) return;
  if (driver().config.driver_version < 12030 || !device.fabric) refuse(CUDA_ERROR_INVALID_VALUE);
  if (!driver().config.imex_channel) refuse(CUDA_ERROR_NOT_PERMITTED);
}

const std::pair<const CUdeviceptr, Mapping>* mapping_around(CUdeviceptr address, size_t size) {
  const auto next = driver().mappings.upper_bound(address);
  if (next == driver().mappings.begin()) return nullptr;
  const auto& found = *std::prev(next);
  const size_t offset = address - found.first;
  return offset < found.second.size && size <= found.second.size - offset ? &found : nullptr;
}

}  // namespace cuda_double

using namespace cuda_double;

CUresult cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
  return call(__func__, [&] {
    output(can) = device != peer && device_at(device).peer_group == device_at(peer).peer_group;
  });
}

CUresult cuMemGetAllocationGranularity(size_t* granularity, const CUmemAllocationProp* properties,
                                       CUmemAllocationGranularity_flags) {
  return call(__func__, [&] {
    check_properties(output(properties));
    output(granularity) = driver().config.allocation_granularity;
  });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size, const CUmemAllocationProp* properties,
                     unsigned long long flags) {
  return call(__func__, [&] {
    const Config& config = driver().config;
    const int device = check_properties(output(properties));
    require(flags == 0 && size > 0 && size % config.allocation_granularity == 0,
            "V1: flags must be 0 and the size granular");
    check_handle_types(properties->requestedHandleTypes, device_at(device));
    const bool rdma_capable = properties->allocFlags.gpuDirectRDMACapable;
    require(!rdma_capable || device_at(device).rdma, "V10: the device does not support RDMA");
    if (size > free_bytes(device)) refuse(CUDA_ERROR_OUT_OF_MEMORY);
    const auto memory = SharedObject::create(size);
    if (config.fills_with_junk) fill_with_junk(*memory, size);
    ObjectHeader& header = memory->header();
    header.size = size;
    header.handle_types = properties->requestedHandleTypes;
    header.host = config.host;
    header.imex_channel = config.imex_channel;
    header.device = global_device_id(device);
    header.rdma_capable = rdma_capable;
    header.peer_group = device_at(device).peer_group;
    output(handle) = add_handle(memory);
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return call(__func__, [&] {
    find_object(handle);
    driver().handles.erase(handle);
    driver().imported.erase(handle);
  });
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t size, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags) {
  return call(__func__, [&] {
    const size_t granule = driver().config.allocation_granularity;
    require(flags == 0 && size > 0 && (size | hint) % granule == 0 && !(alignment & (alignment - 1)),
            "V2: flags must be 0, size and hint granular, and the alignment a power of two");
    // The hint is ignored, and the address is no better aligned than promised.
    alignment = std::max(alignment, granule);
    const size_t padded = size + 3 * alignment;
    void* const area = padded < size ? MAP_FAILED : mmap(nullptr, padded, PROT_NONE, kReservedFlags, -1, 0);
    if (area == MAP_FAILED) refuse(CUDA_ERROR_OUT_OF_MEMORY);
    const auto first = reinterpret_cast<CUdeviceptr>(area);
    const CUdeviceptr start = ((first + alignment) / alignment | 1) * alignment;
    munmap(area, start - first);
    munmap(as_pointer(start + size), first + padded - (start + size));
    driver().reservations[output(address) = start] = size;
  });
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size) {
  return call(__func__, [&] {
    const auto found = driver().reservations.find(address);
    require(found != driver().reservations.end() && found->second == size, "V6: not exactly a reservation");
    require(!overlaps_a_mapping(address, size), "V6: the reservation is still mapped");
    munmap(as_pointer(address), size);
    driver().reservations.erase(found);
  });
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
  return call(__func__, [&] {
    const auto object = find_object(handle);
    if (object->is_multicast()) {
      require((address | size) % driver().config.multicast_granularity == 0, "M7: the range is not granular");
      wait_for_whole_team(*object);
    }
    require(offset == 0 && size == object->header().size, "V3: not the whole allocation",
            CUDA_ERROR_NOT_SUPPORTED);
    require(flags == 0 && address % driver().config.allocation_granularity == 0,
            "V3: flags must be 0, and the address granular");
    require(is_reserved(address, size) && !overlaps_a_mapping(address, size),
            "V3: the range must be reserved and unmapped");
    // A multicast address stays inaccessible to the host; see multimem_store.
    if (!object->is_multicast() && mmap(as_pointer(address), size, PROT_NONE, MAP_SHARED | MAP_FIXED,
                                        object->descriptor(), SharedObject::kDataOffset) == MAP_FAILED) {
      refuse(CUDA_ERROR_OUT_OF_MEMORY);
    }
    driver().mappings[address] = {object, size, {}};
  });
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc* access, size_t count) {
  return call(__func__, [&] {
    require(count == 1 && output(access).location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
                access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
            "the double only grants one device read and write access");
    const Device& device = device_at(access->location.id);
    for (const CUdeviceptr start : mappings_covering(address, size, "V4: the range is not fully mapped")) {
      Mapping& mapping = driver().mappings[start];
      if (mapping.object->header().peer_group != device.peer_group) refuse(CUDA_ERROR_INVALID_DEVICE);
      mapping.accessible_from.insert(access->location.id);
      if (!mapping.object->is_multicast()) mprotect(as_pointer(start), mapping.size, PROT_READ | PROT_WRITE);
    }
  });
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
  return call(__func__, [&] {
    if (is_reserved(address, size) && !overlaps_a_mapping(address, size))
      return flag("V5: nothing is mapped");
    const std::vector<CUdeviceptr> starts = mappings_covering(address, size, "V5: not whole mappings");
    require_idle(address, size, "V5: queued work still uses the mapping");
    mmap(as_pointer(address), size, PROT_NONE, kReservedFlags | MAP_FIXED, -1, 0);
    for (const CUdeviceptr start : starts) driver().mappings.erase(start);
  });
}

CUresult cuMemExportToShareableHandle(void* shareable, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags) {
  return call(__func__, [&] {
    const auto object = find_object(handle);
    require(!driver().imported.count(handle), "V8: an imported handle is exported again");
    require(flags == 0 && (object->header().handle_types & type),
            "V1: the type was not asked for at creation");
    if (type == CU_MEM_HANDLE_TYPE_FABRIC) {
      const Locator locator = object->locator();
      output(static_cast<CUmemFabricHandle*>(shareable)) = {};
      std::memcpy(shareable, &locator, sizeof locator);
    } else {
      const int duplicate = driver().config.exports_close_on_exec ? F_DUPFD_CLOEXEC : F_DUPFD;
      output(static_cast<int*>(shareable)) = fcntl(object->descriptor(), duplicate, 0);
    }
  });
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* shareable,
                                        CUmemAllocationHandleType type) {
  return call(__func__, [&] {
    std::shared_ptr<SharedObject> object;
    if (type == CU_MEM_HANDLE_TYPE_FABRIC) {
      if (!device_at(0).fabric) refuse(CUDA_ERROR_NOT_SUPPORTED);
      Locator locator;
      std::memcpy(&locator, &output(static_cast<CUmemFabricHandle*>(shareable)), sizeof locator);
      object = SharedObject::open(locator);
      if (!object && !driver().config.imex_channel) refuse(CUDA_ERROR_NOT_SUPPORTED);
      if (!object) refuse(CUDA_ERROR_INVALID_HANDLE);  // the exporter has died or let go
      if (object->header().imex_channel != driver().config.imex_channel) refuse(CUDA_ERROR_NOT_PERMITTED);
    } else {
      require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, "V8: not one type of handle");
      const int descriptor = static_cast<int>(reinterpret_cast<intptr_t>(shareable));
      require(fcntl(descriptor, F_GETFD) >= 0, "V8: the pointer's value is no descriptor",
              CUDA_ERROR_UNKNOWN);
      object = SharedObject::open(descriptor);
      require(object != nullptr, "V8: the descriptor was not exported");
      require(object->header().host == driver().config.host, "V8: a descriptor cannot cross hosts");
    }
    driver().imported.insert(output(handle) = add_handle(object));
  });
}
