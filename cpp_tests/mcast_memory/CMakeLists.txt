# The replacement for TensorRT-LLM's McastDeviceMemory, where devreg-swap puts it.
set(tree "${CMAKE_CURRENT_BINARY_DIR}/tree")
configure_file("${PROJECT_SOURCE_DIR}/include/devreg/compat/trtllm/mcast/mcastDeviceMemory.h"
               "${tree}/tensorrt_llm/runtime/mcastDeviceMemory.h" COPYONLY)
configure_file("${PROJECT_SOURCE_DIR}/include/devreg/compat/trtllm/mcast/mcastDevMemUtils.h"
               "${tree}/tensorrt_llm/common/mcastDevMemUtils.h" COPYONLY)

devreg_add_suite(mcast_memory_without_mpi_test SOURCES without_mpi_test.cpp LIBRARIES host_trtllm)
target_include_directories(mcast_memory_without_mpi_test PRIVATE "${tree}")
target_compile_definitions(mcast_memory_without_mpi_test PRIVATE ENABLE_MULTI_DEVICE=0)

devreg_need_mpi(mcast_memory_test)
add_executable(mcast_memory_test mcast_memory_test.cpp)
target_include_directories(mcast_memory_test PRIVATE "${tree}" "${PROJECT_SOURCE_DIR}/cpp_tests")
target_compile_definitions(mcast_memory_test PRIVATE ENABLE_MULTI_DEVICE=1)
target_link_libraries(mcast_memory_test PRIVATE host_trtllm MPI::MPI_CXX GTest::gtest cuda_double)
# Open MPI leaks memory of its own. The test counts driver resources and communicators instead.
devreg_add_mpi_test(mcast_memory_test.FourRanks mcast_memory_test LSAN_OPTIONS=detect_leaks=0)
