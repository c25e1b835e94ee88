# The manual's code samples. tests/manual.rs checks that the pages quote them as they are.
enable_language(C)
devreg_add_suite(manual SOURCES samples_test.cpp conventions.c LIBRARIES host_ge
                 ENVIRONMENT "DEVREG_NVRTC_LIBRARY=${DEVREG_DEPS}/cuda-13/nvidia/cu13/lib/libnvrtc.so.13")
