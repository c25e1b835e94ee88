#pragma once

#include "support/double/fixture.h"

// Makes a device's context current, with a stream on it.
struct OnDevice {
  explicit OnDevice(int ordinal) : device(ordinal) {
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, device);
    cuCtxPushCurrent(context);
    cuStreamCreate(&stream, CU_STREAM_DEFAULT);
  }
  ~OnDevice() {
    cuCtxSynchronize();
    cuStreamDestroy(stream);
    cuCtxPopCurrent(nullptr);
    cuDevicePrimaryCtxRelease(device);
  }

  CUdevice device;
  CUcontext context = nullptr;
  CUstream stream = nullptr;
};
