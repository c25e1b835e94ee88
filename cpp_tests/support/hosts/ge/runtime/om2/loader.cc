#include <memory>

#include "common/ge_common/debug/ge_log.h"
// Finds the header beside it, whatever the include path says.
#include "om2_var_manager.h"

// Its symbol does not show the class that it returns.
gert::Om2VarManager* NewOm2VarManager() { return new gert::Om2VarManager; }

extern "C" __attribute__((visibility("default"))) int host_run() {
  void* addr = nullptr;
  const std::unique_ptr<gert::Om2VarManager> manager(NewOm2VarManager());
  return manager->GetOrCreateVarAddr("weight", 0, 64, addr) != ge::SUCCESS || !addr;
}
