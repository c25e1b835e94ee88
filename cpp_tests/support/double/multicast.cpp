// Multicast objects: rules M.
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "driver.h"

namespace cuda_double {
namespace {

constexpr int kNoPeerGroup = -1;

void refuse_without_multicast() {
  const std::vector<Device>& all = driver().config.devices;
  if (std::none_of(all.begin(), all.end(), [](const Device& device) { return device.multicast; })) {
    refuse(CUDA_ERROR_NOT_SUPPORTED);
  }
}

std::shared_ptr<SharedObject> find_multicast(CUmemGenericAllocationHandle handle) {
  refuse_without_multicast();
  auto object = find_object(handle);
  require(object->is_multicast(), "M9: not a multicast object");
  return object;
}

TeamMember* find_member(const SharedObject& multicast, uint64_t device) {
  for (TeamMember& member : multicast.header().team) {
    if (member.device == device) return &member;
  }
  return nullptr;
}

void check_team(const CUmulticastObjectProp& properties) {
  refuse_without_multicast();
  require(properties.flags == 0, "M1: flags must be 0");
  require(properties.numDevices >= 2, "M3: a team needs two devices");
  if (properties.numDevices > ObjectHeader::kMaxTeam) refuse(CUDA_ERROR_INVALID_VALUE);
}

std::shared_ptr<SharedObject> create_within_limit() {
  if (driver().multicast_slots.empty()) return SharedObject::create(0);
  for (const int slot : driver().multicast_slots) {
    if (auto object = SharedObject::create(0, slot)) return object;
  }
  refuse(CUDA_ERROR_OUT_OF_MEMORY);
}

bool fits(size_t offset, size_t size, const SharedObject& object) {
  return offset <= object.header().size && size <= object.header().size - offset;
}

}  // namespace

void limit_multicast_objects(int count) {
  const std::lock_guard lock(driver().mutex);
  for (const int slot : std::exchange(driver().multicast_slots, {})) close(slot);
  while (count-- > 0) driver().multicast_slots.push_back(SharedObject::new_slot());
}

void wait_for_whole_team(const SharedObject& multicast) {
  using std::chrono::milliseconds, std::chrono::steady_clock;
  const auto deadline = steady_clock::now() + milliseconds(driver().config.watchdog_ms);
  while (multicast.header().devices_added < multicast.header().team_size) {
    require(steady_clock::now() < deadline, "M4: the real driver would wait forever for a missing device");
    driver().mutex.unlock();
    std::this_thread::sleep_for(milliseconds(1));
    driver().mutex.lock();
  }
}

CUresult multimem_store(CUdeviceptr address, const void* bytes, size_t size) {
  const auto lock = lock_unless_in_call();
  const auto* found = mapping_around(address, size);
  if (!found || !found->second.object->is_multicast() || found->second.accessible_from.empty()) {
    return CUDA_ERROR_ILLEGAL_ADDRESS;
  }
  const ObjectHeader& header = found->second.object->header();
  auto held = held_objects();
  for (unsigned seat = 0; seat < header.team_size; ++seat) {
    const TeamMember& member = header.team[seat];
    const size_t offset = address - found->first - member.multicast_offset;
    std::shared_ptr<SharedObject> memory;
    if (member.bound && offset < member.size && size <= member.size - offset) {
      // An import comes first, since a container may not see the owner in /proc.
      memory = held[member.memory.id] ? held[member.memory.id] : SharedObject::open(member.memory);
    }
    if (!memory) {
      flag("M11: a multicast store reaches a device that has no memory bound there");
      return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    const off_t position = SharedObject::kDataOffset + member.memory_offset + offset;
    if (pwrite(memory->descriptor(), bytes, size, position) < 0) return CUDA_ERROR_UNKNOWN;
  }
  return CUDA_SUCCESS;
}

}  // namespace cuda_double

using namespace cuda_double;

CUresult cuMulticastGetGranularity(size_t* granularity, const CUmulticastObjectProp* properties,
                                   CUmulticastGranularity_flags kind) {
  return call(__func__, [&] {
    check_team(output(properties));
    const Config& config = driver().config;
    output(granularity) = kind == CU_MULTICAST_GRANULARITY_RECOMMENDED
                              ? config.recommended_multicast_granularity
                              : config.multicast_granularity;
  });
}

CUresult cuMulticastCreate(CUmemGenericAllocationHandle* handle, const CUmulticastObjectProp* properties) {
  return call(__func__, [&] {
    const Config& config = driver().config;
    check_team(output(properties));
    require(properties->size > 0 && properties->size % config.multicast_granularity == 0,
            "M1: the size is not granular");
    check_handle_types(properties->handleTypes, device_at(0));
    const auto multicast = create_within_limit();
    ObjectHeader& header = multicast->header();
    header.size = properties->size;
    header.handle_types = properties->handleTypes;
    header.host = config.host;
    header.imex_channel = config.imex_channel;
    header.team_size = properties->numDevices;
    header.peer_group = kNoPeerGroup;
    output(handle) = add_handle(multicast);
  });
}

CUresult cuMulticastAddDevice(CUmemGenericAllocationHandle handle, CUdevice device) {
  return call(__func__, [&] {
    const auto multicast = find_multicast(handle);
    if (!device_at(device).multicast) refuse(CUDA_ERROR_NOT_SUPPORTED);
    require(!find_member(*multicast, global_device_id(device)), "M3: the device is added twice");
    ObjectHeader& header = multicast->header();
    int clique = kNoPeerGroup;
    const int own = device_at(device).peer_group;
    if (!header.peer_group.compare_exchange_strong(clique, own) && clique != own)
      refuse(CUDA_ERROR_INVALID_DEVICE);
    const unsigned seat = header.seats_taken++;
    require(seat < header.team_size, "M3: the team is full");
    header.team[seat].device = global_device_id(device);
    ++header.devices_added;
  });
}

CUresult cuMulticastBindMem(CUmemGenericAllocationHandle handle, size_t offset,
                            CUmemGenericAllocationHandle memory_handle, size_t memory_offset, size_t size,
                            unsigned long long flags) {
  return call(__func__, [&] {
    const auto multicast = find_multicast(handle);
    const auto memory = find_object(memory_handle);
    wait_for_whole_team(*multicast);
    require(flags == 0 && size > 0 &&
                (offset | memory_offset | size) % driver().config.multicast_granularity == 0 &&
                fits(offset, size, *multicast) && fits(memory_offset, size, *memory),
            "M5: offsets and size must be granular and fit both objects");
    TeamMember* member = memory->is_multicast() ? nullptr : find_member(*multicast, memory->header().device);
    require(member, "M5: the memory's device was not added");
    require(!multicast->header().handle_types || memory->header().handle_types,
            "M5: a shareable object takes only shareable memory");
    require(!member->bound, "the double takes one binding per device");
    member->memory = memory->locator();
    member->multicast_offset = offset;
    member->memory_offset = memory_offset;
    member->size = size;
    member->bound = true;
    const auto device = static_cast<int>(memory->header().device & 0xffffffff);
    driver().bindings.push_back({multicast->header().id, device, offset, size, memory});
  });
}

CUresult cuMulticastUnbind(CUmemGenericAllocationHandle handle, CUdevice device, size_t offset, size_t size) {
  return call(__func__, [&] {
    const auto multicast = find_multicast(handle);
    auto& bindings = driver().bindings;
    const auto found = std::find_if(bindings.begin(), bindings.end(), [&](const Binding& binding) {
      return binding.multicast_id == multicast->header().id && binding.device == device &&
             binding.offset == offset && binding.size == size;
    });
    require(found != bindings.end(), "M8: not exactly an earlier bind");
    const bool memory_is_gone = found->memory.expired();
    find_member(*multicast, global_device_id(device))->bound = false;
    bindings.erase(found);
    require(!memory_is_gone, "M8: the memory was freed before the unbind");
  });
}
