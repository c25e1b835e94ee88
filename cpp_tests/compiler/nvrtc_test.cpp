// The built-in compiler, on the real NVRTC.
#include "compiler_fixture.h"
#include "support/double/cuda_double.h"

namespace compiler {

using support::failed;
using support::mentions;
using support::throws;

class EachNvrtc : public EachVersion {
 protected:
  EachNvrtc() { setenv("DEVREG_CACHE_DIR", "", 1); }

  devreg::CubinRegistry registry;
};
INSTANTIATE_TEST_SUITE_P(, EachNvrtc, kVersions, version_name);

TEST_P(EachNvrtc, CompilesWithoutTheDriverAKernelThatThenLoads) {
  in_new_process([&] {
    const std::string windows_mark = "\xEF\xBB\xBF";
    devreg::Source source(windows_mark + "#include \"sub/size.h\"\r\n" + support::sample("reverse.cu"),
                          "sm_90a");
    source.headers["sub/size.h"] = windows_mark + "#define SMEM_SIZE 5120\r\n";
    source.options = {"-DKERNEL_TYPE=2"};
    EXPECT_EQ(registry.insert_source("key", source), "");
    EXPECT_EQ(cuda_double::calls(), 0);

    registry.insert_source("key", source, true);
    EXPECT_EQ(registry.find("key")->shared_memory_size(), 5120u);
    EXPECT_EQ(registry.find("key")->kernel_type(), 2);
    EXPECT_EQ(registry.stats().compiles, 1u);
  });
}

TEST_P(EachNvrtc, AFailureCarriesTheWholeLogAndARetryWorks) {
  in_new_process([&] {
    devreg::Source source("__device__ void f() { int unused; }\n", "sm_90");
    source.name = "100%s.cu";
    for (int line = 0; line < 90; ++line)
      source.text += "static_assert(false, \"fault " + std::to_string(line) + " \x1b\");\n";
    try {
      registry.insert_source("key", source);
      ADD_FAILURE() << "it compiled";
    } catch (const devreg::CompileError& error) {
      EXPECT_EQ(error.code(), 6);
      EXPECT_GT(std::strlen(error.log()), 4096u);
      EXPECT_TRUE(mentions(error.log(), {"100%s.cu(2)", "fault 0", "fault 89", "90 errors"}));
      EXPECT_TRUE(mentions(error.what(), {"cannot compile \"100%s.cu\" for \"sm_90\"", error.log()}));
      EXPECT_TRUE(mentions(devreg_last_error(), {"fault 0"}));
      EXPECT_EQ(std::strchr(devreg_last_error(), '\x1b'), nullptr);
    }
    EXPECT_EQ(registry.find("key"), nullptr);
    EXPECT_EQ(registry.stats().failed_compiles, 1u);
    const std::string log =
        registry.insert_source("key", answering("1", "__device__ void f() { int unused; }"));
    EXPECT_TRUE(mentions(log, {"kernel.cu(1)", "warning", "unused"}));
  });
}

TEST_P(EachNvrtc, EmptyOutputAndUnknownOptionsAreErrors) {
  in_new_process([&] {
    devreg::Source source = answering("1");
    const auto insert = [&] { registry.insert_source("key", source); };
    source.arch = "compute_90";
    EXPECT_TRUE(throws(insert, DEVREG_COMPILE_FAILED, {"made no cubin", "real architecture"}));
    source.arch = "sm_9";
    EXPECT_TRUE(throws(insert, DEVREG_COMPILE_FAILED, {"\"sm_9\"", "--gpu-architecture"}));
    source.arch = "sm_90", source.options = {"--frobnicate"};
    EXPECT_TRUE(throws(insert, DEVREG_COMPILE_FAILED, {"--frobnicate"}));
    source = {"// Old Macs end lines so.\r__global__ void kernel_mha() {}\r", "sm_90"};
    EXPECT_TRUE(throws(insert, DEVREG_COMPILE_FAILED, {"has no kernel"}));
    EXPECT_EQ(registry.find("key"), nullptr);
  });
}

TEST_P(EachNvrtc, ThreadsCompileDifferentKeysAndEachOnce) {
  in_new_process([&] {
    support::together(4, [&](int thread) {
      const std::string key = std::to_string(thread % 2);
      registry.insert_source(key, answering(key));
    });
    EXPECT_EQ(registry.stats().compiles, 2u);
    EXPECT_NE(registry.find("0")->image().str(), registry.find("1")->image().str());
  });
}

TEST_P(EachNvrtc, TheKernelsNameInstantiatesATemplateAndIsInTheKey) {
  in_new_process([&] {
    devreg::Source source(
        "namespace ops { template <class T, int N> __global__ void scale(T* p) { *p *= N; }\n"
        "template <class T> __global__ void add(T*) {} template <class T> __global__ void add(T*, T) {} }",
        "sm_90");
    auto names = devreg::detail::sized<DevregCubinOptions>();
    options.cubin_options = &names;
    cache_options.directory = directory.c_str();
    for (const auto& [name, symbol] : {std::pair{"ops::scale<float, 4>", "_ZN3ops5scaleIfLi4EEEvPT_"},
                                       {"ops::scale<int,2>", "_ZN3ops5scaleIiLi2EEEvPT_"},
                                       {"void ops::add<int>(int*, int)", "_ZN3ops3addIiEEvPT_S1_"}}) {
      names.kernel_name = name;
      EXPECT_NE(compile(source).image.find(symbol), std::string::npos) << name;
      EXPECT_TRUE(compile(source).hit()) << name;
    }
    source.kernel_names = {"ops::scale<char, 3>"};
    EXPECT_NE(compile(source).image.find("_ZN3ops5scaleIcLi3EEEvPT_"), std::string::npos);
    names.kernel_name = "ops::absent<int>";
    EXPECT_TRUE(throws([&] { compile(source); }, DEVREG_COMPILE_FAILED, {"absent"}));
  });
}

using Nvrtc = Test;

TEST_F(Nvrtc, CompilesForBlackwell) {
  in_new_process([&] {
    devreg::Source source = answering("0x5EED0001");
    for (const char* arch : {"sm_100a", "sm_120"}) {
      source.arch = arch;
      EXPECT_TRUE(answers(compile(source), 0x5EED0001)) << arch;
    }
  });
}

TEST_P(EachNvrtc, ASourceGivesTheSameBytesInEveryProcessAndFolder) {
  // With no function of its own to name it after, NVRTC names the constant after the time and its process.
  devreg::Source source(R"(
      namespace config { static constexpr int kWarp = 32; }
      template <int N> __global__ void scale(int* p) { *p *= N * config::kWarp; }
      static void instantiate() { [[maybe_unused]] auto p = reinterpret_cast<void*>(&scale<4>); })",
                        "sm_90");
  source.options = {"-default-device"};
  const std::string first = compile(source).image;
  fs::current_path(root);
  source.options.push_back("-I" + root.string());
  EXPECT_TRUE(compile(source).image == first);
}

