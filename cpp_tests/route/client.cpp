#include "client.h"

#include <nvrtc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <iostream>
#include <sstream>
#include <thread>
#include <vector>

// Not every NVRTC has these.
extern "C" nvrtcResult nvrtcGetNVVMSize(nvrtcProgram, size_t*);
extern "C" nvrtcResult nvrtcGetNVVM(nvrtcProgram, char*);
#pragma weak nvrtcGetNVVMSize
#pragma weak nvrtcGetNVVM
#pragma weak nvrtcGetTileIRSize
#pragma weak nvrtcGetTileIR
#pragma weak nvrtcGetPCHCreateStatus
#pragma weak nvrtcSetFlowCallback

namespace {

// Without a plain kernel, NVRTC would name internal symbols at random.
const char* const kSource = R"(#include "memory.h"
#include <disk.h>
__global__ void plain() {}
template <int N> __global__ void kernel(int* out) { int unused; *out = N * IN_MEMORY + ON_DISK; })";

int version() {
  int major, minor;
  nvrtcVersion(&major, &minor);
  return major * 100 + minor;
}

class Program {
 public:
  Program(std::ostream& out, const char* name, const char* source = kSource) : out_(out) {
    // The caller's texts need not outlive the call.
    const std::string text = source, header = "#define IN_MEMORY 3", header_name = "memory.h";
    const char *headers = header.c_str(), *names = header_name.c_str();
    say("create", nvrtcCreateProgram(&handle, text.c_str(), name, 1, &headers, &names));
  }
  ~Program() { say("destroy", nvrtcDestroyProgram(&handle)); }

  void say(const char* call, nvrtcResult result) { out_ << call << ' ' << result << '\n'; }
  void add(const char* expression) { say("add", nvrtcAddNameExpression(handle, expression)); }

  void compile(const std::vector<const char*>& options) {
    const auto volatile through_pointer = &nvrtcCompileProgram;
    say("compile", through_pointer(handle, static_cast<int>(options.size()), options.data()));
  }

  const char* lower(const char* expression) {
    const char* symbol = "untouched";
    say("lower", nvrtcGetLoweredName(handle, expression, &symbol));
    out_ << (symbol ? symbol : "null") << '\n';
    return symbol;
  }

  void show_outputs() {
    show("log", nvrtcGetProgramLogSize, nvrtcGetProgramLog);
    show("cubin", nvrtcGetCUBINSize, nvrtcGetCUBIN);
    show("ptx", nvrtcGetPTXSize, nvrtcGetPTX);
    show("lto", nvrtcGetLTOIRSize, nvrtcGetLTOIR);
    show("optix", nvrtcGetOptiXIRSize, nvrtcGetOptiXIR);
    if (version() < 1300) show("nvvm", nvrtcGetNVVMSize, nvrtcGetNVVM);
    if (version() >= 1305) show("tile", nvrtcGetTileIRSize, nvrtcGetTileIR);
    if (version() >= 1209) say("pch", nvrtcGetPCHCreateStatus(handle));
  }

  nvrtcProgram handle = nullptr;

 private:
  void show(const char* what, decltype(&nvrtcGetPTXSize) get_size, decltype(&nvrtcGetPTX) get) {
    size_t size = 7;
    out_ << what << ' ' << get_size(handle, &size) << ' ' << size;
    std::string bytes(size + 1, '?');
    out_ << ' ' << get(handle, bytes.data()) << ' ' << std::hash<std::string>()(bytes);
    out_ << ' ' << get_size(handle, nullptr) << ' ' << get(handle, nullptr) << ' ' << get_size(nullptr, &size)
         << ' ' << size << '\n';
  }

  std::ostream& out_;
};

void compile_once(std::ostream& out, const char* name, const std::vector<const char*>& options) {
  Program program(out, name);
  program.add("kernel<2>");
  program.compile(options);
  program.show_outputs();
}

// Forks while other threads make and destroy programs. Each child must still read the parent's program.
void fork_beside_threads(Program& program) {
  size_t expected = 0, size = 0;
  nvrtcGetCUBINSize(program.handle, &expected);
  std::thread busy([] {
    std::ostringstream ignored;
    for (int n = 0; n < 2000; ++n) Program(ignored, "busy.cu").add("kernel<1>");
  });
  for (int n = 0, status = 0; n < 20; ++n) {
    if (fork() == 0) alarm(60), _exit(nvrtcGetCUBINSize(program.handle, &size) != 0 || size != expected);
    wait(&status);
    std::cout << "child " << status << '\n';
  }
  busy.join();
}

}  // namespace

void run_client(int count, char** arguments) {
  const std::string use = arguments[0];
  const std::vector<const char*> options(arguments + 1, arguments + count);
  std::cout << "version " << version() << '\n';
  if (use == "upgraded") unlink("moved.so");
  if (use == "once" || use == "upgraded") return compile_once(std::cout, "kernel.cu", options);
  if (use == "threads") {
    std::ostringstream outs[4];
    std::vector<std::thread> threads;
    for (int n = 0; n < 4; ++n)
      threads.emplace_back(compile_once, std::ref(outs[n]), n % 2 ? "a.cu" : "b.cu", options);
    for (int n = 0; n < 4; ++n) threads[n].join(), std::cout << outs[n].str();
    return;
  }

  Program program(std::cout, nullptr);
  program.show_outputs();
  program.add("kernel<2>"), program.add("kernel< 5 >"), program.add("kernel<2>");
  program.lower("kernel<2>");
  if (use == "cancelled")
    program.say("callback", nvrtcSetFlowCallback(program.handle, [](void*, void*) { return 1; }, nullptr));
  if (use == "misused") {
    if (version() >= 1209) program.add(nullptr);  // 12.1 aborts
    program.say("no options", nvrtcCompileProgram(program.handle, 1, nullptr));
    program.say("no program", nvrtcCompileProgram(nullptr, 0, nullptr));
    program.say("no handle", nvrtcDestroyProgram(nullptr));
    program.say("no source", nvrtcCreateProgram(nullptr, nullptr, nullptr, 0, nullptr, nullptr));
  }
  program.compile(options);
  const char* const symbol = program.lower("kernel<2>");
  program.lower("kernel< 5 >"), program.lower("kernel<5>"), program.add("kernel<9>"),
      program.lower("kernel<9>");
  program.show_outputs();
  if (use == "forked") fork_beside_threads(program);
  if (use == "late-misuse") program.lower(nullptr), std::cout << symbol << '\n';
  if (use == "twice") program.compile({"-Iinclude", "-arch=compute_80"});
  program.show_outputs();
}
