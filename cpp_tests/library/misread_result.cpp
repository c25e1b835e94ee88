// Compiles only if RESULT is a status. A count, a pointer or a bool would be misread as one.
#include <devreg.hpp>

void load(devreg::VarManager& variables) {
  variables.get_or_load("w", 0, 8, [](void*, size_t) { return RESULT(); });
}
