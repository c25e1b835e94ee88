// start_up devreg|nvrtc THREADS FILE... [OPTION...]: gets each file's kernel, as cache.py times it, through
// devreg or from the NVRTC that DEVREG_NVRTC_LIBRARY names. Prints how many it compiled.
#include <dlfcn.h>
#include <nvrtc.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <devreg.hpp>
#include <fstream>
#include <future>
#include <iostream>
#include <sstream>

namespace {

// Opened only when it is needed, so that devreg's starts do not pay for loading it.
void* nvrtc_function(const char* name) {
  static void* const library = dlopen(std::getenv("DEVREG_NVRTC_LIBRARY"), RTLD_NOW);
  if (!library) throw std::runtime_error(dlerror());
  return dlsym(library, name);
}

#define NVRTC(name, ...)                                                                      \
  if (reinterpret_cast<decltype(&name)>(nvrtc_function(#name))(__VA_ARGS__) != NVRTC_SUCCESS) \
  throw std::runtime_error(#name " failed")

void compile_directly(const devreg::Source& source) {
  std::vector<const char*> options{"-arch=sm_90", "--no-cache"};
  for (const std::string& option : source.options) options.push_back(option.c_str());
  nvrtcProgram program;
  size_t size;
  NVRTC(nvrtcCreateProgram, &program, source.text.c_str(), "kernel.cu", 0, nullptr, nullptr);
  NVRTC(nvrtcCompileProgram, program, options.size(), options.data());
  NVRTC(nvrtcGetCUBINSize, program, &size);
  std::string cubin(size, '\0');
  NVRTC(nvrtcGetCUBIN, program, cubin.data());
  NVRTC(nvrtcDestroyProgram, &program);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 4) throw std::runtime_error("give devreg or nvrtc, THREADS and a file");
  const bool is_direct = argv[1] == std::string("nvrtc");
  char** const options = std::find_if(argv + 3, argv + argc, [](const char* word) { return *word == '-'; });
  devreg::CubinRegistry registry;
  std::atomic<char**> next{argv + 3};
  const auto work = [&] {
    for (char** file; (file = next++) < options;) {
      std::ostringstream text;
      text << std::ifstream(*file).rdbuf();
      devreg::Source source(text.str(), "sm_90");
      source.options.assign(options, argv + argc);
      is_direct ? compile_directly(source) : void(registry.insert_source(*file, source));
    }
  };
  std::vector<std::future<void>> others;
  for (int thread = 1; thread < std::stoi(argv[2]); ++thread)
    others.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& other : others) other.get();
  std::cout << (is_direct ? options - (argv + 3) : registry.stats().compiles) << '\n';
} catch (const std::exception& error) {
  std::cerr << "start_up: " << error.what() << '\n';
  return 1;
}
