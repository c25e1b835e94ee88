// Ranks on the driver double. The test's own process never starts CUDA, so that it can fork.
#pragma once

#include "support/double/cuda_double.h"
#include "support/ranks/buffer.h"

#ifdef __SANITIZE_THREAD__
#define SKIP_UNDER_TSAN() \
  GTEST_SKIP() << "each rank has one thread, so TSan would take minutes to find nothing"
#else
#define SKIP_UNDER_TSAN() (void)0
#endif

using ranks::Buffer;
using ranks::Outcome;
using ranks::Rank;

// One GPU for each rank, and no IMEX channel.
cuda_double::Config one_host(const Rank& self);

// For tests that make thousands of buffers: the double fills each with junk, which takes time.
cuda_double::Config with_small_pages(cuda_double::Config config);

// Moves this rank to a pretend host with `gpus_per_host` GPUs, and tells `buffer` so.
void spread_over_hosts(const Rank& self, Buffer& buffer, uint32_t gpus_per_host, int imex_channel = 1);

// Runs `body` on one_host(), and fails if it breaks a driver rule, or leaves a resource or descriptor.
void run_and_audit(const Rank& self, const std::function<void(const Rank&)>& body);

// Does that in each of `count` processes.
int on_ranks(uint32_t count, const std::function<void(const Rank&)>& body);

std::vector<int> open_descriptors();

// Collective: whether every rank has this same outcome.
testing::AssertionResult all_share(const Rank& self, const Outcome& outcome);

// Collective: each rank writes through the multicast address, if there is one, and through its neighbour's
// unicast address. Then it checks every rank's copy.
void expect_shared_memory(const Rank& self, const Buffer& buffer);

// Keeps devreg's warnings for as long as it lives.
struct Warnings {
  Warnings();
  ~Warnings();
  std::string text;
};
