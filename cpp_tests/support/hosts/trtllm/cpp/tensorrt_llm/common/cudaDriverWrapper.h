#pragma once
#include <cuda.h>
#include <memory>
#include "tensorrt_llm/common/assert.h"
