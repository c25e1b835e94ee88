#include "mcastDeviceMemory.h"

const char* tensorrt_llm::runtime::McastDeviceMemory::checkpointPrepare() { return "original"; }
