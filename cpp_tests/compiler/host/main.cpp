// host COMMAND: runs a shell command once libdevreg is loaded, and then compiles. A warning is a failure.
#include <cstdlib>
#include <devreg.hpp>
#include <iostream>

int main(int, char** argv) {
  int status = std::system(argv[1]) != 0;
  const devreg::Logger logger([&](const char* warning) { std::cerr << warning << '\n', status = 1; });
  devreg::CubinRegistry().insert_source("key", devreg::Source("__global__ void kernel() {}", "sm_90"));
  return status;
}
