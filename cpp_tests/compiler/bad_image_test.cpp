// One bad image from the host's compiler does not break later starts.
#include "compiler_fixture.h"
#include "support/double/cuda_double.h"

namespace compiler {

class BadImage : public Test {
 protected:
  BadImage() { cache_options.tag = "model"; }

  Start start_with(const std::string& image, bool initialize) const {
    return observe("key", [&](devreg::CubinRegistry& registry) {
      registry.insert_compiled("key", [&] { return devreg::Cubin(image); }, initialize);
    });
  }

  static void enter_gpu() {
    CUcontext context;
    cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxPushCurrent(context);
  }

  const std::string good = support::sample("small_sm90_abi8.cubin");
  const std::string for_another_gpu = support::sample("small_sm80_abi7.cubin");
};

TEST_F(BadImage, OneThatIsCutShortIsNeverStored) {
  for (const std::string& whole : {good, support::sample("large_sm80_sm90.fatbin")}) {
    for (const size_t size : {size_t{4}, whole.size() / 2, whole.size() - 1})
      EXPECT_TRUE(survived(start_with(whole.substr(0, size), false), {"not stored"})) << size;
  }
  EXPECT_TRUE(files().empty());
}

TEST_F(BadImage, AnEntryThatFailsToLoadIsCompiledAnew) {
  enter_gpu();
  start_with(for_another_gpu, false);
  const Start healed = start_with(good, true);
  EXPECT_TRUE(survived(healed, {"is unusable"}));
  EXPECT_TRUE(healed.image == good);
  EXPECT_TRUE(start_with(good, true).hit());
}

TEST_F(BadImage, AnEntryIsDroppedWheneverItsImageFailsToLoad) {
  enter_gpu();
  EXPECT_THROW(start_with(for_another_gpu, true), devreg::Error);
  EXPECT_TRUE(files().empty());

  start_with(for_another_gpu, false);
  devreg::CubinRegistry built(&options), running;
  built.insert_compiled("key", [&] { return devreg::Cubin(good); });
  EXPECT_THROW(running.merge(built, true), devreg::Error);
  EXPECT_TRUE(files().empty());
}

TEST_F(BadImage, AnEntryOutlivesAFailureThatIsNotItsFault) {
  start_with(good, false);
  cuda_double::fail("cuLibraryLoadData", CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_TRUE(support::throws([&] { start_with(good, true); }, DEVREG_OUT_OF_MEMORY));
  EXPECT_TRUE(start_with(good, false).hit());
}

}  // namespace compiler
