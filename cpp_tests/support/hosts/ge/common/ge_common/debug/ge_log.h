#pragma once
#include <cstdint>

// Defined in device.cc: keeps the line, so that a program can read what the user would be told.
__attribute__((format(printf, 2, 3))) void HostLog(uint32_t status, const char* format, ...);
#define GELOGE(status, ...) HostLog((status), __VA_ARGS__)
#define GELOGW(...) HostLog(0U, __VA_ARGS__)
