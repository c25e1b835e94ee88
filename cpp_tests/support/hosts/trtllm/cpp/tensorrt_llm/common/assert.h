#pragma once
#include <cstdio>
#include "tensorrt_llm/common/tllmException.h"

#define TLLM_THROW(...)                                                      \
  do {                                                                       \
    char hostText[2048];                                                     \
    std::snprintf(hostText, sizeof hostText, __VA_ARGS__);                   \
    throw tensorrt_llm::common::TllmException(__FILE__, __LINE__, hostText); \
  } while (0)
#define TLLM_CHECK_WITH_INFO(ok, ...)   \
  do {                                  \
    if (!(ok)) TLLM_THROW(__VA_ARGS__); \
  } while (0)
#define TLLM_CHECK(ok) TLLM_CHECK_WITH_INFO(ok, "Assertion failed: %s", #ok)
