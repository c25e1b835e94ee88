// From a name in the source to a launch, through NVRTC, the cache and a blob.
#include "compiler_fixture.h"
#include "cubin/on_device.h"

using KernelNames = compiler::Test;

TEST_F(KernelNames, HoldAfterACompileACacheHitAndACopy) {
  devreg::Source source(R"(
      enum class Mode { kSlow, kFast };
      using real = double;
      namespace ops { template <class T, unsigned N = 2> __global__ void scale(T* p) { *p *= N; } }
      template <Mode M, class... T> __global__ void pick(int* p) { *p = int(M); }
      namespace { __global__ void hidden(int* p) { *p = 1; } }
      __global__ void fill(int* p) { *p = 128; })",
                        "sm_90");
  source.text += "namespace { namespace alias = ops; } namespace ops { __global__ void plain() {} }";
  source.kernel_names = {"ops::scale<unsigned long long, 8>", "alias::plain"};
  cache::in_new_process([&] {
    const OnDevice gpu(0);
    auto names = devreg::detail::sized<DevregCubinOptions>();
    options.cubin_options = &names;
    const auto launched = [&](devreg::Kernel kernel) {
      void* data = nullptr;
      void* arguments[] = {&data};
      kernel.launch({1, 1, 1}, {1, 1, 1}, 0, gpu.stream, arguments);
      cuStreamSynchronize(gpu.stream);
      return cuda_double::last_launch()->kernel;
    };
    for (const auto& [name, symbol] : {std::pair{"fill", "_Z4fillPi"},
                                       {"ops::scale<float,4>", "_ZN3ops5scaleIfLj4EEEvPT_"},
                                       {"ops::scale<real, 3>", "_ZN3ops5scaleIdLj3EEEvPT_"},
                                       {"ops::scale<short>", "_ZN3ops5scaleIsLj2EEEvPT_"},
                                       {"pick<Mode::kFast>", "_Z4pickIL4Mode1EJEEvPi"}}) {
      SCOPED_TRACE(name);
      names.kernel_name = name;
      devreg::CubinRegistry cold(&options), warm(&options);
      cold.insert_source("key", source, true);
      warm.insert_source("key", source, true);
      EXPECT_EQ(warm.stats().cache_hits, 1u);
      devreg::CubinRegistry merged(&options);
      merged.merge(warm, false);
      for (const devreg::CubinRegistry* registry : {&cold, &warm, &merged}) {
        const devreg::Cubin& cubin = *registry->find("key");
        cubin.initialize();
        EXPECT_EQ(launched(cubin.kernel(name)), symbol);
        EXPECT_EQ(launched(cubin.kernel("ops::scale<unsigned long long, 8>")), "_ZN3ops5scaleIyLj8EEEvPT_");
        EXPECT_NO_THROW(cubin.kernel("alias::plain"));
        EXPECT_TRUE(support::mentions(launched(cubin.kernel("hidden")), {"6hidden"}));
      }
    }
  });
}

TEST_F(KernelNames, HoldAtEveryStartWhenATaggedCompileFunctionUsesTheBuiltInCompiler) {
  const devreg::Source source("enum Mode { kFast }; template <Mode M> __global__ void pick() {}", "sm_90");
  const DevregCubinOptions names{sizeof names, "pick<kFast>", nullptr, nullptr};
  options.cubin_options = &names;
  cache_options.tag = "build 1";
  cache::in_new_process([&] {
    const OnDevice gpu(0);
    for (int start = 0; start < 2; ++start) {
      devreg::CubinRegistry compiler(&options), tagged(&options);
      tagged.insert_compiled("key",
                             [&] { return compiler.insert_source("key", source), compiler.acquire("key"); });
      EXPECT_NO_THROW(tagged.find("key")->initialize());
      EXPECT_EQ(compiler.stats().cache_hits, start);
    }
  });
}

TEST_F(KernelNames, AnImageAloneAnswersOnlyToTheNamesThatItShows) {
  devreg::Source source(R"(
      struct Relu {};
      using Activation = Relu;
      template <class T> __device__ int calls;
      template <class T> __global__ void apply(int* p) { *p = calls<T>++; })",
                        "sm_90");
  source.kernel_names = {"apply<Activation>"};
  cache::in_new_process([&] {
    const OnDevice gpu(0);
    const std::string image = compile(source).image;
    const auto load = [&](const char* name) {
      const DevregCubinOptions names{sizeof names, name, nullptr, nullptr};
      devreg::Cubin cubin(image, &names);
      cubin.initialize();
      return cubin;
    };
    const devreg::Cubin cubin = load("apply<Relu>");
    for (const char* name : {"apply<Gelu>", "apply<Activation>", "apply<float>", "apply<>", "apply"}) {
      SCOPED_TRACE(name);
      EXPECT_TRUE(support::throws([&] { load(name); }, DEVREG_DRIVER_ERROR, {name, "apply<Relu>(int*)"}));
      EXPECT_TRUE(support::throws([&] { cubin.kernel(name); }, DEVREG_NOT_FOUND, {"apply<Relu>(int*)"}));
    }
    EXPECT_TRUE(
        support::throws([&] { cubin.kernel("apply<Activation>"); }, DEVREG_NOT_FOUND, {"from a blob"}));
    EXPECT_EQ(cubin.read_global<int>("calls<Relu>"), 0);
    for (const char* name : {"calls<Gelu>", "calls"})
      EXPECT_TRUE(support::throws([&] { cubin.global(name); }, DEVREG_NOT_FOUND, {"calls<Relu>"})) << name;
  });
}
