// Passes null for each pointer of an export. Each area of devreg.h has a file that lists its exports.
#pragma once

#include <deque>
#include <set>

#include "hostile.h"

namespace hostile {

// An argument that devreg.h allows to be null. Any other pointer is required.
template <class T>
struct Optional {
  T value;
  operator T() const { return value; }
};
template <class T>
Optional(T) -> Optional<T>;

template <class T>
constexpr bool is_optional = false;
template <class T>
constexpr bool is_optional<Optional<T>> = true;

// Gives each call an output of its own that holds rubbish. One that is left so crashes `destroy`.
template <class T, auto destroy>
class Outputs {
 public:
  struct Fresh {
    Outputs* all;
    operator T**() const { return &all->slots_.emplace_back(address<T>(1)); }
  };
  Fresh operator&() { return {this}; }
  ~Outputs() {
    for (T* handle : slots_) destroy(handle);
  }

 private:
  std::deque<T*> slots_;
};

class NullArguments : public cuda_double::Test {
 protected:
  // Calls `function` once for each pointer parameter, with that one null and the others as given.
  template <class Result, class... Parameters, class... Arguments>
  void sweep(const std::string& name, Result (*function)(Parameters...), Arguments... arguments) {
    covered_.insert(name);
    SCOPED_TRACE(name);
    sweep_each(function, std::index_sequence_for<Parameters...>(), arguments...);
  }

  void sweep_multicast();
  void sweep_cubin();
  void sweep_source();
  void sweep_route();

  std::set<std::string> covered_;
  const Optional<void*> any{address(7)};
  const char* const key = "key";
  size_t size = 0;

 private:
  template <class Result, class... Parameters, size_t... Index, class... Arguments>
  static void sweep_each(Result (*function)(Parameters...), std::index_sequence<Index...>,
                         Arguments... arguments) {
    const std::vector<bool> pointer{std::is_pointer_v<Parameters>...}, optional{is_optional<Arguments>...};
    for (size_t nulled = 0; nulled < pointer.size(); ++nulled) {
      if (!pointer[nulled]) continue;
      SCOPED_TRACE("argument " + std::to_string(nulled + 1));
      const auto call = [&] { return function((Index == nulled ? Parameters{} : Parameters(arguments))...); };
      ASSERT_TRUE(failed(devreg_mcast_register_range(address(1), 0, address(1)), DEVREG_INVALID_ARGUMENT));
      const std::string earlier = devreg_last_error();
      if constexpr (std::is_void_v<Result>) {
        call();
      } else if (const Result result = call(); !optional[nulled]) {
        EXPECT_EQ(result, refusal(function));
      }
      if (optional[nulled]) {
        EXPECT_EQ(devreg_last_error(), earlier);
      } else {
        EXPECT_TRUE(support::mentions(devreg_last_error(), {"is null"}));
      }
    }
  }

  template <class Result, class... Parameters>
  static Result refusal(Result (*function)(Parameters...)) {
    if constexpr (std::is_same_v<Result, DevregStatus>) {
      // This lookup only happens to have the type of a status.
      const bool is_lookup =
          reinterpret_cast<void*>(function) == reinterpret_cast<void*>(CubinObj_getKernelType);
      return is_lookup ? 0 : DEVREG_INVALID_ARGUMENT;
    }
    return {};
  }
};

#define SWEEP(function, ...) sweep(#function, function, __VA_ARGS__)
#define TAKES_NOTHING(function) sweep(#function, function)

template <class Entry>
int32_t visit(void*, const Entry*) {
  return 0;
}

// Each of `fields` in turn is null in a copy of `whole`.
template <class Struct, class Call, class... Fields>
void expect_required(const Struct& whole, Call call, Fields... fields) {
  const auto without = [&](auto field) {
    Struct copy = whole;
    copy.*field = nullptr;
    EXPECT_TRUE(failed(call(&copy), DEVREG_INVALID_ARGUMENT, {"is null"}));
  };
  (without(fields), ...);
}

}  // namespace hostile
