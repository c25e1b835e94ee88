#include <dlfcn.h>

#include <deque>
#include <set>

#include "hostile.h"

namespace hostile {
namespace {

// An argument that devreg.h allows to be null. Any other pointer is required.
template <class T>
struct Optional {
  T value;
  operator T() const { return value; }
};
template <class T>
Optional(T) -> Optional<T>;

template <class T>
constexpr bool is_optional = false;
template <class T>
constexpr bool is_optional<Optional<T>> = true;

// Gives each call an output of its own that holds rubbish. One that is left so crashes `destroy`.
template <class T, auto destroy>
class Outputs {
 public:
  struct Fresh {
    Outputs* all;
    operator T**() const { return &all->slots_.emplace_back(address<T>(1)); }
  };
  Fresh operator&() { return {this}; }
  ~Outputs() {
    for (T* handle : slots_) destroy(handle);
  }

 private:
  std::deque<T*> slots_;
};

class NullArguments : public cuda_double::Test {
 protected:
  // Calls `function` once for each pointer parameter, with that one null and the others as given.
  template <class Result, class... Parameters, class... Arguments>
  void sweep(const std::string& name, Result (*function)(Parameters...), Arguments... arguments) {
    covered_.insert(name);
    SCOPED_TRACE(name);
    sweep_each(function, std::index_sequence_for<Parameters...>(), arguments...);
  }

  std::set<std::string> covered_;

 private:
  template <class Result, class... Parameters, size_t... Index, class... Arguments>
  static void sweep_each(Result (*function)(Parameters...), std::index_sequence<Index...>,
                         Arguments... arguments) {
    const std::vector<bool> pointer{std::is_pointer_v<Parameters>...}, optional{is_optional<Arguments>...};
    for (size_t nulled = 0; nulled < pointer.size(); ++nulled) {
      if (!pointer[nulled]) continue;
      SCOPED_TRACE("argument " + std::to_string(nulled + 1));
      const auto call = [&] { return function((Index == nulled ? Parameters{} : Parameters(arguments))...); };
      ASSERT_TRUE(failed(devreg_mcast_register_range(address(1), 0, address(1)), DEVREG_INVALID_ARGUMENT));
      const std::string earlier = devreg_last_error();
      if constexpr (std::is_void_v<Result>) {
        call();
      } else if (const Result result = call(); !optional[nulled]) {
        EXPECT_EQ(result, refusal(function));
      }
      if (optional[nulled]) {
        EXPECT_EQ(devreg_last_error(), earlier);
      } else {
        EXPECT_TRUE(support::mentions(devreg_last_error(), {"is null"}));
      }
    }
  }

