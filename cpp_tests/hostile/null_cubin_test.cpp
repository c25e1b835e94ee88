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
}

}  // namespace hostile
