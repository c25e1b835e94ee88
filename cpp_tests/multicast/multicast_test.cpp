#include "multicast_test.h"

#include <dirent.h>

#include <cstdlib>

cuda_double::Config one_host(const Rank& self) {
  cuda_double::Config config;
  config.devices.resize(self.size);
  return config;
}

cuda_double::Config with_small_pages(cuda_double::Config config) {
  config.allocation_granularity = 64 << 10;
  config.multicast_granularity = 128 << 10;
  config.recommended_multicast_granularity = 512 << 10;
  return config;
}

void spread_over_hosts(const Rank& self, Buffer& buffer, uint32_t gpus_per_host, int imex_channel) {
  cuda_double::Config config;
  config.devices.resize(gpus_per_host);
  config.host = self.rank / gpus_per_host;
  config.imex_channel = imex_channel;
  cuda_double::reset(with_small_pages(config));
  buffer.options.host_id = config.host + 1;
  buffer.options.device_id = self.rank % gpus_per_host;
}

void run_and_audit(const Rank& self, const std::function<void(const Rank&)>& body) {
  cuda_double::reset(one_host(self));
  const std::vector<int> descriptors = open_descriptors();
  body(self);
  EXPECT_EQ(cuda_double::take_violations(), std::vector<std::string>{});
  EXPECT_EQ(cuda_double::live(), cuda_double::Resources{});
  EXPECT_EQ(open_descriptors(), descriptors);
}

int on_ranks(uint32_t count, const std::function<void(const Rank&)>& body) {
  return ranks::run(count, [&](const Rank& self) { run_and_audit(self, body); });
}

std::vector<int> open_descriptors() {
  std::vector<int> descriptors;
  DIR* folder = opendir("/proc/self/fd");
  while (const dirent* entry = readdir(folder)) {
    const int descriptor = std::atoi(entry->d_name);
    if (entry->d_name[0] != '.' && descriptor != dirfd(folder)) descriptors.push_back(descriptor);
  }
  closedir(folder);
  return descriptors;
}

testing::AssertionResult all_share(const Rank& self, const Outcome& outcome) {
  for (const std::string& other : self.exchange(outcome.summary())) {
    if (other != outcome.summary()) {
      return testing::AssertionFailure() << "here: " << outcome.summary() << "\nelsewhere: " << other;
    }
  }
  return testing::AssertionSuccess();
}

void expect_shared_memory(const Rank& self, const Buffer& buffer) {
  static uint32_t round = 0;
  const auto mark = [base = 1000 * ++round](uint32_t rank) { return base + rank; };
  const DevregMulticastInfo info = buffer.info();
  const auto copy = [&](uint32_t rank) {
    return static_cast<uint32_t*>(info.unicast_ptrs[rank % self.size]);
  };

  const uint32_t own = mark(self.rank);
  copy(self.rank + 1)[self.size] = own;
  if (info.multicast_ptr) {
    const auto slot = reinterpret_cast<CUdeviceptr>(info.multicast_ptr) + self.rank * sizeof own;
    EXPECT_EQ(cuda_double::multimem_store(slot, &own, sizeof own), CUDA_SUCCESS);
  }
  self.barrier();
  for (uint32_t holder = 0; holder < self.size; ++holder) {
    EXPECT_EQ(copy(holder + 1)[self.size], mark(holder));
    for (uint32_t writer = 0; info.multicast_ptr && writer < self.size; ++writer) {
      EXPECT_EQ(copy(holder)[writer], mark(writer));
    }
  }
  self.barrier();
}

Warnings::Warnings() {
  const auto keep = [](void* self, const char* line) {
    (static_cast<Warnings*>(self)->text += line) += '\n';
  };
  devreg_logger_set(keep, this);
}

Warnings::~Warnings() { devreg_logger_set(nullptr, nullptr); }
