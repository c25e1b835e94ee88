// Physical memory and multicast objects, which outlive any one process.
//
// Each is a memfd: a header, then the memory if any. So the kernel keeps an object exactly as long as the
// real driver would: until every handle, mapping and exported descriptor is gone, in every process.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <memory>

namespace cuda_double {

// Where another process can open an object, for as long as this one holds it.
struct Locator {
  pid_t process;  // as /proc numbers it
  int descriptor;
  uint64_t id;
};

struct TeamMember {
  std::atomic<uint64_t> device;
  std::atomic<bool> bound;
  Locator memory;
  size_t multicast_offset, memory_offset, size;
};

struct ObjectHeader {
  static constexpr unsigned kMaxTeam = 128;

  uint64_t magic, id;
  size_t size;
  unsigned long long handle_types;
  int host, imex_channel;
  uint64_t device;              // memory only
  bool rdma_capable;            // memory only
  std::atomic<int> peer_group;  // of the memory's device, or of the first in the team
  unsigned team_size;           // 0 for memory
  std::atomic<unsigned> seats_taken, devices_added;
  TeamMember team[kMaxTeam];
};

class SharedObject {
 public:
  static constexpr off_t kDataOffset = 64 << 10;

  // With a slot from new_slot(), gives null while an earlier object in that slot is alive anywhere.
  static std::shared_ptr<SharedObject> create(size_t data_size, int slot = -1);
  static int new_slot();
  // Both give null for anything but a live object.
  static std::shared_ptr<SharedObject> open(int descriptor);
  static std::shared_ptr<SharedObject> open(const Locator& locator);

  explicit SharedObject(int owned_descriptor);
  SharedObject(const SharedObject&) = delete;
  ~SharedObject();

  ObjectHeader& header() const { return *header_; }
  bool is_multicast() const { return header_->team_size != 0; }
  int descriptor() const { return descriptor_; }
  Locator locator() const;

 private:
  int descriptor_;
  ObjectHeader* header_;
};

}  // namespace cuda_double
