// Multicast buffers and kernels over an MPI communicator. devreg.hpp leaves this out, and libdevreg does not
// link MPI.
// SPDX-License-Identifier: Apache-2.0
#ifndef DEVREG_MPI_HPP
#define DEVREG_MPI_HPP

#include <mpi.h>

#include <algorithm>
#include <cstdio>
#include <vector>

#include "cubin.hpp"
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

namespace detail {

// Runs `step` on every rank. If it fails on any, all throw the error of the lowest such rank.
template <class Step>
void on_all_ranks(MPI_Comm comm, int rank, int ranks, Step step) {
  struct {
    DevregStatus status;
    int32_t code;
    char message[1024];
  } failure = {DEVREG_OK, 0, ""};
  try {
    step();
  } catch (const std::exception& error) {
    const Error* const own = dynamic_cast<const Error*>(&error);
    failure.status = own ? own->status() : DEVREG_OUT_OF_MEMORY;
    failure.code = own ? own->code() : 0;
    std::snprintf(failure.message, sizeof failure.message, "rank %d: %s", rank, error.what());
  }
  int first = failure.status == DEVREG_OK ? ranks : rank;
  check("MPI_Allreduce", MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, comm));
  if (first == ranks) return;
  check("MPI_Bcast", MPI_Bcast(&failure, sizeof failure, MPI_BYTE, first, comm));
  throw Error(failure.status, failure.code, failure.message);
}

}  // namespace detail

// A collective, after which every rank's registry holds the kernels of all. They must have one type of key.
//
// A rank keeps its own entries, and of the others' takes the lowest rank's. What arrives is not loaded.
// A rank whose compiles failed calls this too. If the call fails on one rank, it throws on all.
inline void share_kernels(const DevregCubinRegistry* registry, MPI_Comm comm) {
  int ranks = 0, rank = 0;
  check("MPI_Comm_size", MPI_Comm_size(comm, &ranks));
  check("MPI_Comm_rank", MPI_Comm_rank(comm, &rank));
  Bytes own;
  std::vector<uint64_t> sizes;
  detail::on_all_ranks(comm, rank, ranks, [&] {
    devreg::check(CubinObjRegistry_serializeToBytes(registry, own.out()));
    sizes.resize(static_cast<size_t>(ranks));
  });
  const uint64_t own_size = own.size();
  AllGather{comm}(&own_size, sizes.data(), sizeof own_size);

  // One rank's blob at a time bounds the memory, and pieces keep MPI's counts within an int.
  const size_t piece = 16 << 20;
  std::vector<char> blob;
  detail::on_all_ranks(comm, rank, ranks,
                       [&] { blob.resize(*std::max_element(sizes.begin(), sizes.end())); });
  for (int sender = 0; sender < ranks; ++sender) {
    const size_t size = sizes[static_cast<size_t>(sender)];
    if (sender == rank) std::copy_n(own.data(), size, blob.data());
    for (size_t at = 0; at < size; at += piece)
      check("MPI_Bcast",
            MPI_Bcast(&blob[at], static_cast<int>(std::min(piece, size - at)), MPI_BYTE, sender, comm));
    detail::on_all_ranks(comm, rank, ranks, [&] {
      if (sender == rank) return;
      const CubinRegistry arrived = CubinRegistry::deserialize(ByteView(blob.data(), size));
      devreg::check(CubinObjRegistry_merge(registry, arrived.handle(), false));
    });
  }
}

inline void share_kernels(CubinRegistry& registry, MPI_Comm comm) { share_kernels(registry.handle(), comm); }

}  // namespace mpi
}  // namespace devreg

#endif
