// Multicast buffers over an MPI communicator. devreg.hpp leaves this out, and libdevreg does not link MPI.
// SPDX-License-Identifier: Apache-2.0
#ifndef DEVREG_MPI_HPP
#define DEVREG_MPI_HPP

#include <mpi.h>

#include "multicast.hpp"

namespace devreg {
namespace mpi {

// Throws unless `code` is MPI_SUCCESS. MPI returns codes only where MPI_ERRORS_RETURN is set.
inline void check(const char* call, int code) {
  if (code == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  MPI_Error_string(code, text, &length);
  throw Error(DEVREG_CALLBACK_FAILED, code, std::string(call) + " failed: " + text);
}

// The all-gather for MulticastBuffer. It borrows the communicator.
class AllGather {
 public:
  explicit AllGather(MPI_Comm comm) noexcept : comm_(comm) {}

  void operator()(const void* send, void* receive, size_t size) const {
    const int count = static_cast<int>(size);
    check("MPI_Allgather", MPI_Allgather(send, count, MPI_BYTE, receive, count, MPI_BYTE, comm_));
  }

 private:
  MPI_Comm comm_;
};

// Takes the group's size and this process's rank from the communicator.
inline DevregMulticastOptions multicast_options(MPI_Comm comm, size_t size, uint32_t device_id) {
  int group_size = 0, rank = 0;
  check("MPI_Comm_size", MPI_Comm_size(comm, &group_size));
  check("MPI_Comm_rank", MPI_Comm_rank(comm, &rank));
  return devreg::multicast_options(size, static_cast<uint32_t>(group_size), static_cast<uint32_t>(rank),
                                   device_id);
}

}  // namespace mpi
}  // namespace devreg

#endif
