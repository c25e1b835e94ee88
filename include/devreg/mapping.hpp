// The memory map manager. Its failures are ordinary results, so it returns statuses where the other classes
// throw, and this header compiles without exceptions.
// SPDX-License-Identifier: Apache-2.0
#ifndef DEVREG_MAPPING_HPP
#define DEVREG_MAPPING_HPP

#include <new>
#include <type_traits>
#include <utility>

#include "detail.hpp"

namespace devreg {

class MapManager {
 public:
  MapManager() noexcept {
    DevregMapManager* manager;
    memory_map_manager_create(&manager);  // after a failure, every call reports the null handle
    handle_.reset(manager);
  }

  // `on_unmap(void* stream, void* mapped_ptr)` returns 0 for success. If it throws, the mapping stays, and
  // this class's `unmap` rethrows the exception if it is called from the same shared object.
  template <class OnUnmap>
  DEVREG_PER_LIBRARY DevregStatus map(const void* storage, void* stream, void* mapped_ptr, OnUnmap on_unmap) {
    DevregUnmapClosure closure;
    using Fits = std::integral_constant<bool, std::is_trivially_copyable<OnUnmap>::value &&
                                                  sizeof on_unmap <= sizeof closure.state &&
                                                  alignof(OnUnmap) <= alignof(void*)>;
    store(closure, std::move(on_unmap), Fits());
    return memory_map_manager_map(handle(), storage, stream, mapped_ptr, &closure);
  }

  // After DEVREG_CALLBACK_FAILED, devreg_last_error_code gives what `on_unmap` returned.
  DEVREG_PER_LIBRARY DevregStatus unmap(const void* storage, void* stream, void* mapped_ptr) {
    detail::Detour detour;
    detail::Detour* const outer = running_unmap();
    running_unmap() = &detour;
    const DevregStatus status = memory_map_manager_unmap(handle(), storage, stream, mapped_ptr, &detour);
    running_unmap() = outer;
    return detour.finish(status);
  }

  // Calls `visit(const DevregMapEntry&)` for each open mapping.
  template <class Visit>
  DevregStatus list(Visit visit) const {
    return detail::list<DevregMapEntry>(visit, memory_map_manager_list, handle());
  }

  DevregMapStats stats() const noexcept {
    auto result = detail::sized<DevregMapStats>();
    memory_map_manager_get_stats(handle(), &result);
    return result;
  }

  const DevregMapManager* handle() const noexcept { return handle_.get(); }

 private:
  template <class OnUnmap>
  struct Boxed {
    int32_t operator()(void* stream, void* mapped_ptr) const {
      return detail::status_of(*on_unmap, stream, mapped_ptr);
    }
    static void destroy(void* state) noexcept { delete static_cast<Boxed*>(state)->on_unmap; }

    OnUnmap* on_unmap;
  };

  template <class OnUnmap>
  DEVREG_PER_LIBRARY static void store(DevregUnmapClosure& closure, OnUnmap on_unmap,
                                       std::true_type /* fits */) {
    ::new (static_cast<void*>(closure.state)) OnUnmap(std::move(on_unmap));
    closure.unmap = &call<OnUnmap>;
    closure.destroy = nullptr;
  }

  template <class OnUnmap>
  DEVREG_PER_LIBRARY static void store(DevregUnmapClosure& closure, OnUnmap on_unmap,
                                       std::false_type /* fits */) {
    store(closure, Boxed<OnUnmap>{new OnUnmap(std::move(on_unmap))}, std::true_type());
    closure.destroy = &Boxed<OnUnmap>::destroy;
  }

  template <class OnUnmap>
  DEVREG_PER_LIBRARY static int32_t call(void* state, void* stream, void* mapped_ptr,
                                         void* argument) noexcept {
    // An unmap from C may pass any `argument`. It learns of an exception only as the code -1.
    detail::Detour unheard;
    detail::Detour& detour = argument && argument == running_unmap() ? *running_unmap() : unheard;
    return detour.run([&] { return detail::status_of(*static_cast<OnUnmap*>(state), stream, mapped_ptr); });
  }

  // Each shared object has its own, because g++ never unloads one that exports a static of an inline
  // function. So the functions that use it must not be shared either.
  DEVREG_PER_LIBRARY static detail::Detour*& running_unmap() noexcept {
    static thread_local detail::Detour* innermost = nullptr;
    return innermost;
  }

  detail::Owned<DevregMapManager, void, memory_map_manager_destroy> handle_;
};

}  // namespace devreg

#endif
