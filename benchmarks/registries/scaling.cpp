// Time and memory per entry, to fill a registry and empty it again, as it grows to a hundred times its usual
// size.
#include <devreg.hpp>

#include "cases.h"
#include "support/heap.h"

namespace {

using WhenFull = std::function<void()>;

void fill_pointers(const std::vector<void*>& pointers, const WhenFull& when_full) {
  for (size_t n = 0; n < pointers.size(); ++n) registerMcastDevMemBuffer(pointers[n], pointers[n / 4 * 4]);
  when_full();
  for (size_t n = 0; n < pointers.size(); n += 4) unregisterMcastDevMemBuffer(pointers[n]);
}

void fill_ranges(const std::vector<void*>& starts, const WhenFull& when_full) {
  for (size_t n = 0; n < starts.size(); ++n)
    devreg::mcast::register_range(starts[n], 4096, starts[n / 4 * 4]);
  when_full();
  for (size_t n = 0; n < starts.size(); n += 4) unregisterMcastDevMemBuffer(starts[n]);
}

void fill_cubins(const std::vector<void*>& ids, const WhenFull& when_full) {
  const devreg::Cubin cubin("image");
  devreg::CubinRegistry registry;
  for (void* id : ids) {
    void* const key[5] = {id};
    registry.insert({key, sizeof key}, cubin);
  }
  when_full();
  devreg::CubinRegistry().merge(devreg::CubinRegistry::deserialize(registry.serialize()).clone());
}

void fill_variables(const std::vector<void*>& memory, const WhenFull& when_full) {
  devreg::VarManager manager;
  for (void* addr : memory) {
    void* const key[9] = {addr};
    manager.adopt_var({key, sizeof key}, 0, 64, addr);
  }
  when_full();
}

void fill_mappings(const std::vector<void*>& storages, const WhenFull& when_full) {
  devreg::MapManager manager;
  for (void* storage : storages) manager.map(storage, nullptr, storage, [](void*, void*) { return 0; });
  when_full();
  for (void* storage : storages) manager.unmap(storage, nullptr, storage);
}

template <class Fill>
void scale(Cases& cases, const char* what, size_t usual, Fill fill) {
  for (const size_t count : {usual, 10 * usual, 100 * usual}) {
    cases.push_back({std::string("scale, ") + what + ", " + std::to_string(count), [=] {
                       auto& items = keep<std::vector<void*>>(addresses(count));
                       std::shuffle(items.begin(), items.end(), std::mt19937_64(4));
                       ptrdiff_t bytes = -support::heap_in_use();
                       fill(items, [&] { bytes += support::heap_in_use(); });
                       benchmark::AddCustomContext("heap_bytes", std::to_string(bytes));
                       contend("devreg", 1, [&items, fill](size_t n, int) { return fill(items, [] {}), n; });
                     }});
  }
}

}  // namespace

void add_scaling_cases(Cases& cases) {
  scale(cases, "pointers", 100, fill_pointers);
  scale(cases, "ranges", 100, fill_ranges);
  scale(cases, "cubins", 100, fill_cubins);
  scale(cases, "variables", 1000, fill_variables);
  scale(cases, "mappings", 100, fill_mappings);
}
