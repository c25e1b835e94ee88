// Puts awkward entries in every registry and prints the state, for check_state.py.
#include <cstdio>
#include <devreg.hpp>

int main() {
  const auto address = [](uintptr_t value) { return reinterpret_cast<void*>(value); };
  registerMcastDevMemBuffer(address(0x1000), address(0xFFFFFFFFFFFFFFF0));
  devreg::mcast::register_range(address(0x2000), 64, address(0x30));

  devreg::CubinRegistry cubins;
  cubins.insert_compiled(std::string("\0\xff", 2), [] { return devreg::Cubin("image"); });
  devreg::CubinRegistry().insert("destroyed", devreg::Cubin("image"));

  const devreg::Lease lease(UINT64_MAX);
  devreg::VarManager variables = devreg::pool::manager(UINT64_MAX);
  variables.get_or_load("say \"hi\"\\\n\x1b é", 3, 100, [](void*, size_t) {});
  variables.get_or_create(std::string("a\0b", 3), 3, 20);
  variables.adopt_var("\xff\xfe", 4, 8, address(0x4000));
  variables.get_or_create("released", 3, 1000);
  variables.release_var("released", 3);

  devreg::MapManager mappings;
  for (int n = 0; n < 2; ++n)
    mappings.map(address(0x10), address(0x20), address(0x30), [](void*, void*) { return 0; });

  return std::fputs(devreg::dump_state().c_str(), stdout) < 0;
}
