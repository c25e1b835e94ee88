// No fault of the disk fails a compile or serves wrong bytes. Permission bits would not stop root, so the
// kernel is made to refuse the calls.
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <random>

#include "fixture.h"
#include "refuse_calls.h"

namespace cache {

using Calls = std::vector<unsigned>;

// Newer architectures have only the calls that take a directory.
#ifdef SYS_rename
const Calls kRename{SYS_rename, SYS_renameat, SYS_renameat2}, kUnlink{SYS_unlink, SYS_unlinkat},
    kMkdir{SYS_mkdir, SYS_mkdirat};
#else
const Calls kRename{SYS_renameat, SYS_renameat2}, kUnlink{SYS_unlinkat}, kMkdir{SYS_mkdirat};
#endif

class DiskFault : public Test {
 protected:
  // A start on a thread whose `calls` do nothing but give `error`, which may be 0.
  Start start_refusing(const Calls& calls, int error, const std::string& key) const {
    const auto refused = [&] { return refuse_calls(calls, error), start(key); };
    return std::async(std::launch::async, refused).get();
  }

  // Gives this process a 64 KiB disk of its own at `root`.
  bool mount_small_disk() const {
    const std::string user = std::to_string(geteuid()), group = std::to_string(getegid());
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) return false;
    write_file("/proc/self/setgroups", "deny");
    write_file("/proc/self/uid_map", user + " " + user + " 1");
    write_file("/proc/self/gid_map", group + " " + group + " 1");
    return mount("none", root.c_str(), "tmpfs", 0, "size=64k") == 0;
  }
};

// https://github.com/flashinfer-ai/flashinfer/issues/4062
TEST_F(DiskFault, EmptyTruncatedAndDamagedEntriesAreRebuilt) {
  image_size = 20;
  start("a");
  const fs::path entry = files().at(0);
  const std::string whole = read_file(entry);
  std::vector<std::string> spoiled{whole + "x", std::string(whole.size(), '\0')};
  for (size_t at = 0; at < whole.size(); at += 4) {
    spoiled.push_back(whole.substr(0, at));
    spoiled.push_back(whole);
    spoiled.back()[at] ^= 1;
  }
  for (const std::string& bytes : spoiled) {
    write_file(entry, bytes);
    const Start rebuilt = start("a");
    EXPECT_TRUE(survived(rebuilt, {"is damaged"}));
    EXPECT_EQ(rebuilt.cache_faults, 1u);
    EXPECT_TRUE(start("a").hit());
  }
}

TEST_F(DiskFault, AWholeEntryUnderAnothersNameIsNotServed) {
  start("a"), start("b");
  const std::string first = read_file(files().at(0)), second = read_file(files().at(1));
  write_file(files()[0], second), write_file(files()[1], first);
  EXPECT_TRUE(start("a").compiled());
  EXPECT_TRUE(start("b").compiled());
}

TEST_F(DiskFault, SomethingElseInAnEntrysPlaceNeitherHangsNorFails) {
  start("a");
  const fs::path entry = files().at(0);
  fs::resize_file(entry, uint64_t{1} << 40);
  EXPECT_TRUE(survived(start("a"), {"it has 1099511627776 bytes"}));
  fs::remove(entry);
  ASSERT_EQ(mkfifo(entry.c_str(), 0600), 0);
  EXPECT_TRUE(survived(start("a"), {"is damaged"}));
  fs::remove(entry);
  ASSERT_EQ(mkdir(entry.c_str(), 0700), 0);
  EXPECT_TRUE(survived(start("a"), {"cannot write"}));
  EXPECT_TRUE(files(".tmp").empty());
}

// https://github.com/triton-lang/triton/issues/11512
TEST_F(DiskFault, WhicheverFileOperationFailsTheCompileReturns) {
  Calls rename_and_clean_up = kRename;
  rename_and_clean_up.insert(rename_and_clean_up.end(), kUnlink.begin(), kUnlink.end());
  const std::pair<Calls, int> faults[] = {
      {kMkdir, EROFS},         {{SYS_openat}, EMFILE},       {{SYS_statx, SYS_newfstatat}, ESTALE},
      {{SYS_write}, ENOSPC},   {{SYS_fdatasync}, EDQUOT},    {kRename, ENOENT},
      {{SYS_getdents64}, EIO}, {rename_and_clean_up, EBUSY},
  };
  for (const auto& [calls, error] : faults) {
    fs::remove_all(directory);
    EXPECT_TRUE(survived(start_refusing(calls, error, "a"), {std::strerror(error)}));
    EXPECT_EQ(files(".tmp").size(), calls == rename_and_clean_up ? 1u : 0u);
    EXPECT_EQ(start("a").warnings, "");
  }
  EXPECT_TRUE(survived(start_refusing({SYS_read}, EIO, "a"), {"cannot read"}));
  EXPECT_TRUE(start_refusing({SYS_utimensat}, EROFS, "a").hit());
  cache_options.max_size = 1500;
  EXPECT_TRUE(survived(start_refusing(kUnlink, EBUSY, "b"), {"cannot remove"}));
}

