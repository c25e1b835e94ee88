set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(NOT MPI_FOUND OR NOT MPIEXEC_EXECUTABLE)
  add_test(NAME kernels_mpi.FourRanks
           COMMAND printf "kernels_mpi: Skipped\\nneeds MPI, such as Debian's openmpi-bin and libopenmpi-dev\\n")
  set_tests_properties(kernels_mpi.FourRanks PROPERTIES SKIP_REGULAR_EXPRESSION Skipped)
  return()
endif()

add_executable(kernels_mpi main.cpp)
target_link_libraries(kernels_mpi PRIVATE devreg::devreg MPI::MPI_CXX)
add_executable(sharing_test sharing_test.cpp)
target_link_libraries(sharing_test PRIVATE devreg::devreg MPI::MPI_CXX GTest::gtest)

# Runs four ranks of the program, and passes if each prints `line`.
function(add_sharing_test name line program)
  add_test(NAME kernels_mpi.${name}
           COMMAND "${MPIEXEC_EXECUTABLE}" ${MPIEXEC_NUMPROC_FLAG} 4 $<TARGET_FILE:${program}> ${ARGN})
  # Open MPI may run as root and on few cores, and stays on loopback. Other MPIs ignore these.
  set(environment "DEVREG_NVRTC_LIBRARY=${DEVREG_DEPS}/cuda-13/nvidia/cu13/lib/libnvrtc.so.13"
      OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
      PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader
      OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_opal_cuda_support=0)
  set_tests_properties(kernels_mpi.${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 600
    PASS_REGULAR_EXPRESSION "${line}.*${line}.*${line}.*${line}" FAIL_REGULAR_EXPRESSION "FAILED|[Ss]ignal")
endfunction()

add_sharing_test(FourRanksCompileTwoKernelsEachAndHaveEight "compiled 2, has 8, lacks: none\n" kernels_mpi)
add_sharing_test(AFailedCompileCostsEveryRankOnlyThatKernel "compiled 2, has 7, lacks: 2\n" kernels_mpi 2)
add_sharing_test(UnevenRegistriesAndFailures "PASSED  . 2 tests" sharing_test --gtest_color=no)
