#include <memory>

#include "common/memory_map_manager.hpp"
#include "trace.h"

namespace parity {
namespace {

using dnnl::impl::memory_map_manager_t;
using dnnl::impl::status_t;
using dnnl::impl::stream_t;
namespace status = dnnl::impl::status;

struct usm_tag;
struct buffer_tag;
struct CopyFailed {};

class DnnlTrace : public Trace {
 protected:
  template <class Manager>
  void step(Manager& manager, int closure) {
    const auto* const storage = pointer<dnnl::impl::memory_storage_t>(roll(12));
    auto* const stream = pointer<stream_t>(roll(4));
    void* const mapped = pointer(roll(2));
    if (roll(3) == 0) {
      const auto copy_back = [this, closure, alive = closures, failures = roll(4)](stream_t* on,
                                                                                   void* from) mutable {
        note("closure", closure, "stream", number(on), "pointer", number(from));
        if (failures == 0) return status::success;
        if (--failures == 1) throw CopyFailed();
        return failures ? status::out_of_memory : status::unimplemented;
      };
      note("map", manager.map(storage, stream, mapped, copy_back));
    } else {
      try {
        note("unmap", manager.unmap(storage, stream, mapped));
      } catch (const CopyFailed&) {
        note("the closure's own exception");
      }
    }
    note(closures.use_count(), "alive");
  }

  const std::shared_ptr<int> closures = std::make_shared<int>();
};

TEST_F(DnnlTrace, Mappings) {
  {
    memory_map_manager_t<usm_tag> local;
    for (int closure = 0; closure < 20000; ++closure) {
      const unsigned which = roll(3);
      if (which == 0) step(memory_map_manager_t<buffer_tag>::instance(), closure);
      if (which == 1) step(memory_map_manager_t<usm_tag>::instance(), closure);
      if (which == 2) step(local, closure);
    }
  }
  note(closures.use_count(), "alive");
  expect_the_originals_answers("dnnl_mappings.txt");
}

}  // namespace
}  // namespace parity
