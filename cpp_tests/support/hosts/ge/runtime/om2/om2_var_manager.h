#ifndef AIR_RUNTIME_OM2_VAR_MANAGER_H_
#define AIR_RUNTIME_OM2_VAR_MANAGER_H_
#include <string>

#include "common/ge_common/ge_types.h"

namespace gert {
class Om2VarManager {
 public:
  ge::Status GetOrCreateVarAddr(const std::string& key, uint32_t device, size_t size, void*& addr);
};
class Om2VarManagerPool {};
}  // namespace gert
#endif
