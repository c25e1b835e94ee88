# Tests that hold on real GPUs, built once and run both on the driver double and on this machine's driver.
add_library(hardware_tests OBJECT hardware.cpp kernels.cpp machine.cpp report.cpp one_gpu_test.cpp
            allocator_test.cpp any_kernel_test.cpp driver_test.cpp kernel_test.cpp lifetime_test.cpp multicast_test.cpp
            launch_test.cpp per_thread_stream.cpp)
set_source_files_properties(per_thread_stream.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(hardware_tests PROPERTIES UNITY_BUILD ON)
target_include_directories(hardware_tests PRIVATE "${PROJECT_SOURCE_DIR}/cpp_tests")
target_include_directories(hardware_tests SYSTEM PUBLIC "${DEVREG_CUDA_INCLUDE}")
target_compile_definitions(hardware_tests PRIVATE DEVREG_SAMPLES="${PROJECT_SOURCE_DIR}/cpp_tests/support/samples")
target_link_libraries(hardware_tests PUBLIC devreg::devreg GTest::gtest test_ranks)

# Linked to the double only for its name: with no run path, it gets whichever libcuda.so.1 is loaded.
add_library(shared_gpu MODULE shared_gpu.cpp)
target_link_libraries(shared_gpu PRIVATE -Wl,--no-as-needed cuda_double -Wl,--as-needed ${CMAKE_DL_LIBS})
set_target_properties(shared_gpu PROPERTIES SKIP_BUILD_RPATH ON)
add_dependencies(hardware_tests shared_gpu)
target_compile_definitions(hardware_tests PRIVATE DEVREG_SHARED_GPU="$<TARGET_FILE:shared_gpu>")

devreg_add_suite(hardware_on_double_test SOURCES on_double.cpp LIBRARIES hardware_tests cuda_double
                 ENVIRONMENT "DEVREG_CUDA_LIBRARY=$<TARGET_FILE:cuda_double>")
devreg_add_suite(hardware_test SOURCES on_gpu.cpp LIBRARIES hardware_tests)
# ./dev gpu-bundle takes it to machines that may have an older C++ library.
target_link_options(hardware_test PRIVATE -static-libstdc++)

# The benchmarks that travel in the bundle.
foreach(benchmark against_driver weights)
  add_executable(${benchmark} EXCLUDE_FROM_ALL "${PROJECT_SOURCE_DIR}/benchmarks/${benchmark}.cpp")
  target_include_directories(${benchmark} SYSTEM PRIVATE "${DEVREG_CUDA_INCLUDE}")
  target_compile_options(${benchmark} PRIVATE -O2)
  target_link_libraries(${benchmark} PRIVATE devreg::devreg ${CMAKE_DL_LIBS} -static-libstdc++)
  set_target_properties(${benchmark} PROPERTIES BUILD_RPATH "$ORIGIN")
endforeach()

add_test(NAME hardware_on_double_test.WithoutNvlinkOrImex
         COMMAND hardware_on_double_test --gtest_filter=Multicast.*:OneGpu.*)
set_tests_properties(hardware_on_double_test.WithoutNvlinkOrImex PROPERTIES TIMEOUT 600
  ENVIRONMENT "DEVREG_DOUBLE_WITHOUT_NVLINK=1;DEVREG_CUDA_LIBRARY=$<TARGET_FILE:cuda_double>")

# The bundle's script and program, on a double with one GPU.
configure_file(run run COPYONLY)
add_test(NAME hardware_test.TheBundleEndsWithAReport
         COMMAND sh "${CMAKE_CURRENT_BINARY_DIR}/run" --gtest_filter=Multicast.*:OneGpu.*)
string(JOIN ".*" report "bug report" "driver: +CUDA 13.0" "GPUs: +0: Double sm_90" "fabric handles no .error 800"
       "allocation 2 MiB, multicast minimum 2 MiB, recommended 512 MiB" "passed: +[67] " "failed: +0\n"
       "needs 2 GPU" "Multicast.WorksOverFabricHandles")
set_tests_properties(hardware_test.TheBundleEndsWithAReport PROPERTIES TIMEOUT 600 PASS_REGULAR_EXPRESSION "${report}"
  ENVIRONMENT "CUDA_DOUBLE_DEVICES=1;DEVREG_CUDA_LIBRARY=$<TARGET_FILE:cuda_double>")
