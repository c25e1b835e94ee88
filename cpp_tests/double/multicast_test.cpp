#include <unistd.h>

#include <atomic>
#include <thread>

#include "double_test.h"

namespace {

using Handle = CUmemGenericAllocationHandle;
constexpr size_t kSize = 2 << 20;
constexpr auto kDescriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

CUresult create_memory(Handle* handle, int device, size_t size = kSize,
                       CUmemAllocationHandleType type = kDescriptor, bool rdma = false) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = device;
  properties.requestedHandleTypes = type;
  properties.allocFlags.gpuDirectRDMACapable = rdma;
  return cuMemCreate(handle, size, &properties, 0);
}

CUresult create_team(Handle* handle, unsigned devices = 2, size_t size = kSize) {
  const CUmulticastObjectProp properties{devices, size, kDescriptor, 0};
  return cuMulticastCreate(handle, &properties);
}

CUresult grant_access(CUdeviceptr address, size_t size) {
  CUmemAccessDesc access{};
  access.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  access.flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
  return cuMemSetAccess(address, size, &access, 1);
}

}  // namespace

TEST_F(Double, CatchesMisusedVirtualMemory) {
  Handle memory;
  CUdeviceptr address;
  CUmemFabricHandle fabric;
  EXPECT_BREAKS("V1", create_memory(&memory, 0, 4096));
  EXPECT_EQ(create_memory(&memory, 0, kSize, CU_MEM_HANDLE_TYPE_FABRIC), CUDA_ERROR_NOT_PERMITTED);
  ASSERT_CU(create_memory(&memory, 0));
  EXPECT_BREAKS("V1", cuMemExportToShareableHandle(&fabric, memory, CU_MEM_HANDLE_TYPE_FABRIC, 0));
  EXPECT_BREAKS("V2", cuMemAddressReserve(&address, kSize, 3, 0, 0));
  ASSERT_CU(cuMemAddressReserve(&address, 2 * kSize, 0, 0, 0));
  EXPECT_BREAKS("V3", cuMemMap(address, 2 * kSize, 0, memory, 0));
  ASSERT_CU(cuMemMap(address, kSize, 0, memory, 0));
  EXPECT_BREAKS("V3", cuMemMap(address, kSize, 0, memory, 0));
  EXPECT_BREAKS("V4", cuMemsetD8(address, 0, 1));
  EXPECT_BREAKS("V4", grant_access(address, 2 * kSize));
  ASSERT_CU(grant_access(address, kSize));
  ASSERT_CU(cuMemRelease(memory));
  EXPECT_BREAKS("V7", cuMemRelease(memory));
  ASSERT_CU(cuMemsetD8(address, 0, 1));
  EXPECT_BREAKS("V6", cuMemAddressFree(address, 2 * kSize));
  EXPECT_BREAKS("V5", cuMemUnmap(address, kSize / 2));
  EXPECT_BREAKS("V5", cuMemUnmap(address, kSize));  // the memset is still queued
  EXPECT_BREAKS("V6", cuMemAddressFree(address, kSize));
  ASSERT_CU(cuMemAddressFree(address, 2 * kSize));
}

TEST_F(Double, BlocksABindUntilEveryDeviceIsAdded) {
  Handle team, memory;
  ASSERT_CU(create_team(&team));
  ASSERT_CU(create_memory(&memory, 0));
  ASSERT_CU(cuMulticastAddDevice(team, 0));
  std::atomic<bool> bound{false};
  std::thread binder([&] { bound = cuMulticastBindMem(team, 0, memory, 0, kSize, 0) == CUDA_SUCCESS; });
  while (cuda_double::calls("cuMulticastBindMem") == 0) std::this_thread::yield();
  EXPECT_EQ(cuda_double::live("bindings"), 0);
  EXPECT_EQ(cuMulticastAddDevice(team, 1), CUDA_SUCCESS);
  binder.join();
  EXPECT_TRUE(bound);

  EXPECT_BREAKS("M8", cuMulticastUnbind(team, 1, 0, kSize));
  ASSERT_CU(cuMemRelease(memory));
  EXPECT_BREAKS("M8", cuMulticastUnbind(team, 0, 0, kSize));  // after the memory is gone
  ASSERT_CU(cuMemRelease(team));
}