  template <class Result, class... Parameters>
  static Result refusal(Result (*function)(Parameters...)) {
    if constexpr (std::is_same_v<Result, DevregStatus>) {
      // This lookup only happens to have the type of a status.
      const bool is_lookup =
          reinterpret_cast<void*>(function) == reinterpret_cast<void*>(CubinObj_getKernelType);
      return is_lookup ? 0 : DEVREG_INVALID_ARGUMENT;
    }
    return {};
  }
};

#define SWEEP(function, ...) sweep(#function, function, __VA_ARGS__)
#define TAKES_NOTHING(function) sweep(#function, function)

template <class Entry>
int32_t visit(void*, const Entry*) {
  return 0;
}

int32_t compile(void*, DevregCubin** cubin) { return CubinObj_create("image", 5, nullptr, cubin); }

DevregSource some_source() {
  static const DevregHeader header{"name", "text"};
  static const char* const option = "-DNAME";
  return {sizeof(DevregSource), "text", "sm_90", nullptr, &header, 1, &option, 1};
}

DevregWrapperType wrapper_type() {
  return {[](DevregVarManager* manager, void** wrapper) { return *wrapper = manager, 0; },
          [](void*, void*) {},
          [](void* wrapper) { Om2VarManager_Destroy(static_cast<DevregVarManager*>(wrapper)); }};
}

TEST_F(NullArguments, EveryPointerOfEveryExportIsRefusedOrAllowedAsTheHeaderSays) {
  const Optional<void*> any{address(7)};
  const char* const key = "key";
  size_t size = 0;
  void* found = nullptr;
  DevregBytes bytes{};

  TAKES_NOTHING(devreg_version);
  TAKES_NOTHING(devreg_last_error);
  TAKES_NOTHING(devreg_last_error_code);
  SWEEP(devreg_bytes_free, Optional{&bytes});
  SWEEP(devreg_state_dump, &bytes);
  SWEEP(devreg_logger_set, Optional{+[](void*, const char*) {}}, any);
  devreg_logger_set(nullptr, nullptr);

  SWEEP(registerMcastDevMemBuffer, any, any);
  SWEEP(findMcastDevMemBuffer, any);
  SWEEP(devreg_mcast_register_range, any, size_t{8}, any.value);
  SWEEP(devreg_mcast_find_range, any, Optional{&size});
  SWEEP(devreg_mcast_list, visit<DevregMcastEntry>, any);
  SWEEP(unregisterMcastDevMemBuffer, any);

  {
    Outputs<DevregMulticast, devreg_multicast_destroy> buffers;
    const DevregMulticastOptions options = one_rank();
    auto info = devreg::detail::sized<DevregMulticastInfo>();
    DevregMulticast** const buffer = &buffers;
    ASSERT_EQ(devreg_multicast_create(&options, gather_alone, nullptr, buffer), DEVREG_OK);
    SWEEP(devreg_multicast_create, &options, gather_alone, any, &buffers);
    SWEEP(devreg_multicast_suspend, *buffer, gather_alone, any);
    SWEEP(devreg_multicast_resume, *buffer, gather_alone, any);
    SWEEP(devreg_multicast_is_suspended, *buffer);
    SWEEP(devreg_multicast_get_info, *buffer, &info);
    SWEEP(devreg_multicast_destroy, Optional{*buffer});
  }

  Outputs<DevregCubin, CubinObj_destroy> cubins;
  const auto cubin_options = devreg::detail::sized<DevregCubinOptions>();
  DevregCubin* const cubin = *static_cast<DevregCubin**>(&cubins) = loadable().release();
  std::string object(CubinObj_getSerializationSize(cubin), '\0');
  SWEEP(CubinObj_create, key, size_t{3}, Optional{&cubin_options}, &cubins);
  SWEEP(CubinObj_deserialize, object.data(), object.size(), Optional{&cubin_options}, &cubins);
  SWEEP(CubinObj_clone, cubin, &cubins);
  SWEEP(CubinObj_initialize, cubin);
  SWEEP(CubinObj_isInitialized, cubin);
  SWEEP(CubinObj_getKernelType, cubin);
  SWEEP(CubinObj_getSharedMemorySize, cubin);
  SWEEP(CubinObj_getImage, cubin, &size);
  SWEEP(CubinObj_getSerializationSize, cubin);
  SWEEP(CubinObj_serialize, cubin, object.data(), object.size());
  SWEEP(CubinObj_destroy, Optional{cubin});
  // The stream and the parameters are the driver's to judge, and this kernel needs parameters.
  covered_.insert("CubinObj_launch");
  EXPECT_TRUE(failed(CubinObj_launch(nullptr, {1, 1, 1}, {1, 1, 1}, nullptr, nullptr, 0),
                     DEVREG_INVALID_ARGUMENT, {"cubin is null"}));
  ASSERT_EQ(CubinObj_initialize(cubin), DEVREG_OK);
  EXPECT_EQ(CubinObj_launch(cubin, {1, 1, 1}, {1, 1, 1}, nullptr, nullptr, 0), DEVREG_DRIVER_ERROR);
  cuda_double::take_violations();

  Outputs<DevregCubinRegistry, CubinObjRegistry_destroy> registries;
  const auto registry_options = devreg::detail::sized<DevregCubinRegistryOptions>();
  auto registry_stats = devreg::detail::sized<DevregCubinRegistryStats>();
  DevregCubinRegistry** const made = &registries;
  ASSERT_EQ(CubinObjRegistry_create(nullptr, made), DEVREG_OK);
  DevregCubinRegistry* const registry = *made;
  std::string blob(4, '\0');
  SWEEP(CubinObjRegistry_create, Optional{&registry_options}, &registries);
  SWEEP(CubinObjRegistry_deserialize, blob.data(), blob.size(), Optional{&registry_options}, &registries);
  SWEEP(CubinObjRegistry_clone, registry, &registries);
  SWEEP(CubinObjRegistry_getSerializationSize, registry);
  SWEEP(CubinObjRegistry_serialize, registry, blob.data(), blob.size());
  SWEEP(CubinObjRegistry_serializeToBytes, registry, &bytes);
  SWEEP(CubinObjRegistry_insertCubinIfNotExists, registry, key, size_t{3}, compile, any, false);
  SWEEP(CubinObjRegistry_insertCubin, registry, key, size_t{3}, cubin);
  const DevregSource source = some_source();  // never compiled, since the key has a cubin by now
  SWEEP(CubinObjRegistry_insertCubinFromSource, registry, key, size_t{3}, &source, false, Optional{&bytes});
  SWEEP(CubinObjRegistry_getCubin, registry, key, size_t{3});
  SWEEP(CubinObjRegistry_acquireCubin, registry, key, size_t{3}, &cubins);
  SWEEP(CubinObjRegistry_merge, registry, registry, false);
  SWEEP(CubinObjRegistry_list, registry, visit<DevregCubinEntry>, any);
  SWEEP(CubinObjRegistry_getStats, registry, &registry_stats);
  SWEEP(CubinObjRegistry_clear, registry);
  SWEEP(CubinObjRegistry_destroy, Optional{registry});

  Memory memory;
  const DevregAllocatorOptions allocator_options = memory.options();
  auto memory_stats = devreg::detail::sized<DevregMemoryStats>();
  Outputs<DevregAllocator, devreg_allocator_destroy> allocators;
  DevregAllocator** const allocator = &allocators;
  ASSERT_EQ(devreg_allocator_create(&allocator_options, allocator), DEVREG_OK);
  TAKES_NOTHING(devreg_allocator_host);
  TAKES_NOTHING(devreg_allocator_cuda);
  SWEEP(devreg_allocator_create, &allocator_options, &allocators);
  SWEEP(devreg_allocator_get_stats, *allocator, 0u, &memory_stats);
  SWEEP(devreg_allocator_destroy, Optional{*allocator});

  Outputs<DevregVarManager, Om2VarManager_Destroy> managers;
  DevregVarManager** const manager = &managers;
  ASSERT_EQ(Om2VarManager_Create(nullptr, manager), DEVREG_OK);
  const auto load = +[](void*, void*, size_t) { return 0; };
  SWEEP(Om2VarManager_Create, Optional{*allocator}, &managers);
  SWEEP(Om2VarManager_GetOrCreateVarAddr, *manager, key, size_t{3}, 0u, size_t{8}, &found);
  SWEEP(Om2VarManager_GetOrLoadVarAddr, *manager, key, size_t{3}, 0u, size_t{8}, load, any, &found);
  SWEEP(Om2VarManager_TryGetVarAddr, *manager, key, size_t{3}, 0u, &found);
  SWEEP(Om2VarManager_AdoptVar, *manager, key, size_t{3}, 1u, size_t{8}, any.value);
  SWEEP(Om2VarManager_ReleaseVar, *manager, key, size_t{3}, 0u);
  SWEEP(Om2VarManager_List, *manager, visit<DevregVarEntry>, any);
  SWEEP(Om2VarManager_GetStats, *manager, 0u, &memory_stats);
  SWEEP(Om2VarManager_Finalize, *manager);
  SWEEP(Om2VarManager_Abandon, *manager);
  SWEEP(Om2VarManager_Destroy, Optional{*manager});

  Outputs<DevregLease, devreg_lease_destroy> leases;
  const DevregWrapperType wrappers = wrapper_type();
  SWEEP(Om2VarManagerPool_GetManager, uint64_t{1}, Optional{*allocator}, &managers);
  SWEEP(Om2VarManagerPool_GetWrapper, uint64_t{2}, *allocator, &wrappers, &found);
  SWEEP(Om2VarManagerPool_RemoveManager, uint64_t{1});
  SWEEP(devreg_lease_create, uint64_t{1}, Optional{*allocator}, &leases);
  SWEEP(devreg_lease_destroy, Optional<DevregLease*>{});
  TAKES_NOTHING(Om2VarManagerPool_Destroy);
  TAKES_NOTHING(Om2VarManagerPool_Abandon);

  Outputs<DevregMapManager, memory_map_manager_destroy> map_managers;
  DevregMapManager** const mappings = &map_managers;
  ASSERT_EQ(memory_map_manager_create(mappings), DEVREG_OK);
  const DevregUnmapClosure closure{[](void*, void*, void*, void*) { return 0; }, nullptr, {}};
  auto map_stats = devreg::detail::sized<DevregMapStats>();
  SWEEP(memory_map_manager_create, &map_managers);
  SWEEP(memory_map_manager_map, *mappings, any, any, any, &closure);
  // An unmap must match its mapping, so here the four that may be null are null together.
  covered_.insert("memory_map_manager_unmap");
  EXPECT_TRUE(
      failed(memory_map_manager_unmap(nullptr, any, any, any, any), DEVREG_INVALID_ARGUMENT, {"is null"}));
  EXPECT_EQ(memory_map_manager_map(*mappings, nullptr, nullptr, nullptr, &closure), DEVREG_OK);
  EXPECT_EQ(memory_map_manager_unmap(*mappings, nullptr, nullptr, nullptr, nullptr), DEVREG_OK);
  SWEEP(memory_map_manager_list, *mappings, visit<DevregMapEntry>, any);
  SWEEP(memory_map_manager_get_stats, *mappings, &map_stats);
  SWEEP(memory_map_manager_destroy, Optional{*mappings});

  std::set<std::string> exports;
  std::ifstream list(EXPORTS);
  for (std::string name; list >> name;) {
    const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
    if (has("_ZN") && !MANGLED_ALIASES) continue;
    exports.insert(name);
    if (!has("_ZN")) continue;
    void* const alias = dlsym(RTLD_DEFAULT, name.c_str());
    ASSERT_NE(alias, nullptr) << name;
    if (has("21findMcast")) sweep(name, reinterpret_cast<void* (*)(void*)>(alias), any);
    if (has("25registerMcast")) sweep(name, reinterpret_cast<void (*)(void*, void*)>(alias), any, any);
    if (has("27unregisterMcast")) sweep(name, reinterpret_cast<void (*)(void*)>(alias), any);
  }
  unregisterMcastDevMemBuffer(any);
  ASSERT_FALSE(exports.empty());
  for (const std::string& name : exports) EXPECT_TRUE(covered_.count(name)) << "add a SWEEP for " << name;
}

// Each of `fields` in turn is null in a copy of `whole`.
template <class Struct, class Call, class... Fields>
void expect_required(const Struct& whole, Call call, Fields... fields) {
  const auto without = [&](auto field) {
    Struct copy = whole;
    copy.*field = nullptr;
    EXPECT_TRUE(failed(call(&copy), DEVREG_INVALID_ARGUMENT, {"is null"}));
  };
  (without(fields), ...);
}

TEST_F(NullArguments, ARequiredPointerInsideAStructIsRefusedToo) {
  Memory memory;
  DevregAllocator* no_allocator;
  expect_required(
      memory.options(), [&](auto* options) { return devreg_allocator_create(options, &no_allocator); },
      &DevregAllocatorOptions::allocate, &DevregAllocatorOptions::deallocate);

  const devreg::Allocator allocator(memory.options());
  expect_required(
      wrapper_type(),
      [&](auto* type) { return Om2VarManagerPool_GetWrapper(1, allocator.handle(), type, &memory); },
      &DevregWrapperType::create, &DevregWrapperType::share, &DevregWrapperType::destroy);

  auto key_type = devreg::detail::sized<DevregKeyType>();
  key_type.hash = [](void*, const void*, size_t size) { return size; };
  key_type.equal = [](void*, const void*, size_t a, const void*, size_t b) { return a == b; };
  const auto create = [](const DevregKeyType* type) {
    auto options = devreg::detail::sized<DevregCubinRegistryOptions>();
    options.key_type = type;
    DevregCubinRegistry* none;
    return CubinObjRegistry_create(&options, &none);
  };
  expect_required(key_type, create, &DevregKeyType::hash, &DevregKeyType::equal);

  const devreg::CubinRegistry registry;
  const auto insert = [&](const DevregSource* source) {
    return CubinObjRegistry_insertCubinFromSource(registry.handle(), "key", 3, source, false, nullptr);
  };
  DevregSource source = some_source();
  expect_required(source, insert, &DevregSource::text, &DevregSource::arch, &DevregSource::headers,
                  &DevregSource::options);
  expect_required(
      *source.headers, [&](auto* header) { return source.headers = header, insert(&source); },
      &DevregHeader::name, &DevregHeader::text);
  const char* const no_option = nullptr;
  source = some_source();
  source.options = &no_option;
  EXPECT_TRUE(failed(insert(&source), DEVREG_INVALID_ARGUMENT, {"is null"}));

  const devreg::MapManager mappings;
  expect_required(
      DevregUnmapClosure{},
      [&](auto* closure) {
        return memory_map_manager_map(mappings.handle(), nullptr, nullptr, nullptr, closure);
      },
      &DevregUnmapClosure::unmap);
}

}  // namespace
}  // namespace hostile
