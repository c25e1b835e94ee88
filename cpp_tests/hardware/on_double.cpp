// Puts the hardware tests on four pretend GPUs, and adds the checks that only the double can make.
#include "hardware.h"
#include "support/double/cuda_double.h"
#include "support/emulate_toolbox.h"

static bool misuse_is_allowed = false;

void hardware::allow_misuse() { misuse_is_allowed = true; }

void hardware::supervise(const std::function<void()>& work) {
  cuda_double::Config config;
  config.devices.resize(4);
  config.imex_channel = 1;
  // A machine with PCIe cards, for the tests that need something to be missing.
  if (std::getenv("DEVREG_DOUBLE_WITHOUT_NVLINK")) {
    config.imex_channel = 0;
    config.devices.back().peer_group = 1;
    for (cuda_double::Device& device : config.devices) device.multicast = false;
  }
  cuda_double::reset(config);
  cuda_double::emulate("kernel_mha", cuda_double::reverse_kernel);
  support::emulate_toolbox();
  cuda_double::emulate("multicast_store", [](const cuda_double::Launch& launch) {
    const auto value = launch.argument<uint32_t>(1);
    return cuda_double::multimem_store(launch.argument<CUdeviceptr>(0), &value, sizeof value);
  });
  cuda_double::emulate("store_late", [](const cuda_double::Launch& launch) {
    *launch.argument<uint32_t*>(0) = 1;
    return CUDA_SUCCESS;
  });
  cuda_double::emulate("abort_now", [](const cuda_double::Launch&) { return CUDA_ERROR_LAUNCH_FAILED; });
  work();
  if (misuse_is_allowed) return;
  EXPECT_EQ(cuda_double::take_violations(), std::vector<std::string>{});
  EXPECT_EQ(cuda_double::live(), cuda_double::Resources{});
}

TEST(CudaAllocator, LeavesNothingBehindWhicheverCallFails) {
  hardware::in_processes(1, [](const ranks::Rank&) {
    for (const char* call : {"cuInit", "cuThreadExchangeStreamCaptureMode", "cuDeviceGetCount", "cuDeviceGet",
                             "cuDevicePrimaryCtxRetain", "cuCtxPushCurrent", "cuMemAlloc"}) {
      devreg::VarManager manager(devreg_allocator_cuda());
      cuda_double::fail(call, 5000);
      EXPECT_THROW(manager.get_or_create("weights", 1, 64), devreg::Error) << call;
      EXPECT_EQ(devreg_last_error_code(), 5000);
      EXPECT_EQ(cuda_double::live(), cuda_double::Resources{}) << call;
      EXPECT_EQ(cuda_double::device_of(manager.get_or_create("weights", 1, 64)), 1);
    }
  });
}
