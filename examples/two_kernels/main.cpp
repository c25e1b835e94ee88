// Compiles a templated kernel and a second one from one source, and launches both, the second as a cluster.
// Needs a GPU of compute capability 9.0 or later.
#include <cuda.h>

#include <devreg.hpp>
#include <iostream>
#include <vector>

namespace {

constexpr const char* kSource = R"(
namespace ops {
__device__ float bias = 0.5f;

template <class T, int N>
__global__ void scale(T* values) { values[threadIdx.x] = values[threadIdx.x] * N + bias; }
}

__global__ void add_cluster_rank(float* values) {
  unsigned rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  values[blockIdx.x] += rank;
})";

void check(CUresult result) {
  if (result != CUDA_SUCCESS) throw std::runtime_error("the driver returned " + std::to_string(result));
}

std::string arch_of(CUdevice device) {
  int major = 0, minor = 0;
  check(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
  check(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
  return "sm_" + std::to_string(major * 10 + minor);
}

void run(const std::string& arch, CUstream stream) {
  DevregCubinOptions names{sizeof names, "ops::scale<float, 4>", nullptr, nullptr};
  DevregCubinRegistryOptions options{};
  options.struct_size = sizeof options;
  options.cubin_options = &names;
  devreg::CubinRegistry registry(&options);
  registry.insert_source("ops", devreg::Source(kSource, arch), /*initialize=*/true);
  const devreg::Cubin& cubin = *registry.find("ops");

  std::vector<float> values{1, 2, 3, 4};
  const size_t bytes = values.size() * sizeof(float);
  CUdeviceptr on_gpu = 0;
  check(cuMemAlloc(&on_gpu, bytes));
  check(cuMemcpyHtoDAsync(on_gpu, values.data(), bytes, stream));
  void* arguments[] = {&on_gpu};

  cubin.launch({1, 1, 1}, {4, 1, 1}, stream, arguments);

  CUlaunchAttribute cluster{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, {}, {}};
  cluster.value.clusterDim = {2, 1, 1};
  cubin.kernel("add_cluster_rank")
      .launch({4, 1, 1}, {1, 1, 1}, /*shared memory*/ 0, stream, arguments, {cluster});

  check(cuMemcpyDtoHAsync(values.data(), on_gpu, bytes, stream));
  check(cuStreamSynchronize(stream));
  check(cuMemFree(on_gpu));
  std::cout << "bias " << cubin.read_global<float>("ops::bias") << ", values";
  for (const float value : values) std::cout << ' ' << value;
  std::cout << '\n';
}

}  // namespace

int main() try {
  CUdevice device = 0;
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  check(cuInit(0));
  check(cuDeviceGet(&device, 0));
  check(cuDevicePrimaryCtxRetain(&context, device));
  check(cuCtxSetCurrent(context));
  check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  run(arch_of(device), stream);
  check(cuStreamDestroy(stream));
  check(cuDevicePrimaryCtxRelease(device));
} catch (const std::exception& error) {
  std::cerr << "two_kernels: " << error.what() << '\n';
  return 1;
}
