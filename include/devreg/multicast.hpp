// Multicast buffers.
// SPDX-License-Identifier: Apache-2.0
#ifndef DEVREG_MULTICAST_HPP
#define DEVREG_MULTICAST_HPP

#include <type_traits>

#include "core.hpp"

namespace devreg {

// The required options, with defaults for the rest.
inline DevregMulticastOptions multicast_options(size_t size, uint32_t group_size, uint32_t rank,
                                                uint32_t device_id) noexcept {
  auto options = detail::sized<DevregMulticastOptions>();
  options.size = size;
  options.group_size = group_size;
  options.rank = rank;
  options.device_id = device_id;
  return options;
}

// The constructor, suspend and resume are collective. Each takes
// `all_gather(const void* send, void* receive, size_t size)`, which returns nothing and throws if it fails.
//
// The destructor is not collective, and waits only for this rank's GPU. Every other rank must have finished
// with the buffer before it runs: synchronise each GPU, then pass a barrier.
class MulticastBuffer {
 public:
  template <class AllGather>
  MulticastBuffer(const DevregMulticastOptions& options, AllGather all_gather)
      : info_(detail::sized<DevregMulticastInfo>()) {
    DevregMulticast* buffer;
    collective(all_gather, devreg_multicast_create, &options, &buffer);
    handle_.reset(buffer);
    check(devreg_multicast_get_info(buffer, &info_));
  }

  template <class AllGather>
  void suspend(AllGather all_gather) {
    collective(all_gather, devreg_multicast_suspend, handle());
  }
  template <class AllGather>
  void resume(AllGather all_gather) {
    collective(all_gather, devreg_multicast_resume, handle());
  }
  bool is_suspended() const noexcept { return devreg_multicast_is_suspended(handle()); }

  const DevregMulticastInfo& info() const noexcept { return info_; }
  const DevregMulticast* handle() const noexcept { return handle_.get(); }

 private:
  template <class AllGather, class Function, class First, class... Output>
  static void collective(AllGather& all_gather, Function function, First first, Output... output) {
    auto gather = [&](const void* send, void* receive, size_t size) -> int32_t {
      static_assert(std::is_void<decltype(all_gather(send, receive, size))>::value,
                    "an all-gather reports a failure by throwing; a returned code would be lost");
      all_gather(send, receive, size);
      return 0;
    };
    detail::Callback<decltype(gather)> callback(gather);
    check(callback.finish(function(first, &decltype(callback)::call, &callback, output...)));
  }

  detail::Owned<DevregMulticast, void, devreg_multicast_destroy> handle_;
  DevregMulticastInfo info_;
};

}  // namespace devreg

#endif
