// Runs one client of NVRTC plain and routed, and compares all that it can observe.
#include <filesystem>

#include "support/testing.h"

namespace {

namespace fs = std::filesystem;
using support::mentions;

const std::string kOptions = " -Iinclude -arch=sm_90 ";

std::string library(const std::string& name) { return BUILT "/lib" + name + ".so"; }

class Route : public testing::Test {
 protected:
  struct Run {
    std::string transcript, log;
  };

  void SetUp() override {
    std::string name = fs::temp_directory_path() / "devreg-route-XXXXXX";
    ASSERT_TRUE(mkdtemp(name.data()));
    folder = name;
    fs::create_directory(folder / "include");
    write_header("#define ON_DISK 1\n");
  }
  void TearDown() override { fs::remove_all(folder); }

  void write_header(const std::string& text) { std::ofstream(folder / "include/disk.h") << text; }

  Run run(const std::string& program, const std::string& arguments) {
    // NVRTC leaks.
    const std::string command = "cd '" + folder.string() +
                                "' && export DEVREG_LOG=1 DEVREG_CACHE_DIR=\"$PWD/cache\" " +
                                "TMPDIR=\"$PWD\" LSAN_OPTIONS=detect_leaks=0 && exec >out 2>log && " +
                                before + " " + program + " " + arguments;
    const int status = std::system(command.c_str());
    const Run result{read("out"), read("log")};
    EXPECT_EQ(status, 0) << result.transcript << result.log;
    return result;
  }

  static std::string host(std::initializer_list<std::string> libraries) {
    std::string command = "'" BUILT "/route_host'";
    for (const std::string& file : libraries) command += " '" + file + "'";
    return command + " --";
  }
  std::string plain() const { return host({library("plain_" + nvrtc)}); }
  std::string routed() const { return host({library("routed_" + nvrtc)}); }

  // Every miss, and every compile by NVRTC itself, leaves a line in the log. So an empty log shows a hit.
  std::string expect_served(const std::string& plain, const std::string& routed,
                            const std::string& arguments) {
    SCOPED_TRACE(arguments);
    const Run expected = run(plain, arguments), cold = run(routed, arguments), warm = run(routed, arguments);
    EXPECT_TRUE(mentions(expected.transcript, {"compile 0"}));
    EXPECT_EQ(cold.transcript, expected.transcript);
    EXPECT_EQ(warm.transcript, expected.transcript);
    EXPECT_TRUE(mentions(cold.log, {"miss for"}));
    EXPECT_EQ(warm.log, "");
    return expected.transcript;
  }
  std::string expect_served(const std::string& arguments) {
    return expect_served(plain(), routed(), arguments);
  }

  Run expect_alike(const std::string& arguments, const std::string& reason) {
    SCOPED_TRACE(before + " " + arguments);
    const Run expected = run(plain(), arguments), actual = run(routed(), arguments);
    EXPECT_EQ(actual.transcript, expected.transcript);
    EXPECT_TRUE(mentions(actual.log, {reason}));
    return actual;
  }

  fs::path folder;
  std::string nvrtc = "13";
  // Shell words before each program.
  std::string before;

