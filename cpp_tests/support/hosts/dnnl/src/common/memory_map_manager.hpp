#pragma once
#include <cstdio>
#include <functional>
#include <map>

#include "common/c_types_map.hpp"

namespace dnnl {
namespace impl {
template <typename tag>
struct memory_map_manager_t {
  struct entry_t {
    std::function<status_t(stream_t*, void*)> run;
  };

  status_t map(const memory_storage_t*, stream_t*, void* ptr, decltype(entry_t::run) run) {
    std::puts("original");
    entries[ptr] = {run};
    return status::success;
  }
  status_t unmap(const memory_storage_t*, stream_t* stream, void* ptr) {
    return entries[ptr].run(stream, ptr);
  }

  std::map<void*, entry_t> entries;
};
}  // namespace impl
}  // namespace dnnl
