// What the tests of hostile surroundings share.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "support/double/fixture.h"
#include "support/testing.h"

namespace hostile {

using support::address;
using support::failed;
using Hook = std::function<void()>;

inline devreg::Cubin loadable() { return devreg::Cubin(support::sample("small_sm90_abi8.cubin")); }

// Hands out host memory, and runs the test's hooks inside each call.
struct Memory {
  Hook in_allocate = [] {}, in_deallocate = [] {};
  std::atomic<int> live{0};

  DevregAllocatorOptions options() {
    return {sizeof(DevregAllocatorOptions),
            nullptr,
            this,
            [](void* self, uint32_t, size_t size, void** addr) {
              static_cast<Memory*>(self)->in_allocate();
              ++static_cast<Memory*>(self)->live;
              *addr = std::malloc(size);
              return 0;
            },
            [](void* self, uint32_t, void* addr, size_t) {
              static_cast<Memory*>(self)->in_deallocate();
              --static_cast<Memory*>(self)->live;
              std::free(addr);
              return 0;
            },
            nullptr};
  }
};

inline DevregMulticastOptions one_rank() {
  auto options = devreg::detail::sized<DevregMulticastOptions>();
  options.size = 100;
  options.group_size = 1;
  options.flags = DEVREG_MULTICAST_ALLOW_UNICAST_ONLY;
  return options;
}

inline int32_t gather_alone(void*, const void* send, void* receive, size_t size) {
  std::memcpy(receive, send, size);
  return 0;
}

// Reads and changes each of the four registries, and makes a call fail. Needs no driver.
inline bool own_objects_work() {
  int own = 0;
  registerMcastDevMemBuffer(&own, &own);
  bool works = findMcastDevMemBuffer(&own) == &own;
  unregisterMcastDevMemBuffer(&own);

  devreg::CubinRegistry cubins;
  cubins.insert_compiled("key", [] { return devreg::Cubin("image"); });
  works &= devreg::CubinRegistry::deserialize(cubins.serialize()).acquire("key").image().str() == "image";

  const auto session = reinterpret_cast<uintptr_t>(&own);
  const devreg::Lease lease(session);
  works &= devreg::pool::manager(session).get_or_create("weight", 0, 8) ==
           devreg::pool::manager(session).find("weight", 0);

  devreg::MapManager mappings;
  mappings.map(&own, nullptr, nullptr, [&](void*, void*) { return ++own, 0; });
  works &= mappings.unmap(&own, nullptr, nullptr) == DEVREG_OK && own == 1;
  works &= mappings.unmap(&own, nullptr, nullptr) == DEVREG_NOT_FOUND;
  return works && std::strstr(devreg_last_error(), "is not mapped");
}

// The dump also takes the lock of every other object in the process.
inline bool every_registry_works() { return own_objects_work() && !devreg::dump_state().empty(); }

// Runs `body` in a forked child, whose failed expectations, crash or hang fail the test.
inline void in_child(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    alarm(support::kHangSeconds);
    try {
      body();
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
    std::fflush(nullptr);
    _exit(testing::Test::HasFailure());
  }
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0) << (WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "the child failed");
}

}  // namespace hostile
