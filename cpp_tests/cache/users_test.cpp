// Several users of one directory: what they share, and what they must not.
#include <grp.h>
#include <sys/stat.h>

#include "fixture.h"

namespace cache {

class Users : public Test {
 protected:
  static constexpr uid_t kFirst = 41001, kSecond = 41002;
  static constexpr gid_t kTeam = 2000;

  void SetUp() override {
    if (chown(root.c_str(), kFirst, kTeam) != 0 || chown(root.c_str(), 0, kTeam) != 0)
      GTEST_SKIP() << "only root can act as other users";
    unsetenv("DEVREG_CACHE_TRUST_GROUP");
  }

  // The folders above the test's own may be closed to other users, so they see only that.
  void as(uid_t user, const std::function<void()>& body) {
    in_new_process([&] {
      setenv("DEVREG_CACHE_DIR", ("/" / directory.lexically_relative(root)).c_str(), 1);
      ASSERT_EQ(chroot(root.c_str()), 0);
      ASSERT_EQ(setgroups(1, &kTeam) | setgid(user) | setuid(user), 0);
      body();
    });
  }

  void change(const std::string& command) const {
    setenv("ROOT", root.c_str(), 1);
    ASSERT_EQ(std::system(("cd \"$ROOT\" && " + command).c_str()), 0);
  }
};

TEST_F(Users, TheFirstToMakeTheDirectoryLocksNobodyOutAndSharesNothing) {
  for (const char* mode : {"1777", "0775"}) {
    change(std::string("rm -rf not && chmod ") + mode + " .");
    for (const uid_t user : {uid_t{0}, kFirst, kSecond}) {
      as(user, [&] {
        umask(077);
        const Start cold = start("a");
        EXPECT_TRUE(cold.compiled());
        EXPECT_EQ(cold.warnings, "");
        EXPECT_TRUE(start("a").hit());
      });
    }
  }
}

TEST_F(Users, OneWhoOwnsAnothersFolderNeitherLocksThemOutNorFeedsThem) {
  change("chmod 1777 .");
  as(kFirst, [&] { start("a"); });
  change("cd not/y* && chmod -R a+rX . && mv devreg-41001 devreg-41002");
  as(kSecond, [&] {
    EXPECT_TRUE(survived(start("a"), {"belongs to user 41001"}));
    EXPECT_TRUE(start("a").hit());
  });
}

TEST_F(Users, AnImageInRootsFolderThatFailsToLoadIsPassedOverFromThenOn) {
  change("chmod 1777 .");
  start("a"), start("b");
  change("chmod -R a+rX .");
  as(kFirst, [&] {
    devreg::CubinRegistry registry(&options);
    registry.insert_compiled("a", [] { return devreg::Cubin("not reached"); });
    ASSERT_EQ(registry.stats().cache_hits, 1u);
    EXPECT_THROW(registry.find("a")->initialize(), devreg::Error);
    EXPECT_TRUE(start("a").compiled());
    EXPECT_TRUE(start("a").hit());
    EXPECT_TRUE(start("b").hit());
  });
}

TEST_F(Users, RootsReadableFolderServesEveryoneUnlessOthersCanWriteIt) {
  start("a");
  change("chmod -R a+rX .");
  start("added later");
  as(kFirst, [&] {
    for (const char* key : {"a", "added later"}) {
      const Start warm = start(key);
      EXPECT_TRUE(warm.hit()) << key;
      EXPECT_EQ(warm.warnings, "");
    }
  });
  change("chmod o+w not/y*/*/*.entry");
  as(kFirst, [&] { EXPECT_TRUE(survived(start("a"), {"open to other users"})); });
}

TEST_F(Users, AGroupsVolumeIsServedOnlyIfTheGroupIsTrusted) {
  change("chmod 2775 .");
  as(kFirst, [&] { start("a"); });
  change("chgrp -R 2000 . && chmod -R g+rwX .");  // as Kubernetes does for fsGroup
  as(kFirst, [&] { EXPECT_TRUE(survived(start("a"), {"DEVREG_CACHE_TRUST_GROUP=1"})); });
  as(kSecond, [&] { EXPECT_TRUE(start("a").compiled()); });
  change("rm -r not/y*/devreg-41002");

  setenv("DEVREG_CACHE_TRUST_GROUP", "1", 1);
  as(kSecond, [&] { EXPECT_TRUE(start("a").hit() && start("b").compiled()); });
  as(kFirst, [&] { EXPECT_TRUE(start("a").hit() && start("b").hit()); });
  change("chgrp -R 2001 not/y*/devreg-41001");
  as(kFirst, [&] { EXPECT_TRUE(survived(start("a"), {"group 2001"})); });
}

}  // namespace cache
