#include "cubinObj.h"

void tensorrt_llm::kernels::jit::CubinObj::launch() const {}
