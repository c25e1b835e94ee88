set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(NOT MPI_FOUND OR NOT MPIEXEC_EXECUTABLE)
  add_test(NAME multicast_mpi.FourRanks
           COMMAND printf "multicast_mpi: Skipped\\nneeds MPI, such as Debian's openmpi-bin and libopenmpi-dev\\n")
  set_tests_properties(multicast_mpi.FourRanks PROPERTIES SKIP_REGULAR_EXPRESSION Skipped)
  return()
endif()

add_executable(multicast_mpi main.cpp)
target_link_libraries(multicast_mpi PRIVATE devreg::devreg MPI::MPI_CXX cuda_double)

# Runs four ranks on the driver double, and passes if each prints `line`.
function(add_mpi_test name gpus line)
  add_test(NAME multicast_mpi.${name}
           COMMAND "${MPIEXEC_EXECUTABLE}" ${MPIEXEC_NUMPROC_FLAG} 4 $<TARGET_FILE:multicast_mpi>)
  # Open MPI may run as root and on few cores, and stays on loopback. Other MPIs ignore these.
  set(environment CUDA_DOUBLE_DEVICES=${gpus} DEVREG_CUDA_LIBRARY=$<TARGET_FILE:cuda_double>
      OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
      PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader
      OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_opal_cuda_support=0)
  set_tests_properties(multicast_mpi.${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 120
    PASS_REGULAR_EXPRESSION "${line}.*${line}.*${line}.*${line}" FAIL_REGULAR_EXPRESSION "cuda_double: |[Ss]ignal")
endfunction()

add_mpi_test(FourRanksShareMemoryBeforeAndAfterASuspend 4 "address 0x[0-9a-f]+, sum 10, and after a suspend 10\n")
add_mpi_test(ARankWithNoGpuGivesAllFourTheSameError 3 "multicast_mpi: rank 3: there is no GPU 3")
