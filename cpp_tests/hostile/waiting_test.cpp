#include <sys/resource.h>

#include "hostile.h"

namespace hostile {
namespace {

long times_this_thread_slept() {
  rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

TEST(Waiting, AThreadIsNotWokenForOtherKeys) {
  constexpr int kHandOvers = 200;
  devreg::VarManager variables;
  support::Event slow_load_began, others_done;
  support::together(3, [&](int thread) {
    if (thread > 0) slow_load_began.wait();
    if (thread < 2) {
      const long before = times_this_thread_slept();
      variables.get_or_load("slow", 0, 8, [&](void*, size_t) { slow_load_began.set(), others_done.wait(); });
      EXPECT_LT(times_this_thread_slept() - before, kHandOvers / 4);
      return;
    }
    support::together(2, [&](int) {
      for (int n = 0; n < kHandOvers; ++n)
        variables.get_or_load(std::to_string(n), 0, 8, [](void*, size_t) { usleep(200); });
    });
    others_done.set();
  });
}

}  // namespace
}  // namespace hostile
