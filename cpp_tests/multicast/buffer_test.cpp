// What a buffer gives when nothing fails.
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "multicast_test.h"

namespace {

std::vector<void*> on_host(void* const* array, const Rank& self) { return {array, array + self.size}; }

// The double's device memory can be read in place.
bool pads_are_zero(const DevregMulticastInfo& info) {
  return std::all_of(info.signal_pads, info.signal_pads + info.group_size, [](void* pad) {
    return std::string(static_cast<char*>(pad), DEVREG_SIGNAL_PAD_SIZE) == std::string(2048, '\0');
  });
}

void expect_owners(const DevregMulticastInfo& info, void* owner, void* range_owner) {
  std::vector<void*> starts(info.unicast_ptrs, info.unicast_ptrs + info.group_size);
  starts.push_back(info.multicast_ptr);
  for (void* start : starts) {
    size_t offset = 0;
    EXPECT_EQ(findMcastDevMemBuffer(start), owner);
    EXPECT_EQ(devreg_mcast_find_range(static_cast<char*>(start) + info.size - 1, &offset), range_owner);
    EXPECT_EQ(offset, info.size - 1);
  }
  EXPECT_EQ(findMcastDevMemBuffer(info.signal_pads[0]), owner);
  EXPECT_EQ(findMcastDevMemBuffer(info.multicast_signal_pad), owner);
}

std::vector<std::string> registry_entries() {
  std::vector<std::string> entries;
  const auto keep = [](void* list, const DevregMcastEntry* entry) {
    static_cast<std::vector<std::string>*>(list)->push_back(testing::PrintToString(entry->ptr));
    return 0;
  };
  EXPECT_EQ(devreg_mcast_list(keep, &entries), DEVREG_OK);
  return entries;
}

}  // namespace

TEST(Buffer, WritesThroughTheMulticastAddressReachEveryRank) {
  on_ranks(4, [](const Rank& self) {
    Buffer buffer(self);
    ASSERT_TRUE(buffer.create().ok());
    ASSERT_NE(buffer.info().multicast_ptr, nullptr);
    expect_shared_memory(self, buffer);
  });
}

TEST(Buffer, HasZeroedPadsAndDeviceArraysAtEverySize) {
  on_ranks(2, [](const Rank& self) {
    constexpr size_t kGranule = 2 << 20;
    for (const size_t size : {size_t{1}, kGranule - 2048, kGranule - 2047, kGranule, 3 * kGranule + 5}) {
      SCOPED_TRACE(size);
      Buffer buffer(self, size);
      ASSERT_TRUE(buffer.create().ok());
      const DevregMulticastInfo info = buffer.info();
      EXPECT_EQ(std::tie(info.size, info.group_size, info.rank), std::tie(size, self.size, self.rank));
      std::memset(info.unicast_ptrs[self.rank], 0xFF, size);
      self.barrier();
      EXPECT_TRUE(pads_are_zero(info));
      const auto pad_offset =
          static_cast<char*>(info.signal_pads[1]) - static_cast<char*>(info.unicast_ptrs[1]);
      EXPECT_EQ(static_cast<size_t>(pad_offset), (size + 15) / 16 * 16);
      EXPECT_EQ(info.multicast_signal_pad, static_cast<char*>(info.multicast_ptr) + pad_offset);
      EXPECT_EQ(cuda_double::device_of(info.unicast_ptrs_dev), static_cast<int>(self.rank));
      EXPECT_EQ(on_host(info.unicast_ptrs_dev, self), on_host(info.unicast_ptrs, self));
      EXPECT_EQ(on_host(info.signal_pads_dev, self), on_host(info.signal_pads, self));
    }
  });
}

TEST(Buffer, SuitsTheCoarsestGranularityOfAnyRank) {
  on_ranks(2, [](const Rank& self) {
    cuda_double::Config config = one_host(self);
    if (self.rank == 1) config.allocation_granularity = 8 << 20;
    cuda_double::reset(config);
    Buffer buffer(self);
    ASSERT_TRUE(buffer.create().ok());
    expect_shared_memory(self, buffer);
  });
}

