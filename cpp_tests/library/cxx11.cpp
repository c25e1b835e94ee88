// Instantiates the templates that merely including their headers would leave unchecked.
#include <devreg.hpp>

extern "C" void* create_from_c(const DevregVarManager* manager);

int main() {
  const devreg::Logger logger([](const char*) {});
  devreg::VarManager variables;
  void* const addr = create_from_c(variables.handle());
  devreg::CubinRegistry cubins;
  cubins.insert_compiled("key", [] { return devreg::Cubin("image"); });
  devreg::TypedRegistry<int> typed("kernel");
  typed.insert_compiled(1, [] { return devreg::Cubin(std::vector<unsigned char>(4)); });
  if (!typed.find(1) || !typed.remove(1)) return 1;
  devreg::MapManager mappings;
  mappings.map(addr, nullptr, addr, [](void*, void*) { return 0; });

  int entries = 0;
  variables.list([&](const DevregVarEntry&) { ++entries; });
  cubins.list([&](const DevregCubinEntry&) { ++entries; });
  mappings.list([&](const DevregMapEntry&) { ++entries; });
  return entries == 3 && variables.get_or_load("w", 0, 64, [](void*, size_t) {}) == addr ? 0 : 1;
}
