// share_kernels on real ranks, with what the example does not show.
#include <gtest/gtest.h>

#include <devreg/mpi.hpp>

namespace {

int own_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

TEST(Sharing, RanksWithNothingWithTheSameKeyAndWithLargeImagesAllEndUpAlike) {
  const int rank = own_rank();
  devreg::CubinRegistry registry;
  if (rank == 1) registry.insert("large", devreg::Cubin(std::string(20 << 20, 'x') + "end"));
  if (rank >= 2) registry.insert("common", devreg::Cubin("of rank " + std::to_string(rank)));
  for (int round = 0; round < 2; ++round) {
    devreg::mpi::share_kernels(registry, MPI_COMM_WORLD);
    EXPECT_EQ(registry.stats().entries, 2u);
    EXPECT_TRUE(registry.acquire("large").image().str() == std::string(20 << 20, 'x') + "end");
    EXPECT_EQ(registry.acquire("common").image().str(), rank == 3 ? "of rank 3" : "of rank 2");
  }
}

TEST(Sharing, AFailureOnOneRankIsThrownOnAllAndTheCommunicatorStaysUsable) {
  devreg::CubinRegistry registry;
  registry.insert(std::to_string(own_rank()), devreg::Cubin("image"));
  try {
    devreg::mpi::share_kernels(own_rank() == 2 ? nullptr : registry.handle(), MPI_COMM_WORLD);
    ADD_FAILURE() << "it succeeded";
  } catch (const devreg::Error& error) {
    EXPECT_EQ(error.status(), DEVREG_INVALID_ARGUMENT);
    EXPECT_STREQ(error.what(), "rank 2: registry is null");
  }
  devreg::mpi::share_kernels(registry, MPI_COMM_WORLD);
  EXPECT_EQ(registry.stats().entries, 4u);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  MPI_Finalize();
  return status;
}
