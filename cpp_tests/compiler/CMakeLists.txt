file(GLOB sources CONFIGURE_DEPENDS *.cpp)
devreg_add_suite(compiler_test SOURCES ${sources} LIBRARIES test_ranks cuda_double)
set_target_properties(compiler_test PROPERTIES UNITY_BUILD ON)
target_compile_definitions(compiler_test PRIVATE
  CUDA_DOUBLE="$<TARGET_FILE:cuda_double>"
  CUDA_INCLUDE="${DEVREG_CUDA_INCLUDE}"
  CCCL_INCLUDE="${DEVREG_DEPS}/cccl/nvidia/cu13/include"
  CUB_KERNEL="${PROJECT_SOURCE_DIR}/examples/warm_start/sort.cu"
  COMPILING_HOST="$<TARGET_FILE:compiling_host>"
  OLD_CACHE="${CMAKE_CURRENT_SOURCE_DIR}/cache_of_0.2.0"
  LIBDEVREG="$<TARGET_FILE:devreg::devreg>"
  NVRTC_12_9="${DEVREG_DEPS}/cuda-12.9/nvidia/cuda_nvrtc/lib/libnvrtc.so.12"
  NVRTC_13_0="${DEVREG_DEPS}/cuda-13.0/nvidia/cu13/lib/libnvrtc.so.13"
  NVRTC_13_5="${DEVREG_DEPS}/cuda-13/nvidia/cu13/lib/libnvrtc.so.13"
  NVRTC_12_1="${DEVREG_DEPS}/cuda-12.1/nvidia/cuda_nvrtc/lib/libnvrtc.so.12")

add_executable(compiling_host host/main.cpp)
target_link_libraries(compiling_host PRIVATE devreg::devreg)
add_dependencies(compiler_test compiling_host)

if(TARGET devreg_command)
  add_test(NAME doctor.ListsTheDriverItsGpusAndNvrtc COMMAND "${devreg_program}" doctor)
  set_tests_properties(doctor.ListsTheDriverItsGpusAndNvrtc PROPERTIES
    ENVIRONMENT "CUDA_DOUBLE_DEVICES=2;DEVREG_CUDA_LIBRARY=$<TARGET_FILE:cuda_double>;DEVREG_NVRTC_LIBRARY=${DEVREG_DEPS}/cuda-13/nvidia/cu13/lib/libnvrtc.so.13"
    PASS_REGULAR_EXPRESSION "libcuda.*CUDA 13.0\nGPU 0 .*GPU 1 .*sm_90, multicast: yes, fabric handles: .*libnvrtc.so.13\", version 13.5\n +named by DEVREG_NVRTC_LIBRARY\ncache"
    FAIL_REGULAR_EXPRESSION "cuda_double: ")

  set(older "${DEVREG_DEPS}/cuda-12.9/nvidia/cuda_nvrtc/lib")
  if(EXISTS "${older}")
    add_test(NAME doctor.SaysWhichNvrtcAndWhy COMMAND "${devreg_program}" doctor)
    set_tests_properties(doctor.SaysWhichNvrtcAndWhy PROPERTIES
      ENVIRONMENT "DEVREG_NVRTC_LIBRARY=;LD_LIBRARY_PATH=${older};CUDA_HOME=${DEVREG_DEPS}/cuda-13/nvidia/cu13"
      PASS_REGULAR_EXPRESSION "version 12.9\n +in LD_LIBRARY_PATH\n +not [^\n]*libnvrtc.so.13\": [a-z]")
  endif()
endif()
