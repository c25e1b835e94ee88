// The part of the host's collective interface that devreg calls. Under Ray, it has no MPI behind it.
#pragma once
#include <cstddef>
#include <cstdint>
#include <vector>

namespace tensorrt_llm::runtime {

class McastGroupComm {
 public:
  virtual ~McastGroupComm() = default;
  virtual uint32_t getSize() const = 0;
  virtual std::vector<int> getWorldRanks() const = 0;
  virtual void allgather(void const* send, void* receive, size_t bytes) = 0;
};

}  // namespace tensorrt_llm::runtime
