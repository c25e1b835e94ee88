#include <nvrtc.h>

nvrtcResult compile(nvrtcProgram& program) { return nvrtcCompileProgram(program, 0, nullptr); }