 private:
  std::string read(const char* name) const {
    std::ostringstream text;
    text << std::ifstream(folder / name).rdbuf();
    return text.str();
  }
};

class EachNvrtc : public Route, public testing::WithParamInterface<const char*> {
  void SetUp() override {
    Route::SetUp();
    nvrtc = GetParam();
    if (!fs::exists(library("routed_" + nvrtc))) GTEST_SKIP() << "NVRTC " << nvrtc << " is not in .deps";
  }
};
INSTANTIATE_TEST_SUITE_P(Route, EachNvrtc, testing::Values("12.1", "12.9", "13"));

TEST_P(EachNvrtc, EveryOutputAndNameIsServedAsNvrtcGivesIt) {
  for (const char* option : {"-arch=sm_90", "-arch=compute_80", "-arch=sm_90 -dlto", "--optix-ir"})
    expect_served(std::string("names -Iinclude ") + option);
}

TEST_P(EachNvrtc, AFailureIsNvrtcsOwn) {
  EXPECT_TRUE(mentions(expect_alike("once --no-such-option", "miss for").transcript, {"compile 5"}));
  expect_alike("names -arch=sm_90", "NVRTC's own state");
  expect_alike("misused" + kOptions, "");
}

TEST_P(EachNvrtc, AnErrorInTheSourceIsServedUntilItIsMended) {
  for (const char* text : {"#include <absent.h>\n", "#error on purpose\n", "no such type;\n"}) {
    write_header(text);
    const Run cold = expect_alike("once" + kOptions, "miss for"), warm = run(routed(), "once" + kOptions);
    EXPECT_TRUE(mentions(cold.transcript, {"compile 6"}));
    EXPECT_EQ(warm.transcript, cold.transcript);
    EXPECT_EQ(warm.log, "") << text;
  }
  write_header("#include <absent.h>\n");
  std::ofstream(folder / "include/absent.h") << "#define ON_DISK 1\n";
  expect_served("once" + kOptions);
}

TEST_F(Route, AChangedHeaderIsCompiledAgain) {
  const std::string first = expect_served("once" + kOptions);
  write_header("#define ON_DISK 2\n");
  EXPECT_NE(expect_served("once" + kOptions), first);
}

TEST_F(Route, AByteOrderMarkIsLeftForNvrtcToJudge) {
  nvrtc = "12.9";
  if (!fs::exists(NVRTC_12_9)) GTEST_SKIP() << "NVRTC 12.9 is not in .deps";
  write_header("\xEF\xBB\xBF#define ON_DISK 1\n");
  EXPECT_TRUE(mentions(expect_alike("once" + kOptions, "miss for").transcript, {"compile 6"}));
}

TEST_F(Route, OutputsRecordTheWorkingDirectoryAsTheShellSpellsIt) {
  fs::create_directory_symlink(".", folder / "link");
  const std::string direct = expect_served("once -lineinfo" + kOptions);
  before = "cd link &&";
  EXPECT_NE(expect_served("once -lineinfo" + kOptions), direct);
}

TEST_F(Route, NvrtcTakesOverAServedProgram) {
  expect_alike("twice" + kOptions, "NVRTC's own state");
  expect_alike("late-misuse" + kOptions, "NVRTC's own state");
}

TEST_F(Route, AFlowCallbackCanCancelWhatIsCached) {
  expect_served("names" + kOptions);
  EXPECT_TRUE(mentions(expect_alike("cancelled" + kOptions, "").transcript, {"compile 16"}));
}

TEST_F(Route, WhatCannotBeServedExactlyGoesToNvrtc) {
  expect_alike("once --pch --pch-messages=false" + kOptions, "precompiled headers");
  expect_alike("once --time=times.csv" + kOptions, "measures the compile");
  expect_alike("once --pre-include=/dev/fd/7" + kOptions + "7<include/disk.h", "a descriptor of the host's");
  before = "DEVREG_CACHE_DIR=";
  expect_alike("once" + kOptions, "the cache is off");
  before = "DEVREG_COMPILE_IN_PROCESS=1";
  expect_alike("once" + kOptions, "helper processes are off");
  before = "NVRTC_APPEND_FLAGS=-G";
  expect_alike("once" + kOptions, "NVRTC_APPEND_FLAGS is set");
}

TEST_F(Route, ThreadsCompileAtOnce) { expect_served("threads" + kOptions); }

TEST_F(Route, AForkedChildReadsItsParentsProgram) {
  EXPECT_TRUE(mentions(expect_served("forked" + kOptions), {"child 0"}));
}

TEST_F(Route, AStaticLibraryIsRoutedInItsProgram) {
  expect_served(plain(), "'" BUILT "/routed_program'", "names" + kOptions);
}

TEST_F(Route, AnotherLibrarysCallsAreUntouched) {
  // With the cache off, each routed compile leaves one line.
  before = "DEVREG_CACHE_DIR=";
  const std::string log = run(host({library("routed_13"), library("plain_13")}), "once" + kOptions).log;
  EXPECT_EQ(std::count(log.begin(), log.end(), '\n'), 1) << log;
}

TEST_F(Route, EachTargetKeepsItsNvrtc) {
  if (!fs::exists(NVRTC_12_9)) GTEST_SKIP() << "NVRTC 12.9 is not in .deps";
  before = "DEVREG_NVRTC_LIBRARY='" NVRTC_12_1 "'";
  const std::string transcript =
      expect_served(host({library("plain_12.9"), library("plain_13")}),
                    host({library("routed_12.9"), library("routed_13")}), "once" + kOptions);
  EXPECT_TRUE(mentions(transcript, {"version 1209", "version 1305"}));
}

// The shared NVRTC 12.9 is the same release as the archives.
class StaticNvrtc : public Route {
  void SetUp() override {
    Route::SetUp();
    nvrtc = "12.9";
    if (!fs::exists(library("routed_static")) || !fs::exists(NVRTC_12_9))
      GTEST_SKIP() << "NVRTC's archives are not in .deps; run ./dev fetch";
  }
};

TEST_F(StaticNvrtc, IsServedWhateverElseIsLoadedOrOnThePath) {
  before = "LD_LIBRARY_PATH='" + fs::path(NVRTC_12_9).parent_path().string() + "':\"$LD_LIBRARY_PATH\"";
  expect_served(plain(), host({NVRTC_12_1, library("routed_static")}), "names" + kOptions);
}

TEST_F(StaticNvrtc, DoesNotTakeAnotherLibrarysCalls) {
  const Run both = run(host({library("routed_static"), library("plain_13")}), "once" + kOptions);
  EXPECT_TRUE(mentions(both.transcript, {"version 1209", "version 1305"}));
}

TEST_F(StaticNvrtc, FindsItsCopyAfterAMoveButNotOnceItsOwnFileIsGone) {
  fs::copy_file(library("routed_static"), folder / "moved.so");
  fs::create_symlink(library("routed_static-nvrtc"), folder / "librouted_static-nvrtc.so");
  const std::string expected = expect_served(plain(), host({"./moved.so"}), "once" + kOptions);
  const Run upgraded = run(host({"./moved.so"}), "upgraded" + kOptions);
  EXPECT_EQ(upgraded.transcript, expected);
  EXPECT_TRUE(mentions(upgraded.log, {"no longer the file that was loaded"}));
}

TEST_F(StaticNvrtc, CompilesByItselfWithoutItsOwnCopy) {
  fs::copy_file(library("routed_static"), folder / "moved.so");
  const std::string expected = run(plain(), "once" + kOptions).transcript;
  const Run alone = run(host({"./moved.so"}), "once" + kOptions);
  EXPECT_EQ(alone.transcript, expected);
  EXPECT_TRUE(mentions(alone.log, {"NVRTC itself", "cannot read NVRTC"}));

  fs::create_symlink(NVRTC_12_1, folder / "librouted_static-nvrtc.so");
  const Run mismatched = run(host({"./moved.so"}), "once" + kOptions);
  EXPECT_EQ(mismatched.transcript, expected);
  EXPECT_TRUE(mentions(mismatched.log, {"another version, 12.1"}));
}

}  // namespace
