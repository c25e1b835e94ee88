// The double is only worth having if it catches mistakes, so these tests make them on purpose.
#pragma once

#include "support/double/fixture.h"

#define ASSERT_CU(call) ASSERT_EQ(call, CUDA_SUCCESS)

// The rules broken since the last look, as in "P4 A2".
inline std::string broken_rules() {
  std::string rules;
  for (const std::string& violation : cuda_double::take_violations()) {
    rules += (rules.empty() ? "" : " ") + violation.substr(0, violation.find(':'));
  }
  return rules;
}

#define EXPECT_BREAKS(rule, call)    \
  do {                               \
    call;                            \
    EXPECT_EQ(broken_rules(), rule); \
  } while (false)

// Two retained contexts, the first of them current.
class Double : public cuda_double::Test {
 protected:
  Double() {
    cuInit(0);
    for (int device : {0, 1}) cuDevicePrimaryCtxRetain(&contexts[device], device);
    cuCtxSetCurrent(contexts[0]);
  }

  ~Double() override {
    cuda_double::clear_faults();
    cuCtxSetCurrent(nullptr);
    for (int device : {0, 1}) cuDevicePrimaryCtxRelease(device);
  }

  CUcontext contexts[2]{};
};
