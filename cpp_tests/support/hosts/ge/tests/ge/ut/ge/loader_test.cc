#include "runtime/om2/om2_var_manager.h"

extern "C" int host_run();

int main() {
  void* addr = nullptr;
  return host_run() || gert::Om2VarManager().GetOrCreateVarAddr("bias", 0, 8, addr) != ge::SUCCESS;
}
