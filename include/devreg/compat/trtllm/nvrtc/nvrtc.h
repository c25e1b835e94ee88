// Stands in front of NVIDIA's nvrtc.h for TensorRT-LLM's nvrtcWrapper.cpp, whose cubins then come from
// devreg's compiler and its cache. Put this folder first on that file's include path.
// SPDX-License-Identifier: Apache-2.0
#pragma once
#pragma GCC system_header  // for include_next

#include_next <nvrtc.h>

#include <cstring>
#include <devreg/cubin.hpp>

namespace devreg {
namespace nvrtc {

// Converts to NVRTC's own handle, so the functions that are not overloaded below work as before.
struct Program {
  struct Routed {
    Source source;
    bool was_compiled;
    std::string cubin, log;
  };

  operator ::nvrtcProgram() const noexcept { return own; }

  ::nvrtcProgram own;
  Routed* routed;
};

// The architecture if `option` names one, or else null.
inline const char* arch_in(const char* option) noexcept {
  for (const char* name : {"-arch=", "--gpu-architecture="}) {
    if (std::strncmp(option, name, std::strlen(name)) == 0) return option + std::strlen(name);
  }
  return nullptr;
}

// Fails under an NVRTC of a later major version than the host's own, whose cubins the driver may refuse.
inline std::string version_check() {
  int major = 0, minor = 0;
  ::nvrtcVersion(&major, &minor);
  return "\n\n#if __CUDACC_VER_MAJOR__ > " + std::to_string(major) +
         "\n#error the NVRTC of the host is older\n#endif\n";
}

inline nvrtcResult nvrtcDestroyProgram(Program* program) noexcept {
  delete program->routed;
  program->routed = nullptr;
  return ::nvrtcDestroyProgram(&program->own);
}

inline nvrtcResult nvrtcCreateProgram(Program* program, const char* text, const char* name, int header_count,
                                      const char* const* headers, const char* const* header_names) noexcept {
  *program = Program();
  const nvrtcResult created =
      ::nvrtcCreateProgram(&program->own, text, name, header_count, headers, header_names);
  if (created != NVRTC_SUCCESS) return created;
  try {
    program->routed = new Program::Routed{Source(text + version_check(), ""), false, "", ""};
    Source& source = program->routed->source;
    source.name = name && *name ? name : "default_program";
    for (int index = 0; index < header_count; ++index)
      source.headers.emplace(header_names[index], headers[index]);
    return NVRTC_SUCCESS;
  } catch (const std::bad_alloc&) {
    nvrtcDestroyProgram(program);
    return NVRTC_ERROR_OUT_OF_MEMORY;
  }
}

// The NVRTC that the host links does what devreg's cannot: PTX, or everything if devreg finds none that fits.
inline nvrtcResult nvrtcCompileProgram(Program program, int option_count, const char* const* options) noexcept
    try {
  Program::Routed& routed = *program.routed;
  routed = {std::move(routed.source), false, "", ""};
  routed.source.arch.clear();
  routed.source.options.clear();
  for (int index = 0; index < option_count; ++index) {
    const char* const arch = arch_in(options[index]);
    if (arch) routed.source.arch = arch;
    if (!arch) routed.source.options.push_back(options[index]);
  }
  if (routed.source.arch.rfind("sm_", 0) != 0)
    return ::nvrtcCompileProgram(program.own, option_count, options);
  try {
    CubinRegistry registry;
    routed.log = registry.insert_source("kernel", routed.source);
    routed.cubin = registry.find("kernel")->image().str();
    routed.was_compiled = true;
    return NVRTC_SUCCESS;
  } catch (const Error& error) {
    // If the host links NVRTC statically, devreg has found another, which may be too old or too new.
    if (error.status() == DEVREG_UNAVAILABLE || error.code() == NVRTC_ERROR_INVALID_OPTION ||
        error.code() == NVRTC_ERROR_COMPILATION)
      return ::nvrtcCompileProgram(program.own, option_count, options);
    routed.log = error.what();
    routed.was_compiled = true;
    return error.code() != 0 ? static_cast<nvrtcResult>(error.code()) : NVRTC_ERROR_INTERNAL_ERROR;
  }
} catch (const std::bad_alloc&) {
  return NVRTC_ERROR_OUT_OF_MEMORY;
}

inline nvrtcResult nvrtcGetCUBINSize(Program program, size_t* size) noexcept {
  if (!program.routed->was_compiled) return ::nvrtcGetCUBINSize(program.own, size);
  *size = program.routed->cubin.size();
  return NVRTC_SUCCESS;
}

inline nvrtcResult nvrtcGetCUBIN(Program program, char* cubin) noexcept {
  if (!program.routed->was_compiled) return ::nvrtcGetCUBIN(program.own, cubin);
  program.routed->cubin.copy(cubin, std::string::npos);
  return NVRTC_SUCCESS;
}

inline nvrtcResult nvrtcGetProgramLogSize(Program program, size_t* size) noexcept {
  if (!program.routed->was_compiled) return ::nvrtcGetProgramLogSize(program.own, size);
  *size = program.routed->log.size() + 1;
  return NVRTC_SUCCESS;
}

inline nvrtcResult nvrtcGetProgramLog(Program program, char* log) noexcept {
  if (!program.routed->was_compiled) return ::nvrtcGetProgramLog(program.own, log);
  std::memcpy(log, program.routed->log.c_str(), program.routed->log.size() + 1);
  return NVRTC_SUCCESS;
}

}  // namespace nvrtc
}  // namespace devreg

// Argument-dependent lookup then prefers the functions above to NVRTC's.
#define nvrtcProgram ::devreg::nvrtc::Program