TEST_F(DiskFault, FewStoresListAFolderThatIsLargeOrFull) {
  for (const uint64_t max_size : {1 << 30, 300 << 10}) {
    cache_options.max_size = max_size;
    const std::string name = std::to_string(max_size);
    for (int entry = 0; entry < 300; ++entry) start(name + std::to_string(entry));
    int unlisted = 0;
    while (start_refusing({SYS_getdents64}, EIO, name + "+" + std::to_string(unlisted)).warnings.empty())
      ++unlisted;
    start(name + " counted");
    for (int entry = 0; entry < 20; ++entry)
      EXPECT_EQ(start_refusing({SYS_getdents64}, EIO, name + "-" + std::to_string(entry)).warnings, "");
    uint64_t bytes = 0;
    for (const fs::path& file : files()) bytes += fs::file_size(file);
    EXPECT_LE(bytes, max_size);
  }
}

// https://github.com/deepseek-ai/DeepEP/issues/683
TEST_F(DiskFault, AnEntryThatIsGoneRightAfterPublishingIsNotMissed) {
  const Start cold = start_refusing(kRename, 0, "a");
  EXPECT_TRUE(cold.compiled());
  EXPECT_EQ(cold.warnings, "");
  EXPECT_TRUE(files().empty());
}

// https://github.com/flashinfer-ai/flashinfer/pull/3777
TEST_F(DiskFault, ADiskWithoutLocksStillCaches) {
  EXPECT_TRUE(survived(start_refusing({SYS_fcntl}, ENOLCK, "a"), {"cannot lock"}));
  EXPECT_TRUE(start("a").hit());
}

TEST_F(DiskFault, AFullOrReadOnlyDiskServesWhatItHas) {
  const int refused = ranks::run(1, [&](const ranks::Rank&) {
    if (!mount_small_disk()) raise(SIGKILL);
    image_size = 40 << 10;
    EXPECT_EQ(start("a").warnings, "");
    EXPECT_TRUE(survived(start("b"), {"No space left"}));
    EXPECT_TRUE(files(".tmp").empty());
    ASSERT_EQ(mount("none", root.c_str(), "tmpfs", MS_REMOUNT | MS_RDONLY, nullptr), 0);
    EXPECT_TRUE(survived(start("b"), {"Read-only"}));
    const Start warm = start("a");
    EXPECT_TRUE(warm.hit());
    EXPECT_EQ(warm.warnings, "");
  });
  if (refused) GTEST_SKIP() << "this machine does not let a process mount a disk of its own";
}

TEST_F(DiskFault, AFileSizeLimitDoesNotKillTheHost) {
  in_new_process([&] {
    const rlimit limit{64 << 10, 64 << 10};
    ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
    image_size = 64 << 10;
    EXPECT_TRUE(survived(start("a"), {"ulimit -f allows 65536"}));
  });
}

TEST_F(DiskFault, AFolderThatVanishesIsMadeAgain) {
  EXPECT_EQ(start("a", [&] { fs::remove_all(root / "not"); }).warnings, "");
  EXPECT_TRUE(start("a").hit());

  std::atomic<bool> done{false};
  support::together(2, [&](int thread) {
    std::error_code raced;
    while (thread == 0 && !done) fs::remove_all(directory, raced);
    for (int round = 0; thread == 1 && round < 200; ++round) start(std::to_string(round % 3));
    done = true;
  });
}

TEST_F(DiskFault, AFileInPlaceOfTheDirectoryIsReported) {
  write_file(root / "not", "a folder");
  EXPECT_TRUE(survived(start("a"), {"Not a directory"}));
}

TEST_F(DiskFault, AWriterKilledAtAnyMomentLeavesNoBadEntry) {
  image_size = 128 << 10;
  const auto began = std::chrono::steady_clock::now();
  start("a");
  const auto whole_write = std::chrono::steady_clock::now() - began;
  std::mt19937 dice(9);
  for (int round = 0; round < 40 || files(".tmp").empty(); ++round) {
    ASSERT_LT(round, 2000) << "no kill came in the middle of a write";
    fs::remove(files().at(0));
    int compiled[2];
    ASSERT_EQ(pipe(compiled), 0);
    const pid_t writer = fork();
    ASSERT_GE(writer, 0);
    if (writer == 0) {
      start("a", [&] { close(compiled[1]); });
      for (;;) pause();
    }
    close(compiled[1]);
    char nothing;
    EXPECT_EQ(read(compiled[0], &nothing, 1), 0);
    close(compiled[0]);
    std::this_thread::sleep_for(whole_write * std::uniform_real_distribution<>()(dice) / (1 + round % 4));
    kill(writer, SIGKILL);
    waitpid(writer, nullptr, 0);
    EXPECT_EQ(start("a").warnings, "");
  }

  const std::vector<fs::path> left = files(".tmp");
  start("b");
  EXPECT_EQ(files(".tmp"), left) << "a young one may have a live writer";
  for (const fs::path& file : left)
    fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(1));
  start("c");
  EXPECT_TRUE(files(".tmp").empty());
}

}  // namespace cache
