// Compiled into a routed target, as C or C++, with -fPIC. The linker options in wrap.flags send the target's
// calls of nvrtcX to __wrap_nvrtcX here, and __real_nvrtcX to NVRTC. See docs/route.md.
// SPDX-License-Identifier: Apache-2.0
#include "../../devreg.h"

#ifndef DEVREG_STATIC_NVRTC_COPY
#define DEVREG_STATIC_NVRTC_COPY NULL
#endif

#ifdef __cplusplus
extern "C" {
#endif

// Hidden, so that no other library's calls come here, and weak, so that two routed archives can be linked
// into one file. The arguments after `name` are its parameters.
#define WRAP(name, ...)                \
  int __real_nvrtc##name(__VA_ARGS__); \
  __attribute__((weak, visibility("hidden"))) int __wrap_nvrtc##name(__VA_ARGS__)

// Not every NVRTC has every function.
#define WRAP_OPTIONAL(name, ...)                             \
  __attribute__((weak)) int __real_nvrtc##name(__VA_ARGS__); \
  __attribute__((weak, visibility("hidden"))) int __wrap_nvrtc##name(__VA_ARGS__)
#define CALL_OPTIONAL(name, ...) (__real_nvrtc##name ? __real_nvrtc##name(__VA_ARGS__) : kInternalError)
enum { kInternalError = 11 };

int nvrtcVersion(int* major, int* minor);

WRAP(CreateProgram, void** program, const char* source, const char* name, int count,
     const char* const* headers, const char* const* header_names) {
  const int result = __real_nvrtcCreateProgram(program, source, name, count, headers, header_names);
  if (result == 0) devreg_route_create(*program, source, name, count, headers, header_names);
  return result;
}

WRAP(DestroyProgram, void** program) {
  if (program) devreg_route_destroy(*program);
  return __real_nvrtcDestroyProgram(program);
}

WRAP(AddNameExpression, void* program, const char* expression) {
  int result;
  if (devreg_route_add_name_expression(program, expression, &result)) return result;
  return __real_nvrtcAddNameExpression(program, expression);
}

WRAP(CompileProgram, void* program, int count, const char* const* options) {
  int result;
  if (devreg_route_compile(program, count, options, __real_nvrtcCompileProgram, nvrtcVersion,
                           DEVREG_STATIC_NVRTC_COPY, &result))
    return result;
  return __real_nvrtcCompileProgram(program, count, options);
}

WRAP(GetLoweredName, void* program, const char* expression, const char** symbol) {
  int result;
  if (devreg_route_get_lowered_name(program, expression, symbol, &result)) return result;
  return __real_nvrtcGetLoweredName(program, expression, symbol);
}

WRAP_OPTIONAL(SetFlowCallback, void* program, int (*callback)(void*, void*), void* payload) {
  devreg_route_hand_over(program);
  return CALL_OPTIONAL(SetFlowCallback, program, callback, payload);
}

#define WRAP_OUTPUT(name, output)                                                    \
  WRAP_OPTIONAL(Get##name##Size, void* program, size_t* size) {                      \
    const size_t served = size ? devreg_route_get_output(program, output, NULL) : 0; \
    if (!served) return CALL_OPTIONAL(Get##name##Size, program, size);               \
    *size = served;                                                                  \
    return 0;                                                                        \
  }                                                                                  \
  WRAP_OPTIONAL(Get##name, void* program, char* bytes) {                             \
    if (bytes && devreg_route_get_output(program, output, bytes)) return 0;          \
    return CALL_OPTIONAL(Get##name, program, bytes);                                 \
  }

WRAP_OUTPUT(ProgramLog, DEVREG_NVRTC_LOG)
WRAP_OUTPUT(CUBIN, DEVREG_NVRTC_CUBIN)
WRAP_OUTPUT(PTX, DEVREG_NVRTC_PTX)
WRAP_OUTPUT(LTOIR, DEVREG_NVRTC_LTO_IR)
WRAP_OUTPUT(NVVM, DEVREG_NVRTC_LTO_IR)
WRAP_OUTPUT(OptiXIR, DEVREG_NVRTC_OPTIX_IR)
WRAP_OUTPUT(TileIR, DEVREG_NVRTC_TILE_IR)

#ifdef __cplusplus
}
#endif
