// What docs/hosts/ge.md has a maintainer paste into GE's om2_rt_var_manager.cc.
#include "om2_rt_var_manager.h"

#include "om2_var_manager.h"

namespace gert {

struct Om2RTVarManager::Store {
  Om2VarManager variables, file_constants;
};

Om2RTVarManager::Om2RTVarManager() : store_(std::make_unique<Store>()) {}

static ge::Status CopyVar(const RTVarEntry& entry, void* to, const void* from, size_t size,
                          aclrtMemcpyKind kind) {
  if (size <= entry.size && aclrtMemcpy(to, entry.size, from, size, kind) == ACL_SUCCESS) return ge::SUCCESS;
  GELOGE(ge::FAILED, "[OM2][Var] cannot copy %zu bytes of %s.", size, entry.var_key.c_str());
  return ge::FAILED;
}

// A variable lives at its own external address, else in the caller's arena, else in new memory.
ge::Status Om2RTVarManager::PlaceVar(const RTVarEntry& entry, uint32_t device_id, void*& addr) {
  Om2VarManager& variables = store_->variables;
  const std::lock_guard<std::recursive_mutex> lock(mutex_);
  if (variables.TryGetVarAddr(entry.var_key, device_id, addr)) return ge::SUCCESS;
  if (entry.extern_dev_addr != nullptr) {
    addr = entry.extern_dev_addr;
  } else if (external_var_addr_ == nullptr) {
    return variables.GetOrCreateVarAddr(entry.var_key, device_id, entry.size, entry.memory_type, addr);
  } else if (entry.logic_addr >= logic_var_base_ && entry.size <= external_var_size_ &&
             entry.logic_addr - logic_var_base_ <= external_var_size_ - entry.size) {
    addr = static_cast<uint8_t*>(external_var_addr_) + (entry.logic_addr - logic_var_base_);
  } else {
    GELOGE(ge::FAILED, "[OM2][Var] %s lies outside the external arena.", entry.var_key.c_str());
    return ge::FAILED;
  }
  return variables.AdoptVar(entry.var_key, device_id, entry.size, addr);
}

bool Om2RTVarManager::IsLoaded(const RTVarEntry& entry, uint32_t device_id) const {
  return store_->variables.IsVarLoaded(entry.var_key, device_id);
}

ge::Status Om2RTVarManager::GetVarDevAddr(const RTVarEntry& entry, uint32_t device_id, void*& dev_addr) {
  if (PlaceVar(entry, device_id, dev_addr) != ge::SUCCESS) return ge::FAILED;
  if (entry.init_data.empty() || IsLoaded(entry, device_id)) return ge::SUCCESS;
  const auto upload = [&](void* to) {
    return CopyVar(entry, to, entry.init_data.data(), entry.init_data.size(), ACL_MEMCPY_HOST_TO_DEVICE);
  };
  if (dev_addr == nullptr) return upload(dev_addr);  // size 0, so the data does not fit
  void* loaded = nullptr;
  return store_->variables.GetOrLoadVarAddr(entry.var_key, device_id, entry.size, upload, loaded);
}

ge::Status Om2RTVarManager::CopyVarFromDevice(const RTVarEntry& entry, uint32_t device_id,
                                              std::vector<uint8_t>& bytes) {
  void* from = nullptr;
  if (!store_->variables.TryGetVarAddr(entry.var_key, device_id, from)) return ge::FAILED;
  bytes.resize(entry.size);
  return CopyVar(entry, bytes.data(), from, entry.size, ACL_MEMCPY_DEVICE_TO_HOST);
}

// Converted data also replaces the initial data of a variable that is loaded already.
ge::Status Om2RTVarManager::CopyVarToDevice(const RTVarEntry& entry, uint32_t device_id,
                                            const std::vector<uint8_t>& bytes) {
  bool written = false;
  const auto upload = [&](void* to) {
    written = true;
    return CopyVar(entry, to, bytes.data(), bytes.size(), ACL_MEMCPY_HOST_TO_DEVICE);
  };
  void* addr = nullptr;
  if (!store_->variables.TryGetVarAddr(entry.var_key, device_id, addr)) return ge::FAILED;
  const ge::Status status =
      store_->variables.GetOrLoadVarAddr(entry.var_key, device_id, entry.size, upload, addr);
  return written || status != ge::SUCCESS ? status : upload(addr);
}

ge::Status Om2RTVarManager::GetOrCreateVarAddr(const std::string& key, uint32_t device_id, size_t size,
                                               void*& addr) {
  return store_->file_constants.GetOrCreateVarAddr(key, device_id, size, addr);
}

bool Om2RTVarManager::TryGetVarAddr(const std::string& key, uint32_t device_id, void*& addr) const {
  return store_->file_constants.TryGetVarAddr(key, device_id, addr);
}

void Om2RTVarManager::Finalize() noexcept {
  store_->variables.Finalize();
  store_->file_constants.Finalize();
}

// GE has this already.
Om2RTVarManager::~Om2RTVarManager() { Finalize(); }

}  // namespace gert
