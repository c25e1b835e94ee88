#include "common/memory_map_manager.hpp"
#include "support/testing.h"

namespace impl = dnnl::impl;

namespace {

struct usm_tag;
struct buffer_tag;
using Usm = impl::memory_map_manager_t<usm_tag>;

impl::status_t decline(impl::stream_t*, void*) { return impl::status::invalid_arguments; }

}  // namespace

TEST(Dnnl, EachTagHasItsOwnMappings) {
  Usm::instance().map(nullptr, nullptr, nullptr,
                      [](impl::stream_t*, void*) { return impl::status::success; });
  EXPECT_EQ(impl::memory_map_manager_t<buffer_tag>::instance().unmap(nullptr, nullptr, nullptr),
            impl::status::runtime_error);
  EXPECT_EQ(Usm::instance().unmap(nullptr, nullptr, nullptr), impl::status::success);
}

TEST(Dnnl, TakesWhateverConvertsToItsFunctionTypeAndPassesItsStatusOn) {
  Usm manager;
  const auto unmap = [&] { return manager.unmap(nullptr, nullptr, nullptr); };
  manager.map(nullptr, nullptr, nullptr, decline);
  EXPECT_EQ(unmap(), impl::status::invalid_arguments);
  const Usm::unmap_func_type function = decline;
  manager.map(nullptr, nullptr, nullptr, function);
  EXPECT_EQ(unmap(), impl::status::invalid_arguments);
  manager.map(nullptr, nullptr, nullptr, {});
  EXPECT_THROW(unmap(), std::bad_function_call);
}
