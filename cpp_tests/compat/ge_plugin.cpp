// A library of GE's, such as its executor, that is loaded and unloaded at run time.
#include "runtime/om2/om2_var_manager.h"

extern "C" __attribute__((visibility("default"))) void* plugin_weight(uint64_t session, const char* key) {
  void* addr = nullptr;
  gert::Om2VarManagerPool::Instance().GetManager(session)->GetOrCreateVarAddr(key, 0, 64, addr);
  return addr;
}

namespace {

// Made before the header's allocator, so a static allocator would be destroyed first. GE's model manager is
// made so.
struct LateUser {
  ~LateUser() { plugin_weight(99, "late"); }
} late_user;

}  // namespace
