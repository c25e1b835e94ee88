add_library(test_ranks STATIC ranks.cpp)
target_link_libraries(test_ranks PRIVATE GTest::gtest)

# Finds MPI. Without it, adds a skipped test and leaves the calling folder.
macro(devreg_need_mpi name)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX)
  if(NOT MPI_FOUND OR NOT MPIEXEC_EXECUTABLE)
    add_test(NAME ${name}.FourRanks
             COMMAND sh -c "echo \"${name}: Skipped: needs MPI, such as Debian's openmpi-bin and libopenmpi-dev\"")
    set_tests_properties(${name}.FourRanks PROPERTIES SKIP_REGULAR_EXPRESSION Skipped)
    return()
  endif()
endmacro()

# devreg_add_mpi_test(NAME TARGET [VARIABLE=VALUE...]) runs four MPI ranks of a program on the driver double.
function(devreg_add_mpi_test name target)
  add_test(NAME ${name} COMMAND "${MPIEXEC_EXECUTABLE}" ${MPIEXEC_NUMPROC_FLAG} 4 $<TARGET_FILE:${target}>)
  # Open MPI may run as root and on few cores, and stays on loopback. Other MPIs ignore these.
  set(environment ${ARGN} DEVREG_CUDA_LIBRARY=$<TARGET_FILE:cuda_double>
      OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
      PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader
      OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_opal_cuda_support=0 OMPI_MCA_mpi_yield_when_idle=1)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 600)
endfunction()
