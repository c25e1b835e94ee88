#pragma once
#include <cstdio>

#define TLLM_LOG_WARNING(format, ...) \
  std::fprintf(stderr, "[TensorRT-LLM][WARNING] " format "\n", __VA_ARGS__)
