// The soak's use of cubin registries. A key decides its image, so any answer can be checked.
#pragma once

#include <unistd.h>

#include <filesystem>

#include "support/double/cuda_double.h"
#include "worker.h"

namespace soak {

class Cubins {
 public:
  ~Cubins() { std::filesystem::remove_all(cache_); }

  // Reports its shared memory, which tells the samples apart.
  static CUresult kernel(const cuda_double::Launch& launch) {
    *launch.argument<unsigned*>(0) = launch.shared_bytes;
    return CUDA_SUCCESS;
  }

  void step() {
    const unsigned id = below(kKeys);
    if (one_in(100)) damage_the_cache();
    switch (below(16)) {
      case 0:
        copy();
        break;
      case 1:
        if (one_in(4)) churning_.clear();
        if (one_in(4)) load_engine();
        break;
      case 2:
      case 3:
      case 4:
        launch(id);
        break;
      default:
        look_up(id);
    }
  }

  void compile_some_source() { compile_source(below(3)); }

  DevregCubinRegistryStats cache_stats() const { return churning_.stats(); }

  // For a forked child, which has no CUDA.
  void use_in_child() {
    load_engine();
    EXPECT_EQ(steady_.clone().serialize().size(), steady_.serialized_size());
    rest();
  }

  // Between rounds, when no thread holds the result of a lookup.
  void rest() {
    steady_.clear();
    churning_.clear();
    from_source_.clear();
    engines_.clear();
  }

 private:
  static constexpr unsigned kKeys = 96;

  static std::string key(unsigned id) { return std::string(id % 2 ? 40 : 90, static_cast<char>(id)); }
  // The driver ignores what follows a cubin's last table.
  std::string image(unsigned id) const { return samples_[id % 2] + std::to_string(id); }

  bool insert(devreg::CubinRegistry& registry, unsigned id, bool initialize) {
    const auto compile = [&] {
      const Alone alone(compiling_[&registry == &steady_][id]);
      misbehave();
      return devreg::Cubin(image(id));
    };
    return attempt("compile", {DEVREG_DRIVER_ERROR, DEVREG_OUT_OF_MEMORY},
                   [&] { registry.insert_compiled(key(id), compile, initialize); });
  }

  void look_up(unsigned id) {
    const devreg::Cubin* const before = steady_.find(key(id));
    EXPECT_TRUE(!before || before->image().str() == image(id));
    const bool initialize = one_in(2);
    if (!insert(steady_, id, initialize)) return;
    const devreg::Cubin* const after = steady_.find(key(id));
    ASSERT_NE(after, nullptr);
    EXPECT_TRUE((!before || before == after) && (!initialize || after->is_initialized()));
  }

  void launch(unsigned id) {
    insert(churning_, id, one_in(2));
    attempt("launch", {DEVREG_NOT_FOUND, DEVREG_DRIVER_ERROR, DEVREG_OUT_OF_MEMORY}, [&] {
      const devreg::Cubin cubin = churning_.acquire(key(id));
      EXPECT_TRUE(cubin.image().str() == image(id));
      cubin.initialize();
      unsigned shared_bytes = 0, *out = &shared_bytes, count = 0;
      void* arguments[] = {&out, &out, &count};
      cubin.launch({1, 1, 1}, {32, 1, 1}, nullptr, arguments);
      EXPECT_EQ(cuCtxSynchronize(), CUDA_SUCCESS);
      EXPECT_EQ(shared_bytes, cubin.shared_memory_size());
      EXPECT_EQ(shared_bytes > 48 * 1024, id % 2 == 1);
    });
  }

  // The first source does not compile.
  void compile_source(unsigned id) {
    const std::string name = "kernel_" + std::to_string(id);
    const devreg::Source source("extern \"C\" __global__ void " + name + (id ? "() {}" : "("), "sm_90");
    if (attempt("nvrtc", {DEVREG_COMPILE_FAILED}, [&] { from_source_.insert_source(name, source); })) {
      EXPECT_NE(from_source_.find(name)->image().str().find(name), std::string::npos);
    } else {
      EXPECT_EQ(id, 0u);
    }
  }

  // Removes a file, cuts it short or changes a byte of it. It may be gone by then.
  void damage_the_cache() {
    std::error_code gone;
    for (std::filesystem::recursive_directory_iterator file(cache_, gone), end; file != end;
         file.increment(gone)) {
      if (!file->is_regular_file(gone) || !one_in(10)) continue;
      if (one_in(3)) return (void)std::filesystem::remove(*file, gone);
      if (one_in(2)) return std::filesystem::resize_file(*file, below(100), gone);
      return (void)std::fstream(file->path(), std::ios::in | std::ios::out).seekp(below(1000)).put('?');
    }
  }

  // The cache holds fewer than all keys, so it keeps evicting.
  devreg::CubinRegistry cached() const {
    const DevregCacheOptions cache{sizeof cache, cache_.c_str(), "soak", 200 << 10, 0};
    auto options = devreg::detail::sized<DevregCubinRegistryOptions>();
    options.flags = DEVREG_REGISTRY_SERIAL_COMPILES;
    options.cache = &cache;
    return devreg::CubinRegistry(&options);
  }

  // As TensorRT-LLM does. Each engine has kernels that all have, and one that no other has.
  void load_engine() {
    const uint64_t own = engine_count_.fetch_add(1, std::memory_order_relaxed) + 4;
    devreg::CubinRegistry engine;
    for (const uint64_t id : {uint64_t{0}, uint64_t{1}, uint64_t{2}, own})
      engine.insert(ever_new_key(id), devreg::Cubin(image(id)));
    engines_.merge(devreg::CubinRegistry::deserialize(engine.serialize()));
    EXPECT_TRUE(engines_.find(ever_new_key(own))->image().str() == image(own));
  }

  void copy() {
    const auto copy =
        one_in(2) ? churning_.clone() : devreg::CubinRegistry::deserialize(churning_.serialize());
    copy.list([&](const DevregCubinEntry& entry) {
      const unsigned id = *static_cast<const unsigned char*>(entry.key);
      EXPECT_TRUE(devreg::Cubin::view(entry.cubin)->image().str() == image(id));
    });
    attempt("merge", {DEVREG_DRIVER_ERROR, DEVREG_OUT_OF_MEMORY},
            [&] { (one_in(8) ? steady_ : churning_).merge(copy, one_in(4)); });
  }

  const std::string samples_[2] = {support::sample("small_sm90_abi8.cubin"),
                                   support::sample("large_sm90a_abi8.cubin")};
  const std::string cache_ =
      std::filesystem::temp_directory_path() / ("devreg-soak-" + std::to_string(getpid()));
  devreg::CubinRegistry steady_, engines_, churning_ = cached(), from_source_ = cached();
  std::atomic<uint64_t> engine_count_{0};
  std::atomic<bool> compiling_[2][kKeys] = {};
};

}  // namespace soak
