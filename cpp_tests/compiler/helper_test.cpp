// NVRTC runs in a process of its own, which neither harms the host nor depends on its state.
#include <fcntl.h>
#include <sched.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <clocale>
#include <csignal>

#include "cache/refuse_calls.h"
#include "compiler_fixture.h"

namespace compiler {

using support::mentions;
using support::throws;

class Helper : public Test {
 protected:
  Helper() { setenv("DEVREG_CACHE_DIR", "", 1); }

  void expect_clean_compile() const {
    const Start start = compile(answering("0x5EED0001"));
    EXPECT_TRUE(answers(start, 0x5EED0001));
    EXPECT_EQ(start.warnings, "");
    EXPECT_FALSE(is_open(getenv("DEVREG_NVRTC_LIBRARY")));
  }

  // Those that have loaded NVRTC.
  static std::vector<pid_t> helpers_of(pid_t host) {
    std::vector<pid_t> helpers;
    for (const fs::path& process : fs::directory_iterator("/proc")) {
      if (read_file(process / "comm") == "devreg-nvrtc\n" &&
          mentions(read_file(process / "status"), {"PPid:\t" + std::to_string(host) + "\n"}) &&
          mentions(read_file(process / "maps"), {"libnvrtc"})) {
        helpers.push_back(std::stoi(process.filename()));
      }
    }
    return helpers;
  }

  // Waits until there is one.
  static pid_t helper_of(pid_t host) {
    for (;; std::this_thread::yield()) {
      for (const pid_t helper : helpers_of(host)) return helper;
    }
  }

  // Starts a slow compile, and expects it to fail once `disturb` has been given its helper.
  void expect_death(const std::function<void(pid_t)>& disturb, const std::string& message) const {
    std::thread other([&] { disturb(helper_of(getpid())); });
    EXPECT_TRUE(throws([&] { compile(cub_kernel()); }, DEVREG_COMPILE_FAILED, {"helper process " + message}));
    other.join();
  }

  static bool has_no_child() { return waitpid(-1, nullptr, WNOHANG | __WALL) < 0 && errno == ECHILD; }
};

TEST_F(Helper, TheHostKeepsItsSignalHandlersAndLocaleAndHasNoChildLeft) {
  REQUIRE_NVRTC(NVRTC_12_1);
  setenv("DEVREG_NVRTC_LIBRARY", NVRTC_12_1, 1);
  in_new_process([&] {
    struct sigaction before{}, after{};
    before.sa_sigaction = [](int, siginfo_t*, void*) {};
    before.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGTERM, &before, nullptr), sigaction(SIGTERM, nullptr, &before);
    std::setlocale(LC_ALL, "C.UTF-8");
    const std::string locale = std::setlocale(LC_ALL, nullptr);
    expect_clean_compile();
    sigaction(SIGTERM, nullptr, &after);
    EXPECT_EQ(after.sa_flags, before.sa_flags);
    EXPECT_EQ(std::setlocale(LC_ALL, nullptr), locale);
    EXPECT_TRUE(has_no_child());
  });
}

TEST_F(Helper, OneThatIsKilledOrCrashesIsAnErrorThatSaysSo) {
  in_new_process([&] {
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    expect_death([](pid_t helper) { kill(helper, SIGKILL); }, "was killed by signal 9");
    expect_death([](pid_t helper) { kill(helper, SIGSYS); }, "crashed with signal " + std::to_string(SIGSYS));
    EXPECT_TRUE(has_no_child());
    expect_clean_compile();
    signal(SIGCHLD, SIG_IGN);
    expect_death([](pid_t helper) { kill(helper, SIGKILL); }, "crashed or was killed");
  });
}

TEST_F(Helper, ItInheritsNoDescriptorAndNoVariable) {
  in_new_process([&] {
    write_file(root / "secret", "");
    ASSERT_GE(dup2(open((root / "secret").c_str(), O_RDONLY), 700), 0);
    setenv("TOKEN", "secret", 1);
    const auto inspect = [](pid_t helper) {
      const fs::path process = "/proc/" + std::to_string(helper);
      std::error_code closed;
      for (const fs::path& descriptor : fs::directory_iterator(process / "fd"))
        EXPECT_NE(fs::read_symlink(descriptor, closed).filename(), "secret");
      EXPECT_FALSE(mentions(read_file(process / "environ"), {"secret"}));
      kill(helper, SIGKILL);
    };
    expect_death(inspect, "was killed");
    // As on kernels before 5.9.
    refuse_calls({SYS_close_range}, ENOSYS);
    expect_death(inspect, "was killed");
  });
}

TEST_F(Helper, AHeaderThatChangesDuringItsCompileKeepsTheKernelOutOfTheCache) {
  cache_options.directory = directory.c_str();
  devreg::Source source = cub_kernel();
  source.options.push_back("--pre-include=" + (root / "first.h").string());
  write_file(root / "first.h", "#define SORTED_TYPE short");
  const int watcher = inotify_init1(IN_CLOEXEC);
  ASSERT_GE(inotify_add_watch(watcher, (root / "first.h").c_str(), IN_CLOSE_NOWRITE), 0);
  std::thread editor([&] {
    inotify_event event;
    EXPECT_GT(read(watcher, &event, sizeof event), 0);
    std::ofstream(root / "first.h", std::ios::app) << " int";
  });
  EXPECT_TRUE(survived(compile(source), {"changed during the compile"}));
  editor.join(), close(watcher);
  EXPECT_TRUE(files().empty());
}

