// Calls the driver without linking it, so that a benchmark builds on a machine that has none.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <stdexcept>
#include <string>

inline void* driver_symbol(const char* name) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* const symbol = driver ? dlsym(driver, name) : nullptr;
  if (!symbol) throw std::runtime_error(dlerror());
  return symbol;
}

#define CU(function, ...)                                                                     \
  do {                                                                                        \
    static const auto call = reinterpret_cast<decltype(&function)>(driver_symbol(#function)); \
    if (const int code = call(__VA_ARGS__))                                                   \
      throw std::runtime_error(#function " returned " + std::to_string(code));                \
  } while (false)
