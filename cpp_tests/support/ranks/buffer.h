// A rank's calls to the multicast C ABI, with their outcomes as values.
#pragma once

#include <devreg.h>
#include <gtest/gtest.h>

#include <memory>
#include <ostream>

#include "ranks.h"

namespace ranks {

struct Outcome {
  explicit Outcome(DevregStatus result)
      : status(result),
        code(result ? devreg_last_error_code() : 0),
        message(result ? devreg_last_error() : "") {}

  // Whether it has this status, and a message with `text` in it.
  testing::AssertionResult is(DevregStatus expected, const std::string& text = "") const {
    return testing::AssertionResult(status == expected && message.find(text) != std::string::npos)
           << summary();
  }
  testing::AssertionResult ok() const { return is(DEVREG_OK); }
  std::string summary() const {
    return "status " + std::to_string(status) + ", code " + std::to_string(code) + ": " + message;
  }

  DevregStatus status;
  int32_t code;
  std::string message;
};

class Buffer {
 public:
  explicit Buffer(const Rank& self, size_t size = 1000) : all_gather(self) {
    options.struct_size = sizeof options;
    options.size = size;
    options.group_size = self.size;
    options.rank = options.device_id = self.rank;
  }

  Outcome create() {
    DevregMulticast* created = nullptr;
    const Outcome outcome(devreg_multicast_create(&options, trampoline, this, &created));
    EXPECT_EQ(created != nullptr, outcome.status == DEVREG_OK);
    handle.reset(created);
    return outcome;
  }
  Outcome suspend() { return Outcome(devreg_multicast_suspend(handle.get(), trampoline, this)); }
  Outcome resume() { return Outcome(devreg_multicast_resume(handle.get(), trampoline, this)); }
  void destroy() { handle.reset(); }

  DevregMulticastInfo info() const {
    DevregMulticastInfo info{};
    info.struct_size = sizeof info;
    EXPECT_EQ(devreg_multicast_get_info(handle.get(), &info), DEVREG_OK);
    return info;
  }

  DevregMulticastOptions options{};
  std::function<int32_t(const void*, void*, size_t)> all_gather;
  std::unique_ptr<DevregMulticast, void (*)(DevregMulticast*)> handle{nullptr, devreg_multicast_destroy};

 private:
  static int32_t trampoline(void* buffer, const void* send, void* receive, size_t size) noexcept {
    return static_cast<Buffer*>(buffer)->all_gather(send, receive, size);
  }
};

}  // namespace ranks
