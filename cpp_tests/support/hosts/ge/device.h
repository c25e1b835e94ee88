#pragma once
// A pretend NPU: hands out numbered addresses and records every call.
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

struct Device {
  std::function<bool(size_t)> before_alloc;  // runs unlocked; false means out of memory
  std::mutex mutex;
  std::map<uintptr_t, size_t> live;
  std::vector<std::string> calls;
  std::string last_log;
  size_t allocations = 0, bad_frees = 0, log_lines = 0;
  int free_result = 0;

  static Device& Get();
};
