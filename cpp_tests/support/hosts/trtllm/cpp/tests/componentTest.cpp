#include "tensorrt_llm/common/mcastDevMemUtils.h"

int main(int argc, char**) { return tensorrt_llm::common::findMcastDevMemBuffer(&argc) != nullptr; }
