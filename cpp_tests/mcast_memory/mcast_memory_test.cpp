// Four MPI ranks use the swapped McastDeviceMemory on the driver double. Every rank runs every test.
#include <mpi.h>

#include "support/double/fixture.h"
#include "tensorrt_llm/runtime/mcastDeviceMemory.h"

namespace {

using tensorrt_llm::common::findMcastDevMemBuffer;
using Memory = tensorrt_llm::runtime::McastDeviceMemory;

constexpr int kRanks = 4;
constexpr size_t kSize = 1 << 20;
int world_rank = 0;
int live_duplicates = 0;
int comm_frees = 0;

// A communicator that is freed at the end of its scope, as Python's are.
class Split {
 public:
  Split(int color, int key) { MPI_Comm_split(MPI_COMM_WORLD, color, key, &comm_); }
  Split(const Split&) = delete;
  ~Split() { PMPI_Comm_free(&comm_); }
  int64_t handle() const { return MPI_Comm_c2f(comm_); }

 private:
  MPI_Comm comm_;
};

int64_t world() { return MPI_Comm_c2f(MPI_COMM_WORLD); }

// Stands for the host's backend over a PyTorch process group.
struct ProcessGroup : tensorrt_llm::runtime::McastGroupComm {
  uint32_t getSize() const override { return kRanks; }
  std::vector<int> getWorldRanks() const override { return members; }
  void allgather(void const* send, void* receive, size_t bytes) override {
    ++gathers;
    devreg::mpi::AllGather{MPI_COMM_WORLD}(send, receive, bytes);
  }
  std::vector<int> members{0, 1, 2, 3};
  int gathers = 0;
};

void use_machine(int imex_channel) {
  cuda_double::Config config;
  config.devices.resize(kRanks);
  config.imex_channel = imex_channel;
  cuda_double::reset(config);
}

testing::AssertionResult throws(const std::function<void()>& call, const std::string& text) {
  try {
    call();
  } catch (const tensorrt_llm::common::TllmException& error) {
    return testing::AssertionResult(std::string(error.what()).find(text) != std::string::npos)
           << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

// Does what allreduceOp does with a workspace pointer: finds its owner, and works through that alone.
// Ends with a barrier, so the buffer may be destroyed next.
int all_reduce(void* workspace, int value) {
  Memory* const memory = findMcastDevMemBuffer(workspace);
  if (!memory || !memory->isMapped()) throw std::logic_error("the workspace is not usable");
  const auto slot =
      reinterpret_cast<CUdeviceptr>(memory->getMulticastPtr()) + memory->getRank() * sizeof value;
  EXPECT_EQ(cuda_double::multimem_store(slot, &value, sizeof value), CUDA_SUCCESS);
  MPI_Barrier(MPI_COMM_WORLD);
  int sum = 0;
  for (size_t rank = 0; rank < memory->getWorldSize(); ++rank) {
    sum += static_cast<int*>(memory->getBufferPtrsDev()[memory->getRank()])[rank];
  }
  MPI_Barrier(MPI_COMM_WORLD);
  return sum;
}

// The parameter is mnNvlink.
class McastDeviceMemory : public cuda_double::Test, public testing::WithParamInterface<bool> {
 protected:
  McastDeviceMemory() {
    use_machine(GetParam());
    live_duplicates = comm_frees = 0;
  }

  static std::unique_ptr<Memory> create() {
    return std::make_unique<Memory>(kSize, kRanks, world_rank, world_rank, GetParam(),
                                    Split(0, world_rank).handle());
  }

  static void expect_usable(Memory& memory) {
    EXPECT_EQ(all_reduce(memory.getUnicastPtr(0), 1 + world_rank), 10);
  }

  static void restore(Memory& memory) {
    EXPECT_TRUE(memory.checkpointRestore(world()));
    memory.checkpointRestoreComplete(true);
  }
};

INSTANTIATE_TEST_SUITE_P(With, McastDeviceMemory, testing::Bool(),
                         [](const auto& info) { return info.param ? "FabricHandles" : "Descriptors"; });

TEST_P(McastDeviceMemory, IsCreatedFoundCheckpointedRestoredAndDestroyed) {
  auto memory = create();
  EXPECT_EQ(memory->getRank(), static_cast<size_t>(world_rank));
  EXPECT_EQ(memory->getAllocationSize(), 2 * kSize);
  void* const workspace = memory->getUnicastPtr(world_rank);
  void* const multicast = memory->getMulticastPtr();
  char* const pad = static_cast<char*>(memory->getSignalPadPtrsDev()[world_rank]);
  EXPECT_EQ(pad, static_cast<char*>(workspace) + kSize);
  EXPECT_EQ(all_reduce(workspace, world_rank), 6);

  for (int cycle = 1; cycle <= 3; ++cycle) {
    pad[tensorrt_llm::runtime::kSIGNAL_PAD_SIZE - 1] = 1;
    memory->checkpointPrepare();
    memory->checkpointPrepare();
    EXPECT_FALSE(memory->isMapped());
    EXPECT_EQ(cuda_double::live("handles"), 0);
    EXPECT_EQ(live_duplicates, 0) << "a communicator would not survive the checkpoint";
    EXPECT_EQ(findMcastDevMemBuffer(workspace), memory.get());

    EXPECT_TRUE(memory->checkpointRestore(Split(0, world_rank).handle()));
    EXPECT_FALSE(memory->isMapped());
    EXPECT_EQ(pad[tensorrt_llm::runtime::kSIGNAL_PAD_SIZE - 1], 0);
    memory->checkpointRestoreComplete(true);
    EXPECT_FALSE(memory->checkpointRestore(world()));
    EXPECT_EQ(memory->getMulticastPtr(), multicast);
    EXPECT_EQ(all_reduce(workspace, cycle + world_rank), 4 * cycle + 6);
  }
  memory.reset();
  EXPECT_EQ(findMcastDevMemBuffer(workspace), nullptr);
  EXPECT_EQ(findMcastDevMemBuffer(multicast), nullptr);
}

TEST_P(McastDeviceMemory, TheDestructorMakesNoCollectiveCall) {
  const auto group = std::make_shared<ProcessGroup>();
  auto over_mpi = create();
  auto over_group = std::make_unique<Memory>(kSize, kRanks, world_rank, world_rank, GetParam(), group);
  group->gathers = 0;
  over_mpi.reset();
  over_group.reset();
  EXPECT_EQ(comm_frees, 0);
  EXPECT_EQ(group->gathers, 0);
  EXPECT_EQ(group.use_count(), 1);
}

TEST_P(McastDeviceMemory, IsCreatedAndRestoredOverTheHostsOwnCollective) {
  using Group = std::shared_ptr<tensorrt_llm::runtime::McastGroupComm>;
  Memory memory(kSize, kRanks, world_rank, world_rank, GetParam(), Group(new ProcessGroup));
  EXPECT_EQ(memory.getBufferSize(), kSize);
  expect_usable(memory);
  memory.checkpointPrepare();

  const auto strangers = std::make_shared<ProcessGroup>();
  strangers->members[3] = 7;
  EXPECT_TRUE(throws([&] { (void)memory.checkpointRestore(strangers); }, "validation failed"));
  EXPECT_TRUE(throws([&] { (void)memory.checkpointRestore(Group()); }, "must not be null"));
  EXPECT_TRUE(memory.checkpointRestore(Group(new ProcessGroup)));
  memory.checkpointRestoreComplete(true);
  expect_usable(memory);
  EXPECT_EQ(live_duplicates, 0);
}

TEST_P(McastDeviceMemory, NeedsAnImexChannelOnlyForMultiNodeNvlink) {
  use_machine(0);
  if (GetParam()) {
    EXPECT_TRUE(throws([] { create(); }, "need an IMEX channel"));
  } else {
    expect_usable(*create());
  }
}

TEST_P(McastDeviceMemory, ServesSubgroupsAndRefusesToRestoreWithOtherMembers) {
  const int pair = world_rank / 2, rank = world_rank % 2;
  Memory memory(kSize, 2, rank, world_rank, GetParam(), Split(pair, rank).handle());
  memory.checkpointPrepare();
  const auto refuses = [&](const Split& comm) {
    return throws([&] { (void)memory.checkpointRestore(comm.handle()); },
                  "restore communicator validation failed");
  };
  EXPECT_TRUE(refuses(Split(pair, -rank))) << "another order";
  EXPECT_TRUE(refuses(Split(world_rank == 0 || world_rank == 3, rank)))
      << "the same ranks, but other partners";
  EXPECT_TRUE(refuses(Split(0, world_rank))) << "another size";
  EXPECT_TRUE(memory.checkpointRestore(Split(pair, rank).handle()));
  memory.checkpointRestoreComplete(true);
  EXPECT_EQ(all_reduce(memory.getUnicastPtr(rank), world_rank), pair ? 5 : 1);
}

TEST_P(McastDeviceMemory, OneRanksFailedResetFreesTheMemoryOnAllAndAllowsAnotherRestore) {
  const auto memory = create();
  memory->checkpointPrepare();
  EXPECT_TRUE(memory->checkpointRestore(world()));
  EXPECT_TRUE(throws([&] { memory->checkpointRestoreComplete(world_rank != 2); },
                     "all-reduce protocol reset failed on rank 2"));
  EXPECT_FALSE(memory->isMapped());
  EXPECT_EQ(cuda_double::live("handles"), 0);
  restore(*memory);
  expect_usable(*memory);
}

TEST_P(McastDeviceMemory, CallsOutOfOrderThrowAndChangeNothing) {
  const auto memory = create();
  const auto complete = [&] { memory->checkpointRestoreComplete(true); };
  EXPECT_TRUE(throws(complete, "there is no restore to complete"));
  EXPECT_TRUE(memory->isMapped());
  memory->checkpointPrepare();
  EXPECT_TRUE(throws(complete, "does not have an active MPI communicator"));
  EXPECT_TRUE(memory->checkpointRestore(world()));
  EXPECT_TRUE(throws([&] { (void)memory->checkpointRestore(world()); }, "the buffer is not suspended"));
  complete();
  expect_usable(*memory);
}

TEST_P(McastDeviceMemory, ADriverFailureOnOneRankThrowsOnAllAndLeavesNothing) {
  for (const int victim : {0, kRanks - 1}) {
    const auto fails_in = [&](const std::string& call, const std::function<void()>& action) {
      if (world_rank == victim) cuda_double::fail(call, CUDA_ERROR_ILLEGAL_STATE);
      const cuda_double::Resources before = cuda_double::live();
      const int duplicates_before = live_duplicates;
      EXPECT_TRUE(throws(action, "rank " + std::to_string(victim) + ": " + call + " failed"));
      EXPECT_EQ(cuda_double::live(), before);
      EXPECT_EQ(live_duplicates, duplicates_before);
    };
    fails_in("cuMulticastAddDevice", [] { create(); });
    const auto memory = create();
    fails_in("cuCtxSynchronize", [&] { memory->checkpointPrepare(); });
    EXPECT_TRUE(memory->isMapped());
    memory->checkpointPrepare();
    fails_in("cuMulticastBindMem", [&] { (void)memory->checkpointRestore(world()); });
    EXPECT_FALSE(memory->isMapped());
    restore(*memory);
    expect_usable(*memory);
  }
}

TEST_P(McastDeviceMemory, BadArgumentsThrow) {
  const auto with = [](uint32_t ranks, int64_t comm) {
    return [=] { Memory(kSize, ranks, world_rank, world_rank, GetParam(), comm); };
  };
  EXPECT_TRUE(throws(with(8, world()), "group_size is 8, but the all-gather joins 4"));
  EXPECT_TRUE(throws(with(kRanks, MPI_Comm_c2f(MPI_COMM_NULL)), "is not the Fortran handle"));
  EXPECT_TRUE(throws(with(kRanks, world() + (int64_t{1} << 40)), "is not the Fortran handle"));
  EXPECT_TRUE(throws([] { create()->getUnicastPtr(kRanks); }, "rank 4 is outside a group of 4"));
}

}  // namespace

// MPI's profiling interface lets a program stand in front of a call.
int MPI_Comm_dup(MPI_Comm comm, MPI_Comm* duplicate) {
  ++live_duplicates;
  return PMPI_Comm_dup(comm, duplicate);
}

int MPI_Comm_free(MPI_Comm* comm) {
  --live_duplicates;
  ++comm_frees;
  return PMPI_Comm_free(comm);
}

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  EXPECT_TRUE(throws([] { Memory(kSize, kRanks, 0, 0, false, 0); }, "MPI is not initialized"));
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
  const int failed = RUN_ALL_TESTS();

  // Python may destroy its last objects after it has finalized MPI.
  use_machine(0);
  const Memory last(kSize, kRanks, world_rank, world_rank, false, world());
  MPI_Finalize();
  return failed;
}
