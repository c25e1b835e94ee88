// devreg's replacement for TensorRT-LLM's runtime/mcastDeviceMemory.h. Remove mcastDeviceMemory.cpp from the
// build. It has run only on a double of the CUDA driver.
// SPDX-License-Identifier: Apache-2.0
#pragma once
#ifndef __linux__
#error "devreg runs only on Linux: for this platform, restore mcastDeviceMemory.h with 'devreg-swap undo'"
#else

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "tensorrt_llm/common/mcastDevMemUtils.h"
#ifndef DEVREG_TRTLLM_MCAST_MEMORY
#error "replace tensorrt_llm/common/mcastDevMemUtils.h with devreg's compat/trtllm/mcast/mcastDevMemUtils.h"
#endif
// Callers may rely on getting these from here.
#include <cuda.h>
#if __has_include("tensorrt_llm/runtime/ipcNvlsMemory.h")
#include "tensorrt_llm/runtime/ipcNvlsMemory.h"
#endif
#if __has_include("tensorrt_llm/runtime/mcastGroupComm.h")
#include "tensorrt_llm/runtime/mcastGroupComm.h"
#endif
#if __has_include("tensorrt_llm/runtime/utils/mpiUtils.h")
#include "tensorrt_llm/runtime/utils/mpiUtils.h"
#endif

#include <devreg/compat/trtllm_communicator.hpp>
#include <devreg/compat/trtllm_errors.hpp>
#include <devreg/multicast.hpp>

namespace tensorrt_llm::runtime {

constexpr size_t kSIGNAL_PAD_SIZE = DEVREG_SIGNAL_PAD_SIZE;

inline namespace DEVREG_TRTLLM_COMPAT {

// The constructor and the checkpoint calls are collective. If one fails on a rank, it throws on all.
class McastDeviceMemory {
  using Communicator = ::devreg::compat::trtllm::Communicator;

 public:
  // `mnNvlink` asks for fabric handles. Without it they are used only if file descriptors cannot be.
  // `group` is an MPI communicator's Fortran handle, or a std::shared_ptr to a McastGroupComm.
  template <class Group>
  McastDeviceMemory(size_t bufSize, uint32_t groupSize, uint32_t groupRank, int deviceIdx, bool mnNvlink,
                    Group group) try
      : mComm(::devreg::compat::trtllm::communicator(std::move(group))),
        mWorldRanks(mComm->world_ranks()),
        mBuffer(options(this, bufSize, groupSize, groupRank, deviceIdx, mnNvlink), AllGather{*mComm}) {
    ::devreg::compat::trtllm::logWarnings();
  } catch (::devreg::Error const& error) {
    ::devreg::compat::trtllm::raise(error.what());
  }

  McastDeviceMemory(McastDeviceMemory const&) = delete;
  McastDeviceMemory& operator=(McastDeviceMemory const&) = delete;

  // Waits for this GPU only. Every other rank must have finished with the buffer: synchronise each GPU, then
  // pass a barrier. It makes no collective call, since Python frees each rank's buffer at another time.
  ~McastDeviceMemory() noexcept {
    ::tensorrt_llm::common::unregisterMcastDevMemBuffer(this);
    if (mComm) mComm->abandon();
  }

  void** getSignalPadPtrsDev() { return mBuffer.info().signal_pads_dev; }
  void** getBufferPtrsDev() { return mBuffer.info().unicast_ptrs_dev; }
  void* getMulticastPtr() { return registered(mBuffer.info().multicast_ptr); }
  void* getUnicastPtr(uint32_t rank) {
    if (rank >= getWorldSize()) {
      fail("rank " + std::to_string(rank) + " is outside a group of " + std::to_string(getWorldSize()));
    }
    return registered(mBuffer.info().unicast_ptrs[rank]);
  }

  [[nodiscard]] size_t getRank() const { return mBuffer.info().rank; }
  [[nodiscard]] size_t getWorldSize() const { return mBuffer.info().group_size; }
  [[nodiscard]] size_t getBufferSize() const { return mBuffer.info().size; }
  // What the buffer and its signal pad take from each GPU. The original keeps this private.
  [[nodiscard]] size_t getAllocationSize() const { return mBuffer.info().allocated_size; }
  // False from checkpointPrepare until checkpointRestoreComplete succeeds.
  [[nodiscard]] bool isMapped() const { return !mAwaitsCompletion && !mBuffer.is_suspended(); }

  // Waits for every rank's GPU, then frees the memory and the communicator. The addresses stay.
  // Does nothing if that has been done.
  void checkpointPrepare() {
    if (!mComm) return;
    ::devreg::compat::trtllm::translated([&] { mBuffer.suspend(AllGather{*mComm}); });
    mComm.reset();
  }

  // Puts new memory behind the old addresses. The communicator must have the first one's members, in their
  // order. Returns false if the buffer is mapped already; otherwise call checkpointRestoreComplete next.
  template <class Group>
  [[nodiscard]] bool checkpointRestore(Group group) {
    return ::devreg::compat::trtllm::translated([&] {
      auto comm = ::devreg::compat::trtllm::communicator(std::move(group));
      // The host's tests look for the start of this message, and of those below.
      if (auto const rank = comm->first_rank_where(comm->world_ranks() != mWorldRanks)) {
        fail("restore communicator validation failed: its rank " + std::to_string(*rank) +
             " created the buffer with other members, or in another order");
      }
      if (!comm->first_rank_where(!isMapped())) return false;
      mAwaitsCompletion = true;
      mBuffer.resume(AllGather{*comm});
      mComm = std::move(comm);
      return true;
    });
  }

  // Makes the buffer usable if every rank passes true. Otherwise it frees the memory again, and throws.
  void checkpointRestoreComplete(bool localProtocolResetSucceeded) {
    if (!mComm) fail("the buffer does not have an active MPI communicator; call checkpointRestore first");
    ::devreg::compat::trtllm::translated([&] {
      if (mComm->first_rank_where(!mAwaitsCompletion)) fail("there is no restore to complete");
      if (auto const rank = mComm->first_rank_where(!localProtocolResetSucceeded)) {
        checkpointPrepare();
        fail("all-reduce protocol reset failed on rank " + std::to_string(*rank));
      }
    });
    mAwaitsCompletion = false;
  }

 private:
  struct AllGather {
    Communicator const& comm;
    void operator()(void const* send, void* receive, size_t size) const {
      comm.all_gather(send, receive, size);
    }
  };

  static DevregMulticastOptions options(void* owner, size_t size, uint32_t groupSize, uint32_t rank,
                                        int device, bool fabric) {
    auto result = ::devreg::multicast_options(size, groupSize, rank, static_cast<uint32_t>(device));
    result.owner = owner;
    result.flags = fabric ? DEVREG_MULTICAST_USE_FABRIC : 0;
    return result;
  }

  [[noreturn]] static void fail(std::string const& message) {
    ::devreg::compat::trtllm::raise(("[McastDeviceMemory] " + message).c_str());
  }

  // The original registers a pointer each time that it gives one out.
  void* registered(void* pointer) {
    ::tensorrt_llm::common::registerMcastDevMemBuffer(pointer, this);
    return pointer;
  }

  std::unique_ptr<Communicator> mComm;  // null while checkpointed
  std::vector<int> mWorldRanks;
  std::atomic<bool> mAwaitsCompletion{false};
  ::devreg::MulticastBuffer mBuffer;
};

}  // namespace DEVREG_TRTLLM_COMPAT
}  // namespace tensorrt_llm::runtime

#endif
