// A fresh cache directory, and starts of a program that wants a kernel from it.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "support/ranks/ranks.h"
#include "support/testing.h"

namespace cache {

namespace fs = std::filesystem;

inline std::string read_file(const fs::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

inline void write_file(const fs::path& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

inline void in_new_process(const std::function<void()>& body) {
  EXPECT_EQ(ranks::run(1, [&](const ranks::Rank&) { body(); }), 0);
}

// Each key's own image, so that a mix-up shows.
inline std::string image_for(const std::string& key, size_t size = 1000) {
  std::string image = "image of " + key;
  image.resize(size, key.back());
  return image;
}

// What one insert into a new registry did.
struct Start : DevregCubinRegistryStats {
  bool hit() const { return cache_hits == 1 && cache_misses == 0 && compiles == 0; }
  bool compiled() const { return cache_hits == 0 && compiles == 1; }

  std::string image;
  std::string warnings;
};

class Test : public testing::Test {
 protected:
  Test() {
    std::string pattern = fs::temp_directory_path() / "devreg cache %s-XXXXXX";
    root = mkdtemp(pattern.data());
    directory = root / "not" / "yet there";
    setenv("DEVREG_CACHE_DIR", directory.c_str(), 1);
    setenv("DEVREG_CACHE_TAG", "build 1", 1);
    unsetenv("DEVREG_CACHE_MAX_SIZE");
    unsetenv("DEVREG_CACHE_WAIT_MS");
    options.cache = &cache_options;
  }
  ~Test() override { fs::remove_all(root); }

  fs::path folder() const { return directory / ("devreg-" + std::to_string(geteuid())); }

  std::vector<fs::path> files(const std::string& extension = ".entry") const {
    std::vector<fs::path> found;
    std::error_code absent;
    for (const fs::path& file : fs::directory_iterator(folder(), absent)) {
      if (file.extension() == extension) found.push_back(file);
    }
    std::sort(found.begin(), found.end());
    return found;
  }

  Start observe(const std::string& key, const std::function<void(devreg::CubinRegistry&)>& insert) const {
    support::Warnings warnings;
    devreg::CubinRegistry registry(&options);
    insert(registry);
    Start start{registry.stats(), registry.find(key)->image().str(), ""};
    for (const std::string& line : warnings.lines()) start.warnings += line + "\n";
    return start;
  }

  // Whatever happens to the cache, a start gets the right image.
  Start start(const std::string& key, const std::function<void()>& during_compile = [] {}) const {
    const Start result = observe(key, [&](devreg::CubinRegistry& registry) {
      registry.insert_compiled(key,
                               [&] { return during_compile(), devreg::Cubin(image_for(key, image_size)); });
    });
    EXPECT_TRUE(result.image == image_for(key, image_size)) << result.image.substr(0, 40);
    return result;
  }

  // It compiled, and counted and reported a fault.
  static testing::AssertionResult survived(const Start& start, std::initializer_list<std::string> parts) {
    if (!start.compiled() || start.cache_faults == 0) {
      return testing::AssertionFailure()
             << start.compiles << " compiles, " << start.cache_faults << " faults";
    }
    return support::mentions(start.warnings, parts);
  }

  fs::path root, directory;
  size_t image_size = 1000;
  DevregCacheOptions cache_options = devreg::detail::sized<DevregCacheOptions>();
  DevregCubinRegistryOptions options = devreg::detail::sized<DevregCubinRegistryOptions>();
};

// How many of the ranks say yes.
inline long how_many(const ranks::Rank& self, bool answer) {
  const std::vector<std::string> answers = self.exchange(answer ? "yes" : "no");
  return std::count(answers.begin(), answers.end(), "yes");
}

}  // namespace cache
