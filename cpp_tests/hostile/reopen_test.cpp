#include <devreg.h>
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <future>
#include <thread>

namespace {

#define FROM(library, function) reinterpret_cast<decltype(&function)>(dlsym(library, #function))

TEST(Reopening, FindsTheRegistriesAsTheyWereAndEarlierThreadsStillEndWell) {
  ASSERT_EQ(dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD), nullptr) << "this program must not link the library";
  void* library = dlopen(LIBRARY, RTLD_NOW);
  ASSERT_NE(library, nullptr) << dlerror();
  int buffer, owner;
  FROM(library, registerMcastDevMemBuffer)(&buffer, &owner);
  DevregVarManager* manager;
  void *weight, *found;
  ASSERT_EQ(FROM(library, Om2VarManagerPool_GetManager)(1, nullptr, &manager), DEVREG_OK);
  ASSERT_EQ(FROM(library, Om2VarManager_GetOrCreateVarAddr)(manager, "w", 1, 0, 8, &weight), DEVREG_OK);
  FROM(library, Om2VarManager_Destroy)(manager);

  // This thread has the library's thread-local state, and ends while the library is closed.
  std::promise<void> used, closed;
  std::thread user([&] {
    EXPECT_EQ(FROM(library, CubinObj_initialize)(nullptr), DEVREG_INVALID_ARGUMENT);
    const char* const message = FROM(library, devreg_last_error)();
    used.set_value();
    closed.get_future().wait();
    EXPECT_STREQ(message, "cubin is null");
  });
  used.get_future().wait();
  EXPECT_EQ(dlclose(library), 0);
  closed.set_value();
  user.join();

  library = dlopen(LIBRARY, RTLD_NOW);
  ASSERT_NE(library, nullptr) << dlerror();
  EXPECT_EQ(FROM(library, findMcastDevMemBuffer)(&buffer), &owner);
  ASSERT_EQ(FROM(library, Om2VarManagerPool_GetManager)(1, nullptr, &manager), DEVREG_OK);
  EXPECT_TRUE(FROM(library, Om2VarManager_TryGetVarAddr)(manager, "w", 1, 0, &found));
  EXPECT_EQ(found, weight);
  FROM(library, Om2VarManager_Destroy)(manager);
  EXPECT_EQ(FROM(library, Om2VarManagerPool_Destroy)(), DEVREG_OK);
  EXPECT_EQ(dlclose(library), 0);
}

}  // namespace
