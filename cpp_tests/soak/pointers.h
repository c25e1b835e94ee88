// The soak's use of the multicast registry, multicast buffers and the map manager.
#pragma once

#include "worker.h"

namespace soak {

using support::address;

class Pointers {
 public:
  Pointers() {
    for (uintptr_t n = 0; n < kSteady; ++n) add(steady(n), this);
  }
  ~Pointers() { unregisterMcastDevMemBuffer(this); }

  void step() {
    // No pointer or owner ever returns. Some lie below the steady ones, which moves those in the arrays.
    char* const fresh =
        address<char>(one_in(2) ? 1 : 1 << 22) + issued_.fetch_add(64, std::memory_order_relaxed);
    add(fresh, fresh + 1);
    for (int lookups = 0; lookups < 50; ++lookups) {
      char* const pointer = steady(below(kSteady));
      EXPECT_TRUE(owns(this, pointer) && owns(nullptr, pointer + kSize));
    }
    EXPECT_TRUE(owns(fresh + 1, fresh));
    unregisterMcastDevMemBuffer(fresh + 1);
    EXPECT_TRUE(owns(nullptr, fresh));
    if (one_in(20)) use_buffer();
  }

 private:
  static constexpr size_t kSteady = 50, kSize = 32;

  static char* steady(uintptr_t n) { return address<char>((1 << 21) + n); }

  static void add(char* pointer, void* owner) {
    registerMcastDevMemBuffer(pointer, owner);
    devreg::mcast::register_range(pointer, kSize, owner);
  }

  static bool owns(const void* owner, const char* pointer) {
    const devreg::mcast::Location last = devreg::mcast::find_range(pointer + kSize - 1);
    return findMcastDevMemBuffer(pointer) == owner && last.owner == owner &&
           last.offset == (owner ? kSize - 1 : 0);
  }

  static void use_buffer() {
    const auto gather = [](void*, const void* send, void* receive, size_t size) {
      std::memcpy(receive, send, size);
      return one_in(50) ? 1 : 0;
    };
    auto options = devreg::detail::sized<DevregMulticastOptions>();
    options.size = 100;
    options.group_size = 1;
    options.device_id = below(2);
    options.flags = DEVREG_MULTICAST_ALLOW_UNICAST_ONLY;
    attempt("multicast buffer", {DEVREG_CALLBACK_FAILED, DEVREG_DRIVER_ERROR, DEVREG_OUT_OF_MEMORY}, [&] {
      DevregMulticast* buffer;
      devreg::check(devreg_multicast_create(&options, gather, nullptr, &buffer));
      const devreg::detail::Owned<DevregMulticast, void, devreg_multicast_destroy> owned(buffer);
      auto info = devreg::detail::sized<DevregMulticastInfo>();
      devreg::check(devreg_multicast_get_info(buffer, &info));
      devreg::check(devreg_multicast_suspend(buffer, gather, nullptr));
      devreg::check(devreg_multicast_resume(buffer, gather, nullptr));
      EXPECT_EQ(devreg::mcast::find_range(info.unicast_ptrs[0]).owner, buffer);
    });
  }

  std::atomic<uintptr_t> issued_{0};
};

class Mappings {
 public:
  void step() {
    const unsigned storage = below(kStorages);
    void* const pointer = address(1 + below(2));
    auto on_unmap = [this, storage, pointer, token = token_, done = false](void*, void* given) mutable {
      const Alone alone(unmapping_[storage]);
      EXPECT_TRUE(given == pointer && !done);
      misbehave();
      done = !one_in(8);
      return done ? 0 : 1;
    };
    EXPECT_EQ(manager_.map(address(storage), nullptr, pointer, std::move(on_unmap)), DEVREG_OK);
    attempt("unmap", {DEVREG_NOT_FOUND, DEVREG_CALLBACK_FAILED},
            [&] { devreg::check(manager_.unmap(address(storage), nullptr, pointer)); });
  }

  // Each closure holds a reference.
  void rest() { EXPECT_EQ(static_cast<uint64_t>(token_.use_count() - 1), manager_.stats().open_mappings); }

 private:
  static constexpr unsigned kStorages = 8;

  const std::shared_ptr<int> token_ = std::make_shared<int>();
  std::atomic<bool> unmapping_[kStorages] = {};
  devreg::MapManager manager_;
};

}  // namespace soak
