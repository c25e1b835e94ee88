// Helpers of the C++ headers. Nothing here is for users. Compiles without exceptions too.
// SPDX-License-Identifier: Apache-2.0
#ifndef DEVREG_DETAIL_HPP
#define DEVREG_DETAIL_HPP

#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include "../devreg.h"

// Each shared object uses its own copy of what has this, and never another's.
#define DEVREG_PER_LIBRARY __attribute__((visibility("hidden")))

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

// Runs one of the caller's functions and gives its status, where 0 is success. Any other kind of result would
// be dropped or misread, so it does not compile.
template <class Function, class... Arguments>
auto status_of(Function& function, Arguments&&... arguments) ->
    typename std::enable_if<!std::is_void<decltype(function(std::forward<Arguments>(arguments)...))>::value,
                            int32_t>::type {
  auto status = function(std::forward<Arguments>(arguments)...);
  using Status = decltype(status);
  static_assert((std::is_integral<Status>::value && sizeof status == sizeof(int32_t)) ||
                    (std::is_enum<Status>::value && sizeof status <= sizeof(int32_t)),
                "a callback returns nothing, or an int or an enum that is 0 for success");
  return static_cast<int32_t>(status);
}

template <class Function, class... Arguments>
auto status_of(Function& function, Arguments&&... arguments) ->
    typename std::enable_if<std::is_void<decltype(function(std::forward<Arguments>(arguments)...))>::value,
                            int32_t>::type {
  function(std::forward<Arguments>(arguments)...);
  return 0;
}

// Carries an exception from a callback to the caller of the library, since it must not unwind the library's
// frames.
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

// Turns a callable into a C callback and its context. The callable is as `status_of` requires.
template <class Callable>
struct Callback : Detour {
  explicit Callback(Callable& body) : callable(body) {}

  template <class... Arguments>
  static int32_t call(void* context, Arguments... arguments) noexcept {
    Callback& self = *static_cast<Callback*>(context);
    return self.run([&] { return status_of(self.callable, arguments...); });
  }

  Callable& callable;
};

// Calls `listing(handle..., callback, context)` for a `visit` that takes a reference to each entry.
template <class Entry, class Visit, class Listing, class... Handle>
DevregStatus list(Visit& visit, Listing listing, Handle... handle) {
  auto each = [&](const Entry* entry) { return status_of(visit, *entry); };
  Callback<decltype(each)> callback(each);
  return callback.finish(listing(handle..., &decltype(callback)::call, &callback));
}

}  // namespace detail
}  // namespace devreg

#endif
