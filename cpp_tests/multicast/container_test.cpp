// Ranks in the kernel's real namespaces, mixed as container runtimes mix them.
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "multicast_test.h"

namespace {

constexpr int kContainer = CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP;

bool write_file(const char* path, const std::string& text) {
  return static_cast<bool>(std::ofstream(path) << text << std::flush);
}

// Whether `body` ran in a child process and returned true.
bool in_child(const std::function<bool()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const bool passed = body();
    std::fflush(nullptr);
    _exit(!passed);
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

// The same in new namespaces. A new user is root there, and a container has a /proc and a name of its own.
bool in_namespaces(int namespaces, const std::function<bool()>& body) {
  return in_child([&] {
    const std::string user = "0 " + std::to_string(geteuid()) + " 1",
                      group = "0 " + std::to_string(getegid()) + " 1";
    if (unshare(namespaces) != 0) return false;
    if ((namespaces & CLONE_NEWUSER) &&
        !(write_file("/proc/self/setgroups", "deny") && write_file("/proc/self/uid_map", user) &&
          write_file("/proc/self/gid_map", group))) {
      return false;
    }
    return in_child([&] {
      if ((namespaces & kContainer) != kContainer) return body();
      // Private first, so that the mount stays in this namespace.
      return mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
             mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr) == 0 &&
             sethostname("container", 9) == 0 && body();
    });
  });
}

struct Mix {
  const char* name;
  int shared;  // namespaces around all ranks
  int own;     // namespaces of each rank
  bool rank_0_stays_outside = false;
};

void PrintTo(const Mix& mix, std::ostream* out) { *out << mix.name; }

class Namespaces : public testing::TestWithParam<Mix> {
 protected:
  void SetUp() override {
    const Mix& mix = GetParam();
    if (!in_namespaces(mix.shared, [&] { return in_namespaces(mix.own, [] { return true; }); })) {
      GTEST_SKIP() << "this process may not make the namespaces of " << mix.name;
    }
  }

  void on_contained_ranks(const std::function<void(const Rank&)>& body) {
    const Mix& mix = GetParam();
    EXPECT_TRUE(in_namespaces(mix.shared, [&] {
      ranks::run(3, [&](const Rank& self) {
        EXPECT_TRUE(in_namespaces(self.rank == 0 && mix.rank_0_stays_outside ? 0 : mix.own, [&] {
          run_and_audit(self, body);
          return !HasFailure();
        }));
      });
      return !HasFailure();
    }));
  }
};

class OneNetwork : public Namespaces {};
class SeparateNetworks : public Namespaces {};

INSTANTIATE_TEST_SUITE_P(
    In, OneNetwork,
    testing::Values(Mix{"OwnProcessIdsOnly", 0, CLONE_NEWPID}, Mix{"OwnMountsOnly", 0, CLONE_NEWNS},
                    Mix{"OwnUsersAndMounts", 0, CLONE_NEWUSER | CLONE_NEWNS},
                    Mix{"ContainersOnTheHostsNetwork", 0, kContainer},
                    Mix{"RootlessContainersOnTheHostsNetwork", 0, CLONE_NEWUSER | kContainer},
                    Mix{"ContainersBesideTheHost", 0, kContainer, true},
                    Mix{"APod", CLONE_NEWNET, kContainer},
                    Mix{"APodWithSharedProcessIds", CLONE_NEWNET | kContainer, CLONE_NEWNS},
                    Mix{"ARootlessPod", CLONE_NEWUSER | CLONE_NEWNET, kContainer}));

TEST_P(OneNetwork, RanksShareMemoryBeforeAndAfterASuspend) {
  on_contained_ranks([](const Rank& self) {
    Buffer buffer(self);
    ASSERT_TRUE(buffer.create().ok());
    expect_shared_memory(self, buffer);
    ASSERT_TRUE(buffer.suspend().ok());
    ASSERT_TRUE(buffer.resume().ok());
    expect_shared_memory(self, buffer);
  });
}

INSTANTIATE_TEST_SUITE_P(In, SeparateNetworks,
                         testing::Values(Mix{"Containers", 0, CLONE_NEWNET | kContainer},
                                         Mix{"RootlessContainers", 0,
                                             CLONE_NEWUSER | CLONE_NEWNET | kContainer},
                                         Mix{"ContainersBesideTheHost", 0, CLONE_NEWNET | kContainer, true}));

TEST_P(SeparateNetworks, TheErrorNamesTheNetworksAndNotHosts) {
  on_contained_ranks([](const Rank& self) {
    Buffer buffer(self);
    const Outcome outcome = buffer.create();
    EXPECT_TRUE(outcome.is(DEVREG_DRIVER_ERROR, "ranks 0 and 1 are on one machine but in separate network"));
    EXPECT_TRUE(all_share(self, outcome));

    buffer.options.host_id = 7;
    EXPECT_TRUE(buffer.create().is(DEVREG_UNAVAILABLE, "is not in this network namespace"));
  });
}

// The double finds a fabric handle's owner in /proc, so these ranks keep the host's.
class SeparateNetworksWithImex : public Namespaces {};

INSTANTIATE_TEST_SUITE_P(In, SeparateNetworksWithImex,
                         testing::Values(Mix{"OwnNetworksAndProcessIds", 0, CLONE_NEWNET | CLONE_NEWPID}));

TEST_P(SeparateNetworksWithImex, RanksShareMemoryByFabricHandles) {
  on_contained_ranks([](const Rank& self) {
    cuda_double::Config config = one_host(self);
    config.imex_channel = 1;
    cuda_double::reset(config);
    Buffer buffer(self);
    ASSERT_TRUE(buffer.create().ok());
    expect_shared_memory(self, buffer);
  });
}

}  // namespace
