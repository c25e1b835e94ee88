// One process for each GPU makes a multicast buffer, fills its own part and reads everyone else's.
//
//   mpicxx main.cpp -ldevreg -lcuda -o multicast_mpi && mpirun -n 4 ./multicast_mpi
#include <cuda.h>

#include <cstdio>
#include <devreg/mpi.hpp>

namespace {

void check(CUresult result) {
  if (result != CUDA_SUCCESS) throw std::runtime_error("CUDA error " + std::to_string(result));
}

int rank_on_this_host() {
  MPI_Comm host;
  int rank = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_rank(host, &rank);
  MPI_Comm_free(&host);
  return rank;
}

// Each rank stores its number, counting from 1, then adds up what all have stored.
unsigned sum_over_ranks(const DevregMulticastInfo& info) {
  const auto buffer_of = [&](uint32_t rank) {
    return reinterpret_cast<CUdeviceptr>(info.unicast_ptrs[rank]);
  };
  unsigned number = info.rank + 1, sum = 0;
  check(cuMemcpyHtoD(buffer_of(info.rank), &number, sizeof number));
  check(cuCtxSynchronize());
  MPI_Barrier(MPI_COMM_WORLD);
  for (uint32_t rank = 0; rank < info.group_size; ++rank) {
    check(cuMemcpyDtoH(&number, buffer_of(rank), sizeof number));
    sum += number;
  }
  return sum;
}

void run() {
  const int device = rank_on_this_host();
  const devreg::mpi::AllGather all_gather(MPI_COMM_WORLD);
  // If this fails on one rank, it throws the same error on all.
  devreg::MulticastBuffer buffer(devreg::mpi::multicast_options(MPI_COMM_WORLD, 1 << 20, device), all_gather);
  const DevregMulticastInfo& info = buffer.info();

  CUcontext context;
  check(cuDevicePrimaryCtxRetain(&context, device));
  check(cuCtxSetCurrent(context));
  const unsigned before = sum_over_ranks(info);
  buffer.suspend(all_gather);
  buffer.resume(all_gather);
  const unsigned after = sum_over_ranks(info);
  std::printf("rank %u: multicast address %p, sum %u, and after a suspend %u\n", info.rank,
              info.multicast_ptr, before, after);

  // Destroying the buffer waits for no other rank, so all must be idle before any gets there.
  check(cuCtxSynchronize());
  MPI_Barrier(MPI_COMM_WORLD);
  check(cuDevicePrimaryCtxRelease(device));
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int status = 0;
  try {
    run();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "multicast_mpi: %s\n", error.what());
    status = 1;
  }
  MPI_Finalize();
  return status;
}
