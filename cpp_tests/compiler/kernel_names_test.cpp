// From a name in the source to a launch, through NVRTC, the cache and a blob.
#include "compiler_fixture.h"
#include "cubin/on_device.h"

using KernelNames = compiler::Test;

TEST_F(KernelNames, HoldAfterACompileACacheHitAndABlob) {
  devreg::Source source(R"(
      enum class Mode { kSlow, kFast };
      using real = double;
      namespace ops { template <class T, unsigned N = 2> __global__ void scale(T* p) { *p *= N; } }
      template <Mode M, class... T> __global__ void pick(int* p) { *p = int(M); }
      namespace { __global__ void hidden(int* p) { *p = 1; } }
      __global__ void fill(int* p) { *p = 128; })",
                        "sm_90");
  source.kernel_names = {"ops::scale<unsigned long long, 8>"};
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
      auto stored = devreg::CubinRegistry::deserialize(warm.serialize().str(), &options);
      for (const devreg::CubinRegistry* registry : {&cold, &warm, &stored}) {
        const devreg::Cubin& cubin = *registry->find("key");
        cubin.initialize();
        EXPECT_EQ(launched(cubin.kernel(name)), symbol);
        EXPECT_EQ(launched(cubin.kernel("ops::scale<unsigned long long, 8>")), "_ZN3ops5scaleIyLj8EEEvPT_");
        EXPECT_TRUE(support::mentions(launched(cubin.kernel("hidden")), {"6hidden"}));
      }
    }
  });
}

TEST_F(KernelNames, AnotherInstanceIsRefusedOrElseNamedInAWarning) {
  devreg::Source source(
      "struct Relu {}; template <class T> __global__ void apply(int* p) { *p = sizeof(T); }", "sm_90");
  source.kernel_names = {"apply<Relu>"};
  cache::in_new_process([&] {
    const OnDevice gpu(0);
    const std::string image = compile(source).image;
    const auto initialize = [&](const char* name) {
      const DevregCubinOptions names{sizeof names, name, nullptr, nullptr};
      support::Warnings warnings;
      devreg::Cubin(image, &names).initialize();
      return warnings.lines().empty() ? "" : warnings.lines().front();
    };
    EXPECT_EQ(initialize("apply<Relu>"), "");
    EXPECT_TRUE(support::mentions(initialize("apply<Gelu>"), {"apply<Relu>", "apply<Gelu>"}));
    for (const char* name : {"apply<float>", "apply<float4>", "apply<uint2>"})
      EXPECT_THROW(initialize(name), devreg::Error) << name;
  });
}
