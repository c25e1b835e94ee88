// Ranks split the compiling of a set of kernels, and then each has them all. None needs a disk.
//
// With an argument, the rank of that number has a compile that fails.
#include <cstdio>
#include <devreg/mpi.hpp>
#include <string>

namespace {

constexpr int kKernels = 8;

devreg::Source kernel(int factor) {
  devreg::Source source(
      "extern \"C\" __global__ void scale(float* values) { values[threadIdx.x] *= FACTOR; }", "sm_90");
  source.options = {"-DFACTOR=" + std::to_string(factor)};
  return source;
}

void run(int rank, int ranks, int failing_rank) {
  const auto source_for = [&](int number) {
    devreg::Source source = kernel(number);
    if (number == failing_rank) source.options.push_back("-DthreadIdx=undeclared()");
    return source;
  };

  devreg::CubinRegistry registry;
  for (int number = rank; number < kKernels; number += ranks) {
    try {
      registry.insert_source(std::to_string(number), source_for(number));
    } catch (const devreg::CompileError& error) {
      std::printf("rank %d: %s\n", rank, error.what());
    }
  }
  devreg::mpi::share_kernels(registry, MPI_COMM_WORLD);

  std::string missing;
  for (int number = 0; number < kKernels; ++number) {
    if (!registry.find(std::to_string(number))) missing += " " + std::to_string(number);
  }
  const DevregCubinRegistryStats stats = registry.stats();
  std::printf("rank %d compiled %d, has %d, lacks:%s\n", rank, static_cast<int>(stats.compiles),
              static_cast<int>(stats.entries), missing.empty() ? " none" : missing.c_str());
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0, ranks = 0, status = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  try {
    run(rank, ranks, argc > 1 ? std::stoi(argv[1]) : -1);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "kernels_mpi: %s\n", error.what());
    status = 1;
  }
  MPI_Finalize();
  return status;
}
