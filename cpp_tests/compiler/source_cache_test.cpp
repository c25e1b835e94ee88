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

TEST_F(SourceCache, AHeaderThatIsEditedAgainAndAgainKeepsItsLatestKernels) {
  const devreg::Source source = answering("VALUE", "#include \"" + (root / "value.h").string() + "\"");
  const auto hits = [&](int value) {
    write_file(root / "value.h", "#define VALUE " + std::to_string(value));
    return compile(source).hit();
  };
  for (int value = 0; value < 17; ++value) EXPECT_FALSE(hits(value));
  EXPECT_EQ(files().size(), 16u);
  EXPECT_TRUE(hits(1) && hits(16));
  write_file(files().at(3), "damaged");
  fs::remove(files().at(4));
  EXPECT_TRUE(hits(5));
  EXPECT_FALSE(hits(3));
  EXPECT_EQ(compile(source).warnings, "");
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
    EXPECT_TRUE(survived(compile(timed), {"uses files that devreg cannot follow"}));
    EXPECT_TRUE(files().empty());
  });
}

}  // namespace compiler
