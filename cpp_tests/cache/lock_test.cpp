// One process compiles while the others wait. A wait has no limit, so a needless one times the test out.
#include <sys/wait.h>

#include <csignal>

#include "fixture.h"

namespace cache {

class Lock : public Test {
 protected:
  // Until another process sleeps between two tries for a lock.
  static void wait_until_asleep(const std::string& pid) {
    if (pid == std::to_string(getpid())) return;
    const fs::path process = "/proc/" + pid;
    const auto is_lock_file = [](const fs::path& descriptor) {
      std::error_code closed;
      return fs::read_symlink(descriptor, closed).extension() == ".lock";
    };
    while (std::none_of(fs::directory_iterator(process / "fd"), {}, is_lock_file) ||
           !support::mentions(read_file(process / "status"), {"(sleeping)"}))
      std::this_thread::yield();
  }
};

// https://github.com/flashinfer-ai/flashinfer/issues/4062
TEST_F(Lock, EightColdProcessesCompileOnceAndLaterOnesNotAtAll) {
  for (const long compiles : {1, 0}) {
    ranks::run(8, [&](const ranks::Rank& self) {
      self.barrier();
      const Start mine = start("a", support::linger);
      EXPECT_EQ(mine.warnings, "");
      EXPECT_EQ(how_many(self, mine.compiled()), compiles);
    });
  }
}

TEST_F(Lock, RegistriesOnSeveralThreadsCompileOnce) {
  std::atomic<int> compiles{0};
  support::together(4, [&](int) {
    devreg::CubinRegistry(&options).insert_compiled(
        "a", [&] { return ++compiles, support::linger(), devreg::Cubin("x"); });
  });
  EXPECT_EQ(compiles, 1);
}

TEST_F(Lock, DifferentKeysCompileAtTheSameTime) {
  ranks::run(2, [&](const ranks::Rank& self) {
    EXPECT_TRUE(start(std::to_string(self.rank), [&] { self.barrier(); }).compiled());
  });
}

// https://github.com/flashinfer-ai/flashinfer/pull/3777
TEST_F(Lock, AKilledHolderBlocksNobodyAndNoLockFileStays) {
  const int killed = ranks::run(2, [&](const ranks::Rank& self) {
    if (self.rank == 0) start("a", [&] { self.barrier(), support::linger(), raise(SIGKILL); });
    self.barrier();
    const Start heir = start("a");
    EXPECT_TRUE(heir.compiled());
    EXPECT_EQ(heir.warnings, "");
  });
  EXPECT_EQ(killed, 1);
  EXPECT_TRUE(files(".lock").empty());
}

TEST_F(Lock, ASettingLimitsTheWait) {
  ranks::run(2, [&](const ranks::Rank& self) {
    if (self.rank == 0) return void(start("a", [&] { self.barrier(), self.barrier(); }));
    self.barrier();
    setenv("DEVREG_CACHE_WAIT_MS", "50", 1);
    EXPECT_TRUE(survived(start("a"), {"gave up", "after 50 ms"}));
    EXPECT_TRUE(start("a").hit());
    self.barrier();
  });
}

TEST_F(Lock, AFailedCompilePassesTheTurnOn) {
  ranks::run(2, [&](const ranks::Rank& self) {
    const auto fail = [&] { self.barrier(), support::linger(), throw support::HostException(); };
    if (self.rank == 0) {
      EXPECT_THROW(start("a", fail), support::HostException);
    } else {
      self.barrier();
      EXPECT_TRUE(start("a").compiled());
    }
    self.barrier();
  });
}

TEST_F(Lock, WhenTheFirstCompileLeavesNothingTheOthersRunTogether) {
  cache_options.max_size = 2000;
  for (const bool fails : {false, true}) {
    image_size = 3000;
    ranks::run(4, [&](const ranks::Rank& self) {
      if (self.rank == 0) {
        const auto first = [&] {
          for (const std::string& pid : self.exchange(std::to_string(getpid()))) wait_until_asleep(pid);
          if (fails) throw support::HostException();
        };
        try {
          start("a", first);
        } catch (const support::HostException&) {
        }
        return self.barrier();
      }
      self.exchange(std::to_string(getpid()));
      EXPECT_TRUE(start("a", [&] { self.barrier(); }).compiled());
    });
  }
}

TEST_F(Lock, NobodyWaitsForACacheThatHoldsNothing) {
  setenv("DEVREG_CACHE_MAX_SIZE", "0", 1);
  ranks::run(4,
             [&](const ranks::Rank& self) { EXPECT_TRUE(start("a", [&] { self.barrier(); }).compiled()); });
}

TEST_F(Lock, ACapOfZeroServesWhatIsThereAndRemovesNothing) {
  start("a");
  setenv("DEVREG_CACHE_MAX_SIZE", "0", 1);
  EXPECT_TRUE(start("b").compiled() && start("b").compiled());
  EXPECT_TRUE(start("a").hit());
}

TEST_F(Lock, OnlyOneTakesTheTurnOfAKilledHolderWhateverElseWasStored) {
  ranks::run(5, [&](const ranks::Rank& self) {
    if (self.rank > 0) {
      self.exchange(std::to_string(getpid()));
      start("a",
            [&] { std::ofstream(root / "compiles", std::ios::app) << 'x' << std::flush, support::linger(); });
      return;
    }
    start("a", [&] {
      for (const std::string& pid : self.exchange(std::to_string(getpid()))) wait_until_asleep(pid);
      start("another kernel");
      raise(SIGKILL);
    });
  });
  EXPECT_EQ(read_file(root / "compiles"), "x");
}

TEST_F(Lock, AHolderThatIsStoppedIsNotWaitedFor) {
  const pid_t holder = fork();
  ASSERT_GE(holder, 0);
  if (holder == 0) start("a", [] { raise(SIGSTOP); }), _exit(0);
  waitpid(holder, nullptr, WUNTRACED);
  EXPECT_TRUE(survived(start("a"), {"process " + std::to_string(holder), "is stopped"}));
  kill(holder, SIGKILL), waitpid(holder, nullptr, 0);
}

TEST_F(Lock, CompilesThatNeedEachOthersKeysDoNotDeadlock) {
  ranks::run(2, [&](const ranks::Rank& self) {
    start(std::to_string(self.rank), [&] {
      self.barrier();
      start(std::to_string(1 - self.rank));
      self.barrier();
    });
  });
}

TEST_F(Lock, ACompileMayWantItsOwnKeyInAnotherRegistryOrAForkedChild) {
  start("a", [&] { EXPECT_TRUE(start("a").compiled()); });
  start("b", [&] { in_new_process([&] { EXPECT_TRUE(start("b").compiled()); }); });
}

TEST_F(Lock, AChildThatOutlivesAKilledHolderDoesNotKeepItsLock) {
  int alive[2];
  ASSERT_EQ(pipe(alive), 0);
  const auto fork_and_die = [&] {
    char nothing;
    if (fork() == 0) close(alive[1]), _exit(read(alive[0], &nothing, 1));
    raise(SIGKILL);
  };
  const pid_t holder = fork();
  ASSERT_GE(holder, 0);
  if (holder == 0) start("a", fork_and_die);
  waitpid(holder, nullptr, 0);
  cache_options.wait_ms = 1;
  EXPECT_EQ(start("a").warnings, "");
  close(alive[0]), close(alive[1]);
}

}  // namespace cache
