#pragma once

#include <gtest/gtest.h>

#include "cuda_double.h"

namespace cuda_double {

// Starts a test on the default machine, and fails it if it breaks a rule or leaves a resource behind.
// Call reset() first thing in the test for another machine.
class Test : public ::testing::Test {
 protected:
  Test() {
    reset();
    before_ = live();
  }

  ~Test() override {
    clear_faults();
    for (const std::string& violation : take_violations()) ADD_FAILURE() << violation;
    if (check_leaks_) {
      EXPECT_EQ(live(), before_) << "driver resources leaked";
    }
  }

  // For a test that makes the driver refuse to free things.
  void allow_leaks() { check_leaks_ = false; }

 private:
  Resources before_;
  bool check_leaks_ = true;
};

}  // namespace cuda_double