TEST(Buffer, ByDefaultOwnsItsRangesUntilDestroyedButIsNeverHandedToTensorRtLlm) {
  on_ranks(2, [](const Rank& self) {
    Buffer buffer(self);
    ASSERT_TRUE(buffer.create().ok());
    expect_owners(buffer.info(), nullptr, buffer.handle.get());
    buffer.destroy();
    EXPECT_EQ(registry_entries(), std::vector<std::string>{});
  });
}

TEST(Buffer, LeavesAChosenOwnersOtherEntriesAlone) {
  on_ranks(2, [](const Rank& self) {
    int owner = 0;
    Buffer kept(self), dropped(self);
    kept.options.owner = dropped.options.owner = &owner;
    ASSERT_TRUE(kept.create().ok());
    const std::vector<std::string> before = registry_entries();
    ASSERT_TRUE(dropped.create().ok());
    expect_owners(dropped.info(), &owner, &owner);
    dropped.destroy();
    EXPECT_EQ(registry_entries(), before);
    expect_owners(kept.info(), &owner, &owner);
  });
}

TEST(Buffer, SuspendGivesBackMemoryAndResumeKeepsAddressesAndOwner) {
  on_ranks(4, [](const Rank& self) {
    Buffer buffer(self);
    ASSERT_TRUE(buffer.create().ok());
    const DevregMulticastInfo before = buffer.info();
    const std::vector<void*> pointers = on_host(before.unicast_ptrs, self);
    for (int round = 0; round < 3; ++round) {
      self.barrier();
      std::memset(before.signal_pads[self.rank], 1, DEVREG_SIGNAL_PAD_SIZE);
      ASSERT_TRUE(buffer.suspend().ok());
      EXPECT_TRUE(devreg_multicast_is_suspended(buffer.handle.get()));
      for (const char* kind : {"bindings", "handles", "mappings"})
        EXPECT_EQ(cuda_double::live(kind), 0) << kind;
      expect_owners(before, nullptr, buffer.handle.get());

      ASSERT_TRUE(buffer.resume().ok());
      EXPECT_FALSE(devreg_multicast_is_suspended(buffer.handle.get()));
      const DevregMulticastInfo after = buffer.info();
      EXPECT_EQ(std::memcmp(&before, &after, sizeof after), 0);
      EXPECT_EQ(on_host(after.unicast_ptrs_dev, self), pointers);
      EXPECT_TRUE(pads_are_zero(after));
      expect_owners(before, nullptr, buffer.handle.get());
      expect_shared_memory(self, buffer);
    }
    ASSERT_TRUE(buffer.suspend().ok());  // and it is destroyed like this
  });
}

TEST(Buffer, SuspendAndDestroyWaitForQueuedWork) {
  on_ranks(2, [](const Rank& self) {
    Buffer buffer(self);
    ASSERT_TRUE(buffer.create().ok());
    const auto queue_work = [&] {
      CUcontext context;
      cuDevicePrimaryCtxRetain(&context, self.rank);
      cuCtxPushCurrent(context);
      EXPECT_EQ(cuMemsetD8(reinterpret_cast<CUdeviceptr>(buffer.info().unicast_ptrs[0]), 1, 8), CUDA_SUCCESS);
      cuCtxPopCurrent(nullptr);
      cuDevicePrimaryCtxRelease(self.rank);
    };
    queue_work();  // unmapping under it would break rule V5
    ASSERT_TRUE(buffer.suspend().ok());
    ASSERT_TRUE(buffer.resume().ok());
    queue_work();
  });
}

