#include "om2_var_manager.h"

#include <cstdio>

ge::Status gert::Om2VarManager::GetOrCreateVarAddr(const std::string&, uint32_t, size_t, void*& addr) {
  std::puts("original");
  addr = this;
  return ge::SUCCESS;
}
