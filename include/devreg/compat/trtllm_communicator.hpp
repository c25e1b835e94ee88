// The MPI calls behind the replacement for TensorRT-LLM's McastDeviceMemory. Nothing here is for users.
// SPDX-License-Identifier: Apache-2.0
#ifndef DEVREG_COMPAT_TRTLLM_COMMUNICATOR_HPP
#define DEVREG_COMPAT_TRTLLM_COMMUNICATOR_HPP

#include <cstdint>
#include <optional>
#include <vector>

#include "../core.hpp"
#if !defined(ENABLE_MULTI_DEVICE) || ENABLE_MULTI_DEVICE
#include "../mpi.hpp"
#endif

namespace devreg {
namespace compat {
namespace trtllm {

#if !defined(ENABLE_MULTI_DEVICE) || ENABLE_MULTI_DEVICE

// A duplicate of the caller's communicator, so that the caller may free its own. Every call is collective.
class Communicator {
 public:
  // MPI ends the process for the mistakes that this refuses.
  explicit Communicator(int64_t fortran_handle) {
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
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator() {
    if (mpi_is_running()) MPI_Comm_free(&comm_);
  }

  void all_gather(const void* send, void* receive, size_t size) const {
    mpi::AllGather{comm_}(send, receive, size);
  }

  // Each member's rank in MPI_COMM_WORLD.
  std::vector<int> world_ranks() const {
    int own = 0;
    mpi::check("MPI_Comm_rank", MPI_Comm_rank(MPI_COMM_WORLD, &own));
    return gather(own);
  }

  // The lowest rank that passes true.
  std::optional<size_t> first_rank_where(bool condition) const {
    const std::vector<int> conditions = gather(condition);
    for (size_t rank = 0; rank < conditions.size(); ++rank) {
      if (conditions[rank]) return rank;
    }
    return std::nullopt;
  }

 private:
  static bool mpi_is_running() noexcept {
    int initialized = 0, finalized = 0;
    MPI_Initialized(&initialized);
    MPI_Finalized(&finalized);
    return initialized && !finalized;
  }

  std::vector<int> gather(int own) const {
    int size = 0;
    mpi::check("MPI_Comm_size", MPI_Comm_size(comm_, &size));
    std::vector<int> all(static_cast<size_t>(size));
    all_gather(&own, all.data(), sizeof own);
    return all;
  }

  MPI_Comm comm_ = MPI_COMM_NULL;
};

#else

// A build without MPI compiles the class that uses this, but cannot construct it.
class Communicator {
 public:
  explicit Communicator(int64_t) { refuse(); }
  void all_gather(const void*, void*, size_t) const { refuse(); }
  std::vector<int> world_ranks() const { refuse(); }
  std::optional<size_t> first_rank_where(bool) const { refuse(); }

 private:
  [[noreturn]] static void refuse() {
    throw Error(DEVREG_UNAVAILABLE, 0, "multicast memory needs a build with ENABLE_MULTI_DEVICE");
  }
};

#endif

}  // namespace trtllm
}  // namespace compat
}  // namespace devreg

#endif
