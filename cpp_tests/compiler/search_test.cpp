// Which NVRTC a compile gets.
#include <sys/syscall.h>

#include "cache/refuse_calls.h"
#include "compiler_fixture.h"
#include "support/double/cuda_double.h"

namespace compiler {

class Search : public Test {
 protected:
  void SetUp() override {
    REQUIRE_NVRTC(NVRTC_12_9);
    for (const char* name : {"DEVREG_NVRTC_LIBRARY", "LD_LIBRARY_PATH", "CUDA_HOME", "CUDA_PATH",
                             "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH"})
      unsetenv(name);
  }

  void install(const fs::path& nvrtc, const fs::path& folder) const {
    fs::create_directories(root / folder);
    fs::create_symlink(nvrtc, root / folder / nvrtc.filename());
  }

  testing::AssertionResult uses(const std::string& version, const std::string& arch = "sm_90") const {
    return support::throws([&] { compile({"!", arch}); }, DEVREG_COMPILE_FAILED, {"NVRTC " + version});
  }
};

TEST_F(Search, ItIsFoundWherePipCondaAndTheToolkitPutIt) {
  const std::pair<const char*, const char*> places[] = {
      {"CUDA_HOME", "lib64"},
      {"CUDA_PATH", "lib"},
      {"CONDA_PREFIX", "targets/x86_64-linux/lib"},
      {"CONDA_PREFIX", "lib/python3.12/site-packages/nvidia/cu13/lib"},
      {"VIRTUAL_ENV", "lib/python3.9/site-packages/nvidia/cuda_nvrtc/lib"},
      {"PYTHONPATH", "nvidia/cu13/lib"},
      {"DEVREG_NVRTC_LIBRARY", "."},
  };
  for (const auto& [variable, folder] : places) {
    fs::remove_all(root / "prefix");
    install(NVRTC_13_0, fs::path("prefix") / folder);
    SCOPED_TRACE(std::string(variable) + " " + folder);
    in_new_process([&, name = variable] {
      setenv(name, (root / "prefix").c_str(), 1);
      EXPECT_TRUE(uses("13.0"));
    });
  }
}

TEST_F(Search, TheHostsOwnComesBeforeTheLibraryPath) {
  setenv("LD_LIBRARY_PATH", (":/absent:" + fs::path(NVRTC_13_5).parent_path().string()).c_str(), 1);
  EXPECT_TRUE(uses("13.5"));
  in_new_process([&] {
    dlopen(NVRTC_12_1, RTLD_LAZY);
    EXPECT_TRUE(uses("12.1"));
  });
}

TEST_F(Search, OneWhoseCubinsTheDriverLoadsIsTakenWithoutStartingTheDriver) {
  install(NVRTC_12_9, "both"), install(NVRTC_13_5, "both");
  setenv("LD_LIBRARY_PATH", (root / "both").c_str(), 1);
  for (const int driver : {12080, 13000}) {
    in_new_process([&] {
      cuda_double::Config config;
      config.driver_version = driver;
      cuda_double::reset(config);
      EXPECT_TRUE(uses(driver < 13000 ? "12.9" : "13.5"));
      EXPECT_TRUE(uses("12.9", "sm_70"));
      EXPECT_EQ(cuda_double::calls("cuInit"), 0);
      in_new_process([] { devreg::Cubin(support::sample("small_sm90_abi8.cubin")).initialize(); });
    });
  }
}

TEST_F(Search, TheFirstThatKnowsTheGpuIsTakenAndAWarmStartAsksNone) {
  REQUIRE_NVRTC(NVRTC_12_1);
  install(NVRTC_12_1, "old"), install(NVRTC_12_9, "new");
  fs::current_path(root);
  setenv("LD_LIBRARY_PATH", "old:new", 1);
  EXPECT_TRUE(uses("12.1"));
  devreg::Source source = answering("1");
  source.arch = "sm_100f";
  EXPECT_TRUE(compile(source).compiled());
  in_new_process([&] {
    refuse_calls({SYS_execve}, EPERM);
    const Start warm = compile(source);
    EXPECT_TRUE(warm.hit() && warm.warnings.empty());
  });

  setenv("DEVREG_NVRTC_LIBRARY", "old", 1);
  EXPECT_TRUE(support::throws([&] { compile(source); }, DEVREG_COMPILE_FAILED, {"NVRTC 12.1", "to sm_90"}));
}

TEST_F(Search, OneThatIsTooOldOrLacksItsBuiltinsIsPassedOver) {
  for (const char* folder : {"old", "bare"})
    fs::create_directory(root / folder), write_file(root / folder / "libnvrtc.so.12", "");
  write_file(root / "old/libnvrtc-builtins.so.12.0", "");
  install(NVRTC_12_9, "whole");
  fs::current_path(root);
  setenv("LD_LIBRARY_PATH", "old:bare:whole", 1);
  EXPECT_TRUE(uses("12.9"));
}

}  // namespace compiler
