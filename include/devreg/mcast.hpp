// The pointer registry's ranges and listing. Its three exact-pointer functions need no wrapper.
// SPDX-License-Identifier: Apache-2.0
#ifndef DEVREG_MCAST_HPP
#define DEVREG_MCAST_HPP

#include "core.hpp"

namespace devreg {
namespace mcast {

inline void register_range(void* start, size_t size, void* owner) {
  check(devreg_mcast_register_range(start, size, owner));
}

inline void unregister_range(void* start, void* owner) { check(devreg_mcast_unregister_range(start, owner)); }

struct Location {
  void* owner;  // null if no range holds the pointer
  size_t offset;
};

inline Location find_range(const void* ptr) noexcept {
  Location location;
  location.owner = devreg_mcast_find_range(ptr, &location.offset);
  return location;
}

// Calls `visit(const DevregMcastEntry&)` for each pointer and range.
template <class Visit>
void list(Visit visit) {
  check(detail::list<DevregMcastEntry>(visit, devreg_mcast_list));
}

}  // namespace mcast
}  // namespace devreg

#endif
