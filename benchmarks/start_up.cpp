// start_up THREADS FILE [OPTION...]: gets the file's kernel, as cache.py times it.
// With THREADS of 1 or 2, gets two different kernels on that many threads. Prints how many it compiled.
#include <devreg.hpp>
#include <fstream>
#include <future>
#include <iostream>
#include <sstream>

int main(int argc, char** argv) try {
  std::ostringstream text;
  if (argc < 3 || !(text << std::ifstream(argv[2]).rdbuf()))
    throw std::runtime_error("give THREADS and a file");
  devreg::CubinRegistry registry;
  const auto get = [&](const std::string& key_type) {
    devreg::Source source(text.str(), "sm_90");
    source.options.assign(argv + 3, argv + argc);
    source.options.push_back("-DSORTED_TYPE=" + key_type);
    registry.insert_source(key_type, source);
  };
  const int threads = std::stoi(argv[1]);
  auto second = std::async(threads == 2 ? std::launch::async : std::launch::deferred, get, "unsigned");
  get("int");
  if (threads > 0) second.get();
  std::cout << registry.stats().compiles << '\n';
} catch (const std::exception& error) {
  std::cerr << "start_up: " << error.what() << '\n';
  return 1;
}
