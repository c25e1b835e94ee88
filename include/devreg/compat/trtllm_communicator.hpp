// The collective calls behind the replacement for TensorRT-LLM's McastDeviceMemory. Not for users.
// SPDX-License-Identifier: Apache-2.0
#ifndef DEVREG_COMPAT_TRTLLM_COMMUNICATOR_HPP
#define DEVREG_COMPAT_TRTLLM_COMMUNICATOR_HPP

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "../core.hpp"
#if !defined(ENABLE_MULTI_DEVICE) || ENABLE_MULTI_DEVICE
#include "../mpi.hpp"
#endif

namespace devreg::compat::trtllm {

// Every call is collective, the destructor included, unless `abandon` came first.
class Communicator {
 public:
  virtual ~Communicator() = default;
  virtual size_t size() const = 0;
  virtual void all_gather(const void* send, void* receive, size_t bytes) const = 0;
  // Each member's rank in the whole job.
  virtual std::vector<int> world_ranks() const = 0;
  virtual void abandon() noexcept {}

  // The lowest rank that passes true.
  std::optional<size_t> first_rank_where(bool condition) const {
    const std::vector<int> conditions = gather(condition);
    for (size_t rank = 0; rank < conditions.size(); ++rank) {
      if (conditions[rank]) return rank;
    }
    return std::nullopt;
  }

 protected:
  std::vector<int> gather(int own) const {
    std::vector<int> all(size());
    all_gather(&own, all.data(), sizeof own);
    return all;
  }
};

// Over the host's McastGroupComm, which older versions of the host lack.
template <class Group>
std::unique_ptr<Communicator> communicator(std::shared_ptr<Group> group) {
  struct OverGroup : Communicator {
    size_t size() const override { return group->getSize(); }
    void all_gather(const void* send, void* receive, size_t bytes) const override {
      group->allgather(send, receive, bytes);
    }
    std::vector<int> world_ranks() const override { return group->getWorldRanks(); }
    std::shared_ptr<Group> group;
  };
  if (!group) throw Error(DEVREG_INVALID_ARGUMENT, 0, "the group communicator must not be null");
  auto result = std::make_unique<OverGroup>();
  result->group = std::move(group);
  return result;
}

#if !defined(ENABLE_MULTI_DEVICE) || ENABLE_MULTI_DEVICE

// A duplicate of the caller's communicator, so that the caller may free its own.
class MpiCommunicator final : public Communicator {
 public:
  // MPI ends the process for the mistakes that this refuses.
  explicit MpiCommunicator(int64_t fortran_handle) {
    if (!mpi_is_running())
      throw Error(DEVREG_UNAVAILABLE, 0, "MPI is not initialized, or has been finalized");
    const auto handle = static_cast<MPI_Fint>(fortran_handle);
    const MPI_Comm given = handle == fortran_handle ? MPI_Comm_f2c(handle) : MPI_COMM_NULL;
    if (given == MPI_COMM_NULL || given == MPI_Comm()) {
      throw Error(DEVREG_INVALID_ARGUMENT, 0,
                  std::to_string(fortran_handle) + " is not the Fortran handle of an MPI communicator");
    }
    mpi::check("MPI_Comm_dup", MPI_Comm_dup(given, &comm_));
  }
  MpiCommunicator(const MpiCommunicator&) = delete;
  MpiCommunicator& operator=(const MpiCommunicator&) = delete;
  ~MpiCommunicator() override {
    if (comm_ != MPI_COMM_NULL && mpi_is_running()) MPI_Comm_free(&comm_);
  }

  size_t size() const override {
    int size = 0;
    mpi::check("MPI_Comm_size", MPI_Comm_size(comm_, &size));
    return static_cast<size_t>(size);
  }

  void all_gather(const void* send, void* receive, size_t bytes) const override {
    mpi::AllGather{comm_}(send, receive, bytes);
  }

  std::vector<int> world_ranks() const override {
    int own = 0;
    mpi::check("MPI_Comm_rank", MPI_Comm_rank(MPI_COMM_WORLD, &own));
    return gather(own);
  }

  // Leaves the duplicate to MPI_Finalize.
  void abandon() noexcept override { comm_ = MPI_COMM_NULL; }

 private:
  static bool mpi_is_running() noexcept {
    int initialized = 0, finalized = 0;
    MPI_Initialized(&initialized);
    MPI_Finalized(&finalized);
    return initialized && !finalized;
  }

  MPI_Comm comm_ = MPI_COMM_NULL;
};

inline std::unique_ptr<Communicator> communicator(int64_t fortran_handle) {
  return std::make_unique<MpiCommunicator>(fortran_handle);
}

#else

inline std::unique_ptr<Communicator> communicator(int64_t) {
  throw Error(DEVREG_UNAVAILABLE, 0, "multicast memory needs a build with ENABLE_MULTI_DEVICE");
}

#endif

}  // namespace devreg::compat::trtllm

#endif
