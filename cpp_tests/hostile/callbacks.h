// Every place where the library runs the host's code, so that a test can misbehave in each.
#pragma once

#include <map>

#include "hostile.h"

namespace hostile {

// Makes a call during which `hook` runs. The same scene can be played again.
using Scene = std::function<void(const Hook& hook)>;

// The callbacks that the C++ headers take, which may throw. They share objects, as a host's calls do.
inline std::map<std::string, Scene> wrapped_callbacks() {
  const auto cubins = std::make_shared<devreg::CubinRegistry>();
  const auto variables = std::make_shared<devreg::VarManager>();
  const auto mappings = std::make_shared<devreg::MapManager>();
  cubins->insert("listed", devreg::Cubin("image"));
  variables->get_or_create("listed", 0, 8);
  mappings->map(address(1), nullptr, nullptr, [](void*, void*) { return 0; });
  registerMcastDevMemBuffer(address(1), address(1));

  std::map<std::string, Scene> scenes;
  scenes["compile"] = [=](const Hook& hook) {
    devreg::CubinRegistry& registry = *cubins;
    registry.insert_compiled("key", [&] { return hook(), devreg::Cubin("image"); });
    registry.clear();
    registry.insert("listed", devreg::Cubin("image"));
  };
  scenes["load"] = [=](const Hook& hook) {
    variables->get_or_load("key", 0, 8, [&](void*, size_t) { hook(); });
    variables->release_var("key", 0);
  };
  scenes["unmap"] = [=](const Hook& hook) {
    devreg::check(mappings->map(address(2), nullptr, nullptr, [&](void*, void*) { return hook(), 0; }));
    devreg::check(mappings->unmap(address(2), nullptr, nullptr));
  };
  scenes["cubin listing"] = [=](const Hook& hook) { cubins->list([&](auto&) { hook(); }); };
  scenes["variable listing"] = [=](const Hook& hook) { variables->list([&](auto&) { hook(); }); };
  scenes["mapping listing"] = [=](const Hook& hook) {
    devreg::check(mappings->list([&](auto&) { hook(); }));
  };
  scenes["multicast listing"] = [](const Hook& hook) { devreg::mcast::list([&](auto&) { hook(); }); };
  return scenes;
}

inline void while_driver_calls(const std::string& call, const Hook& hook, const Hook& body) {
  cuda_double::on_call(call, hook);
  body();
  cuda_double::on_call(call, nullptr);
}

// Those, and the callbacks that must not throw.
inline std::map<std::string, Scene> all_callbacks() {
  std::map<std::string, Scene> scenes = wrapped_callbacks();
  scenes["allocate and deallocate"] = [](const Hook& hook) {
    Memory memory{hook, hook};
    const devreg::Allocator allocator(memory.options());
    devreg::VarManager(allocator.handle()).get_or_create("freed with its manager", 0, 8);
    devreg::pool::manager(1, allocator.handle()).get_or_create("freed with its session", 0, 8);
    devreg::pool::remove(1);
    devreg::pool::manager(1, allocator.handle()).get_or_create("freed with its allocator", 0, 8);
  };
  scenes["a closure's destructor, and the logger"] = [](const Hook& hook) {
    const devreg::Logger logger([&](const char*) { hook(); });
    devreg::MapManager mappings;
    for (int twice = 0; twice < 2; ++twice) {
      const auto guard = std::shared_ptr<void>(nullptr, [&](void*) { hook(); });
      mappings.map(address(1), nullptr, nullptr, [guard](void*, void*) { return 0; });
    }
  };
  scenes["a key's hash, and equal"] = [](const Hook& hook) {
    auto type = devreg::detail::sized<DevregKeyType>();
    type.context = const_cast<Hook*>(&hook);
    type.hash = [](void* run, const void*, size_t) { return (*static_cast<Hook*>(run))(), size_t{0}; };
    type.equal = [](void* run, const void*, size_t a, const void*, size_t b) {
      return (*static_cast<Hook*>(run))(), a == b;
    };
    auto options = devreg::detail::sized<DevregCubinRegistryOptions>();
    options.key_type = &type;
    devreg::CubinRegistry registry(&options);
    for (const char* key : {"a", "bb"}) registry.insert(key, devreg::Cubin("image"));
    registry.merge(devreg::CubinRegistry::deserialize(registry.serialize(), &options).clone());
  };
  scenes["a wrapper's create and destroy"] = [](const Hook& hook) {
    static const Hook* run;
    run = &hook;
    const DevregWrapperType type{
        [](DevregVarManager* manager, void** wrapper) { return (*run)(), *wrapper = manager, 0; },
        [](void*, void*) {},
        [](void* wrapper) { (*run)(), Om2VarManager_Destroy(static_cast<DevregVarManager*>(wrapper)); }};
    Memory memory;
    const devreg::Allocator allocator(memory.options());
    devreg::check(Om2VarManagerPool_GetWrapper(1, allocator.handle(), &type, &memory));
    devreg::pool::remove(1);
    devreg::check(Om2VarManagerPool_GetWrapper(1, allocator.handle(), &type, &memory));
  };
  scenes["all-gather"] = [](const Hook& hook) {
    const DevregMulticastOptions options = one_rank();
    const auto gather = [](void* run, const void* send, void* receive, size_t size) {
      return (*static_cast<Hook*>(run))(), gather_alone(nullptr, send, receive, size);
    };
    DevregMulticast* buffer;
    devreg::check(devreg_multicast_create(&options, gather, const_cast<Hook*>(&hook), &buffer));
    devreg_multicast_destroy(buffer);
  };
  scenes["the driver"] = [image = loadable()](const Hook& hook) {
    while_driver_calls(cuda_double::kEveryCall, hook, [&] {
      devreg::CubinRegistry registry;
      registry.insert_compiled("key", [&] { return image; }, true);
      registry.clear();
      devreg::VarManager(devreg_allocator_cuda()).get_or_create("weight", 0, 8);
    });
  };
  return scenes;
}

}  // namespace hostile
