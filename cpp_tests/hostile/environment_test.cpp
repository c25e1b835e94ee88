#include <utility>

#include "hostile.h"

namespace hostile {
namespace {

TEST(Environment, CanBeReadWhileAnotherThreadIsInSetenv) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "devreg reads an array that setenv may have freed, and checks what it finds there";
#endif
  in_child([] {
    std::atomic<bool> done{false};
    support::together(2, [&](int thread) {
      while (thread == 0 && !done) support::cause_a_warning();
      for (int round = 0; thread == 1 && round < 2000; ++round) {
        clearenv();
        for (int n = 0; n < 100; ++n) setenv(("NAME_" + std::to_string(n)).c_str(), "value", 1);
      }
      done = true;
    });
  });
}

// The race above seldom shows on a busy machine. This is the state that it leaves a reader in.
TEST(Environment, AnArrayThatWasFreedAndOverwrittenIsNotFollowed) {
  in_child([] {
    char* overwritten[] = {reinterpret_cast<char*>(0x55d0c), nullptr};
    char** const original = std::exchange(environ, overwritten);
    support::cause_a_warning();
    environ = original;
  });
}

}  // namespace
}  // namespace hostile