TEST_F(Double, CatchesMisusedMulticastObjects) {
  cuda_double::Config impatient;
  impatient.watchdog_ms = 10;
  cuda_double::reset(impatient);
  Handle team, memory;
  CUdeviceptr address;
  EXPECT_BREAKS("M1", create_team(&team, 2, kSize / 2));
  EXPECT_BREAKS("M3", create_team(&team, 1));
  ASSERT_CU(create_team(&team));
  ASSERT_CU(create_memory(&memory, 0, kSize, CU_MEM_HANDLE_TYPE_NONE));
  ASSERT_CU(cuMemAddressReserve(&address, kSize, kSize, 0, 0));
  ASSERT_CU(cuMulticastAddDevice(team, 0));
  EXPECT_BREAKS("M3", cuMulticastAddDevice(team, 0));
  EXPECT_BREAKS("M4", cuMulticastBindMem(team, 0, memory, 0, kSize, 0));
  EXPECT_BREAKS("M4", cuMemMap(address, kSize, 0, team, 0));
  ASSERT_CU(cuMulticastAddDevice(team, 1));
  EXPECT_BREAKS("M5", cuMulticastBindMem(team, 0, memory, 0, kSize, 0));
  EXPECT_BREAKS("M7", cuMemMap(address, kSize / 2, 0, team, 0));
  ASSERT_CU(cuMemMap(address, kSize, 0, team, 0));
  EXPECT_BREAKS("M10", cuMemsetD8(address, 0, 1));
  ASSERT_CU(cuMemUnmap(address, kSize));
  ASSERT_CU(cuMemAddressFree(address, kSize));
  for (const Handle handle : {team, memory}) ASSERT_CU(cuMemRelease(handle));
}

