# A strict stand-in for NVIDIA's libcuda, for tests only. See cuda_double.h.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(cuda_double SHARED ${sources})
set_target_properties(cuda_double PROPERTIES OUTPUT_NAME cuda SOVERSION 1 UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(cuda_double SYSTEM PUBLIC "${DEVREG_CUDA_INCLUDE}")
target_link_libraries(cuda_double PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
