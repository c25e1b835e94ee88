// devreg's replacement for TensorRT-LLM's decoderXQAImplJIT/cubinObj.h. Remove cubinObj.cpp from the build.
// SPDX-License-Identifier: Apache-2.0
#pragma once
#ifndef __linux__
#error "devreg runs only on Linux: for this platform, restore cubinObj.h with 'devreg-swap undo'"
#else

#include <cuda_runtime_api.h>

#include <string>

#include <devreg/compat/trtllm_errors.hpp>
#include <devreg/compat/trtllm_namespace.hpp>
#include <devreg/cubin.hpp>

#include "tensorrt_llm/common/cudaDriverWrapper.h"
#include "tensorrt_llm/common/envUtils.h"
#include "tensorrt_llm/common/tllmException.h"
#if __has_include("tensorrt_llm/kernels/decoderMaskedMultiheadAttention/decoderXQAImpl.h")
#include "tensorrt_llm/kernels/decoderMaskedMultiheadAttention/decoderXQAImpl.h"
#endif

// CUlaunchAttribute. Only templates use it, so a cuda.h that lacks it will do.
struct CUlaunchAttribute_st;

DEVREG_TRTLLM_BEGIN
namespace kernels {

enum class XQAKernelType : int32_t;

namespace jit {
namespace devreg_detail {

using ::devreg::compat::trtllm::logWarnings;
using ::devreg::compat::trtllm::raise;
using ::devreg::compat::trtllm::translated;

// Versions without PDL lack the host's function. Where it exists, it beats this template.
namespace pdl {
using namespace common;
namespace absent {
template <class = void>
bool getEnvEnablePDL() {
  return false;
}
}  // namespace absent
using namespace absent;
}  // namespace pdl

}  // namespace devreg_detail

inline namespace DEVREG_TRTLLM_COMPAT {

// A copy shares the image, and the loaded library if there is one.
class CubinObj {
 public:
  CubinObj() : CubinObj(std::string()) {}
  explicit CubinObj(std::string const& content)
      : mCubin(devreg_detail::translated([&] { return ::devreg::Cubin(content); })) {}
  CubinObj(void const* buffer, size_t buffer_size)
      : mCubin(
            devreg_detail::translated([&] { return ::devreg::Cubin::deserialize({buffer, buffer_size}); })) {}

  // A move copies too. That costs no more, and leaves a registry's entry whole.
  CubinObj(CubinObj const& other) : mCubin(devreg_detail::translated([&] { return other.mCubin; })) {}
  CubinObj& operator=(CubinObj other) {
    if (static_cast<void const*>(mCubin.handle()) == this) {
      devreg_detail::raise("a cubin that a registry owns cannot be assigned to");
    }
    mCubin = std::move(other.mCubin);
    return *this;
  }

  void initialize() {
    devreg_detail::logWarnings();
    devreg_detail::translated([&] { mCubin.initialize(); });
  }

  DEVREG_STREAM_ABI void launch(dim3 gridDim, dim3 blockDim, CUstream hStream, void** kernelParams) const {
    uint64_t const flags = devreg_detail::pdl::getEnvEnablePDL() ? DEVREG_LAUNCH_PDL : 0;
    devreg_detail::translated([&] {
      mCubin.launch({gridDim.x, gridDim.y, gridDim.z}, {blockDim.x, blockDim.y, blockDim.z}, hStream,
                    kernelParams, flags);
    });
  }

  size_t getSerializationSize() const noexcept { return mCubin.serialized_size(); }

  void serialize(void* buffer, size_t buffer_size) const {
    devreg_detail::translated([&] { mCubin.serialize(buffer, buffer_size); });
  }

  bool isInitialized() const { return mCubin.is_initialized(); }
  XQAKernelType getKernelType() const { return static_cast<XQAKernelType>(mCubin.kernel_type()); }

  // What follows is not in the original.

  // Launches any kernel of the image, or its own for a null name. Each attribute is a CUlaunchAttribute; the
  // host's setting for programmatic dependent launch is added to them.
  template <class Attribute = CUlaunchAttribute_st, class... Attributes>
  DEVREG_STREAM_ABI void launchKernel(char const* name, dim3 gridDim, dim3 blockDim, uint32_t sharedMemBytes,
                                      CUstream hStream, void** kernelParams,
                                      Attributes const&... attributes) const {
    Attribute pdl{};
    pdl.id = decltype(pdl.id)::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    pdl.value.programmaticStreamSerializationAllowed = devreg_detail::pdl::getEnvEnablePDL();
    bool const hasPdl = ((attributes.id == pdl.id) || ...);
    Attribute const all[] = {attributes..., pdl};
    devreg_detail::translated([&] {
      mCubin.kernel(name).launch({gridDim.x, gridDim.y, gridDim.z}, {blockDim.x, blockDim.y, blockDim.z},
                                 sharedMemBytes, hStream, kernelParams, all,
                                 sizeof...(attributes) + (hasPdl ? 0 : 1));
    });
  }

  // The attribute for clusters of that many blocks.
  template <class Attribute = CUlaunchAttribute_st>
  static Attribute cluster(dim3 size) noexcept {
    Attribute attribute{};
    attribute.id = decltype(attribute.id)::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    attribute.value.clusterDim = {size.x, size.y, size.z};
    return attribute;
  }

  // The dynamic shared memory that `launch` gives.
  uint32_t getSharedMemBytes() const noexcept { return mCubin.shared_memory_size(); }

  // The initial value of any global of the image.
  template <class T>
  T readGlobal(char const* name) const {
    return devreg_detail::translated([&] { return mCubin.read_global<T>(name); });
  }

  // The rest of devreg's interface.
  ::devreg::Cubin const& devreg() const noexcept { return mCubin; }

 private:
  ::devreg::Cubin mCubin;  // the only member, so that a registry's entry can be viewed as a CubinObj
};

}  // namespace DEVREG_TRTLLM_COMPAT
}  // namespace jit
}  // namespace kernels
DEVREG_TRTLLM_END

#endif  // __linux__
