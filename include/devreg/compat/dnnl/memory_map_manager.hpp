// devreg's replacement for oneDNN's src/common/memory_map_manager.hpp.
// SPDX-License-Identifier: Apache-2.0

#ifndef __linux__
#error "devreg runs only on Linux: for this platform, restore memory_map_manager.hpp with 'devreg-swap undo'"
// oneDNN renamed the guard in 3.9.
#elif !defined(MEMORY_MAP_MANAGER_HPP) && !defined(COMMON_MEMORY_MAP_MANAGER_HPP)
#define MEMORY_MAP_MANAGER_HPP
#define COMMON_MEMORY_MAP_MANAGER_HPP

#include <cstdio>
#include <functional>

#include <devreg/compat/per_library.hpp>
#include <devreg/mapping.hpp>

// Callers may rely on the original including these.
#include <mutex>
#include <unordered_map>

#include "common/c_types_map.hpp"
#include "common/nstl.hpp"
#include "common/utils.hpp"
#if __has_include("common/verbose.hpp")
#include "common/verbose.hpp"
#endif

namespace dnnl {
namespace impl {
// Keeps these symbols apart from those of an unswapped oneDNN in the same process.
inline namespace devreg_compat {

struct DEVREG_PER_LIBRARY devreg_log_t {
  static const char* name() { return "oneDNN"; }

  static void warn(const char* message) {
#if defined(VWARN)
    VWARN(common, devreg, "%s", message);
#elif defined(VERROR)  // before 3.7, oneDNN has no warnings
    VERROR(common, devreg, "%s", message);
#else
    std::fprintf(stderr, "devreg: %s\n", message);
#endif
  }
};

// The parameters only tell instances apart, and may be incomplete types.
template <typename key_type, typename tag_type = void>
struct memory_map_manager_t {
  using unmap_func_type = std::function<status_t(stream_t*, void*)>;

  DEVREG_PER_LIBRARY memory_map_manager_t() { ::devreg::compat::HostLogger<devreg_log_t>::start(); }
  memory_map_manager_t(const memory_map_manager_t&) = delete;
  memory_map_manager_t& operator=(const memory_map_manager_t&) = delete;

  // Not a plain static, so that a static object's destructor can still unmap.
  DEVREG_PER_LIBRARY static memory_map_manager_t& instance() {
    return ::devreg::compat::PerLibrary<memory_map_manager_t>::get();
  }

  status_t map(const memory_storage_t* mem_storage, stream_t* stream, void* mapped_ptr,
               const unmap_func_type& unmap_func) {
    return map<unmap_func_type>(mem_storage, stream, mapped_ptr, unmap_func);
  }

  // Spares a lambda the trip through std::function.
  template <typename func_type, typename = typename std::enable_if<std::is_class<func_type>::value>::type>
  status_t map(const memory_storage_t* mem_storage, stream_t* stream, void* mapped_ptr,
               func_type unmap_func) {
    return to_status(
        manager_.map(mem_storage, stream, mapped_ptr, typed_t<func_type>{std::move(unmap_func)}));
  }

  status_t unmap(const memory_storage_t* mem_storage, stream_t* stream, void* mapped_ptr) {
    return to_status(manager_.unmap(mem_storage, stream, mapped_ptr));
  }

 private:
  template <typename func_type>
  struct typed_t {
    status_t operator()(void* stream, void* mapped_ptr) {
      return func(static_cast<stream_t*>(stream), mapped_ptr);
    }

    func_type func;
  };

  static status_t to_status(DevregStatus result) {
    switch (result) {
      case DEVREG_OK:
        return status::success;
      case DEVREG_CALLBACK_FAILED:
        return static_cast<status_t>(devreg_last_error_code());
      case DEVREG_OUT_OF_MEMORY:
        return status::out_of_memory;
      default:
        return status::runtime_error;
    }
  }

  ::devreg::MapManager manager_;
};

}  // namespace devreg_compat
}  // namespace impl
}  // namespace dnnl

#endif
