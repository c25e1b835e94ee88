// registry_benchmarks lists the cases; registry_benchmarks CASE [--benchmark_...] runs one.
#include <iostream>

#include "cases.h"

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  std::thread([] {}).join();  // glibc's locks skip their atomics until a second thread has existed
  Cases cases;
  for (const auto add : {add_pointer_cases, add_keyed_cases, add_bulk_cases, add_launch_cases}) add(cases);
  for (const Case& each : cases) {
    if (argc == 1) {
      std::cout << each.name << "\n";
    } else if (each.name == argv[1]) {
      each.set_up();
      return benchmark::RunSpecifiedBenchmarks() == 0;
    }
  }
  return argc == 1 ? 0 : 2;
}
