#include "hardware.h"

namespace {

using namespace hardware;

constexpr const char* kStorePtx = R"(
.version 8.1
.target sm_90
.address_size 64

.visible .entry multicast_store(
  .param .u64 address,
  .param .u32 value
)
{
  .reg .b64 %where;
  .reg .b32 %what;
  ld.param.u64 %where, [address];
  ld.param.u32 %what, [value];
  multimem.st.relaxed.sys.global.u32 [%where], %what;
  fence.proxy.alias;
  fence.acq_rel.sys;
  ret;
}
)";

devreg::Cubin store_kernel() {
  const DevregCubinOptions names{sizeof names, "multicast_store", "", ""};
  devreg::Cubin kernel(kStorePtx, &names);
  kernel.initialize();
  return kernel;
}

DevregMulticastOptions options_for(const ranks::Rank& self) {
  return devreg::multicast_options(1 << 20, self.size, self.rank, self.rank);
}

// Rank r stores 100 + r in word r.
void launch_store(const devreg::Cubin& kernel, const Context& context, const DevregMulticastInfo& info) {
  void* word = static_cast<uint32_t*>(info.multicast_ptr) + info.rank;
  uint32_t value = 100 + info.rank;
  void* arguments[] = {&word, &value};
  kernel.launch({1, 1, 1}, {1, 1, 1}, context.stream, arguments);
}

// Collective: waits for every rank's work, then reads each rank's copy through the device's own array.
void expect_in_every_copy(const ranks::Rank& self, const Context& context, const DevregMulticastInfo& info) {
  std::vector<uint32_t> expected;
  for (uint32_t rank = 0; rank < self.size; ++rank) expected.push_back(100 + rank);
  context.synchronize();
  self.barrier();
  for (void* copy : context.read<void*>(info.unicast_ptrs_dev, self.size)) {
    EXPECT_EQ(context.read<uint32_t>(copy, self.size), expected);
  }
  for (void* pad : context.read<void*>(info.signal_pads_dev, self.size)) {
    EXPECT_EQ(context.read<char>(pad, DEVREG_SIGNAL_PAD_SIZE), std::vector<char>(DEVREG_SIGNAL_PAD_SIZE));
  }
  self.barrier();
}

}  // namespace

#define REQUIRE_MULTICAST() \
  REQUIRE_GPUS(2);          \
  if (!machine().multicast || !machine().peer_access) GTEST_SKIP() << "needs GPUs with NVLink multicast"

TEST(Multicast, AWriteThroughTheMulticastAddressReachesEveryRanksCopy) {
  REQUIRE_MULTICAST();
  in_processes(machine().gpus, [](const ranks::Rank& self) {
    const devreg::MulticastBuffer buffer(options_for(self), all_gather_of(self));
    const Context context(self.rank);
    const devreg::Cubin kernel = store_kernel();
    EXPECT_LT(buffer.info().allocated_size - buffer.info().size - DEVREG_SIGNAL_PAD_SIZE,
              std::max(machine().allocation_granularity, machine().multicast_granularity[0]));
    launch_store(kernel, context, buffer.info());
    expect_in_every_copy(self, context, buffer.info());
  });
}

TEST(Multicast, AGraphCapturedBeforeASuspendRunsAfterTheResume) {
  REQUIRE_MULTICAST();
  in_processes(machine().gpus, [](const ranks::Rank& self) {
    const Context context(self.rank);
    devreg::MulticastBuffer buffer(options_for(self), all_gather_of(self));
    const devreg::Cubin kernel = store_kernel();
    CUgraph graph;
    CUgraphExec executable;
    CU(cuStreamBeginCapture_v2, context.stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    launch_store(kernel, context, buffer.info());
    CU(cuStreamEndCapture, context.stream, &graph);
    CU(cuGraphInstantiateWithFlags, &executable, graph, 0);

    buffer.suspend(all_gather_of(self));
    buffer.resume(all_gather_of(self));
    CU(cuGraphLaunch, executable, context.stream);
    expect_in_every_copy(self, context, buffer.info());
    CU(cuGraphExecDestroy, executable);
    CU(cuGraphDestroy, graph);
  });
}

// Needs no NVLink, and even one GPU will do.
TEST(Multicast, UnicastPointersReachEveryRanksCopyAfterASuspend) {
  REQUIRE_GPUS(1);
  if (!machine().peer_access) GTEST_SKIP() << "needs peer access between all GPUs";
  in_processes(machine().gpus, [](const ranks::Rank& self) {
    const Context context(self.rank);
    DevregMulticastOptions options = options_for(self);
    options.flags = DEVREG_MULTICAST_ALLOW_UNICAST_ONLY;
    devreg::MulticastBuffer buffer(options, all_gather_of(self));
    buffer.suspend(all_gather_of(self));
    buffer.resume(all_gather_of(self));
    for (uint32_t rank = 0; rank < self.size; ++rank) {
      void* word = static_cast<uint32_t*>(buffer.info().unicast_ptrs[rank]) + self.rank;
      context.write(word, std::vector<uint32_t>{100 + self.rank});
    }
    expect_in_every_copy(self, context, buffer.info());
  });
}

TEST(Multicast, WorksOverFabricHandles) {
  REQUIRE_MULTICAST();
  if (machine().fabric_result != CUDA_SUCCESS) GTEST_SKIP() << "needs fabric handles and an IMEX channel";
  in_processes(machine().gpus, [](const ranks::Rank& self) {
    DevregMulticastOptions options = options_for(self);
    options.flags = DEVREG_MULTICAST_USE_FABRIC;
    const devreg::MulticastBuffer buffer(options, all_gather_of(self));
    const Context context(self.rank);
    const devreg::Cubin kernel = store_kernel();
    launch_store(kernel, context, buffer.info());
    expect_in_every_copy(self, context, buffer.info());
  });
}

TEST(Multicast, GpusWithoutPeerAccessAreNamedInTheError) {
  REQUIRE_GPUS(2);
  if (machine().peer_access) GTEST_SKIP() << "needs GPUs without peer access";
  in_processes(machine().gpus, [](const ranks::Rank& self) {
    DevregMulticastOptions options = options_for(self);
    options.flags = DEVREG_MULTICAST_ALLOW_UNICAST_ONLY;
    try {
      devreg::MulticastBuffer(options, all_gather_of(self));
      ADD_FAILURE() << "it was made";
    } catch (const devreg::Error& error) {
      EXPECT_NE(std::string(error.what()).find("no peer access"), std::string::npos) << error.what();
    }
  });
}
