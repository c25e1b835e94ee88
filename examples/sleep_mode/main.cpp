// Captures a graph, gives the GPU's memory back, takes it again, and replays the same graph.
// usage: sleep_mode REVERSE_PTX, which is cpp_tests/support/samples/small_compute70.ptx. Needs one GPU.
#include <cuda.h>

#include <cstring>
#include <devreg.hpp>
#include <fstream>
#include <iostream>
#include <iterator>
#include <vector>

namespace {

void check(CUresult result) {
  if (result != CUDA_SUCCESS) throw std::runtime_error("the driver returned " + std::to_string(result));
}

// This is a group of one rank. For several, see examples/multicast_mpi.
void all_gather(const void* send, void* receive, size_t size) { std::memcpy(receive, send, size); }

void run(const std::string& image, CUstream stream) {
  std::vector<int> values{1, 2, 3, 4};
  int count = static_cast<int>(values.size());
  const size_t bytes = count * sizeof(int);

  devreg::VarManager variables(devreg_allocator_cuda_packed());
  void* weights = variables.get_or_load("weights", 0, bytes, [&](void* to, size_t size) {
    return cuMemcpyHtoDAsync(reinterpret_cast<CUdeviceptr>(to), values.data(), size, stream);
  });
  DevregMulticastOptions options = devreg::multicast_options(bytes, 1, 0, 0);
  options.flags = DEVREG_MULTICAST_ALLOW_UNICAST_ONLY;
  devreg::MulticastBuffer buffer(options, all_gather);
  void* output = buffer.info().unicast_ptrs[0];

  const devreg::Cubin reverse(image);
  reverse.initialize();
  void* arguments[] = {&output, &weights, &count};
  CUgraph graph;
  CUgraphExec executable;
  check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  reverse.launch({1, 1, 1}, {32, 1, 1}, stream, arguments);
  check(cuStreamEndCapture(stream, &graph));
  check(cuGraphInstantiateWithFlags(&executable, graph, 0));

  std::cout << "awake: " << variables.stats(0).held_bytes << " bytes\n";
  variables.suspend();
  buffer.suspend(all_gather);
  std::cout << "asleep: " << variables.stats(0).held_bytes << " bytes\n";
  buffer.resume(all_gather);
  variables.resume();

  check(cuGraphLaunch(executable, stream));
  check(cuMemcpyDtoHAsync(values.data(), reinterpret_cast<CUdeviceptr>(output), bytes, stream));
  check(cuStreamSynchronize(stream));
  check(cuGraphExecDestroy(executable));
  check(cuGraphDestroy(graph));
  std::cout << "replayed:";
  for (const int value : values) std::cout << ' ' << value;
  std::cout << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  std::ifstream file(argc == 2 ? argv[1] : "", std::ios::binary);
  if (!file) throw std::runtime_error("usage: sleep_mode REVERSE_PTX");
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  check(cuInit(0));
  check(cuDevicePrimaryCtxRetain(&context, 0));
  check(cuCtxSetCurrent(context));
  check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  run({std::istreambuf_iterator<char>(file), {}}, stream);
  check(cuStreamDestroy(stream));
  check(cuDevicePrimaryCtxRelease(0));
} catch (const std::exception& error) {
  std::cerr << "sleep_mode: " << error.what() << '\n';
  return 1;
}
