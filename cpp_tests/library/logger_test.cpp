#include <optional>

#include "support/testing.h"

using namespace support;

TEST(Warnings, ReachStandardErrorOnlyIfAsked) {
  const auto printed = [](const char* setting) {
    setting ? setenv("DEVREG_LOG", setting, 1) : unsetenv("DEVREG_LOG");
    testing::internal::CaptureStderr();
    cause_a_warning();
    return testing::internal::GetCapturedStderr();
  };
  for (const char* on : {"1", "true", " ON\r", "debug"}) {
    EXPECT_EQ(printed(on), "devreg: storage 0x200000 was mapped again while mapped at 0x0\n") << on;
  }
  for (const char* off : {"0", "false", "Off", "no", "0\r", "\"0\"", ""}) EXPECT_EQ(printed(off), "") << off;
  EXPECT_EQ(printed(nullptr), "");
}

TEST(Loggers, EachHearsAWarningAndEndingOneLeavesTheOthers) {
  std::string heard;
  std::optional<devreg::Logger> first([&](const char*) { heard += 'a'; }),
      second([&](const char*) { heard += 'b'; });
  devreg_logger_set([](void* text, const char*) { *static_cast<std::string*>(text) += 'c'; }, &heard);
  cause_a_warning();
  first.reset();
  cause_a_warning();
  devreg_logger_set(nullptr, nullptr);
  cause_a_warning();
  EXPECT_EQ(heard, "abcbcb");
}

TEST(Loggers, OfThoseWithOneNameOnlyTheOldestHears) {
  std::string heard;
  std::optional<devreg::Logger> oldest(std::in_place, [&](const char*) { heard += 'a'; }, "host");
  const devreg::Logger newer([&](const char*) { heard += 'b'; }, "host");
  const devreg::Logger other([&](const char*) { heard += 'c'; }, "other host");
  cause_a_warning();
  oldest.reset();
  cause_a_warning();
  EXPECT_EQ(heard, "acbc");
}

TEST(Loggers, OneMayRemoveItself) {
  int heard = 0;
  devreg_logger_set(
      [](void* count, const char*) { devreg_logger_set(nullptr, nullptr), ++*static_cast<int*>(count); },
      &heard);
  cause_a_warning();
  cause_a_warning();
  EXPECT_EQ(heard, 1);
}

TEST(Loggers, DestroyingOneWaitsForItEvenIfItWaitsForTheDestroyingThread) {
  devreg::VarManager variables;
  Event loading, logging;
  std::atomic<bool> finished{false};
  std::optional<devreg::Logger> logger([&](const char*) {
    logging.set();
    EXPECT_TRUE(throws([&] { variables.get_or_load("w", 0, 8, [](void*, size_t) {}); }, DEVREG_DEADLOCK));
    linger();
    finished = true;
  });
  together(2, [&](int thread) {
    if (thread == 0) return loading.wait(), cause_a_warning();
    variables.get_or_load("w", 0, 8, [&](void*, size_t) {
      loading.set(), logging.wait(), linger();
      logger.reset();
      EXPECT_TRUE(finished);
    });
  });
}
