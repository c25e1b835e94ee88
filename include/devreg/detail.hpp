// Helpers of the C++ headers. Nothing here is for users. Compiles without exceptions too.
// SPDX-License-Identifier: Apache-2.0
#ifndef DEVREG_DETAIL_HPP
#define DEVREG_DETAIL_HPP

#include <exception>
#include <memory>

#include "../devreg.h"

namespace devreg {
namespace detail {

template <class T, class Result, Result (*destroy)(T*)>
struct Deleter {
  void operator()(T* handle) const noexcept { destroy(handle); }
};

template <class T, class Result, Result (*destroy)(T*)>
using Owned = std::unique_ptr<T, Deleter<T, Result, destroy>>;

// A zeroed struct with its size set.
template <class T>
T sized() noexcept {
  T value = T();
  value.struct_size = sizeof value;
  return value;
}

// Carries an exception around the library, whose frames it must not cross.
class Detour {
 public:
  // For a callback: what `body` returns, or -1 if it throws.
  template <class Body>
  int32_t run(Body&& body) noexcept {
#ifdef __cpp_exceptions
    try {
      return body();
    } catch (...) {
      thrown_ = std::current_exception();
      return -1;
    }
#else
    return body();
#endif
  }

  // For the caller, once the library has returned.
  DevregStatus finish(DevregStatus status) const {
    if (thrown_) std::rethrow_exception(thrown_);
    return status;
  }

 private:
  std::exception_ptr thrown_;
};

// A callable, which returns a code, as a C callback and its context.
template <class Callable>
struct Callback : Detour {
  explicit Callback(Callable& body) : callable(body) {}

  template <class... Arguments>
  static int32_t call(void* context, Arguments... arguments) noexcept {
    Callback& self = *static_cast<Callback*>(context);
    return self.run([&] { return self.callable(arguments...); });
  }

  Callable& callable;
};

// Calls `listing(handle..., callback, context)` with a `visit` that takes a reference and returns nothing.
template <class Entry, class Visit, class Listing, class... Handle>
DevregStatus list(Visit& visit, Listing listing, Handle... handle) {
  auto each = [&](const Entry* entry) -> int32_t {
    visit(*entry);
    return 0;
  };
  Callback<decltype(each)> callback(each);
  return callback.finish(listing(handle..., &decltype(callback)::call, &callback));
}

}  // namespace detail
}  // namespace devreg

#endif
