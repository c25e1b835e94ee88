// Runs part of a test in several processes that are joined by an all-gather.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace ranks {

// What the all-gather returns once a rank has died or finished.
constexpr int32_t kRankIsGone = 86;

struct Rank {
  uint32_t rank, size;
  int socket;

  // The all-gather.
  int32_t operator()(const void* send, void* receive, size_t bytes) const;
  // Every rank's text, in rank order.
  std::vector<std::string> exchange(const std::string& text) const;
  void barrier() const { exchange(""); }
};

// Forks `count` processes that run `body`. A failed expectation, a crash or a hang in one fails the test.
// Returns how many ended by SIGKILL. The caller must not have started CUDA, which does not survive a fork.
int run(uint32_t count, const std::function<void(const Rank&)>& body);

}  // namespace ranks
