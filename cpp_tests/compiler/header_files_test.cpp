// Headers on disk count by their contents: no kernel is stale, and a project can move.
#include "compiler_fixture.h"

namespace compiler {

class HeaderFiles : public EachVersion {
 protected:
  void SetUp() override {
    EachVersion::SetUp();
    fs::current_path(root);
  }

  // Gives `file` a value that no file has had.
  int32_t edit(const fs::path& file) {
    fs::create_directories(file.parent_path());
    write_file(file, "#define VALUE " + std::to_string(++value_));
    return value_;
  }

  Start compile_with(const std::string& before, const std::vector<std::string>& options) const {
    devreg::Source source = answering("VALUE", before);
    source.options = options;
    return compile(source);
  }

  std::string include(const char* folder) const { return "-I" + (root / folder).string(); }

 private:
  int32_t value_ = 0x5EED0000;
};
INSTANTIATE_TEST_SUITE_P(, HeaderFiles, kVersions, version_name);

TEST_P(HeaderFiles, AnEditCountsHoweverTheHeaderIsReached) {
  fs::create_directories("late/sub");
  write_file("late/sub/outer.h", "#pragma once\n#include \"../sub/outer.h\"\n#include \"../inner.h\"\n");
  const std::pair<std::string, std::vector<std::string>> routes[] = {
      {"#include <sub/outer.h>", {"-Iearly", "-I", "late"}},
      {"#include \"late/inner.h\"", {}},
      {"#define NAME(stem) <stem.h>\n#include NAME(inner)", {include("late")}},
      {"#include <inner.h>", {"-Xcudafe=-Ilate"}},
      {"", {"--include-path=late", "--pre-include=inner.h"}},
  };
  for (const auto& [before, options] : routes) {
    for (int round = 0; round < 2; ++round) {
      const int32_t value = edit("late/inner.h");
      EXPECT_TRUE(answers(compile_with(before, options), value)) << before;
      EXPECT_TRUE(compile_with(before, options).hit()) << before;
    }
  }
}

TEST_P(HeaderFiles, OneThatAppearsWhereTheCompileLookedCounts) {
  const std::string before =
      "#define HAS(name) __has_include(name)\n#include <value.h>\n"
      "#if HAS(<extra.h>)\n#undef VALUE\n#define VALUE 0x5EEDEEEE\n#endif";
  const auto start = [&] { return compile_with(before, {"-Iearly", "-Ilate"}); };
  const int32_t late = edit("late/value.h");
  EXPECT_TRUE(answers(start(), late));
  const int32_t early = edit("early/value.h");
  EXPECT_TRUE(answers(start(), early));
  write_file("late/extra.h", "");
  EXPECT_TRUE(answers(start(), 0x5EEDEEEE));
  fs::remove("late/extra.h"), fs::remove_all("early");
  const Start again = start();
  EXPECT_TRUE(again.hit() && answers(again, late));
}

TEST_P(HeaderFiles, RelativeOnesMoveWithTheirProjectAndMayGetNewTimes) {
  const auto start_in = [&](const char* project, const std::vector<std::string>& options) {
    fs::current_path(root / project);
    return compile_with("#include \"value.h\"", options);
  };
  edit("a/include/value.h");
  fs::copy("a", "b", fs::copy_options::recursive);
  EXPECT_TRUE(start_in("a", {"-Iinclude"}).compiled());
  EXPECT_TRUE(start_in("b", {"-Iinclude"}).hit());
  EXPECT_TRUE(start_in("a", {include("a/include")}).compiled());
  EXPECT_TRUE(start_in("b", {include("a/include")}).hit());
  // Debug information has the working directory.
  EXPECT_TRUE(start_in("a", {"-Iinclude", "-lineinfo"}).compiled());
  EXPECT_TRUE(start_in("a", {"-Iinclude", "-lineinfo"}).hit());
  EXPECT_TRUE(start_in("b", {"-Iinclude", "-lineinfo"}).compiled());
}

TEST_P(HeaderFiles, OneWithAByteOrderMarkWorksLikeAPlainOne) {
  write_file("windows.h", "\xEF\xBB\xBF#define VALUE 0x5EED0001\r\n");
  EXPECT_TRUE(answers(compile_with("#include \"windows.h\"", {}), 0x5EED0001));
  std::string utf16 = "\xFF\xFE";
  for (const char letter : std::string("#define VALUE 0x5EED0002\r\n")) utf16 += {letter, '\0'};
  write_file("windows.h", utf16);
  EXPECT_TRUE(answers(compile_with("#include \"windows.h\"", {}), 0x5EED0002));
  EXPECT_TRUE(compile_with("#include \"windows.h\"", {}).hit());
}

}  // namespace compiler
