#include "runtime/om2/om2_var_manager.h"

bool Load();

int main() {
  void* addr = nullptr;
  return !Load() || gert::Om2VarManager().GetOrCreateVarAddr("bias", 0, 8, addr) != ge::SUCCESS;
}
