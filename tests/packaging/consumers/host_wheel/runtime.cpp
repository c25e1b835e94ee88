#include <devreg.h>

extern "C" bool knows_buffer(void* buffer) { return findMcastDevMemBuffer(buffer) != nullptr; }
