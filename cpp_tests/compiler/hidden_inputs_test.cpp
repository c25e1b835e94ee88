// What reaches NVRTC's outputs besides the request and the files' contents: the directory, file times and the
// clock.
#include "compiler_fixture.h"

namespace compiler {

using HiddenInputs = EachVersion;
INSTANTIATE_TEST_SUITE_P(, HiddenInputs, kVersions, version_name);

TEST_P(HiddenInputs, HeadersSeveralFoldersUpAreToldApart) {
  write_file(root / "a.h", "#pragma once\n+ 1234000");
  fs::create_directories(root / "1/2/3/4"), fs::current_path(root / "1/2/3/4");
  write_file(root / "1/a.h", "#pragma once\n+ 567");
  const devreg::Source source = answering("0\n#include \"../../../a.h\"\n#include \"../../../../a.h\"\n");
  const Start cold = compile(source), warm = compile(source);
  EXPECT_TRUE(answers(cold, 1234567));
  EXPECT_TRUE(warm.hit() && answers(warm, 1234567));
}

TEST_P(HiddenInputs, TwoNamesAreOneHeaderOnlyInTheDirectoryThatJoinsThem) {
  devreg::Source source = answering("1000000\n#include \"a.h\"\n#include \"../src/a.h\"\n");
  source.headers = {{"a.h", "#pragma once\n+ 234567"}, {"../src/a.h", "#pragma once\n+ 234567"}};
  for (const char* folder : {"src", "other", "third"}) fs::create_directory(root / folder);
  for (const auto& [folder, copies, hits] :
       {std::tuple{"other", 2, false}, {"src", 1, false}, {"src", 1, true}, {"third", 2, true}}) {
    fs::current_path(root / folder);
    const Start start = compile(source);
    EXPECT_TRUE(answers(start, 1000000 + copies * 234567)) << folder;
    EXPECT_EQ(start.hit(), hits) << folder;
  }
}

TEST_P(HiddenInputs, AHitHasTheLineTablesOfAFreshCompileAfterAHeaderIsTouched) {
  write_file(root / "a.h", "__device__ __noinline__ int twice(int x) { return 2 * x; }");
  devreg::Source source("#include <a.h>\n__global__ void k(int* p) { *p = twice(*p); }", "sm_90");
  source.options = {"-lineinfo", "-I" + root.string()};
  compile(source);
  fs::last_write_time(root / "a.h", fs::last_write_time(root / "a.h") - std::chrono::hours(1));
  const Start touched = compile(source), warm = compile(source);
  cache_options.directory = "";
  EXPECT_TRUE(warm.hit() && touched.image == warm.image && warm.image == compile(source).image);
}

TEST_P(HiddenInputs, AClockMacroThatNoTextShowsTellsTheTimeAndIsNotStored) {
  const std::string macros =
      "#define JOIN(a, b) a##b\n#define QUOTE(x) #x\n#define EXPANDED(x) QUOTE(x)\n"
      "#define QUOTE_ALL(...) #__VA_ARGS__\n#define ALL(...) QUOTE_ALL(__VA_ARGS__)";
  for (const char* colon : {"JOIN(__TI, ME__)[2]", "__TI\\\nME__[2]", "EXPANDED(JOIN(__TI, ME__))[3]",
                            "EXPANDED(EXPANDED(JOIN(__TI, ME__)))[5]", "ALL(ALL(JOIN(__TI, ME__)))[5]",
                            "(ALL(ALL(ALL(JOIN(__TI, ME__)))))[9]", "(EXPANDED(JOIN(__TI, ME__)))[3]",
                            "JOIN(__DA, TE__)[7] - '2' + ':'"}) {
    const Start start = compile(answering(std::string("1234500 + ") + colon, macros));
    EXPECT_TRUE(answers(start, 1234500 + ':')) << colon;
    EXPECT_TRUE(support::mentions(start.warnings, {"it uses __DATE__ or __TIME__"})) << colon;
  }
  EXPECT_TRUE(files().empty());
}

}  // namespace compiler
