// The soak's use of variable managers, their pool and their allocators.
#pragma once

#include "worker.h"

namespace soak {

class Variables {
 public:
  void step() {
    if (one_in(50)) {
      // Another library that shares the memory comes and goes.
      const devreg::Allocator visitor(options());
      load_model(visitor.handle());
    } else if (one_in(2)) {
      load_model(allocator_.handle());
    } else {
      churn();
    }
  }

  void use_in_child() {
    support::unless_lost_in_fork([&] {
      churning_.list([&](const DevregVarEntry& entry) {
        EXPECT_EQ(churning_.find({entry.key, entry.key_size}, 0), entry.addr);
      });
      churning_.finalize();
    });
    support::unless_lost_in_fork(devreg::pool::destroy);
    EXPECT_NE(devreg::pool::manager(0).get_or_load("w", 0, 8, [](void*, size_t) {}), nullptr);
  }

  void rest() {
    attempt("finalize", {DEVREG_CALLBACK_FAILED}, [&] { churning_.finalize(); });
    EXPECT_EQ(live_bytes_, 0);
    for (const uint32_t device : {0, 1}) {
      EXPECT_EQ(devreg::allocator_stats(allocator_.handle(), device).live_bytes, 0u);
      EXPECT_EQ(devreg::allocator_stats(devreg_allocator_cuda(), device).live_bytes, 0u);
    }
  }

 private:
  // A free that reports failure frees all the same, as when the device has lost the memory.
  DevregAllocatorOptions options() {
    return {sizeof(DevregAllocatorOptions),
            "soak",
            &live_bytes_,
            [](void* live, uint32_t, size_t size, void** addr) {
              if (one_in(10)) return 1;
              static_cast<std::atomic<int64_t>*>(live)->fetch_add(size, std::memory_order_relaxed);
              *addr = new char[size]();
              return 0;
            },
            [](void* live, uint32_t, void* addr, size_t size) {
              static_cast<std::atomic<int64_t>*>(live)->fetch_sub(size, std::memory_order_relaxed);
              delete[] static_cast<char*>(addr);
              return one_in(20) ? 2 : 0;
            },
            nullptr};
  }

  // Threads share a few sessions at a time, and no session id ever returns.
  void load_model(const DevregAllocator* own) {
    const uint64_t session = models_.fetch_add(1, std::memory_order_relaxed) / 32 + below(3);
    const DevregAllocator* const allocator = session % 3 == 0 ? devreg_allocator_cuda() : own;
    const devreg::Lease lease(session, allocator);
    devreg::VarManager manager = devreg::pool::manager(session);
    for (int weights = 0; weights < 3; ++weights) {
      const uint32_t id = below(6), device = below(2);
      const std::string name = ever_new_key(6 * session + id);
      const std::string contents = name + std::to_string(session) + std::to_string(device);
      attempt("load", {DEVREG_CALLBACK_FAILED, DEVREG_DRIVER_ERROR, DEVREG_OUT_OF_MEMORY}, [&] {
        void* const weight = manager.get_or_load(name, device, contents.size(), [&](void* to, size_t size) {
          std::memset(to, 0, size);
          misbehave();
          std::memcpy(to, contents.data(), size);
        });
        devreg::pool::remove(session);  // ignored while it is leased
        EXPECT_EQ(std::string(static_cast<char*>(weight), contents.size()), contents);
        EXPECT_EQ(manager.find(name, device), weight);
      });
    }
  }

  // Any thread may release any of these, so only a loader may touch their memory.
  void churn() {
    // Threads meet on a few names at a time, and no name ever returns.
    const uint64_t first = churns_.fetch_add(1, std::memory_order_relaxed) / 4;
    const uint64_t id = first + below(16);
    const std::string name = ever_new_key(id);
    if (one_in(100)) attempt("finalize", {DEVREG_CALLBACK_FAILED}, [&] { churning_.finalize(); });
    attempt("release", {DEVREG_NOT_FOUND, DEVREG_CALLBACK_FAILED},
            [&] { churning_.release_var(ever_new_key(first + below(16)), 0); });
    attempt("reload", {DEVREG_CALLBACK_FAILED}, [&] {
      churning_.get_or_load(name, 0, 100 + id % 16,
                            [](void* to, size_t size) { misbehave(), std::memset(to, 1, size); });
    });
  }

  std::atomic<int64_t> live_bytes_{0};
  std::atomic<uint64_t> models_{0}, churns_{0};
  const devreg::Allocator allocator_{options()};
  devreg::VarManager churning_{allocator_.handle()};
};

}  // namespace soak
