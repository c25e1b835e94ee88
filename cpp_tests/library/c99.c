#include <devreg.h>

/* Makes a variable from C, for the C++ half of the program to find. */
void* create_from_c(const DevregVarManager* manager) {
  void* addr;
  Om2VarManager_GetOrCreateVarAddr(manager, "w", 1, 0, 64, &addr);
  return addr;
}
