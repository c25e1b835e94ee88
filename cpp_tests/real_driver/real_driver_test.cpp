// What users are told when NVIDIA's own libraries cannot give them a GPU. `./dev fetch` fetches those.
#include <dlfcn.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "support/ranks/buffer.h"

namespace {

using ranks::Outcome;
using ranks::Rank;

#define STUB_FOLDER NVIDIA_DRIVER "/targets/x86_64-linux/lib/stubs"
#define DRIVER_FOLDER NVIDIA_DRIVER "/cuda-compat"
constexpr const char* kStub = STUB_FOLDER "/libcuda.so";
constexpr const char* kDriver = DRIVER_FOLDER "/libcuda.so.1";

#define REQUIRE_FILE(path) \
  if (access(path, R_OK) != 0) GTEST_SKIP() << path << " is missing; ./dev fetch fetches it"
#define REQUIRE_NO_GPU() \
  if (access("/proc/driver/nvidia", F_OK) == 0) GTEST_SKIP() << "this machine runs NVIDIA's kernel module"

// Run by root, NVIDIA's driver would create /dev/nvidiactl and leave it there.
__attribute__((constructor)) void give_up_making_device_files() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct capabilities[2]{};
  syscall(SYS_capget, &header, capabilities);
  capabilities[0].effective &= ~CAP_TO_MASK(CAP_MKNOD);
  syscall(SYS_capset, &header, capabilities);
}

Outcome load_kernel() {
  const std::string ptx = ".version 8.1\n.target sm_70\n.address_size 64\n.entry kernel_mha() { ret; }\n";
  DevregCubin* cubin = nullptr;
  CubinObj_create(ptx.data(), ptx.size(), nullptr, &cubin);
  const Outcome outcome(CubinObj_initialize(cubin));
  CubinObj_destroy(cubin);
  return outcome;
}

Outcome allocate_variable(const DevregAllocator* allocator = devreg_allocator_cuda()) {
  DevregVarManager* manager = nullptr;
  void* address = nullptr;
  Om2VarManager_Create(allocator, &manager);
  const Outcome outcome(Om2VarManager_GetOrCreateVarAddr(manager, "w", 1, 0, 16, &address));
  Om2VarManager_Destroy(manager);
  return outcome;
}

// In fresh processes, each feature that needs a GPU says `text`, and one that needs none still works.
void expect_explanation(const char* library, int code, const std::string& text) {
  ranks::run(2, [&](const Rank& self) {
    setenv("DEVREG_CUDA_LIBRARY", library, 1);
    for (const Outcome& outcome : {load_kernel(), allocate_variable(), ranks::Buffer(self).create()}) {
      EXPECT_TRUE(outcome.is(DEVREG_UNAVAILABLE, text));
      EXPECT_EQ(outcome.code, code);
    }
    EXPECT_TRUE(allocate_variable(devreg_allocator_host()).ok());
  });
}

}  // namespace

TEST(NoDriver, SaysToInstallOne) {
  if (void* installed = dlopen("libcuda.so.1", RTLD_LAZY)) {
    dlclose(installed);
    GTEST_SKIP() << "this machine has a driver";
  }
  expect_explanation("", 0, "install it, or set DEVREG_CUDA_LIBRARY");
}

TEST(NoDriver, NamesAWrongSetting) {
  expect_explanation("/no/such/libcuda.so.1", 0, "that DEVREG_CUDA_LIBRARY names: \"/no/such/libcuda.so.1");
  expect_explanation("libm.so.6", 0, "; devreg needs a CUDA driver of version 12.1 or later");
}

TEST(Stub, IsCalledAStub) {
  REQUIRE_FILE(kStub);
  std::filesystem::current_path(STUB_FOLDER);  // a message cuts a long path short
  expect_explanation("./libcuda.so", 34, "libcuda.so\" is a toolkit's stub");
}

// devreg finds every function that it may ever call before it calls cuInit, and names any that is missing.
TEST(Stub, OfVersion12Point1HasEverySymbolThatDevregCalls) {
  REQUIRE_FILE(kStub);
  ranks::run(1, [](const Rank&) {
    void* const stub = dlopen(kStub, RTLD_NOW);
    ASSERT_NE(stub, nullptr);
    ASSERT_EQ(dlsym(stub, "cuMemAdvise_v2"), nullptr) << "that came with 12.2, so this stub is too new";
    setenv("DEVREG_CUDA_LIBRARY", kStub, 1);
    EXPECT_TRUE(load_kernel().is(DEVREG_UNAVAILABLE, "cuInit failed"));
  });
}

TEST(Stub, EarlierOnTheLibraryPathDoesNotHideTheDriver) {
  REQUIRE_FILE(kDriver);
  REQUIRE_NO_GPU();
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // starts the program anew, so that it reads the path
  setenv("LD_LIBRARY_PATH", STUB_FOLDER ":" DRIVER_FOLDER, 1);
  unsetenv("DEVREG_CUDA_LIBRARY");
  EXPECT_EXIT(_exit(load_kernel().code), testing::ExitedWithCode(100), "");
  unsetenv("LD_LIBRARY_PATH");
}

TEST(DriverWithoutDevice, SaysThereIsNoGpu) {
  REQUIRE_FILE(kDriver);
  REQUIRE_NO_GPU();
  std::filesystem::current_path(DRIVER_FOLDER);  // a message between ranks has no room for a long path
  expect_explanation("./libcuda.so.1", 100,
                     "found no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES "
                     "(cuInit failed with CUDA_ERROR_NO_DEVICE (100))");
}

// A second cuInit in the child would crash this driver.
TEST(DriverWithoutDevice, IsNotCalledAgainInAForkedChild) {
  REQUIRE_FILE(kDriver);
  REQUIRE_NO_GPU();
  ranks::run(1, [](const Rank&) {
    setenv("DEVREG_CUDA_LIBRARY", kDriver, 1);
    EXPECT_EQ(load_kernel().code, 100);
    ranks::run(1, [](const Rank&) { EXPECT_TRUE(load_kernel().is(DEVREG_UNAVAILABLE, "forked")); });
  });
}
