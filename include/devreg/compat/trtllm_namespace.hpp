// Opens and closes TensorRT-LLM's namespace, in any version of that host. Nothing here is for users.
// SPDX-License-Identifier: Apache-2.0
#ifndef DEVREG_COMPAT_TRTLLM_NAMESPACE_HPP
#define DEVREG_COMPAT_TRTLLM_NAMESPACE_HPP

#if __has_include("tensorrt_llm/common/config.h")
#include "tensorrt_llm/common/config.h"
#endif

// Builds from before November 2025 have no ABI namespace, nor macros for one.
#ifdef TRTLLM_NAMESPACE_BEGIN
#define DEVREG_TRTLLM_BEGIN TRTLLM_NAMESPACE_BEGIN
#define DEVREG_TRTLLM_END TRTLLM_NAMESPACE_END
#else
#define DEVREG_TRTLLM_BEGIN namespace tensorrt_llm {
#define DEVREG_TRTLLM_END }
#endif

// The inline namespace of all that replaces an original. It gives the replacements symbols of their own, so
// the loader cannot mix them with an unswapped copy's. A return type is not part of a symbol, so the tag does
// the same for a host's function that only returns a replaced class, such as CompileEngine::compile.
#define DEVREG_TRTLLM_COMPAT devreg_compat __attribute__((abi_tag("devreg")))

#endif
