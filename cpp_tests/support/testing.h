// What most suites need: samples, threads, and a way to look at a failure.
#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <devreg.hpp>
#include <fstream>
#include <functional>
#include <future>
#include <initializer_list>
#include <mutex>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "hang_limit.h"

namespace support {

inline std::string sample(const std::string& name) {
  std::ifstream file(DEVREG_SAMPLES "/" + name, std::ios::binary);
  if (!file) throw std::runtime_error("no sample " + name);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

// Addresses that nothing dereferences, a huge page apart as real ones are.
template <class T = void>
T* address(uintptr_t n) {
  return reinterpret_cast<T*>(n << 21);
}

inline void together(int threads, const std::function<void(int)>& body) {
  std::atomic<int> ready{0};
  std::vector<std::thread> pool;
  for (int t = 0; t < threads; ++t) {
    pool.emplace_back([&, t] {
      for (++ready; ready < threads;) std::this_thread::yield();
      body(t);
    });
  }
  for (std::thread& thread : pool) thread.join();
}

// Gives other threads time to reach a wait. No test's verdict depends on their getting there.
inline void linger() { std::this_thread::sleep_for(std::chrono::milliseconds(30)); }

class Event {
 public:
  void set() { promise_.set_value(); }
  void wait() const {
    ASSERT_EQ(future_.wait_for(std::chrono::seconds(kHangSeconds)), std::future_status::ready);
  }

 private:
  std::promise<void> promise_;
  std::shared_future<void> future_ = promise_.get_future();
};

inline testing::AssertionResult mentions(const std::string& text, std::initializer_list<std::string> parts) {
  for (const std::string& part : parts) {
    if (text.find(part) == std::string::npos) {
      return testing::AssertionFailure() << "\"" << part << "\" is not in: " << text;
    }
  }
  return testing::AssertionSuccess();
}

// Whether a C call returned `expected`, with a message that has all the parts.
inline testing::AssertionResult failed(DevregStatus status, DevregStatus expected,
                                       std::initializer_list<std::string> parts = {}) {
  if (status != expected)
    return testing::AssertionFailure() << "status " << status << ": " << devreg_last_error();
  return mentions(devreg_last_error(), parts);
}

// The same for a C++ call.
inline testing::AssertionResult throws(const std::function<void()>& call, DevregStatus expected,
                                       std::initializer_list<std::string> parts = {}) {
  try {
    call();
  } catch (const devreg::Error& error) {
    if (error.status() == expected) return mentions(error.what(), parts);
    return testing::AssertionFailure() << "status " << error.status() << ": " << error.what();
  }
  return testing::AssertionFailure() << "the call succeeded";
}

// For a forked child, which may be refused an object that another thread was changing at the fork.
inline void unless_lost_in_fork(const std::function<void()>& call) {
  try {
    call();
  } catch (const devreg::Error& error) {
    EXPECT_EQ(error.status(), DEVREG_UNAVAILABLE) << error.what();
    EXPECT_TRUE(mentions(error.what(), {"forked"}));
  }
}

inline void cause_a_warning() {
  devreg::MapManager manager;
  for (int n = 0; n < 2; ++n) manager.map(address(1), nullptr, nullptr, [](void*, void*) { return 0; });
}

// Collects the library's warnings while it lives.
class Warnings {
 public:
  std::vector<std::string> lines() {
    const std::lock_guard<std::mutex> lock(mutex_);
    return lines_;
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> lines_;
  devreg::Logger logger_{[this](const char* line) {
    const std::lock_guard<std::mutex> lock(mutex_);
    lines_.push_back(line);
  }};
};

// What a callback throws, to be told from devreg's own errors.
struct HostException {};

}  // namespace support
