#include <nvrtc.h>

extern "C" int host_compile() {
  nvrtcProgram program = nullptr;
  const char* const option = "-arch=sm_90";
  size_t size = 0;
  return nvrtcCreateProgram(&program, "__global__ void kernel_mha() {}", "xqa.cu", 0, nullptr, nullptr) ||
         nvrtcCompileProgram(program, 1, &option) || nvrtcGetCUBINSize(program, &size) ||
         nvrtcDestroyProgram(&program) || size == 0;
}
