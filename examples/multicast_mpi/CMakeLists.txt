devreg_need_mpi(multicast_mpi)

add_executable(multicast_mpi main.cpp)
target_link_libraries(multicast_mpi PRIVATE devreg::devreg MPI::MPI_CXX cuda_double)

# Runs four ranks on the driver double, and passes if each prints `line`.
function(add_mpi_test name gpus line)
  devreg_add_mpi_test(multicast_mpi.${name} multicast_mpi CUDA_DOUBLE_DEVICES=${gpus})
  set_tests_properties(multicast_mpi.${name} PROPERTIES
    PASS_REGULAR_EXPRESSION "${line}.*${line}.*${line}.*${line}" FAIL_REGULAR_EXPRESSION "cuda_double: |[Ss]ignal")
endfunction()

add_mpi_test(FourRanksShareMemoryBeforeAndAfterASuspend 4 "address 0x[0-9a-f]+, sum 10, and after a suspend 10\n")
add_mpi_test(ARankWithNoGpuGivesAllFourTheSameError 3 "multicast_mpi: rank 3: there is no GPU 3")
