// One thread of the soak: its dice, and its account of what the library answered.
#pragma once

#include <algorithm>
#include <cstring>
#include <map>
#include <random>

#include "support/testing.h"

namespace soak {

// Callbacks have no argument for it, so each thread has one of these.
class Worker {
 public:
  static Worker& current() {
    thread_local Worker worker;
    return worker;
  }

  // Runs `call`, which may fail only as an injected fault makes it, and counts the outcome.
  template <class Call>
  bool attempt(const std::string& what, std::initializer_list<DevregStatus> possible, Call call) {
    try {
      call();
      ++outcomes[what];
      return true;
    } catch (const support::HostException&) {
      ++outcomes[what + ": callback threw"];
    } catch (const devreg::Error& error) {
      EXPECT_EQ(std::count(possible.begin(), possible.end(), error.status()), 1)
          << what << ": " << error.what();
      ++outcomes[what + ": status " + std::to_string(error.status())];
    }
    return false;
  }

  std::minstd_rand random;
  std::map<std::string, uint64_t> outcomes;
};

inline unsigned below(unsigned limit) { return Worker::current().random() % limit; }
inline bool one_in(unsigned odds) { return below(odds) == 0; }

template <class Call>
bool attempt(const std::string& what, std::initializer_list<DevregStatus> possible, Call call) {
  return Worker::current().attempt(what, possible, call);
}

// Starts with the number, and has 20 to 319 bytes.
inline std::string ever_new_key(uint64_t number) {
  std::string key = std::to_string(number);
  key.resize(20 + number * 37 % 300, '.');
  return key;
}

// What every callback does: it lets other threads overtake it, and now and then it throws.
inline void misbehave() {
  if (one_in(4)) std::this_thread::yield();
  if (one_in(8)) throw support::HostException();
}

// Fails the test if two threads are inside at once. Relaxed, so that it hides no race from a sanitizer.
class Alone {
 public:
  explicit Alone(std::atomic<bool>& inside) : inside_(inside) {
    EXPECT_FALSE(inside_.exchange(true, std::memory_order_relaxed)) << "two callbacks for one key overlap";
  }
  ~Alone() { inside_.store(false, std::memory_order_relaxed); }

 private:
  std::atomic<bool>& inside_;
};

}  // namespace soak
