#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "double_test.h"

TEST_F(Double, CatchesACallInAForkedChild) {
  const pid_t child = fork();
  if (child == 0) _exit(cuCtxSynchronize() == CUDA_ERROR_NOT_INITIALIZED && broken_rules() == "P3" ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(Double, KeepsContextsPerThread) {
  CUdeviceptr memory;
  std::thread([&] { EXPECT_BREAKS("P6", cuMemAlloc(&memory, 8)); }).join();
}

TEST_F(Double, DestroysMemoryOnTheLastRelease) {
  CUdeviceptr memory;
  ASSERT_CU(cuMemAlloc(&memory, 8));
  EXPECT_EQ(cuda_double::live("allocations"), 1);
  EXPECT_BREAKS("P4", cuDevicePrimaryCtxRelease(0));
  EXPECT_EQ(cuda_double::live("allocations"), 0);
  EXPECT_BREAKS("P4", cuDevicePrimaryCtxRelease(0));
  EXPECT_BREAKS("P4", cuMemAlloc(&memory, 8));
  ASSERT_CU(cuDevicePrimaryCtxRetain(&contexts[0], 0));
}

TEST_F(Double, FailsTheChosenOccurrenceWithAnyCode) {
  cuda_double::fail("cuCtxSynchronize", 5000, 2);
  EXPECT_EQ(cuCtxSynchronize(), 0);
  EXPECT_EQ(static_cast<unsigned>(cuCtxSynchronize()), 5000u);
  EXPECT_EQ(cuCtxSynchronize(), 0);
  cuda_double::fail_always(cuda_double::kEveryCall, CUDA_ERROR_DEINITIALIZED);
  EXPECT_EQ(cuInit(0), CUDA_ERROR_DEINITIALIZED);
  EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_DEINITIALIZED);
  EXPECT_EQ(cuda_double::calls("cuCtxSynchronize"), 4);
}

TEST_F(Double, StallsOneCallAndLetsOthersPass) {
  cuda_double::Stall stall("cuInit");
  std::atomic<bool> returned{false};
  std::thread stalled([&] { returned = cuInit(0) == CUDA_SUCCESS; });
  stall.wait_until_reached();
  EXPECT_EQ(cuInit(0), CUDA_SUCCESS);
  EXPECT_FALSE(returned);
  stall.release();
  stalled.join();
  EXPECT_TRUE(returned);
}

TEST_F(Double, DelaysAMemsetUntilItsOwnStreamIsSynchronised) {
  CUdeviceptr memory;
  CUstream stream;
  char byte = 0;
  ASSERT_CU(cuMemAlloc(&memory, 1));
  ASSERT_CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  ASSERT_CU(cuMemsetD8Async(memory, 0, 1, stream));
  ASSERT_CU(cuMemcpyDtoH(&byte, memory, 1));
  EXPECT_NE(byte, 0);
  ASSERT_CU(cuStreamSynchronize(stream));
  ASSERT_CU(cuMemcpyDtoH(&byte, memory, 1));
  EXPECT_EQ(byte, 0);
  ASSERT_CU(cuStreamDestroy(stream));
  ASSERT_CU(cuMemFree(memory));
}

TEST_F(Double, CatchesMisusedMemory) {
  CUdeviceptr memory;
  EXPECT_BREAKS("A1", cuMemAlloc(&memory, 0));
  ASSERT_CU(cuMemAlloc(&memory, 8));
  EXPECT_BREAKS("A5", cuMemsetD8(memory + 1, 0, 8));
  EXPECT_BREAKS("A2", cuMemFree(memory + 1));
  ASSERT_CU(cuMemFree(memory));
  EXPECT_BREAKS("A2", cuMemFree(memory));
}

TEST_F(Double, SpoilsACaptureUnlessTheOtherThreadIsRelaxed) {
  for (const bool relaxed : {true, false}) {
    CUstream stream;
    ASSERT_CU(cuStreamCreate(&stream, 0));
    ASSERT_CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    std::thread([&] {
      cuCtxSetCurrent(contexts[1]);
      auto mode = relaxed ? CU_STREAM_CAPTURE_MODE_RELAXED : CU_STREAM_CAPTURE_MODE_GLOBAL;
      cuThreadExchangeStreamCaptureMode(&mode);
      EXPECT_BREAKS(relaxed ? "" : "C1", cuCtxSynchronize());
    }).join();
    EXPECT_EQ(cuStreamEndCapture(stream, nullptr), relaxed ? 0 : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    ASSERT_CU(cuStreamDestroy(stream));
  }
}

TEST_F(Double, CatchesTrueConflictsWithARelaxedCapture) {
  CUstream stream;
  ASSERT_CU(cuStreamCreate(&stream, 0));
  ASSERT_CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  EXPECT_BREAKS("C3", cuStreamSynchronize(nullptr));
  EXPECT_BREAKS("C2", cuStreamSynchronize(stream));
  EXPECT_BREAKS("C2", cuCtxSynchronize());
  ASSERT_CU(cuStreamDestroy(stream));
}
