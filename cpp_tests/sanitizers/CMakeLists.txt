# ./dev check sanitize sets this. The faults that these tests plant are only safe under a sanitizer.
if(DEVREG_SANITIZER)
  devreg_add_suite(planted_fault_test SOURCES planted_fault_test.cpp)
endif()
