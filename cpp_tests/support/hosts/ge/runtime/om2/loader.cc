#include "common/ge_common/debug/ge_log.h"
// Finds the header beside it, whatever the include path says.
#include "om2_var_manager.h"

extern "C" __attribute__((visibility("default"))) int host_run() {
  void* addr = nullptr;
  return gert::Om2VarManager().GetOrCreateVarAddr("weight", 0, 64, addr) != ge::SUCCESS || !addr;
}
