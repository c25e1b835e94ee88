#include "om2_var_manager.h"

#include <cstdio>

ge::Status gert::Om2VarManager::GetOrCreateVarAddr(const std::string&, uint32_t, size_t size, void*& addr) {
  std::puts("original");
  if (size == 0) std::puts("[OM2][Alloc][Var] nothing");
  addr = this;
  return ge::SUCCESS;
}
