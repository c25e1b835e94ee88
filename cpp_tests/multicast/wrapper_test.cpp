#include <devreg/multicast.hpp>

#include "multicast_test.h"

TEST(Wrapper, OwnsTheBufferAcrossAMoveAndThrowsSharedErrors) {
  on_ranks(2, [](const Rank& self) {
    const auto all_gather = [&](const void* send, void* receive, size_t size) { self(send, receive, size); };
    devreg::MulticastBuffer first(devreg::multicast_options(64, self.size, self.rank, self.rank), all_gather);
    devreg::MulticastBuffer buffer = std::move(first);
    EXPECT_EQ(devreg_mcast_find_range(buffer.info().multicast_ptr, nullptr), buffer.handle());
    buffer.suspend(all_gather);
    EXPECT_TRUE(buffer.is_suspended());
    buffer.resume(all_gather);
    try {
      buffer.resume(all_gather);
      ADD_FAILURE() << "resumed twice";
    } catch (const devreg::Error& error) {
      EXPECT_EQ(error.status(), DEVREG_CONFLICT);
      EXPECT_STREQ(error.what(), "rank 0: the buffer is not suspended");
    }
  });
}

TEST(Wrapper, RethrowsWhatTheAllGatherThrowsAfterUndoingTheWork) {
  struct Unplugged {};
  on_ranks(2, [](const Rank& self) {
    const auto all_gather = [&](const void* send, void* receive, size_t size) {
      if (cuda_double::live("bindings")) throw Unplugged();
      self(send, receive, size);
    };
    const auto options = devreg::multicast_options(64, self.size, self.rank, self.rank);
    EXPECT_THROW(devreg::MulticastBuffer(options, all_gather), Unplugged);
  });
}

TEST(Wrapper, TheStateShowsWhatABufferTakesFromItsGpu) {
  on_ranks(2, [](const Rank& self) {
    const auto all_gather = [&](const void* send, void* receive, size_t size) { self(send, receive, size); };
    const auto state_has = [](const std::string& text) {
      return devreg::dump_state().find(text) != std::string::npos;
    };
    {
      devreg::MulticastBuffer buffer(devreg::multicast_options(64, self.size, self.rank, self.rank),
                                     all_gather);
      EXPECT_TRUE(state_has("\"device_id\": " + std::to_string(self.rank)));
      EXPECT_TRUE(state_has("\"live_bytes\": 2097152"));
      buffer.suspend(all_gather);
      EXPECT_TRUE(state_has("\"live_bytes\": 0"));
    }
    EXPECT_TRUE(state_has("\"multicast_buffers\": []"));
  });
}
