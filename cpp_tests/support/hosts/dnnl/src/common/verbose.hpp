#pragma once
#include <cstdio>

// oneDNN prints its log on the standard output. Versions before 3.7 have no warnings.
#define VERROR(api, component, format, ...) \
  std::printf(#api ",error," #component "," format "\n", __VA_ARGS__)
#ifndef HOST_WITHOUT_WARNINGS
#define VWARN(api, component, format, ...) \
  std::printf(#api ",warning," #component "," format "\n", __VA_ARGS__)
#endif
