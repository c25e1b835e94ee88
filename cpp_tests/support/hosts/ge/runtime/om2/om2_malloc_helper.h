#pragma once
#include <cstdint>

#include "acl/acl_rt.h"

namespace gert {
aclError Om2Malloc(void** out, size_t size, uint32_t memory_type, uint16_t module);
}  // namespace gert
