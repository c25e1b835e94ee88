// The cache's key covers all that decides the built-in compiler's output.
#include "compiler_fixture.h"

namespace compiler {

using SourceCache = Test;

TEST_F(SourceCache, EightColdProcessesCompileOnceAndOnlyThatOneOpensNvrtc) {
  for (const long compiles : {1, 0}) {
    ranks::run(8, [&](const ranks::Rank& self) {
      self.barrier();
      const Start mine = compile(answering("0x5EED1234"));
      EXPECT_TRUE(answers(mine, 0x5EED1234));
      EXPECT_EQ(mine.warnings, "");
      EXPECT_EQ(how_many(self, mine.compiled()), compiles);
      EXPECT_EQ(is_open(NVRTC_NEWEST), mine.compiled());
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

TEST_F(SourceCache, AnotherBuildOfNvrtcIsAnotherKey) {
  REQUIRE_NVRTC(NVRTC_OLDEST);
  const auto expect = [&](const fs::path& library, bool hit) {
    setenv("DEVREG_NVRTC_LIBRARY", library.c_str(), 1);
    in_new_process([&] { EXPECT_EQ(compile(answering("1")).hit(), hit) << library; });
  };
  expect(NVRTC_NEWEST, false);
  expect(NVRTC_OLDEST, false);
  fs::create_symlink(NVRTC_NEWEST, root / "link.so");
  expect(root / "link.so", true);

  // A patch release has the same path and reports the same version.
  const fs::path copy = root / "libnvrtc.so.12";
  fs::copy_file(NVRTC_OLDEST, copy);
  fs::create_symlink(fs::path(NVRTC_OLDEST).replace_filename("libnvrtc-builtins.so.12.1"),
                     root / "libnvrtc-builtins.so.12.1");
  expect(copy, false);
  expect(copy, true);
  fs::last_write_time(copy, fs::last_write_time(copy) - std::chrono::seconds(1));
  expect(copy, false);
}

TEST_F(SourceCache, AHeaderOnDiskIsInTheKeyHoweverItIsReached) {
  in_new_process([&] {
    fs::current_path(root);
    fs::create_directories("early"), fs::create_directories("late/sub");
    write_file("late/sub/outer.h", "#pragma once\n#include \"../sub/outer.h\"\n#include \"../inner.h\"\n");
    struct Route {
      std::string before;
      std::vector<std::string> options;
    };
    const Route routes[] = {
        {"#include <sub/outer.h>", {"-Iearly", "-I", "late"}},
        {"#include \"late/inner.h\"", {}},
        {"#include \"" + (root / "late/inner.h").string() + "\"", {}},
        {"", {"--include-path=late", "--pre-include=inner.h"}},
    };
    int32_t value = 0x5EED0000;
    const auto expect_new_value_in = [&](const char* file, const Route& route) {
      write_file(file, "#define VALUE " + std::to_string(++value));
      devreg::Source source = answering("VALUE", route.before);
      source.options = route.options;
      EXPECT_TRUE(answers(compile(source), value)) << route.before;
      EXPECT_TRUE(compile(source).hit()) << route.before;
    };
    for (const Route& route : routes)
      expect_new_value_in("late/inner.h", route), expect_new_value_in("late/inner.h", route);
    fs::create_directory("early/sub");
    expect_new_value_in("early/sub/outer.h", routes[0]);
  });
}

TEST_F(SourceCache, AKernelWithTheToolkitsHeadersIsCached) {
  in_new_process([&] {
    devreg::Source source = answering("sizeof(__half)", "#include <cuda_fp16.h>");
    source.options = {"-I" CUDA_INCLUDE};
    EXPECT_EQ(compile(source).warnings, "");
    EXPECT_TRUE(compile(source).hit());
  });
}

TEST_F(SourceCache, WhatCannotBeKnownBeforehandIsCompiledEveryTime) {
  in_new_process([&] {
    devreg::Source computed = answering("1", "#define NAME \"a.h\"\n#include NAME");
    computed.headers["a.h"] = "";
    EXPECT_TRUE(survived(compile(computed), {"a macro names an included file: \"NAME\""}));
    EXPECT_TRUE(survived(compile(answering("__TIME__[7]")), {"mentions __TIME__"}));
    devreg::Source timed = answering("1");
    timed.options = {"--time=" + (root / "times.csv").string()};
    EXPECT_TRUE(survived(compile(timed), {"uses files that devreg cannot follow"}));
    EXPECT_TRUE(files().empty());
  });
}

TEST_F(SourceCache, AHeaderThatChangesAfterItWasHashedIsNotStoredUnderTheOldKey) {
  const fs::path header = root / "value.h";
  const devreg::Source source = answering("VALUE", "#include \"" + header.string() + "\"");
  write_file(header, "#define VALUE 0x5EED0001");
  in_new_process([&] {
    // The lock file is made after the key, and before the compile.
    std::thread editor([&] {
      while (!fs::exists(folder() / "lock")) std::this_thread::yield();
      write_file(root / "new.h", "#define VALUE 0x5EED0002");
      fs::rename(root / "new.h", header);
    });
    compile(source);
    editor.join();
    write_file(header, "#define VALUE 0x5EED0001");
    EXPECT_TRUE(answers(compile(source), 0x5EED0001));
  });
}

}  // namespace compiler
