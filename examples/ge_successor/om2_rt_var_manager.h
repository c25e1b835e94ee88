// A stand-in for the header of GE's Om2RTVarManager after the manual's edit. It has the names that the edit
// uses, and none of GE's format conversion.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "common/ge_common/ge_types.h"

namespace gert {

struct RTVarEntry {
  std::string var_key;
  uint64_t logic_addr = 0, size = 0;
  uint32_t memory_type = 0;
  void* extern_dev_addr = nullptr;
  std::vector<uint8_t> init_data;
};

// All of it is public here, for the tests.
class Om2RTVarManager {
 public:
  Om2RTVarManager();
  ~Om2RTVarManager();

  ge::Status GetVarDevAddr(const RTVarEntry& entry, uint32_t device_id, void*& dev_addr);
  ge::Status GetOrCreateVarAddr(const std::string& key, uint32_t device_id, size_t size, void*& addr);
  bool TryGetVarAddr(const std::string& key, uint32_t device_id, void*& addr) const;
  void Finalize() noexcept;

  struct Store;
  std::unique_ptr<Store> store_;
  ge::Status PlaceVar(const RTVarEntry& entry, uint32_t device_id, void*& addr);
  bool IsLoaded(const RTVarEntry& entry, uint32_t device_id) const;
  ge::Status CopyVarFromDevice(const RTVarEntry& entry, uint32_t device_id, std::vector<uint8_t>& bytes);
  ge::Status CopyVarToDevice(const RTVarEntry& entry, uint32_t device_id, const std::vector<uint8_t>& bytes);

  uint64_t logic_var_base_ = 1 << 20;
  void* external_var_addr_ = nullptr;
  uint64_t external_var_size_ = 0;
  mutable std::recursive_mutex mutex_;
};

}  // namespace gert
