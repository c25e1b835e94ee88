#include <pthread.h>

#include "callbacks.h"

namespace hostile {
namespace {

using Callbacks = cuda_double::Test;

// Whether `body` got to its end, and the thread was then cancelled at its next chance.
bool finishes_and_is_then_cancelled(const std::function<void()>& body) {
  struct Run {
    const std::function<void()>& body;
    bool finished;
  } run{body, false};
  const auto start = [](void* argument) -> void* {
    static_cast<Run*>(argument)->body();
    static_cast<Run*>(argument)->finished = true;
    pthread_testcancel();
    return nullptr;
  };
  pthread_t thread;
  void* result = nullptr;
  return pthread_create(&thread, nullptr, start, &run) == 0 && pthread_join(thread, &result) == 0 &&
         run.finished && result == PTHREAD_CANCELED;
}

void cancel_self() {
  pthread_cancel(pthread_self());
  pthread_testcancel();
}

TEST_F(Callbacks, ACancellationInsideAnyWaitsUntilTheCallHasReturned) {
  for (const auto& entry : all_callbacks()) {
    EXPECT_TRUE(finishes_and_is_then_cancelled([&] { entry.second(cancel_self); })) << entry.first;
    entry.second([] {});
  }
}

TEST_F(Callbacks, AThreadThatIsCancelledWhileItWaitsForOneStillGetsTheResult) {
  devreg::CubinRegistry registry;
  support::Event compiling;
  std::thread compiler([&] {
    registry.insert_compiled("key",
                             [&] { return compiling.set(), support::linger(), devreg::Cubin("first"); });
  });
  compiling.wait();
  EXPECT_TRUE(finishes_and_is_then_cancelled([&] {
    pthread_cancel(pthread_self());
    registry.insert_compiled("key", [] { return devreg::Cubin("second"); });
  }));
  compiler.join();
  EXPECT_EQ(registry.acquire("key").image().str(), "first");
}

TEST_F(Callbacks, AnExceptionFromAnyReachesTheCallerAndLeavesNothingLocked) {
  for (const auto& entry : wrapped_callbacks()) {
    SCOPED_TRACE(entry.first);
    EXPECT_THROW(entry.second([] { throw support::HostException(); }), support::HostException);
    int runs = 0;
    std::thread([&] { entry.second([&] { ++runs; }); }).join();
    EXPECT_GT(runs, 0);
  }
}

}  // namespace
}  // namespace hostile
