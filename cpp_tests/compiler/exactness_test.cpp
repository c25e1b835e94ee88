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

  // A header's contents, its path, its time, its identity under #pragma once and its neighbours all reach the
  // outputs.
  void write_header(const fs::path& file) {
    const std::string value = std::to_string(1 + roll(3));
    const std::string terms[] = {
        value,
        "hash(__FILE__)",
        "[] { int unused; return " + value + "; }()",
        "5\n#if __has_include(\"sub/b.h\")\n+ 1000\n#endif",
    };
    fs::create_directories(file.parent_path()), fs::remove(file);
    write_file(file, "#pragma once\n+ " + pick(terms) + "\n");
    fs::last_write_time(file, start - std::chrono::hours(roll(2)));
  }

  // There are few files, so that states recur and most changes matter. Gives what it did.
  std::string change_something() {
    const fs::path project = fs::current_path();
    const fs::path file = pick({"./a.h", "early/a.h", "early/b.h", "late/a.h", "late/sub/b.h"});
    switch (roll(8)) {
      case 0:
      case 1:
        return write_header(file), "write " + file.string();
      case 2:
        return fs::remove("a.h"), fs::remove_all("early"), fs::remove_all("late/sub"), "remove the extras";
      case 3:
      case 4: {
        const bool was_linked = fs::equivalent("late/a.h", "late/b.h");
        fs::remove("late/b.h");
        if (was_linked) return fs::copy_file("late/a.h", "late/b.h"), "copy a.h to b.h";
        roll(2) ? fs::create_symlink("a.h", "late/b.h") : fs::create_hard_link("late/a.h", "late/b.h");
        return "link b.h to a.h";
      }
      case 5:
        return fs::rename(project, root / (project.filename() == "p" ? "q" : "p")), "move the project";
      case 6:
        source.options.back() =
            source.options.back() != "-lineinfo" ? "-lineinfo" : pick({"-DA", "-Xptxas=-v"});
        return "use " + source.options.back();
      default:
        source.options.front() = "-I" + pick<fs::path>({"early", root / "p/early", "../q/early"}).string();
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

  const fs::file_time_type start = fs::file_time_type::clock::now();
  std::mt19937 dice{static_cast<unsigned>(GetParam() + 4 * GTEST_FLAG_GET(random_seed))};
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
  write_header(root / "p/late/a.h"), write_header(root / "p/late/b.h");
  fs::current_path(root / "p");
  source.options = {"-Iearly", "-Ilate", "-lineinfo"};

  std::string history;
  int hits = 0, misses = 0;
  for (int step = 0; step < 50 || hits < 5 || misses < 5; ++step) {
    ASSERT_LT(step, 200) << hits << " hits and " << misses << " misses";
    history += change_something() + "\n";
    const Outcome served = get(directory.c_str());
    ++(served.was_hit ? hits : misses);
    if (!served.was_hit) continue;
    const Outcome fresh = get("");
    ASSERT_EQ(served.log, fresh.log) << history;
    ASSERT_TRUE(served.image == fresh.image) << history;
  }
}

}  // namespace compiler
