// Cubin and variable lookups, and mappings. devreg is called through the headers that its hosts swap in.
#include <devreg.hpp>
#include <numeric>

#include "cases.h"
#include "common/memory_map_manager.hpp"
#include "tensorrt_llm/kernels/decoderMaskedMultiheadAttention/decoderXQAImplJIT/cubinObjRegistry.h"

namespace {

namespace jit = tensorrt_llm::kernels::jit;

template <class Key, class Value, class Baseline, class Use>
void for_each_peer(bool must_be_safe, Use use) {
  use("baseline", keep<Baseline>());
  use("abseil", keep<peers::Abseil<Key, Value>>());
  use("oneTBB", keep<peers::Tbb<Key, Value>>());
  use("libcuckoo", keep<peers::Cuckoo<Key, Value>>());
  if (!must_be_safe) use("limit", keep<peers::Limit<Key, Value>>());
}

template <class Baseline, class Key, class Find>
void look_up(const std::vector<Key>& keys, int threads, Find find_in_devreg) {
  std::vector<const Key*> all;
  for (const Key& key : keys) all.push_back(&key);
  const Scattered wanted(all);
  require(find_in_devreg(keys.back()) != nullptr);
  contend("devreg", threads, [=](size_t n, int) { return find_in_devreg(*wanted[n]); });
  for_each_peer<Key, void*, Baseline>(false, [&](const char* name, auto& table) {
    for (const Key& key : keys) table.set(key, page(1));
    require(table.get(keys.back()) == page(1));
    contend(name, threads, [&table, wanted](size_t n, int) { return table.get(*wanted[n]); });
  });
}

void get_cubin(int threads) {
  auto& registry = keep<jit::CubinObjRegistry>();
  auto& keys = keep<std::vector<peers::CubinKey>>();
  for (unsigned id = 0; id < 8; ++id)
    registry.insertCubin(keys.emplace_back(cubin_key(id)), jit::CubinObj("image"));
  look_up<peers::CubinBaseline>(keys, threads,
                                [&registry](const peers::CubinKey& key) { return registry.getCubin(key); });
}

// The peers are spared the device, which is part of devreg's key.
void get_variable(size_t count, int threads) {
  auto& manager = keep<devreg::VarManager>();
  const auto& names = keep<std::vector<std::string>>(weight_names(count));
  for (const std::string& name : names) manager.get_or_create(name, 0, 64);
  look_up<peers::VariableBaseline>(names, threads,
                                   [&manager](const std::string& name) { return manager.find(name, 0); });
}

// Each thread has storages of its own.
void map_and_unmap(int threads) {
  using namespace dnnl::impl;
  const auto storage = [](size_t n, int thread) { return page(64 * thread + n % 64); };
  auto& manager = keep<memory_map_manager_t<void>>();
  contend("devreg", threads, [&manager, storage](size_t n, int thread) {
    void* const mapped = storage(n, thread);
    const auto* const memory = static_cast<memory_storage_t*>(mapped);
    manager.map(memory, nullptr, mapped, [mapped, n](stream_t*, void* at) {
      return at == mapped && n + 1 ? status::success : status::runtime_error;
    });
    return manager.unmap(memory, nullptr, mapped);
  });
  for_each_peer<void*, peers::Closure, peers::MappingBaseline>(
      threads > 1, [&](const char* name, auto& table) {
        contend(name, threads, [&table, storage](size_t n, int thread) {
          void* const mapped = storage(n, thread);
          table.set(mapped, [mapped, n](void*, void* at) { return at == mapped && n + 1 ? 0 : 5; });
          return table.take(mapped)(nullptr, mapped);
        });
      });
}

}  // namespace

void add_keyed_cases(Cases& cases) {
  for (const int threads : thread_counts())
    cases.push_back({"getCubin, 8" + on_threads(threads), [=] { get_cubin(threads); }});
  for (const size_t count : {100, 1000}) {
    for (const int threads : thread_counts()) {
      cases.push_back({"variable lookup, " + std::to_string(count) + on_threads(threads),
                       [=] { get_variable(count, threads); }});
    }
  }
  for (const int threads : thread_counts())
    cases.push_back({"map and unmap" + on_threads(threads), [=] { map_and_unmap(threads); }});
}