TEST(Buffer, SuspendEndsWithAVoteAfterTheLastUnmapAndDestroyThenWaitsForNothing) {
  on_ranks(2, [](const Rank& self) {
    Buffer buffer(self);
    ASSERT_TRUE(buffer.create().ok());
    int held_at_last_vote = -1;
    buffer.all_gather = [&](const void* send, void* receive, size_t size) {
      held_at_last_vote = cuda_double::live("mappings") + cuda_double::live("handles");
      return self(send, receive, size);
    };
    ASSERT_TRUE(buffer.suspend().ok());
    EXPECT_EQ(held_at_last_vote, 0);
    const int waits = cuda_double::calls("cuCtxSynchronize");
    buffer.destroy();
    EXPECT_EQ(cuda_double::calls("cuCtxSynchronize"), waits) << "that would spoil a capture";
  });
}

TEST(Buffer, DestroyNeedsNoOtherRankButEndsMulticastForAll) {
  on_ranks(2, [](const Rank& self) {
    Buffer buffer(self);
    ASSERT_TRUE(buffer.create().ok());
    int* const first = static_cast<int*>(buffer.info().unicast_ptrs[0]);
    if (self.rank == 0) {
      *first = 42;
      std::thread([&] { buffer.destroy(); }).join();
    }
    self.barrier();
    if (self.rank == 1) {
      EXPECT_EQ(*first, 42);
      const auto multicast = reinterpret_cast<CUdeviceptr>(buffer.info().multicast_ptr);
      EXPECT_EQ(cuda_double::multimem_store(multicast, first, sizeof *first), CUDA_ERROR_ILLEGAL_ADDRESS);
      EXPECT_EQ(cuda_double::take_violations().size(), 1u);
    }
  });
}

TEST(Buffer, CreateLeavesTheCallersContextAndCaptureAsFound) {
  on_ranks(2, [](const Rank& self) {
    const int other = 1 - self.rank;
    CUcontext own_context, other_context;
    CUstream stream;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&own_context, self.rank);
    cuDevicePrimaryCtxRetain(&other_context, other);
    cuCtxSetCurrent(own_context);
    cuStreamCreate(&stream, 0);
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    cuCtxSetCurrent(other_context);

    Buffer buffer(self);
    buffer.all_gather = [&](const void* send, void* receive, size_t size) {
      EXPECT_EQ(cuda_double::context_stack(), std::vector<CUcontext>{other_context});
      return self(send, receive, size);
    };
    ASSERT_TRUE(buffer.create().ok());
    EXPECT_EQ(cuStreamEndCapture(stream, nullptr), CUDA_SUCCESS);
    buffer.destroy();
    EXPECT_EQ(cuda_double::context_stack(), std::vector<CUcontext>{other_context});
    auto mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    cuThreadExchangeStreamCaptureMode(&mode);
    EXPECT_EQ(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
    cuStreamDestroy(stream);
    for (const int device : {0, 1}) cuDevicePrimaryCtxRelease(device);
  });
}

TEST(Buffer, NoDescriptorWouldSurviveAnExec) {
  on_ranks(2, [](const Rank& self) {
    cuda_double::Config config = one_host(self);
    config.exports_close_on_exec = false;
    cuda_double::reset(config);
    const std::vector<int> inherited = open_descriptors();
    int checked = 0;
    const auto check = [&] {
      for (const int descriptor : open_descriptors()) {
        if (std::count(inherited.begin(), inherited.end(), descriptor)) continue;
        EXPECT_EQ(fcntl(descriptor, F_GETFD), FD_CLOEXEC);
        ++checked;
      }
    };
    cuda_double::on_call(cuda_double::kEveryCall, check);
    EXPECT_TRUE(Buffer(self).create().ok());
    EXPECT_GT(checked, 0);
  });
}

TEST(Buffer, RanksMayBeThreadsOfOneProcess) {
  on_ranks(1, [](const Rank&) {
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, nullptr, 2);
    const void* sent[2];
    Buffer buffers[] = {Buffer(Rank{0, 2, -1}), Buffer(Rank{1, 2, -1})};
    cuda_double::reset();
    const auto create = [&](int rank) {
      buffers[rank].all_gather = [&, rank](const void* send, void* receive, size_t size) {
        sent[rank] = send;
        pthread_barrier_wait(&barrier);
        for (int from : {0, 1}) std::memcpy(static_cast<char*>(receive) + from * size, sent[from], size);
        pthread_barrier_wait(&barrier);
        return 0;
      };
      EXPECT_TRUE(buffers[rank].create().ok());
    };
    std::thread second(create, 1);
    create(0);
    second.join();
    const int value = 42;
    cuda_double::multimem_store(reinterpret_cast<CUdeviceptr>(buffers[0].info().multicast_ptr), &value,
                                sizeof value);
    EXPECT_EQ(*static_cast<int*>(buffers[1].info().unicast_ptrs[1]), value);
    expect_owners(buffers[1].info(), nullptr, buffers[1].handle.get());
  });
}

