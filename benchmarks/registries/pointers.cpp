// The multicast registry: exact pointers and ranges.
#include <devreg.hpp>

#include "cases.h"

namespace {

constexpr size_t kPointers = 1000;

struct DevregPointers {
  void* get(void* pointer) { return findMcastDevMemBuffer(pointer); }
  void set(void* pointer, void* owner) { registerMcastDevMemBuffer(pointer, owner); }
};

// Registers four pointers and unregisters their owner. The libraries have no way back from an owner, so they
// are told the pointers, which is the least that they could do.
template <class Table>
void* churn(Table& table, size_t round) {
  void* const owner = page(1);
  for (uintptr_t n = 0; n < 4; ++n) table.set(page(round % 1024 * 4 + n), owner);
  if constexpr (std::is_same_v<Table, DevregPointers>) {
    unregisterMcastDevMemBuffer(owner);
  } else if constexpr (std::is_same_v<Table, peers::PointerBaseline>) {
    table.erase_all_with(owner);
  } else {
    for (uintptr_t n = 0; n < 4; ++n) table.take(page(round % 1024 * 4 + n));
  }
  return owner;
}

class Writer {
 public:
  template <class Table>
  explicit Writer(Table& table)
      : thread_([this, &table] {
          for (size_t round = 0; !done_; ++round) churn(table, round);
        }) {}
  ~Writer() {
    done_ = true;
    thread_.join();
  }

 private:
  std::atomic<bool> done_{false};
  std::thread thread_;
};

// Calls `use(name, table)` with each contender's table, which holds `pointers`.
template <class Use>
void for_each_table(const std::vector<void*>& pointers, bool must_be_safe, Use use) {
  const auto filled = [&](const char* name, auto& table) {
    for (void* pointer : pointers) table.set(pointer, pointer);
    require(table.get(pointers.back()) == pointers.back());
    use(name, table);
  };
  filled("devreg", keep<DevregPointers>());
  filled("abseil", keep<peers::Abseil<void*, void*>>());
  filled("oneTBB", keep<peers::Tbb<void*, void*>>());
  filled("libcuckoo", keep<peers::Cuckoo<void*, void*>>());
  if (!must_be_safe) filled("baseline", keep<peers::PointerBaseline>());
}

void find(int threads, bool beside_writer) {
  const std::vector<void*> known = addresses(kPointers);
  const Scattered wanted(known);
  for_each_table(known, beside_writer, [&](const char* name, auto& table) {
    contend(
        name, threads, [&table, wanted](size_t n, int) { return table.get(wanted[n]); },
        [&table, beside_writer] { return beside_writer ? std::make_shared<Writer>(table) : nullptr; });
  });
}

void find_interior(int threads) {
  constexpr size_t kSize = 1 << 20;
  const std::vector<void*> starts = addresses(kPointers);
  std::vector<void*> inside;
  for (void* start : starts) inside.push_back(static_cast<char*>(start) + 4096);
  const Scattered wanted(inside);
  const auto measure = [&](const char* name, auto find_range) {
    size_t offset = 0;
    require(find_range(inside.back(), &offset) == starts.back() && offset == 4096);
    contend(name, threads, [=](size_t n, int) {
      size_t found;
      return find_range(wanted[n], &found);
    });
  };
  const auto peer = [&](const char* name, auto& ranges) {
    for (void* start : starts) ranges.add(start, kSize, start);
    measure(name, [&ranges](void* pointer, size_t* offset) { return ranges.find(pointer, offset); });
  };
  for (void* start : starts) devreg::mcast::register_range(start, kSize, start);
  measure("devreg", [](void* pointer, size_t* offset) { return devreg_mcast_find_range(pointer, offset); });
  peer("baseline", keep<peers::RangeBaseline>());
  peer("abseil", keep<peers::RangeAbseil>());
}

void register_and_unregister() {
  for_each_table(addresses(kPointers), false, [](const char* name, auto& table) {
    contend(name, 1, [&table](size_t round, int) { return churn(table, round); });
  });
}

}  // namespace

void add_pointer_cases(Cases& cases) {
  for (const int threads : {1, 2})
    cases.push_back({"find a pointer" + on_threads(threads), [=] { find(threads, false); }});
  cases.push_back({"find a pointer, beside a writer", [] { find(1, true); }});
  for (const int threads : {1, 2})
    cases.push_back({"find an interior pointer" + on_threads(threads), [=] { find_interior(threads); }});
  cases.push_back({"register 4 pointers and unregister", register_and_unregister});
}
