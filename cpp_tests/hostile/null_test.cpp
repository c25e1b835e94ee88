#include <dlfcn.h>

#include "null_sweep.h"

namespace hostile {
namespace {

int32_t compile(void*, DevregCubin** cubin) { return CubinObj_create("image", 5, nullptr, cubin); }

DevregWrapperType wrapper_type() {
  return {[](DevregVarManager* manager, void** wrapper) { return *wrapper = manager, 0; },
          [](void*, void*) {},
          [](void* wrapper) { Om2VarManager_Destroy(static_cast<DevregVarManager*>(wrapper)); }};
}

TEST_F(NullArguments, EveryPointerOfEveryExportIsRefusedOrAllowedAsTheHeaderSays) {
  void* found = nullptr;
  DevregBytes bytes{};

  TAKES_NOTHING(devreg_version);
  TAKES_NOTHING(devreg_last_error);
  TAKES_NOTHING(devreg_last_error_code);
  SWEEP(devreg_status_text, DEVREG_OK);
  SWEEP(devreg_bytes_free, Optional{&bytes});
  SWEEP(devreg_state_dump, &bytes);
  SWEEP(devreg_logger_set, Optional{+[](void*, const char*) {}}, any);
  devreg_logger_set(nullptr, nullptr);
  Outputs<DevregLogger, devreg_logger_destroy> loggers;
  const DevregLoggerOptions logger_options{sizeof logger_options, nullptr, nullptr,
                                           [](void*, const char*) {}};
  SWEEP(devreg_logger_create, &logger_options, &loggers);
  SWEEP(devreg_logger_destroy, Optional<DevregLogger*>{});

  SWEEP(registerMcastDevMemBuffer, any, any);
  SWEEP(findMcastDevMemBuffer, any);
  SWEEP(devreg_mcast_register_range, any, size_t{8}, any.value);
  SWEEP(devreg_mcast_find_range, any, Optional{&size});
  covered_.insert("devreg_mcast_unregister_range");
  EXPECT_TRUE(failed(devreg_mcast_unregister_range(nullptr, nullptr), DEVREG_NOT_FOUND));
  SWEEP(devreg_mcast_list, visit<DevregMcastEntry>, any);
  SWEEP(unregisterMcastDevMemBuffer, any);

  sweep_multicast();
  sweep_cubin();
  sweep_source();
  sweep_route();

  Outputs<DevregCubin, CubinObj_destroy> cubins;
  const devreg::Cubin owned = loadable();
  const DevregCubin* const cubin = owned.handle();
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
  SWEEP(CubinObjRegistry_getCubin, registry, key, size_t{3});
  SWEEP(CubinObjRegistry_acquireCubin, registry, key, size_t{3}, &cubins);
  SWEEP(CubinObjRegistry_removeCubin, registry, key, size_t{3});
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
  TAKES_NOTHING(devreg_allocator_cuda_packed);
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
  SWEEP(Om2VarManager_GetOrCreateTypedVarAddr, *manager, key, size_t{3}, 0u, size_t{8}, 2u, &found);
  SWEEP(Om2VarManager_IsVarLoaded, *manager, key, size_t{3}, 0u);
  SWEEP(Om2VarManager_AdoptVar, *manager, key, size_t{3}, 1u, size_t{8}, any.value);
  SWEEP(Om2VarManager_ReleaseVar, *manager, key, size_t{3}, 0u);
  SWEEP(Om2VarManager_List, *manager, visit<DevregVarEntry>, any);
  SWEEP(Om2VarManager_GetStats, *manager, 0u, &memory_stats);
  SWEEP(Om2VarManager_Suspend, *manager, uint64_t{0});
  SWEEP(Om2VarManager_Resume, *manager);
  SWEEP(Om2VarManager_Finalize, *manager);
  SWEEP(Om2VarManager_Abandon, *manager);
  SWEEP(Om2VarManager_Destroy, Optional{*manager});

  Outputs<DevregLease, devreg_lease_destroy> leases;
  const DevregWrapperType wrappers = wrapper_type();
  SWEEP(Om2VarManagerPool_GetManager, uint64_t{1}, Optional{*allocator}, &managers);
  SWEEP(Om2VarManagerPool_FindManager, uint64_t{1}, &managers);
  SWEEP(Om2VarManagerPool_GetWrapper, uint64_t{2}, *allocator, &wrappers, &found);
  SWEEP(Om2VarManagerPool_RemoveManager, uint64_t{1});
  SWEEP(Om2VarManagerPool_RemoveManagerWith, uint64_t{1}, *allocator);
  SWEEP(Om2VarManagerPool_DestroyWith, *allocator);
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
  for (std::string name; list >> name;) exports.insert(name);
  unregisterMcastDevMemBuffer(any);
  ASSERT_FALSE(exports.empty());
  for (const std::string& name : exports) EXPECT_TRUE(covered_.count(name)) << "add a SWEEP for " << name;
}

TEST_F(NullArguments, ARequiredPointerInsideAStructIsRefusedToo) {
  Memory memory;
  DevregAllocator* no_allocator;
  expect_required(
      memory.options(), [&](auto* options) { return devreg_allocator_create(options, &no_allocator); },
      &DevregAllocatorOptions::allocate, &DevregAllocatorOptions::deallocate);

  DevregLogger* no_logger;
  expect_required(
      devreg::detail::sized<DevregLoggerOptions>(),
      [&](auto* options) { return devreg_logger_create(options, &no_logger); }, &DevregLoggerOptions::log);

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
