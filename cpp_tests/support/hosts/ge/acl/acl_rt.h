#pragma once
#include <cstddef>

typedef int aclError;
static const int ACL_SUCCESS = 0;
enum aclrtMemcpyKind { ACL_MEMCPY_HOST_TO_DEVICE = 1, ACL_MEMCPY_DEVICE_TO_HOST = 2 };
extern "C" aclError aclrtFree(void* address);
extern "C" aclError aclrtMemcpy(void* to, size_t room, const void* from, size_t size, aclrtMemcpyKind kind);