TEST_F(Nvrtc, TheAltBuildFindsItsOwnBuiltins) {
  const fs::path alt = fs::path(NVRTC_13_0).replace_filename("libnvrtc.alt.so.13");
  REQUIRE_NVRTC(alt.c_str());
  setenv("DEVREG_NVRTC_LIBRARY", alt.c_str(), 1);
  cache_options.directory = directory.c_str();
  EXPECT_TRUE(answers(compile(answering("1234567")), 1234567));
  EXPECT_TRUE(compile(answering("1234567")).hit());
}

TEST_P(EachNvrtc, TheClockMacrosTellTheTime) {
  const std::string check = "static_assert(__DATE__[7] == '2', \"the clock stands still\");";
  write_file(root / "date.h", check);
  EXPECT_NO_THROW(compile(answering("1", check)));
  EXPECT_NO_THROW(compile(answering("1", "#include \"" + (root / "date.h").string() + "\"")));
}

TEST_F(Nvrtc, AMissingCudaHeaderIsAnErrorThatSaysWhereItIs) {
  EXPECT_TRUE(throws([&] { compile(answering("1", "#include <cuda_fp16.h>")); }, DEVREG_COMPILE_FAILED,
                     {"this NVRTC's copy is in", "-I"}));
}

TEST_F(Nvrtc, TileKernelsAreRefusedByName) {
  devreg::Source source = answering("1", "extern \"C\" __tile_global__ void tiled(float* out) { *out = 2; }");
  source.arch = "sm_100", source.options = {"-std=c++20", "--enable-tile"};
  EXPECT_TRUE(throws([&] { compile(source); }, DEVREG_COMPILE_FAILED, {"Tile IR", "--simt-only"}));
  source.options.back() = "--simt-only";
  EXPECT_TRUE(compile(source).compiled());
}