TEST_F(Double, CountsAnExportedDescriptorAgainstTheMulticastLimit) {
  cuda_double::limit_multicast_objects(1);
  Handle team;
  int descriptor;
  ASSERT_CU(create_team(&team));
  ASSERT_CU(cuMemExportToShareableHandle(&descriptor, team, kDescriptor, 0));
  ASSERT_CU(cuMemRelease(team));
  EXPECT_EQ(create_team(&team), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_BREAKS("V8", cuMemImportFromShareableHandle(&team, &descriptor, kDescriptor));
  close(descriptor);
  ASSERT_CU(create_team(&team));
  ASSERT_CU(cuMemRelease(team));
  cuda_double::limit_multicast_objects(0);
}

TEST_F(Double, CatchesAMulticastStoreToADeviceWithNoMemoryThere) {
  Handle team, memory[2];
  CUdeviceptr address;
  ASSERT_CU(create_team(&team, 2, 2 * kSize));
  for (const int device : {0, 1}) {
    ASSERT_CU(create_memory(&memory[device], device));
    ASSERT_CU(cuMulticastAddDevice(team, device));
  }
  ASSERT_CU(cuMemAddressReserve(&address, 2 * kSize, 0, 0, 0));
  ASSERT_CU(cuMemMap(address, 2 * kSize, 0, team, 0));
  ASSERT_CU(grant_access(address, 2 * kSize));
  const auto store = [&](size_t offset) { return cuda_double::multimem_store(address + offset, "abc", 4); };

  ASSERT_CU(cuMulticastBindMem(team, 0, memory[0], 0, kSize, 0));
  EXPECT_BREAKS("M11", store(0));  // before device 1 binds
  ASSERT_CU(cuMulticastBindMem(team, 0, memory[1], 0, kSize, 0));
  ASSERT_CU(store(kSize - 4));
  EXPECT_BREAKS("M11", store(kSize - 3));
  ASSERT_CU(cuMulticastUnbind(team, 1, 0, kSize));
  EXPECT_BREAKS("M11", EXPECT_EQ(store(0), CUDA_ERROR_ILLEGAL_ADDRESS));

  ASSERT_CU(cuMulticastUnbind(team, 0, 0, kSize));
  ASSERT_CU(cuMemUnmap(address, 2 * kSize));
  ASSERT_CU(cuMemAddressFree(address, 2 * kSize));
  for (const Handle handle : {team, memory[0], memory[1]}) ASSERT_CU(cuMemRelease(handle));
}

TEST_F(Double, KeepsApartDevicesThatAreNotPeers) {
  cuda_double::Config config;
  config.devices[1].peer_group = 1;
  cuda_double::reset(config);
  Handle team, memory[2];
  CUdeviceptr address;
  int can = 1;
  ASSERT_CU(cuDeviceCanAccessPeer(&can, 0, 1));
  EXPECT_EQ(can, 0);
  ASSERT_CU(cuMemAddressReserve(&address, 2 * kSize, 0, 0, 0));
  for (const int device : {0, 1}) {
    ASSERT_CU(create_memory(&memory[device], device));
    ASSERT_CU(cuMemMap(address + device * kSize, kSize, 0, memory[device], 0));
  }
  EXPECT_EQ(grant_access(address, kSize), CUDA_SUCCESS);
  EXPECT_EQ(grant_access(address + kSize, kSize), CUDA_ERROR_INVALID_DEVICE);
  ASSERT_CU(create_team(&team));
  ASSERT_CU(cuMulticastAddDevice(team, 0));
  EXPECT_EQ(cuMulticastAddDevice(team, 1), CUDA_ERROR_INVALID_DEVICE);

  ASSERT_CU(cuMemUnmap(address, 2 * kSize));  // several whole mappings may go at once
  ASSERT_CU(cuMemAddressFree(address, 2 * kSize));
  for (const Handle handle : {team, memory[0], memory[1]}) ASSERT_CU(cuMemRelease(handle));
}

// The codes are those in nvidia/tests/e2e/driver_context_gaps.cpp of github.com/pantheongpu/pantheonsim.
TEST_F(Double, GivesTheCodesThatOthersMeasuredOnAnRtx3060) {
  cuda_double::Config config;
  for (cuda_double::Device& device : config.devices) device.multicast = device.fabric = false;
  cuda_double::reset(config);
  Handle handle = 0;
  CUmemFabricHandle fabric{};
  CUdeviceptr plain;
  int descriptor = -1;
  EXPECT_EQ(create_team(&handle), CUDA_ERROR_NOT_SUPPORTED);
  EXPECT_EQ(cuMulticastAddDevice(0, 0), CUDA_ERROR_NOT_SUPPORTED);
  EXPECT_EQ(cuMulticastBindMem(0, 0, 0, 0, kSize, 0), CUDA_ERROR_NOT_SUPPORTED);
  EXPECT_EQ(cuMulticastUnbind(0, 0, 0, kSize), CUDA_ERROR_NOT_SUPPORTED);
  EXPECT_EQ(create_memory(&handle, 0, kSize, CU_MEM_HANDLE_TYPE_FABRIC), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemImportFromShareableHandle(&handle, &fabric, CU_MEM_HANDLE_TYPE_FABRIC),
            CUDA_ERROR_NOT_SUPPORTED);
  EXPECT_EQ(cuMemExportToShareableHandle(&descriptor, 0, kDescriptor, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(broken_rules(), "V7");

  ASSERT_CU(cuMemAlloc(&plain, 8));
  std::thread([&] {  // with no context
    EXPECT_EQ(cuMemFree(0), CUDA_SUCCESS);
    EXPECT_EQ(cuMemFree(plain), CUDA_SUCCESS);
  })
      .join();
}

TEST_F(Double, CatchesRdmaMemoryOnADeviceWithoutRdma) {
  cuda_double::Config config;
  config.devices[0].rdma = false;
  cuda_double::reset(config);
  Handle memory;
  EXPECT_BREAKS("V10", create_memory(&memory, 0, kSize, kDescriptor, true));
}
