// A clean run means something only if the sanitizer sees into the library. So these misuse it in ways where
// the faulty access is made by Rust code, and expect a report that names the export.
#include <devreg.h>
#include <gtest/gtest.h>

#include <climits>
#include <cstdlib>
#include <thread>

namespace {

#ifdef __SANITIZE_ADDRESS__

DevregCubin* new_cubin() {
  DevregCubin* cubin;
  CubinObj_create("image", 5, nullptr, &cubin);
  return cubin;
}

TEST(PlantedFault, AUseAfterFreeInRustIsCaught) {
  DevregCubin* const cubin = new_cubin();
  CubinObj_destroy(cubin);
  EXPECT_DEATH(CubinObj_isInitialized(cubin), "heap-use-after-free.*CubinObj_isInitialized");
}

TEST(PlantedFault, ALeakOfRustsMemoryIsCaught) {
  // On a thread that ends, so that no stack keeps the handle.
  EXPECT_DEATH((std::thread(new_cubin).join(), std::exit(0)), "detected memory leaks.*CubinObj_create");
}

TEST(PlantedFault, UndefinedBehaviourInCxxIsCaught) {
  volatile int largest = INT_MAX;
  EXPECT_DEATH(largest = largest + 1, "signed integer overflow");
}

#else

TEST(PlantedFault, ARaceBetweenTwoWritesInRustIsCaught) {
  const auto race = [] {
    size_t offset;
    std::thread other([&] { devreg_mcast_find_range(nullptr, &offset); });
    std::this_thread::sleep_for(std::chrono::milliseconds(100));  // TSan can miss two accesses at one instant
    devreg_mcast_find_range(nullptr, &offset);
    other.join();
  };
  EXPECT_DEATH(race(), "data race.*devreg_mcast_find_range");
}

#endif

}  // namespace
