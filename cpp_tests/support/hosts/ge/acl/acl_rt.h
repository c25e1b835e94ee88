#pragma once
#include <cstddef>

typedef int aclError;
static const int ACL_SUCCESS = 0;
extern "C" aclError aclrtFree(void* address);
