// A plugin that holds oneDNN.
#include <memory>

#include "common/memory_map_manager.hpp"

using namespace dnnl::impl;
using Manager = memory_map_manager_t<struct plugin_tag>;

namespace {

// Made before the manager, so a static manager would be destroyed first.
struct LateUser {
  ~LateUser() {
    if (result) *result = Manager::instance().unmap(nullptr, nullptr, nullptr);
  }
  int* result = nullptr;
} late_user;

}  // namespace

// A static destructor will unmap, and store its status in `result`.
extern "C" __attribute__((visibility("default"))) void plugin_map(int* result) {
  late_user.result = result;
  Manager::instance().map(nullptr, nullptr, nullptr, [](stream_t*, void*) { return status::success; });
}

// Nothing will unmap. `dropped` runs if the closure is destroyed.
extern "C" __attribute__((visibility("default"))) void plugin_map_for_good(void (*dropped)(void*)) {
  const std::shared_ptr<void> watch(nullptr, dropped);
  Manager::instance().map(nullptr, nullptr, nullptr, [watch](stream_t*, void*) { return status::success; });
}
