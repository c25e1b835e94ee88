#include "common/memory_map_manager.hpp"

using namespace dnnl::impl;

int main() {
  auto& manager = memory_map_manager_t<struct tag>::instance();
  manager.map(nullptr, nullptr, nullptr, [](stream_t*, void*) { return status::unimplemented; });
  return manager.unmap(nullptr, nullptr, nullptr) == status::unimplemented ? 0 : 1;
}
