// The cache's key covers all that decides the built-in compiler's output.
#include "compiler_fixture.h"

namespace compiler {

using SourceCache = Test;

TEST_F(SourceCache, EightColdProcessesCompileOnceAndNoneOpensNvrtc) {
  for (const long compiles : {1, 0}) {
    ranks::run(8, [&](const ranks::Rank& self) {
      self.barrier();
      const Start mine = compile(answering("0x5EED1234"));
      EXPECT_TRUE(answers(mine, 0x5EED1234));
      EXPECT_EQ(mine.warnings, "");
      EXPECT_EQ(how_many(self, mine.compiled()), compiles);
      EXPECT_FALSE(is_open(NVRTC_13_5));
    });
  }
}

TEST_F(SourceCache, EveryInputIsInTheKeyAndTheRegistrysKeyIsNot) {
  in_new_process([&] {
    devreg::Source base = answering("1");
    base.headers = {{"a.h", "//b"}};
    base.options = {"-DA", "-UA"};
    std::vector<devreg::Source> sources(8, base);
    sources[1].text += " ";
    sources[2].arch = "sm_90a";
    sources[3].name = "other.cu";
    sources[4].headers = {{"a.h", "//c"}};
    sources[5].headers = {{"a.h/", "/b"}};
    sources[6].options = {"-UA", "-DA"};
    sources[7].options = {"-DA"};
    for (const devreg::Source& source : sources) EXPECT_TRUE(compile(source).compiled());
    for (const devreg::Source& source : sources) EXPECT_TRUE(compile(source).hit());
    EXPECT_TRUE(observe("other", [&](auto& registry) { registry.insert_source("other", base); }).hit());
  });
}

TEST_F(SourceCache, NvrtcCountsByItsBuildAndNotByItsPlaceOrTime) {
  REQUIRE_NVRTC(NVRTC_12_1);
  const auto hits = [&](const fs::path& library) {
    setenv("DEVREG_NVRTC_LIBRARY", library.c_str(), 1);
    return compile(answering("1")).hit();
  };
  // 13.5 has a build id, and 12.1 has none.
  for (const auto& [library, builtins] :
       {std::pair<fs::path, fs::path>{NVRTC_13_5, "libnvrtc-builtins.so.13.5"},
        {NVRTC_12_1, "libnvrtc-builtins.so.12.1"}}) {
    const fs::path copy = root / library.filename();
    fs::copy_file(library, copy), fs::copy_file(library.parent_path() / builtins, root / builtins);
    EXPECT_FALSE(hits(library));
    EXPECT_TRUE(hits(copy));
    for (const fs::path& patched : {copy, root / builtins}) {
      std::ofstream(patched, std::ios::app) << "a patch";
      EXPECT_FALSE(hits(copy)) << patched;
      EXPECT_TRUE(hits(copy)) << patched;
    }
  }
}

TEST_F(SourceCache, ACubKernelIsCompiledOnASmallStackAndCached) {
  pthread_attr_t small;
  pthread_attr_init(&small), pthread_attr_setstacksize(&small, 1 << 20), pthread_setattr_default_np(&small);
  pthread_attr_destroy(&small);
  std::thread([&] {
    const Start cold = compile(cub_kernel()), warm = compile(cub_kernel());
    EXPECT_EQ(cold.warnings, "");
    EXPECT_TRUE(warm.hit() && warm.image == cold.image);
  }).join();
}

TEST_F(SourceCache, RanksThatStoreTogetherWithTheirOwnHeadersLoseNothing) {
  for (const bool warm : {false, true}) {
    ranks::run(6, [&](const ranks::Rank& self) {
      const fs::path own = root / std::to_string(self.rank);
      fs::create_directory(own), fs::current_path(own);
      write_file("rank.h", "#define RANK " + std::to_string(0x5EED0000 + self.rank));
      self.barrier();
      const Start mine = compile(answering("RANK", "#include \"rank.h\""));
      EXPECT_TRUE(answers(mine, 0x5EED0000 + self.rank));
      EXPECT_EQ(mine.hit(), warm);
    });
  }
}

TEST_F(SourceCache, EveryMissIsCountedByItsReasonWhichTheLogShows) {
  fs::current_path(root);
  const devreg::Source source = answering("1", "#include \"a.h\"");
  const auto says = [&](const devreg::Source& asked, uint64_t Start::* counter, const char* reason) {
    setenv("DEVREG_LOG", "1", 1);
    testing::internal::CaptureStderr();
    const Start start = compile(asked);
    EXPECT_TRUE(
        support::mentions(testing::internal::GetCapturedStderr(), {"miss for \"kernel.cu sm_90\"", reason}));
    EXPECT_TRUE(start.*counter == 1 && start.cache_misses == 1) << reason;
    return start.warnings;
  };
  write_file("a.h", "");
  EXPECT_EQ(says(source, &Start::cache_misses_new, "not in the cache yet"), "");
  write_file(files().at(0), "torn");
  says(source, &Start::cache_misses_unusable, "is damaged");
  write_file("a.h", "// edited");
  EXPECT_EQ(says(source, &Start::cache_misses_changed, "\"a.h\" has changed"), "");
  says(answering("__TIME__[7]"), &Start::cache_misses_uncacheable, "__TIME__");
}

TEST_F(SourceCache, PrecompiledAndBundledHeadersHitAndLeaveNothingBehind) {
  fs::create_directory(root / "scratch"), fs::current_path(root / "scratch");
  setenv("TMPDIR", (root / "scratch").c_str(), 1);
  devreg::Source source = answering("1", "#include <vector_types.h>");
  source.options = {"--pch", "-pch-dir=.", "--use-bundled-headers=" + (root / "bundled").string()};
  EXPECT_EQ(compile(source).warnings, "");
  EXPECT_TRUE(compile(source).hit());
  EXPECT_TRUE(fs::is_empty(root / "scratch"));
}

// Release 0.2.0 stored the sample for this source and NVRTC.
TEST_F(SourceCache, AnOlderReleasesEntryIsNotServedButIsEvicted) {
  fs::create_directories(directory), fs::copy(OLD_CACHE, folder());
  fs::permissions(folder(), fs::perms::owner_all);
  const fs::path old_entry = files().at(0);
  fs::permissions(old_entry, fs::perms::owner_read);
  const devreg::Source source("__global__ void old() {}", "sm_90");
  const Start first = compile(source);
  EXPECT_TRUE(first.compiled() && first.warnings.empty());
  EXPECT_TRUE(compile(source).hit());
  EXPECT_TRUE(fs::exists(old_entry));
  cache_options.max_size = 3 * fs::file_size(old_entry);
  compile(answering("1"));
  EXPECT_FALSE(fs::exists(old_entry));
}

TEST_F(SourceCache, ALinkThatBecomesACopyIsAChange) {
  write_file(root / "one.h", "#pragma once\n+ 1234567");
  fs::create_symlink("one.h", root / "two.h");
  devreg::Source source = answering("0\n#include <one.h>\n#include <two.h>\n");
  source.options = {"-I" + root.string()};
  EXPECT_TRUE(answers(compile(source), 1234567));
  EXPECT_TRUE(compile(source).hit());
  fs::remove(root / "two.h");
  fs::copy_file(root / "one.h", root / "two.h");
  EXPECT_TRUE(answers(compile(source), 2 * 1234567));
}

TEST_F(SourceCache, WhatCannotBeKnownBeforehandIsCompiledEveryTime) {
  in_new_process([&] {
    write_file(root / "date.h", "#define BUILT __DATE__");
    EXPECT_TRUE(survived(compile(answering("1", "#include \"" + (root / "date.h").string() + "\"")),
                         {"it mentions __DATE__"}));
    EXPECT_TRUE(survived(compile(answering("__TIME__[7]")), {"mentions __TIME__"}));
    devreg::Source timed = answering("1");
    timed.options = {"--time=" + (root / "times.csv").string()};
    EXPECT_TRUE(survived(compile(timed), {"measures the compile"}));
    EXPECT_TRUE(files().empty());
  });
}

}  // namespace compiler
