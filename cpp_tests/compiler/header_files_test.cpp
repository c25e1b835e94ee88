// Headers on disk count by their contents: no kernel is stale, and none is lost when they move.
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

TEST_P(HeaderFiles, TheyMayMoveAndGetNewTimes) {
  edit("a/include/value.h");
  EXPECT_TRUE(compile_with("#include \"value.h\"", {include("a"), include("a/include")}).compiled());
  fs::copy("a", "b", fs::copy_options::recursive);
  edit("a/include/value.h");
  fs::current_path("/");
  EXPECT_TRUE(compile_with("#include \"value.h\"", {include("b"), include("b/include")}).hit());
}

TEST_P(HeaderFiles, OneThatIsNamedByItsOwnPathDoesNotMoveWithAFolder) {
  for (const fs::path& name : {root / "a/value.h", fs::path("a/value.h")}) {
    const std::string before = "#include \"" + name.string() + "\"";
    edit("a/value.h");
    compile_with(before, {include("a")});
    fs::remove_all("b"), fs::copy("a", "b");
    const int32_t value = edit("a/value.h");
    EXPECT_TRUE(answers(compile_with(before, {include("b")}), value)) << name;
  }
}

TEST_P(HeaderFiles, AKernelThatHoldsTheirPathsIsCompiledAgainWhenTheyMove) {
  fs::create_directory("first");
  write_file("first/value.h", "#define VALUE 1\n__device__ char here[] = __FILE__;");
  compile_with("#include <value.h>", {"-Ifirst"});
  EXPECT_TRUE(compile_with("#include <value.h>", {"-Ifirst"}).hit());
  fs::rename("first", "second");
  EXPECT_NE(compile_with("#include <value.h>", {"-Isecond"}).image.find("second/value.h"), std::string::npos);
}

TEST_P(HeaderFiles, OneWithAByteOrderMarkCompilesOrIsNamed) {
  write_file("windows.h", "\xEF\xBB\xBF#define VALUE 0x5EED0001\r\n");
  EXPECT_TRUE(answers(compile_with("#include \"windows.h\"", {}), 0x5EED0001));
  write_file("windows.h", std::string("\xFF\xFE/\0/\0", 6));
  EXPECT_TRUE(support::throws([&] { compile_with("#include \"windows.h\"", {}); }, DEVREG_COMPILE_FAILED,
                              {"has the byte order mark of UTF-16"}));
}

}  // namespace compiler
