// The shape of GE 9.2's Om2RTVarManager, which renamed the class and added to it, delegating to devreg.
// That tree has no om2_var_manager.h any more: copy devreg's in beside this file.
#pragma once

#include "runtime/om2/om2_var_manager.h"

namespace gert {

class Om2RTVarManager {
 public:
  explicit Om2RTVarManager(const uint64_t session_id)
      : lease_(Om2VarManagerPool::Instance().Lease(session_id)),
        vars_(Om2VarManagerPool::Instance().GetManager(session_id)) {}

  // The three methods that it kept.
  ge::Status GetOrCreateVarAddr(const std::string& key, const uint32_t device_id, const size_t size,
                                void*& addr) {
    return vars_->GetOrCreateVarAddr(key, device_id, size, addr);
  }
  bool TryGetVarAddr(const std::string& key, const uint32_t device_id, void*& addr) const {
    return vars_->TryGetVarAddr(key, device_id, addr);
  }
  void Finalize() noexcept { vars_->Finalize(); }

  // Its additions need no table or lock of their own: one variable in the caller's memory, and one upload.
  ge::Status SetExternalVar(const std::string& key, const uint32_t device_id, const size_t size,
                            void* const addr) {
    return Om2LogFailure([&] { vars_->Devreg().adopt_var(key, device_id, size, addr); });
  }

  template <typename Copy>
  ge::Status CommitVarData(const std::string& key, const uint32_t device_id, const size_t size,
                           Copy copy_to_device) {
    void* addr = nullptr;
    return vars_->GetOrLoadVarAddr(
        key, device_id, size, [&](void* to) { return copy_to_device(to, size); }, addr);
  }

 private:
  devreg::Lease lease_;  // unloading one model leaves the session to the others
  Om2VarManagerPtr vars_;
};

}  // namespace gert
