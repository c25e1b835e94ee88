#include "null_sweep.h"

namespace hostile {

void NullArguments::sweep_cubin() {
  Outputs<DevregCubin, CubinObj_destroy> cubins;
  const auto cubin_options = devreg::detail::sized<DevregCubinOptions>();
  DevregCubin* const cubin = *static_cast<DevregCubin**>(&cubins) = loadable().release();
  std::string object(CubinObj_getSerializationSize(cubin), '\0');
  SWEEP(CubinObj_create, key, size_t{3}, Optional{&cubin_options}, &cubins);
  SWEEP(CubinObj_deserialize, object.data(), object.size(), Optional{&cubin_options}, &cubins);
  SWEEP(CubinObj_clone, cubin, &cubins);
  SWEEP(CubinObj_initialize, cubin);
  SWEEP(CubinObj_isInitialized, cubin);
  SWEEP(CubinObj_getKernelType, cubin);
  SWEEP(CubinObj_getSharedMemorySize, cubin);
  SWEEP(CubinObj_getImage, cubin, &size);
  SWEEP(CubinObj_getSerializationSize, cubin);
  SWEEP(CubinObj_serialize, cubin, object.data(), object.size());
  SWEEP(CubinObj_destroy, Optional{cubin});
  // The stream and the parameters are the driver's to judge, and this kernel needs parameters.
  covered_.insert("CubinObj_launch");
  EXPECT_TRUE(failed(CubinObj_launch(nullptr, {1, 1, 1}, {1, 1, 1}, nullptr, nullptr, 0),
                     DEVREG_INVALID_ARGUMENT, {"cubin is null"}));
  ASSERT_EQ(CubinObj_initialize(cubin), DEVREG_OK);
  EXPECT_EQ(CubinObj_launch(cubin, {1, 1, 1}, {1, 1, 1}, nullptr, nullptr, 0), DEVREG_DRIVER_ERROR);
  cuda_double::take_violations();

  CUcontext context;
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxPushCurrent(context);
  const DevregKernel* kernel;
  void* global;
  uint32_t value;
  SWEEP(CubinObj_getLibrary, cubin);
  SWEEP(CubinObj_getGlobal, cubin, "smemSize", &global, &size);
  SWEEP(CubinObj_readGlobal, cubin, "smemSize", &value, sizeof value);
  SWEEP(CubinObj_getKernel, cubin, Optional{"kernel_mha"}, &kernel);
  ASSERT_EQ(CubinObj_getKernel(cubin, nullptr, &kernel), DEVREG_OK);
  SWEEP(devreg_kernel_handle, kernel);
  covered_.insert("devreg_kernel_launch");
  EXPECT_TRUE(failed(devreg_kernel_launch(nullptr, {1, 1, 1}, {1, 1, 1}, 0, nullptr, nullptr, nullptr, 0),
                     DEVREG_INVALID_ARGUMENT, {"kernel is null"}));
  EXPECT_TRUE(failed(devreg_kernel_launch(kernel, {1, 1, 1}, {1, 1, 1}, 0, nullptr, nullptr, nullptr, 1),
                     DEVREG_INVALID_ARGUMENT, {"attributes is null"}));
  cuCtxPopCurrent(nullptr);
  cuDevicePrimaryCtxRelease(0);
}

}  // namespace hostile
