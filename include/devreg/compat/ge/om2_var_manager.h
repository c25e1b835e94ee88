// devreg's replacement for GE's runtime/om2/om2_var_manager.h. Remove om2_var_manager.cc from the build.
// SPDX-License-Identifier: Apache-2.0
#ifndef __linux__
#error "devreg runs only on Linux: for this platform, restore om2_var_manager.h with 'devreg-swap undo'"
#elif !defined(AIR_RUNTIME_OM2_VAR_MANAGER_H_)
#define AIR_RUNTIME_OM2_VAR_MANAGER_H_

#include <memory>
#include <string>

#include <devreg/compat/per_library.hpp>
#include <devreg/var.hpp>

// Callers may rely on the original including these.
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>

#include "acl/acl_rt.h"
#include "common/ge_common/debug/ge_log.h"
#include "common/ge_common/ge_types.h"
#include "om2_malloc_helper.h"
#if __has_include("rt_external_mem.h")
#include "rt_external_mem.h"
#else
#include "runtime/mem.h"
#endif

namespace gert {
// Keeps these symbols apart from the original's, should a process still contain it. A return type is not part
// of a symbol, so the tag does the same for a host's function that only returns one of these classes.
inline namespace devreg_compat __attribute__((abi_tag("devreg"))) {

  struct DEVREG_PER_LIBRARY Om2Log {
    static const char* name() { return "GE"; }
    static void warn(const char* message) { GELOGW("[OM2][Var] %s", message); }
  };

  // This shared object's allocator. It works in any static destructor, and is destroyed only when the shared
  // object is unloaded, so that libdevreg keeps no pointer into code that is gone.
  class DEVREG_PER_LIBRARY Om2Allocator {
   public:
    static const DevregAllocator* Get() {
      return ::devreg::compat::PerLibrary<Om2Allocator>::get().allocator_.handle();
    }

    Om2Allocator() : allocator_(Options()) { ::devreg::compat::HostLogger<Om2Log>::start(); }

   private:
    static DevregAllocatorOptions Options() {
      auto options = ::devreg::detail::sized<DevregAllocatorOptions>();
      options.name = "ge.om2";
      options.allocate = [](void*, uint32_t, size_t size, void** addr) noexcept {
        return Allocate(size, RT_MEMORY_HBM, addr);
      };
      options.allocate_typed = [](void*, uint32_t, size_t size, uint32_t memory_type, void** addr) noexcept {
        return Allocate(size, memory_type, addr);
      };
      options.deallocate = [](void*, uint32_t, void* addr, size_t) noexcept {
        return ::devreg::detail::Detour().run([&] { return static_cast<int32_t>(aclrtFree(addr)); });
      };
      return options;
    }

    static int32_t Allocate(size_t size, uint32_t memory_type, void** addr) noexcept {
      return ::devreg::detail::Detour().run(
          [&] { return static_cast<int32_t>(Om2Malloc(addr, size, memory_type, 0)); });
    }

    ::devreg::Allocator allocator_;
  };

  // GE's callers reduce every failure to one status, so the log line has to name the cause.
  template <typename Call>
  inline ge::Status Om2LogFailure(Call call) {
    try {
      call();
      return ge::SUCCESS;
    } catch (const ::devreg::Error& error) {
      GELOGE(ge::FAILED, "[OM2][Var] %s", error.what());
      return ge::FAILED;
    }
  }

  class Om2VarManager {
   public:
    Om2VarManager() : manager_(Om2Allocator::Get()) {}
    explicit Om2VarManager(::devreg::VarManager manager) noexcept : manager_(std::move(manager)) {}
    Om2VarManager(const Om2VarManager&) = delete;
    Om2VarManager& operator=(const Om2VarManager&) = delete;

    ge::Status GetOrCreateVarAddr(const std::string& key, const uint32_t device_id, const size_t size,
                                  void*& addr) {
      addr = nullptr;
      return Om2LogFailure([&] { addr = manager_.get_or_create(key, device_id, size); });
    }

    bool TryGetVarAddr(const std::string& key, const uint32_t device_id, void*& addr) const {
      return Om2VarManager_TryGetVarAddr(manager_.handle(), key.data(), key.size(), device_id, &addr);
    }

    void Finalize() noexcept { (void)Om2VarManager_Finalize(manager_.handle()); }

    // Not in the original: `memory_type`, such as RT_MEMORY_DDR, goes to Om2Malloc.
    ge::Status GetOrCreateVarAddr(const std::string& key, const uint32_t device_id, const size_t size,
                                  const uint32_t memory_type, void*& addr) {
      if (memory_type == RT_MEMORY_HBM)
        return GetOrCreateVarAddr(key, device_id, size, addr);  // the default type
      addr = nullptr;
      return Om2LogFailure([&] { addr = manager_.get_or_create(key, device_id, size, memory_type); });
    }

    // Not in the original: makes the caller's memory a variable, which Finalize does not free.
    ge::Status AdoptVar(const std::string& key, const uint32_t device_id, const size_t size,
                        void* const addr) {
      return Om2LogFailure([&] { manager_.adopt_var(key, device_id, size, addr); });
    }

    // Not in the original: whether GetOrLoadVarAddr has filled the variable.
    bool IsVarLoaded(const std::string& key, const uint32_t device_id) const {
      return manager_.is_loaded(key, device_id);
    }

    // Not in the original: succeeds only once `load(void* addr)` has returned ge::SUCCESS for this memory,
    // in this call or another. If `load` fails, its status is returned.
    template <typename Load>
    ge::Status GetOrLoadVarAddr(const std::string& key, const uint32_t device_id, const size_t size,
                                Load load, void*& addr) {
      ge::Status loaded = ge::SUCCESS;
      const auto fill = [&](void* to, size_t) {
        return loaded = static_cast<ge::Status>(::devreg::detail::status_of(load, to));
      };
      addr = nullptr;
      const ge::Status status =
          Om2LogFailure([&] { addr = manager_.get_or_load(key, device_id, size, fill); });
      return loaded != ge::SUCCESS ? loaded : status;
    }

    // Not in the original: the rest of devreg's interface.
    ::devreg::VarManager& Devreg() noexcept { return manager_; }

   private:
    ::devreg::VarManager manager_;
  };

  using Om2VarManagerPtr = std::shared_ptr<Om2VarManager>;

  // The pool itself is in libdevreg, so every shared object sees the same sessions.
  class Om2VarManagerPool {
   public:
    static Om2VarManagerPool& Instance() {
      // Empty, and with nothing to destroy: it works from any static destructor.
      static Om2VarManagerPool pool;
      return pool;
    }
    Om2VarManagerPool(const Om2VarManagerPool&) = delete;
    Om2VarManagerPool& operator=(const Om2VarManagerPool&) = delete;

    // Hidden, so that a wrapper's code and its allocator always come from the same shared object.
    DEVREG_PER_LIBRARY Om2VarManagerPtr GetManager(const uint64_t session_id) {
      static constexpr DevregWrapperType kSharedPtr = {&CreateWrapper, &ShareWrapper, &DestroyWrapper};
      Om2VarManagerPtr manager;
      (void)Om2LogFailure([&] {
        ::devreg::check(Om2VarManagerPool_GetWrapper(session_id, Om2Allocator::Get(), &kSharedPtr, &manager));
      });
      return manager;
    }

    void RemoveManager(const uint64_t session_id) {
      (void)Om2VarManagerPool_RemoveManagerWith(session_id, Om2Allocator::Get());
    }
    void Destroy() noexcept { (void)Om2VarManagerPool_DestroyWith(Om2Allocator::Get()); }

    // Not in the original: keeps the session until the last lease on it goes. Throws devreg::Error.
    ::devreg::Lease Lease(const uint64_t session_id) {
      return ::devreg::Lease(session_id, Om2Allocator::Get());
    }

    // Not in the original: Destroy without aclrtFree, for use after aclFinalize.
    void Abandon() noexcept { (void)Om2VarManagerPool_Abandon(); }

   private:
    Om2VarManagerPool() = default;

    DEVREG_PER_LIBRARY static int32_t CreateWrapper(DevregVarManager* handle, void** wrapper) noexcept {
      auto manager = ::devreg::VarManager::adopt(handle);
      return ::devreg::detail::Detour().run([&] {
        *wrapper = new Om2VarManagerPtr(std::make_shared<Om2VarManager>(std::move(manager)));
        return 0;
      });
    }

    DEVREG_PER_LIBRARY static void ShareWrapper(void* wrapper, void* out) noexcept {
      *static_cast<Om2VarManagerPtr*>(out) = *static_cast<const Om2VarManagerPtr*>(wrapper);
    }

    DEVREG_PER_LIBRARY static void DestroyWrapper(void* wrapper) noexcept {
      delete static_cast<Om2VarManagerPtr*>(wrapper);
    }
  };

}  // namespace devreg_compat
}  // namespace gert

#endif  // AIR_RUNTIME_OM2_VAR_MANAGER_H_
