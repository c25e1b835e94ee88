#include <pthread.h>

#include "hostile.h"

namespace hostile {
namespace {

struct RunsLast {
  std::function<void()> body;
  ~RunsLast() { body(); }
};

// Waits for another thread inside the library, which needs the thread-local state of its locks.
bool waiting_works() {
  devreg::CubinRegistry registry;
  support::Event compiling;
  std::thread compiler([&] {
    registry.insert_compiled("key",
                             [&] { return compiling.set(), support::linger(), devreg::Cubin("first"); });
  });
  compiling.wait();
  registry.insert_compiled("key", [] { return devreg::Cubin("second"); });
  compiler.join();
  return registry.acquire("key").image().str() == "first";
}

bool everything_works() { return every_registry_works() && waiting_works(); }

TEST(Destructors, AStaticOneCanUseEverythingWhetherOrNotMainDid) {
  for (const bool used_before : {true, false}) {
    const auto program = [&] {
      // Made before the library's first use, and so destroyed after anything that this might set up.
      static const RunsLast last{[] { std::fputs(everything_works() ? "it works" : "it fails", stderr); }};
      std::exit(used_before && !everything_works());
    };
    EXPECT_EXIT(program(), testing::ExitedWithCode(0), "it works");
  }
}

TEST(Destructors, AThreadLocalOneCanUseEverythingWhetherOrNotItsThreadDid) {
  for (const bool used_before : {true, false}) {
    bool works = false;
    std::thread([&] {
      thread_local const RunsLast last{[&] { works = everything_works(); }};
      EXPECT_TRUE(!used_before || everything_works());
    }).join();
    EXPECT_TRUE(works);
  }
}

TEST(Destructors, APthreadKeysCanUseEverythingThoughItRunsAfterTheThreadLocalOnes) {
  pthread_key_t key;
  ASSERT_EQ(pthread_key_create(&key, [](void* works) { *static_cast<bool*>(works) = everything_works(); }),
            0);
  bool works = false;
  std::thread([&] {
    pthread_setspecific(key, &works);
    EXPECT_TRUE(everything_works());
  }).join();
  pthread_key_delete(key);
  EXPECT_TRUE(works);
}

}  // namespace
}  // namespace hostile
