// A case sets up its data and names its contenders. Each runs in a process of its own, because the
// multicast registry is a singleton whose table never shrinks.
#pragma once

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <functional>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "peers.h"

using Clock = std::chrono::steady_clock;

struct Case {
  std::string name;
  std::function<void()> set_up;
};

using Cases = std::vector<Case>;
void add_pointer_cases(Cases& cases);
void add_keyed_cases(Cases& cases);
void add_bulk_cases(Cases& cases);
void add_launch_cases(Cases& cases);

// Measures `step(index, thread)` as one contender. `around` lives while it runs.
template <class Step>
void contend(const char* name, int threads, Step step,
             std::function<std::shared_ptr<void>()> around = nullptr) {
  benchmark::RegisterBenchmark(name,
                               [=](benchmark::State& state) {
                                 const std::shared_ptr<void> running = around ? around() : nullptr;
                                 const Step local = step;
                                 const int thread = state.thread_index();
                                 size_t index = 0;
                                 // The contender before this one has emptied the caches.
                                 for (const auto warm = Clock::now() + std::chrono::milliseconds(10);
                                      Clock::now() < warm;) {
                                   for (size_t more = std::min<size_t>(index, 1024) + 1; more > 0; --more)
                                     benchmark::DoNotOptimize(local(index++, thread));
                                 }
                                 for (auto _ : state) benchmark::DoNotOptimize(local(index++, thread));
                               })
      ->Threads(threads)
      ->UseRealTime();
}

// Lives as long as the process, so that steps can hold a plain reference.
template <class T, class... Arguments>
T& keep(Arguments&&... arguments) {
  return *new T(std::forward<Arguments>(arguments)...);
}

inline void require(bool holds) {
  if (!holds) throw std::logic_error("a contender gave a wrong answer");
}

inline std::string on_threads(int threads) {
  return threads == 1 ? "" : ", " + std::to_string(threads) + " threads";
}

// Picks from `items` in an order too long for a branch predictor to learn.
template <class T>
class Scattered {
 public:
  explicit Scattered(const std::vector<T>& items) : picks_(new T[kLength]) {
    std::mt19937_64 random(1);
    std::generate_n(picks_, kLength, [&] { return items[random() % items.size()]; });
  }
  const T& operator[](size_t index) const { return picks_[index % kLength]; }

 private:
  static constexpr size_t kLength = 1 << 17;
  T* picks_;  // never freed, as with `keep`
};

inline void* page(uintptr_t n) { return reinterpret_cast<void*>(uintptr_t{0x7f00} << 32 | n << 21); }

// Addresses that lie 2 MiB to 1 GiB apart.
inline std::vector<void*> addresses(size_t count) {
  std::mt19937_64 random(2);
  std::vector<void*> all;
  for (uintptr_t at = uintptr_t{1} << 40; all.size() < count; at += (1 + random() % 512) << 21) {
    all.push_back(reinterpret_cast<void*>(at));
  }
  return all;
}

inline peers::CubinKey cubin_key(unsigned id) {
  const uint32_t fields[10] = {1, 90, 1, 64u << id % 3, 1 + id / 3 % 4, 1 + id / 12, 16, 32, 0x02000001, 1};
  return {fields, sizeof fields};
}

// Distinct names with `shortest` to `longest` bytes.
inline std::vector<std::string> variable_names(size_t count, size_t shortest, size_t longest) {
  std::mt19937_64 random(3);
  std::set<std::string> names;
  while (names.size() < count) {
    std::string name(shortest + random() % (longest - shortest + 1), ' ');
    std::generate(name.begin(), name.end(), [&] { return "0123456789abcdef"[random() % 16]; });
    names.insert(name);
  }
  return {names.begin(), names.end()};
}
