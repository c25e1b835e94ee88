add_executable(warm_start main.cpp)
target_link_libraries(warm_start PRIVATE devreg::devreg)

add_test(NAME warm_start.TheFirstStartIsColdAndTheSecondWarm
         COMMAND sh -c "rm -rf \"$DEVREG_CACHE_DIR\" && \"$0\" \"$1\" && \"$0\" \"$1\"" $<TARGET_FILE:warm_start>
                 "${CMAKE_CURRENT_SOURCE_DIR}/attention.cu")
set_tests_properties(warm_start.TheFirstStartIsColdAndTheSecondWarm PROPERTIES
  ENVIRONMENT "DEVREG_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache;DEVREG_NVRTC_LIBRARY=${DEVREG_DEPS}/cuda-13/nvidia/cu13/lib/libnvrtc.so.13"
  PASS_REGULAR_EXPRESSION "^cold start: compiled [0-9]+ bytes[^\n]*\nwarm start: read [0-9]+ bytes" TIMEOUT 600)

# For ./dev bench cache.
add_executable(start_up EXCLUDE_FROM_ALL "${PROJECT_SOURCE_DIR}/benchmarks/start_up.cpp")
target_link_libraries(start_up PRIVATE devreg::devreg Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(start_up SYSTEM PRIVATE "${DEVREG_CUDA_INCLUDE}")
