// When the cache is on, what it shares, and what it evicts.
#include <sys/stat.h>

#include "fixture.h"

namespace cache {

using Reuse = Test;

TEST_F(Reuse, ASecondStartCompilesNothing) {
  const Start cold = start("a");
  EXPECT_TRUE(cold.compiled());
  EXPECT_EQ(cold.cache_misses, 1u);
  EXPECT_EQ(cold.warnings, "");
  in_new_process([&] { EXPECT_TRUE(start("a").hit()); });
  EXPECT_TRUE(start("b").compiled());
}

TEST_F(Reuse, AnEmptyDirectoryTurnsTheCacheOff) {
  setenv("XDG_CACHE_HOME", root.c_str(), 1);
  cache_options.directory = "";
  EXPECT_EQ(start("a").cache_misses, 0u);
  cache_options.directory = nullptr;
  for (const char* empty : {"", "\"\"\r"}) {
    setenv("DEVREG_CACHE_DIR", empty, 1);
    EXPECT_EQ(start("a").cache_misses, 0u);
  }
  EXPECT_TRUE(fs::is_empty(root));
}

TEST_F(Reuse, TheCacheIsOnByDefault) {
  unsetenv("DEVREG_CACHE_DIR"), setenv("HOME", root.c_str(), 1);
  const std::pair<fs::path, fs::path> defaults[] = {{root / "xdg", "xdg"}, {"relative", ".cache"}};
  for (const auto& [xdg, used] : defaults) {
    setenv("XDG_CACHE_HOME", xdg.c_str(), 1);
    directory = root / used;
    EXPECT_TRUE(start("a").compiled() && start("a").hit());
    EXPECT_EQ(files().size(), 1u) << used;
  }
}

TEST_F(Reuse, ADefaultFolderThatCannotBeMadeIsAMissAndNoFault) {
  unsetenv("DEVREG_CACHE_DIR"), setenv("XDG_CACHE_HOME", "/dev/null", 1);
  const Start cold = start("a");
  EXPECT_EQ(cold.cache_misses_unusable, 1u);
  EXPECT_EQ(cold.cache_faults, 0u);
  EXPECT_EQ(cold.warnings, "");
}

TEST_F(Reuse, RootMakesNoDefaultFolderInAnotherUsersHome) {
  if (chown(root.c_str(), geteuid() + 1, -1) != 0) GTEST_SKIP() << "only root can give a folder away";
  unsetenv("DEVREG_CACHE_DIR"), unsetenv("XDG_CACHE_HOME"), setenv("HOME", root.c_str(), 1);
  EXPECT_EQ(start("a").warnings, "");
  EXPECT_TRUE(fs::is_empty(root));
}

TEST_F(Reuse, OptionsBeatTheEnvironmentAndPassToClones) {
  directory = root / "chosen";
  cache_options.directory = directory.c_str();
  cache_options.tag = "chosen";
  devreg::CubinRegistry(&options).clone().insert_compiled("a", [] { return devreg::Cubin(image_for("a")); });
  EXPECT_EQ(files().size(), 1u);
  EXPECT_FALSE(fs::exists(root / "not"));
  setenv("DEVREG_CACHE_TAG", "build 2", 1);
  EXPECT_TRUE(start("a").hit());
}

TEST_F(Reuse, RegistriesOfDifferentKernelsShareNothing) {
  start("a");
  auto names = devreg::detail::sized<DevregCubinOptions>();
  names.kernel_name = "gemm";
  options.cubin_options = &names;
  EXPECT_TRUE(start("a").compiled());
}

TEST_F(Reuse, AKeyTypeWithoutANameIsReportedAndNotCached) {
  auto type = devreg::detail::sized<DevregKeyType>();
  type.hash = [](void*, const void*, size_t) -> size_t { return 0; };
  type.equal = [](void*, const void*, size_t, const void*, size_t) { return true; };
  options.key_type = &type;
  EXPECT_TRUE(survived(start("a"), {"key type has no name"}));
  EXPECT_TRUE(fs::is_empty(root));
}

TEST_F(Reuse, AMistypedSettingIsReportedAndNotGuessed) {
  setenv("DEVREG_CACHE_MAX_SIZE", "1,5G", 1);
  EXPECT_TRUE(survived(start("a"), {"DEVREG_CACHE_MAX_SIZE is \"1,5G\"", "such as 500M"}));
  unsetenv("DEVREG_CACHE_MAX_SIZE");
  setenv("DEVREG_CACHE_WAIT_MS", "5s", 1);
  EXPECT_TRUE(survived(start("a"), {"DEVREG_CACHE_WAIT_MS is \"5s\""}));
}

TEST_F(Reuse, SettingsNeedNoShell) {
  setenv("HOME", root.c_str(), 1), fs::current_path(root);
  start("a");
  for (const char* typed : {"~/not/yet there", "$HOME/not/yet there/", "\"~/not/yet there\"\r"}) {
    setenv("DEVREG_CACHE_DIR", typed, 1);
    EXPECT_TRUE(start("a").hit()) << typed;
  }
  for (const char* typed : {"10Gi", "1.5G", "'500 MB'"}) {
    setenv("DEVREG_CACHE_MAX_SIZE", typed, 1);
    EXPECT_TRUE(start("a").hit()) << typed;
  }
  cache_options.directory = "~/not/yet there";
  EXPECT_TRUE(start("a").hit());
  cache_options.directory = "~someone/cache";
  EXPECT_TRUE(survived(start("a"), {"needs a shell"}));
  EXPECT_EQ(std::distance(fs::directory_iterator(root), {}), 1);
}

TEST_F(Reuse, FailedAndEmptyCompilesAreNotStored) {
  devreg::CubinRegistry registry;
  EXPECT_THROW(registry.insert_compiled("a", []() -> devreg::Cubin { throw support::HostException(); }),
               support::HostException);
  registry.insert_compiled("a", [] { return devreg::Cubin(""); });
  EXPECT_TRUE(files().empty());
  EXPECT_TRUE(start("a").compiled());
}

TEST_F(Reuse, TheStateDumpCountsHitsMissesAndFaults) {
  start("a"), start("b");
  devreg::CubinRegistry registry;
  for (const char* key : {"a", "b", "c", "d", "e"}) {
    registry.insert_compiled(key, [&] { return devreg::Cubin(*key == 'e' ? "" : "image"); });
  }
  EXPECT_TRUE(support::mentions(devreg::dump_state(),
                                {"\"cache_hits\": 2", "\"cache_misses\": 3", "\"cache_faults\": 1"}));
}

TEST_F(Reuse, AnEntryOfVersionOneIsStillWrittenAndServed) {
  image_size = 32;
  start("sample");
  const fs::path entry = folder() / "1f13084b49b449300679079ee4adad9e-15d61c69cbe868bc.entry";
  ASSERT_EQ(files(), std::vector<fs::path>{entry});
  EXPECT_EQ(read_file(entry), read_file(SAMPLE_ENTRY));
  EXPECT_TRUE(start("sample").hit());
}

TEST_F(Reuse, FilesArePrivateWhateverTheUmaskAndTheKey) {
  const mode_t before = umask(0);
  cache_options.tag = "../../%n";
  start("../../escape");
  umask(before);
  EXPECT_EQ(fs::status(folder()).permissions(), fs::perms::owner_all);
  ASSERT_EQ(files().size(), 1u);
  EXPECT_EQ(fs::status(files()[0]).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(Reuse, AFolderThatOthersCanWriteIsNotTrusted) {
  start("a");
  fs::permissions(folder(), fs::perms(0755));
  EXPECT_TRUE(start("a").hit());
  fs::permissions(folder(), fs::perms::all);
  EXPECT_TRUE(survived(start("a"), {"open to other users (mode 777)"}));
  start("b");
  EXPECT_EQ(files().size(), 1u);
}

TEST_F(Reuse, ALinkInPlaceOfTheFolderIsNotFollowed) {
  start("a");
  fs::rename(folder(), root / "elsewhere");
  fs::create_directory_symlink(root / "elsewhere", folder());
  EXPECT_TRUE(survived(start("a"), {"not a folder"}));
}

TEST_F(Reuse, WhatAnotherUserOwnsIsNotServed) {
  start("a");
  if (chown(files().at(0).c_str(), geteuid() + 1, -1) != 0) GTEST_SKIP() << "only root can give a file away";
  EXPECT_TRUE(survived(start("a"), {"belongs to user"}));
  ASSERT_EQ(chown(folder().c_str(), geteuid() + 1, -1), 0);
  EXPECT_TRUE(survived(start("a"), {"belongs to user"}));
}

TEST_F(Reuse, TheCapEvictsTheLeastRecentlyUsed) {
  setenv("DEVREG_CACHE_MAX_SIZE", "4K", 1);
  start("a"), start("b"), start("c");
  write_file(folder() / "notes.entry", std::string(8000, 'x'));
  EXPECT_TRUE(start("a").hit());
  start("d");
  for (const char* key : {"a", "c", "d"}) EXPECT_TRUE(start(key).hit()) << key;
  EXPECT_TRUE(start("b").compiled());
  EXPECT_TRUE(fs::exists(folder() / "notes.entry"));
}

TEST_F(Reuse, AnEntryAboveTheCapEvictsNothing) {
  cache_options.max_size = 2000;
  start("a");
  image_size = 3000;
  EXPECT_TRUE(survived(start("b"), {"may hold 2000"}));
  image_size = 1000;
  EXPECT_TRUE(start("a").hit());
}

TEST_F(Reuse, AHitDoesNotWaitForTheCompileGate) {
  start("ready");
  options.flags = DEVREG_REGISTRY_SERIAL_COMPILES;
  devreg::CubinRegistry registry(&options);
  support::Event compiling, served;
  support::together(2, [&](int thread) {
    if (thread == 0) {
      return registry.insert_compiled("slow",
                                      [&] { return compiling.set(), served.wait(), devreg::Cubin("x"); });
    }
    compiling.wait();
    registry.insert_compiled("ready", [] { return devreg::Cubin("wrong"); });
    served.set();
  });
  EXPECT_EQ(registry.find("ready")->image().str(), image_for("ready"));
}

}  // namespace cache