TEST_F(Helper, ItDiesWithItsHost) {
  in_new_process([&] {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const pid_t host = fork();
    ASSERT_GE(host, 0);
    if (host == 0) compile(cub_kernel()), _exit(0);
    const pid_t helper = helper_of(host);
    kill(host, SIGKILL);
    int status = 0;
    EXPECT_EQ(waitpid(host, nullptr, 0), host);
    EXPECT_EQ(waitpid(helper, &status, 0), helper);
    EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
  });
}

TEST_F(Helper, ItWorksWhateverTheHostHasDoneToItself) {
  const std::function<void()> changes[] = {
      [] { signal(SIGCHLD, SIG_IGN); },
      [] { close(0), close(1), close(2); },
      [] {
        sigset_t all;
        sigfillset(&all), sigdelset(&all, SIGALRM);
        sigprocmask(SIG_SETMASK, &all, nullptr);
      },
      [] { clearenv(), setenv("DEVREG_CACHE_DIR", "", 1), setenv("DEVREG_NVRTC_LIBRARY", NVRTC_13_5, 1); },
      [] { setenv("LD_PRELOAD", "/absent.so", 1), setenv("LD_TRACE_LOADED_OBJECTS", "1", 1); },
      [&] {
        fs::create_directory(root / "gone"), fs::current_path(root / "gone"), fs::remove(root / "gone");
      },
      [] {
        const rlimit small{256 << 10, 256 << 10};
        setrlimit(RLIMIT_STACK, &small);
      },
#ifndef __SANITIZE_THREAD__  // its runtime writes a file when it starts
      [] {
        const rlimit nothing{0, 0};
        setrlimit(RLIMIT_FSIZE, &nothing);
      },
#endif
  };
  for (const auto& change : changes) {
    SCOPED_TRACE(&change - changes);
    in_new_process([&] { change(), expect_clean_compile(); });
  }
}

TEST_F(Helper, AChildForkedDuringACompileCanCompile) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer does not support a child of a process with threads";
#endif
  in_new_process([&] {
    expect_death(
        [&](pid_t helper) { in_new_process([&] { expect_clean_compile(); }), kill(helper, SIGKILL); },
        "was killed");
  });
}

TEST_F(Helper, TheLibraryAloneIsEnoughWhateverBecomesOfItsFile) {
  setenv("COPY", root.c_str(), 1), setenv("LIBRARY", LIBDEVREG, 1), setenv("HOST", COMPILING_HOST, 1);
  for (const char* change :
       {"true", "mv libdevreg.so.0 moved", "rm libdevreg.so.0 && echo other >libdevreg.so.0"}) {
    setenv("CHANGE", change, 1);
    EXPECT_EQ(
        std::system("cd \"$COPY\" && rm -f ./* && strip -o libdevreg.so.0 \"$LIBRARY\" && chmod 440 lib* && "
                    "LD_LIBRARY_PATH=. \"$HOST\" \"grep -q \\\"$COPY\\\" /proc/\\$PPID/maps && $CHANGE\""),
        0)
        << change;
  }
}

TEST_F(Helper, WithoutProcessesTheHostIsServedAndCompilesWithAWarningButStoresNothing) {
  cache_options.directory = directory.c_str();
  compile(answering("1"));
  in_new_process([&] {
    refuse_calls({SYS_execve}, EPERM);
    EXPECT_TRUE(compile(answering("1")).hit());
    const Start start = compile(answering("0x5EED0001"));
    EXPECT_TRUE(start.compiled() && answers(start, 0x5EED0001));
    EXPECT_TRUE(mentions(start.warnings, {"NVRTC runs in this process"}));
  });
  EXPECT_EQ(files().size(), 1u);
}

TEST_F(Helper, NoMoreRunAtOnceThanThereAreCores) {
  in_new_process([&] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    std::atomic<int> done{0};
    support::together(5, [&](int thread) {
      if (thread > 0) return compile(answering(std::to_string(thread))), void(++done);
      for (; done < 4; support::linger()) {
        // A scan takes time, in which one helper can follow another. So count those that outlive it.
        const std::vector<pid_t> seen = helpers_of(getpid());
        EXPECT_LE(std::count_if(seen.rbegin(), seen.rend(), [](pid_t id) { return kill(id, 0) == 0; }), 1);
      }
    });
  });
}

TEST_F(Helper, AShortageOfDescriptorsMeansWaiting) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "UBSan needs free descriptors to check an object's type";
#endif
  in_new_process([&] {
    const rlimit few{64, 64};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &few), 0);
    std::vector<int> hoard;
    support::Event hoarded;
    support::together(2, [&](int thread) {
      if (thread == 0) return hoarded.wait(), expect_clean_compile();
      for (int file; (file = dup(2)) >= 0;) hoard.push_back(file);
      close(hoard.back()), hoard.pop_back();
      hoarded.set();
      for (int pause = 0; pause < 5; ++pause) support::linger();
      for (const int file : hoard) close(file);
    });
  });
}

TEST_F(Helper, AVariableChoosesTheHostsProcess) {
  in_new_process([&] {
    setenv("DEVREG_COMPILE_IN_PROCESS", "maybe", 1);
    EXPECT_TRUE(
        throws([&] { compile(answering("1")); }, DEVREG_INVALID_ARGUMENT, {"DEVREG_COMPILE_IN_PROCESS"}));
    setenv("DEVREG_COMPILE_IN_PROCESS", "1", 1);
    cache_options.directory = directory.c_str();
    const Start start = compile(answering("1"));
    EXPECT_EQ(start.warnings, "");
    EXPECT_TRUE(is_open(NVRTC_13_5));
    EXPECT_EQ(start.cache_misses_uncacheable, 1u) << "the host's variables can change this kernel";
    EXPECT_TRUE(files().empty());
  });
}

}  // namespace compiler
