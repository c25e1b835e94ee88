// Cubin and variable lookups, and mappings. devreg is called through the headers that its hosts swap in.
#include <devreg.hpp>

#include "cases.h"
#include "common/memory_map_manager.hpp"
#include "tensorrt_llm/kernels/decoderMaskedMultiheadAttention/decoderXQAImplJIT/cubinObjRegistry.h"

namespace {

namespace jit = tensorrt_llm::kernels::jit;

template <class Key, class Value, class Baseline, class Use>
void for_each_peer(Use use) {
  use("baseline", keep<Baseline>());
  use("abseil", keep<peers::Abseil<Key, Value>>());
  use("oneTBB", keep<peers::Tbb<Key, Value>>());
  use("libcuckoo", keep<peers::Cuckoo<Key, Value>>());
}

// Each contender looks up `prepare(key)`. A peer's hit is always its plain, read-locked lookup.
template <class Baseline, class Key, class Prepare, class Find>
void look_up(const std::vector<Key>& keys, int threads, Prepare prepare, Find find_in_devreg) {
  std::vector<const Key*> all;
  for (const Key& key : keys) all.push_back(&key);
  const Scattered wanted(all);
  require(find_in_devreg(prepare(keys.back())));
  contend("devreg", threads, [=](size_t n, int) { return find_in_devreg(prepare(*wanted[n])); });
  for_each_peer<Key, void*, Baseline>([&](const char* name, auto& table) {
    for (const Key& key : keys) table.set(key, page(1));
    require(table.get(prepare(keys.back())) == page(1));
    contend(name, threads,
            [&table, wanted, prepare](size_t n, int) { return table.get(prepare(*wanted[n])); });
  });
}

const auto as_stored = [](const auto& key) -> const auto& { return key; };

// Out of line and field by field, as TensorRT-LLM builds its key before each lookup.
[[gnu::noipa]] peers::CubinKey rebuilt_key(const peers::CubinKey& model) {
  const volatile peers::CubinKey& fields = model;
  peers::CubinKey key;
  for (size_t n = 0; n < std::size(key.words); ++n) key.words[n] = fields.words[n];
  for (size_t n = 0; n < std::size(key.flags); ++n) key.flags[n] = fields.flags[n];
  key.position = model.position;
  return key;
}

template <class Prepare, class Find>
Case cubin_case(const std::string& name, int threads, Prepare prepare, Find find) {
  return {name + on_threads(threads), [=] {
            auto& registry = keep<jit::CubinObjRegistry>();
            auto& keys = keep<std::vector<peers::CubinKey>>();
            for (unsigned id = 0; id < 8; ++id)
              registry.insertCubin(keys.emplace_back(cubin_key(id)), jit::CubinObj("image"));
            look_up<peers::CubinBaseline>(
                keys, threads, prepare,
                [&registry, find](const peers::CubinKey& key) { return find(registry, key); });
          }};
}

constexpr size_t kVariableSize = 64;

struct Lengths {
  size_t shortest;
  size_t longest;

  std::string text() const {
    return std::to_string(shortest) + (shortest == longest ? "" : " to " + std::to_string(longest)) +
           " bytes";
  }
};

// The peers are spared the device, which is part of devreg's key, and the check of the size.
template <class Find>
Case variable_case(const std::string& name, Lengths lengths, int threads, Find find) {
  return {name + ", " + lengths.text() + on_threads(threads), [=] {
            auto& manager = keep<devreg::VarManager>();
            const auto& names =
                keep<std::vector<std::string>>(variable_names(1000, lengths.shortest, lengths.longest));
            for (const std::string& each : names)
              manager.get_or_load(each, 0, kVariableSize, [](void*, size_t) {});
            look_up<peers::VariableBaseline>(
                names, threads, as_stored,
                [&manager, find](const std::string& each) { return find(manager, each); });
          }};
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
  for_each_peer<void*, peers::Closure, peers::MappingBaseline>([&](const char* name, auto& table) {
    contend(name, threads, [&table, storage](size_t n, int thread) {
      void* const mapped = storage(n, thread);
      table.set(mapped, [mapped, n](void*, void* at) { return at == mapped && n + 1 ? 0 : 5; });
      return table.take(mapped)(nullptr, mapped);
    });
  });
}

}  // namespace

void add_keyed_cases(Cases& cases) {
  const auto get_cubin = [](auto& registry, const auto& key) { return registry.getCubin(key); };
  const auto insert_cubin = [](auto& registry, const auto& key) {
    static jit::CompileEngine engine([]() -> std::string { throw std::logic_error("the key was missed"); });
    return registry.insertCubinIfNotExists(key, &engine), true;
  };
  const auto try_get = [](auto& manager, const auto& name) { return manager.find(name, 0); };
  const auto get_or_create = [](auto& manager, const auto& name) {
    return manager.get_or_create(name, 0, kVariableSize);
  };
  const auto get_or_load = [](auto& manager, const auto& name) {
    return manager.get_or_load(name, 0, kVariableSize, [](void*, size_t) { require(false); });
  };
  const auto new_key = [](const auto& key) { return rebuilt_key(key); };

  for (const int threads : {1, 2}) cases.push_back(cubin_case("getCubin", threads, new_key, get_cubin));
  for (const int threads : {1, 2})
    cases.push_back(cubin_case("insertCubinIfNotExists, hit", threads, as_stored, insert_cubin));
  for (const int threads : {1, 2})
    cases.push_back(variable_case("TryGetVarAddr", {8, 256}, threads, try_get));
  // Long names are where devreg does worst.
  for (const int threads : {1, 2})
    cases.push_back(variable_case("GetOrCreateVarAddr, hit", {256, 256}, threads, get_or_create));
  for (const int threads : {1, 2})
    cases.push_back(variable_case("GetOrLoadVarAddr, hit", {256, 256}, threads, get_or_load));
  for (const int threads : {1, 2})
    cases.push_back({"map and unmap" + on_threads(threads), [=] { map_and_unmap(threads); }});
}