TEST_F(Nvrtc, AMissingOrWrongLibraryIsExplainedAndCanBePutRight) {
  in_new_process([&] {
    const auto insert = [&] { compile(answering("1")); };
    setenv("DEVREG_NVRTC_LIBRARY", (root / "absent.so").c_str(), 1);
    EXPECT_TRUE(throws(insert, DEVREG_UNAVAILABLE, {"DEVREG_NVRTC_LIBRARY"}));
    write_file(root / "absent.so", "text");
    EXPECT_TRUE(throws(insert, DEVREG_UNAVAILABLE, {"cannot open NVRTC"}));
    setenv("DEVREG_NVRTC_LIBRARY", CUDA_DOUBLE, 1);
    EXPECT_TRUE(throws(insert, DEVREG_UNAVAILABLE, {"lacks nvrtcVersion", "12.1 or later"}));
    setenv("DEVREG_NVRTC_LIBRARY", NVRTC_13_5, 1);
    EXPECT_TRUE(compile(answering("1")).compiled());
  });
}

TEST_F(Nvrtc, BadArgumentsAreNamedBeforeItIsOpened) {
  devreg::CubinRegistry registry;
  auto source = devreg::detail::sized<DevregSource>();
  const auto refused = [&](const std::string& text) {
    DevregBytes log{const_cast<char*>("stale"), 5};
    const DevregStatus status =
        CubinObjRegistry_insertCubinFromSource(registry.handle(), "k", 1, &source, false, &log);
    EXPECT_EQ(log.size, 0u);
    devreg_bytes_free(&log);
    return failed(status, DEVREG_INVALID_ARGUMENT, {text});
  };
  EXPECT_TRUE(
      failed(CubinObjRegistry_insertCubinFromSource(registry.handle(), "k", 1, nullptr, false, nullptr),
             DEVREG_INVALID_ARGUMENT, {"source is null"}));
  EXPECT_TRUE(refused("source->text is null"));
  source.text = "";
  EXPECT_TRUE(refused("source->arch is null"));
  source.arch = "";
  EXPECT_TRUE(refused("the architecture is empty"));
  source.arch = "sm_90", source.option_count = 2;
  EXPECT_TRUE(refused("source->options is null"));
  const char* words[] = {"-arch=sm_80", nullptr};
  source.options = words;
  EXPECT_TRUE(refused("source->options[1] is null"));
  source.option_count = 1;
  EXPECT_TRUE(refused("\"-arch=sm_80\" competes"));
  const DevregHeader header{"a.h", nullptr};
  source.headers = &header, source.header_count = 1;
  EXPECT_TRUE(refused("source->headers[0].text is null"));
  source.header_count = SIZE_MAX;
  EXPECT_TRUE(refused("the limit is 65536"));
  EXPECT_TRUE(throws([&] { registry.insert_source("k", {std::string("#\0i\0", 4), "sm_90"}); },
                     DEVREG_INVALID_ARGUMENT, {"NUL at byte 1"}));
  EXPECT_FALSE(is_open(NVRTC_13_5));
}

}  // namespace compiler
