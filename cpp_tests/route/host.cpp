// route_host LIBRARY... -- ARGUMENT...
// Opens the libraries into the global scope, as PyTorch does, and runs the client of each that has one.
#include <dlfcn.h>

#include <cstdio>
#include <cstring>

#include "client.h"

int main(int count, char** arguments) {
  int dashes = 1;
  while (std::strcmp(arguments[dashes], "--") != 0) ++dashes;
  for (int index = 1; index < dashes; ++index) {
    void* const library = dlopen(arguments[index], RTLD_NOW | RTLD_GLOBAL);
    if (!library) return std::puts(dlerror()), 1;
    if (void* const enter = dlsym(library, "enter_client"))
      reinterpret_cast<decltype(&enter_client)>(enter)(count - dashes - 1, arguments + dashes + 1);
  }
}
