#include "common/memory_map_manager.hpp"

extern "C" __attribute__((visibility("default"))) int host_run() {
  using namespace dnnl::impl;
  int unmaps = 0;
  const auto* const storage = reinterpret_cast<memory_storage_t*>(&unmaps);
  memory_map_manager_t<void> manager;
  manager.map(storage, nullptr, &unmaps, [&](stream_t*, void*) { return ++unmaps, status::success; });
  return manager.unmap(storage, nullptr, &unmaps) != status::success || unmaps != 1;
}
