#include <array>
#include <string_view>

#include "support/testing.h"

using devreg::ByteView;

TEST(ByteViews, TextEndsAtItsNulAndABinaryArrayIsWhole) {
  const char padded[16] = "key", binary[] = {1, 0, 2, 0}, unterminated[] = {'a', 'b'};
  char buffer[8] = "key\0old";
  EXPECT_EQ(ByteView("key").str(), "key");
  EXPECT_EQ(ByteView("").size(), 0u);
  EXPECT_EQ(ByteView(nullptr).size(), 0u);
  EXPECT_EQ(ByteView(padded).str(), "key");
  EXPECT_EQ(ByteView(+buffer).str(), "key");
  EXPECT_EQ(ByteView(binary).str(), std::string("\1\0\2\0", 4));
  EXPECT_EQ(ByteView(unterminated).str(), "ab");
}

TEST(ByteViews, AnArrayThatCouldBeEitherDoesNotCompile) {
  EXPECT_FALSE((std::is_constructible_v<ByteView, char(&)[8]>));
  EXPECT_FALSE((std::is_constructible_v<ByteView, const char(&)[]>));
}

TEST(ByteViews, AnyContiguousContainerOfBytesIsWhole) {
  const std::string expected("a\0", 2);
  const unsigned char embedded[] = {'a', 0};
  EXPECT_EQ(ByteView(embedded).str(), expected);
  EXPECT_EQ(ByteView(std::string_view(expected)).str(), expected);
  EXPECT_EQ(ByteView(std::vector<uint8_t>{'a', 0}).str(), expected);
  EXPECT_EQ(ByteView(std::array<char, 2>{'a', 0}).str(), expected);
  EXPECT_EQ(ByteView(std::vector<std::byte>{std::byte{'a'}, {}}).str(), expected);
  EXPECT_FALSE((std::is_constructible_v<ByteView, std::vector<int>>));
}
