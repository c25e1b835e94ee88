// Finds the header beside it, whatever the include path says.
#include "om2_var_manager.h"

bool Load() {
  void* addr = nullptr;
  return gert::Om2VarManager().GetOrCreateVarAddr("weight", 0, 64, addr) == ge::SUCCESS && addr;
}
