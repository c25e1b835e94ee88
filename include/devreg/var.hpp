// Variable managers, their allocators and their pool.
// SPDX-License-Identifier: Apache-2.0
#ifndef DEVREG_VAR_HPP
#define DEVREG_VAR_HPP

#include "core.hpp"

namespace devreg {

// The caller's allocation functions, which must not throw. Wherever a `const DevregAllocator*` is asked
// for, pass this one's handle, or a built-in allocator such as devreg_allocator_cuda().
class Allocator {
 public:
  explicit Allocator(const DevregAllocatorOptions& options) {
    DevregAllocator* allocator;
    check(devreg_allocator_create(&options, &allocator));
    handle_.reset(allocator);
  }

  const DevregAllocator* handle() const noexcept { return handle_.get(); }

 private:
  detail::Owned<DevregAllocator, DevregStatus, devreg_allocator_destroy> handle_;
};

inline DevregMemoryStats allocator_stats(const DevregAllocator* allocator, uint32_t device_id) {
  auto result = detail::sized<DevregMemoryStats>();
  check(devreg_allocator_get_stats(allocator, device_id, &result));
  return result;
}

class VarManager {
 public:
  explicit VarManager(const DevregAllocator* allocator = nullptr) {
    DevregVarManager* manager;
    check(Om2VarManager_Create(allocator, &manager));
    handle_.reset(manager);
  }
  // Takes over a handle.
  static VarManager adopt(DevregVarManager* handle) noexcept { return VarManager(Handle(handle)); }

  void* get_or_create(ByteView key, uint32_t device_id, size_t size) {
    void* addr;
    check(Om2VarManager_GetOrCreateVarAddr(handle(), key.data(), key.size(), device_id, size, &addr));
    return addr;
  }

  // Needs an allocator that has `allocate_typed`.
  void* get_or_create(ByteView key, uint32_t device_id, size_t size, uint32_t memory_type) {
    void* addr;
    check(Om2VarManager_GetOrCreateTypedVarAddr(handle(), key.data(), key.size(), device_id, size,
                                                memory_type, &addr));
    return addr;
  }

  // `load(void* addr, size_t size)` fills the variable, once. It fails by throwing, or by returning a status
  // other than 0, such as a cudaError_t.
  template <class Load>
  void* get_or_load(ByteView key, uint32_t device_id, size_t size, Load load) {
    detail::Callback<Load> callback(load);
    void* addr;
    check(callback.finish(Om2VarManager_GetOrLoadVarAddr(handle(), key.data(), key.size(), device_id, size,
                                                         &decltype(callback)::call, &callback, &addr)));
    return addr;
  }

  // Null if there is none.
  void* find(ByteView key, uint32_t device_id) const noexcept {
    void* addr;
    Om2VarManager_TryGetVarAddr(handle(), key.data(), key.size(), device_id, &addr);
    return addr;
  }

  bool is_loaded(ByteView key, uint32_t device_id) const noexcept {
    return Om2VarManager_IsVarLoaded(handle(), key.data(), key.size(), device_id);
  }

  void adopt_var(ByteView key, uint32_t device_id, size_t size, void* addr) {
    check(Om2VarManager_AdoptVar(handle(), key.data(), key.size(), device_id, size, addr));
  }
  void release_var(ByteView key, uint32_t device_id) {
    check(Om2VarManager_ReleaseVar(handle(), key.data(), key.size(), device_id));
  }
  void finalize() { check(Om2VarManager_Finalize(handle())); }
  void abandon() { check(Om2VarManager_Abandon(handle())); }

  // These need devreg_allocator_cuda_packed(). `flags` may have DEVREG_SUSPEND_DROP_CONTENTS.
  void suspend(uint64_t flags = 0) { check(Om2VarManager_Suspend(handle(), flags)); }
  void resume() { check(Om2VarManager_Resume(handle())); }

  // Calls `visit(const DevregVarEntry&)` for each variable.
  template <class Visit>
  void list(Visit visit) const {
    check(detail::list<DevregVarEntry>(visit, Om2VarManager_List, handle()));
  }

  DevregMemoryStats stats(uint32_t device_id) const {
    auto result = detail::sized<DevregMemoryStats>();
    check(Om2VarManager_GetStats(handle(), device_id, &result));
    return result;
  }

  const DevregVarManager* handle() const noexcept { return handle_.get(); }

 private:
  using Handle = detail::Owned<DevregVarManager, void, Om2VarManager_Destroy>;

  explicit VarManager(Handle owned) noexcept : handle_(std::move(owned)) {}

  Handle handle_;
};

// Keeps a session and its variables in the pool. The last lease to go removes them.
class Lease {
 public:
  Lease() = default;
  explicit Lease(uint64_t session_id, const DevregAllocator* allocator = nullptr) {
    DevregLease* lease;
    check(devreg_lease_create(session_id, allocator, &lease));
    handle_.reset(lease);
  }

 private:
  detail::Owned<DevregLease, DevregStatus, devreg_lease_destroy> handle_;
};

namespace pool {

inline VarManager manager(uint64_t session_id, const DevregAllocator* allocator = nullptr) {
  DevregVarManager* handle;
  check(Om2VarManagerPool_GetManager(session_id, allocator, &handle));
  return VarManager::adopt(handle);
}

// Null if there is no such session. It starts none.
inline std::unique_ptr<VarManager> find(uint64_t session_id) {
  DevregVarManager* handle;
  const DevregStatus status = Om2VarManagerPool_FindManager(session_id, &handle);
  if (status == DEVREG_NOT_FOUND) return nullptr;
  check(status);
  VarManager found = VarManager::adopt(handle);
  return std::unique_ptr<VarManager>(new VarManager(std::move(found)));
}

inline void remove(uint64_t session_id) { check(Om2VarManagerPool_RemoveManager(session_id)); }
inline void destroy() { check(Om2VarManagerPool_Destroy()); }
inline void abandon() { check(Om2VarManagerPool_Abandon()); }

}  // namespace pool
}  // namespace devreg

#endif
