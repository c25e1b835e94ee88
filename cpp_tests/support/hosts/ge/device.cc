#include "device.h"

#include <cstdarg>
#include <cstdio>

#include "common/ge_common/debug/ge_log.h"
#include "runtime/om2/om2_malloc_helper.h"

Device& Device::Get() {
  static Device* const device = new Device;  // outlives every static destructor
  return *device;
}

aclError gert::Om2Malloc(void** out, size_t size, uint32_t memory_type, uint16_t module) {
  constexpr aclError kOutOfMemory = 207001;
  Device& device = Device::Get();
  *out = nullptr;
  if (device.before_alloc && !device.before_alloc(size)) return kOutOfMemory;
  const std::lock_guard<std::mutex> lock(device.mutex);
  const uintptr_t address = ++device.allocations << 21;
  device.live[address] = size;
  device.calls.push_back("alloc " + std::to_string(size) + " type " + std::to_string(memory_type) +
                         " module " + std::to_string(module));
  *out = reinterpret_cast<void*>(address);
  return ACL_SUCCESS;
}

aclError aclrtFree(void* address) {
  Device& device = Device::Get();
  const std::lock_guard<std::mutex> lock(device.mutex);
  const auto number = reinterpret_cast<uintptr_t>(address);
  device.bad_frees += 1 - device.live.erase(number);
  device.calls.push_back("free " + std::to_string(number >> 21));
  return device.free_result;
}

void HostLog(uint32_t, const char* format, ...) {
  char line[2048];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  const std::lock_guard<std::mutex> lock(Device::Get().mutex);
  Device::Get().last_log = line;
  ++Device::Get().log_lines;
}
