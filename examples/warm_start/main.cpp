// Gets an attention kernel as a server does when it starts. Run it twice: the second start is warm.
#include <chrono>
#include <devreg.hpp>
#include <fstream>
#include <iostream>
#include <sstream>

int main(int argc, char** argv) try {
  std::ifstream file(argc > 1 ? argv[1] : "");
  std::ostringstream text;
  if (argc > 3 || !(text << file.rdbuf())) {
    std::cerr << "usage: warm_start attention.cu [BLOB_TO_WRITE]\n";
    return 2;
  }
  const devreg::Logger logger([](const char* warning) { std::cerr << "warning: " << warning << '\n'; });

  devreg::Source source(text.str(), "sm_90a");
  source.name = "attention.cu";
  source.options = {"-DHEAD_SIZE=128", "-DGROUP_SIZE=4"};

  const auto start = std::chrono::steady_clock::now();
  devreg::CubinRegistry registry;
  registry.insert_source("attention", source);
  const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;

  std::cout << (registry.stats().cache_hits ? "warm start: read " : "cold start: compiled ")
            << registry.find("attention")->image().size() << " bytes in " << elapsed.count() << " ms\n";

  if (argc == 3 && !(std::ofstream(argv[2], std::ios::binary) << registry.serialize().str() << std::flush)) {
    std::cerr << "warm_start: cannot write the blob\n";
    return 1;
  }
} catch (const devreg::Error& error) {
  std::cerr << "warm_start: " << error.what() << '\n';
  return 1;
}
