// Ranks in the kernel's real namespaces, mixed as container runtimes mix them.
#include "multicast_test.h"
#include "support/ranks/namespaces.h"

namespace {

using ranks::in_namespaces;
using ranks::kContainer;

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
