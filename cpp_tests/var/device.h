#pragma once

#include <map>

#include "support/testing.h"

// A pretend device behind devreg's callback allocator. Its memory is real, and starts as '?'.
struct FakeDevice {
  explicit FakeDevice(const char* name = nullptr, FakeDevice* same_as = nullptr)
      : memory(same_as ? same_as : this) {
    auto options = devreg::detail::sized<DevregAllocatorOptions>();
    options.name = name;
    options.context = this;
    options.allocate = [](void* self, uint32_t, size_t size, void** addr) {
      return static_cast<FakeDevice*>(self)->allocate(size, addr);
    };
    options.deallocate = [](void* self, uint32_t, void* addr, size_t size) {
      return static_cast<FakeDevice*>(self)->deallocate(addr, size);
    };
    owner = std::make_unique<devreg::Allocator>(options);
  }

  const DevregAllocator* allocator() const { return owner->handle(); }

  size_t live() {
    const std::lock_guard<std::mutex> lock(mutex);
    return blocks.size();
  }

  int32_t allocate(size_t size, void** addr) {
    if (const int32_t code = before_allocate ? before_allocate(size) : 0) return code;
    auto block = std::make_unique<std::string>(size, '?');
    *addr = block->data();
    const std::lock_guard<std::mutex> lock(memory->mutex);
    memory->blocks[*addr] = std::move(block);
    ++allocations;
    return 0;
  }

  int32_t deallocate(void* addr, size_t size) {
    ++frees;
    if (const int32_t code = before_free ? before_free(size) : 0) return code;
    const std::lock_guard<std::mutex> lock(memory->mutex);
    EXPECT_EQ(memory->blocks.erase(addr), 1u) << "not a live allocation";
    return 0;
  }

  std::function<int32_t(size_t)> before_allocate, before_free;
  std::atomic<int> allocations{0}, frees{0};
  FakeDevice* memory;
  std::mutex mutex;
  std::map<void*, std::unique_ptr<std::string>> blocks;
  std::unique_ptr<devreg::Allocator> owner;  // last, so that it is destroyed first
};
