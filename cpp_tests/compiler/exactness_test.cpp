// Whatever happens to the headers, the working directory and the options, a hit is what a compile would give.
#include <random>

#include "compiler_fixture.h"

namespace compiler {

class Exactness : public EachVersion {
 protected:
  struct Outcome {
    std::string image, log;
    bool was_hit;
  };

  // The header's path, its identity under #pragma once and its contents all reach the kernel and the log.
  void write_header(const fs::path& file) {
    const std::string value = std::to_string(roll(3));
    const std::string texts[] = {
        "+ " + value,
        "#pragma once\n+ 100 + " + value,
        "+ hash(__FILE__)",
        "+ [] { int unused; return " + value + "; }()",
        "#if __has_include(\"sub/b.h\")\n+ 1000\n#endif\n",
    };
    fs::remove(file, ignored);
    write_file(file, pick(texts));
  }

  fs::path any_folder() { return root / pick({"p", "q"}) / pick({".", "early", "late"}); }
  fs::path any_header() { return any_folder() / pick({"a.h", "b.h", "sub/b.h"}); }

  // Failures do not matter: any state of the files will do.
  std::string change_something() {
    const fs::path file = any_header(), other = any_header();
    fs::create_directories(file.parent_path(), ignored);
    switch (roll(10)) {
      case 0:
      case 1:
        return write_header(file), "write " + file.string();
      case 2:
        return fs::remove(file, ignored), "remove " + file.string();
      case 3:
        return fs::rename(other, file, ignored), "move to " + file.string();
      case 4:
        return fs::remove(file, ignored), fs::create_symlink(other, file, ignored), "link " + file.string();
      case 5:
        return fs::remove(file, ignored), fs::create_hard_link(other, file, ignored), "join " + file.string();
      case 6:
        fs::rename(root / "p", root / "r"), fs::rename(root / "q", root / "p"),
            fs::rename(root / "r", root / "q");
        return "swap the projects";
      case 7:
        return fs::current_path(root / pick({"p", "q"})), "change directory";
      case 8:
        source.options.back() = pick({"-DNOTHING", "-lineinfo", "-Xptxas=-v"});
        return "use " + source.options.back();
      default:
        source.options.front() = "-I" + pick<fs::path>({"early", root / "p/early", "../q/late"}).string();
        return "use " + source.options.front();
    }
  }

  Outcome get(const char* cache_directory) {
    cache_options.directory = cache_directory;
    devreg::CubinRegistry registry(&options);
    std::string log = registry.insert_source("key", source);
    log.erase(std::min(log.find("Compile time"), log.size()));  // the last line of ptxas's report
    EXPECT_EQ(registry.stats().cache_faults, 0u);
    return {registry.find("key")->image().str(), log, registry.stats().cache_hits == 1};
  }

  size_t roll(size_t sides) { return dice() % sides; }

  template <class T, size_t N>
  T pick(const T (&choices)[N]) {
    return choices[roll(N)];
  }

  std::mt19937 dice{static_cast<unsigned>(GetParam() + 4 * GTEST_FLAG_GET(random_seed))};
  std::error_code ignored;
  devreg::Source source{R"(
      __device__ constexpr unsigned hash(const char* s) { return *s ? hash(s + 1) * 31 + *s : 7; }
      __global__ void kernel(unsigned* out) {
        *out = 0
      #include "a.h"
      #include <a.h>
      #include <b.h>
        ;
      })",
                        "sm_90"};
};
// NVRTC 12.9 opens paths as they are spelled, and 13.5 makes them absolute.
INSTANTIATE_TEST_SUITE_P(, Exactness, testing::Values(1, 3), version_name);

// --gtest_random_seed=N tries other sequences.
TEST_P(Exactness, EveryHitEqualsAFreshCompile) {
  for (const char* folder : {"p/early", "p/late", "q/early", "q/late", "last"})
    fs::create_directories(root / folder);
  for (const char* file : {"last/a.h", "last/b.h", "p/late/a.h"}) write_header(root / file);
  fs::current_path(root / "p");
  source.options = {"-Iearly", "-Ilate", "-I../last", "-DNOTHING"};

  std::string history;
  int hits = 0, misses = 0;
  for (int step = 0; step < 30 || hits < 5 || misses < 5; ++step) {
    ASSERT_LT(step, 200) << hits << " hits and " << misses << " misses";
    history += change_something() + "\n";
    Outcome served;
    try {
      served = get(directory.c_str());
    } catch (const devreg::CompileError&) {
      continue;  // links in a circle
    }
    ++(served.was_hit ? hits : misses);
    if (!served.was_hit) continue;
    const Outcome fresh = get("");
    ASSERT_EQ(served.log, fresh.log) << history;
    ASSERT_TRUE(served.image == fresh.image) << history;
  }
}

}  // namespace compiler
