find_package(benchmark CONFIG REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(TBB CONFIG REQUIRED)
find_path(CUCKOO_INCLUDE libcuckoo/cuckoohash_map.hh REQUIRED)
add_compile_options(-O3 -DNDEBUG)

# A shared library, so that every contender pays for the one call that devreg's users pay for.
add_library(peers SHARED peers.cpp)
target_include_directories(peers SYSTEM PUBLIC "${CUCKOO_INCLUDE}")
target_link_libraries(peers PUBLIC absl::flat_hash_map absl::btree TBB::tbb host_trtllm)
target_compile_options(peers PRIVATE -fno-semantic-interposition)
target_link_options(peers PRIVATE -Wl,-Bsymbolic-functions)

add_executable(registry_benchmarks main.cpp pointers.cpp keyed.cpp bulk.cpp launch.cpp)
set_target_properties(registry_benchmarks PROPERTIES UNITY_BUILD ON)
target_compile_definitions(registry_benchmarks PRIVATE IDLE_DRIVER="$<TARGET_FILE:idle_driver>"
                           SAMPLE="${PROJECT_SOURCE_DIR}/cpp_tests/support/samples/large_sm90a_abi8.cubin")
target_link_libraries(registry_benchmarks PRIVATE peers idle_driver host_dnnl benchmark::benchmark Threads::Threads)