TEST(Buffer, SeventyTwoRanksOnEighteenHostsShareMemory) {
  on_ranks(72, [](const Rank& self) {
    Buffer buffer(self);
    spread_over_hosts(self, buffer, 4);
    ASSERT_TRUE(buffer.create().ok());
    ASSERT_NE(buffer.info().multicast_ptr, nullptr);
    expect_shared_memory(self, buffer);
  });
}

TEST(UnicastOnly, IsAnErrorUnlessAskedForAndIsNeverSilent) {
  on_ranks(3, [](const Rank& self) {
    cuda_double::Config config = one_host(self);
    config.devices[2].multicast = false;
    cuda_double::reset(config);
    Buffer buffer(self);
    EXPECT_TRUE(buffer.create().is(DEVREG_UNAVAILABLE, "rank 2: GPU 2 does not support multicast"));

    Warnings warnings;
    buffer.options.flags = DEVREG_MULTICAST_ALLOW_UNICAST_ONLY;
    ASSERT_TRUE(buffer.create().ok());
    EXPECT_EQ(warnings.text,
              "the buffer has no multicast address: rank 2: GPU 2 does not support multicast\n");
    EXPECT_EQ(buffer.info().multicast_ptr, nullptr);
    EXPECT_EQ(findMcastDevMemBuffer(nullptr), nullptr);
    ASSERT_TRUE(buffer.suspend().ok());
    ASSERT_TRUE(buffer.resume().ok());
    expect_shared_memory(self, buffer);
  });
}

TEST(UnicastOnly, FollowsAFailureAtAnyStageOfMulticast) {
  on_ranks(2, [](const Rank& self) {
    const std::pair<const char*, int> stages[] = {{"cuMulticastGetGranularity", 1},
                                                  {"cuMulticastGetGranularity", 2},
                                                  {"cuMulticastCreate", 1},
                                                  {"cuMemExportToShareableHandle", 2},
                                                  {"cuMulticastAddDevice", 1},
                                                  {"cuMulticastBindMem", 1},
                                                  {"cuMemMap", 3},
                                                  {"cuMemSetAccess", 3}};
    for (const auto& [call, occurrence] : stages) {
      SCOPED_TRACE(call);
      if (self.rank == 0) cuda_double::fail(call, CUDA_ERROR_ILLEGAL_STATE, occurrence);
      Buffer buffer(self);
      buffer.options.flags = DEVREG_MULTICAST_ALLOW_UNICAST_ONLY;
      ASSERT_TRUE(buffer.create().ok());
      EXPECT_EQ(buffer.info().multicast_ptr, nullptr);
      const cuda_double::Resources unicast{{"allocations", 1},
                                           {"context references", 1},
                                           {"handles", 2},
                                           {"mappings", 2},
                                           {"reservations", 1}};
      EXPECT_EQ(cuda_double::live(), unicast);
      expect_shared_memory(self, buffer);
    }
  });
}

TEST(UnicastOnly, IsTheOnlyWayForAGroupOfOne) {
  on_ranks(1, [](const Rank& self) {
    Buffer buffer(self);
    EXPECT_TRUE(buffer.create().is(DEVREG_UNAVAILABLE, "multicast needs at least two ranks"));
    buffer.options.flags = DEVREG_MULTICAST_ALLOW_UNICAST_ONLY;
    ASSERT_TRUE(buffer.create().ok());
    expect_shared_memory(self, buffer);
  });
}
