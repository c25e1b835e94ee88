// One of each thing that leaves a mark in an image.

extern "C" {
__device__ unsigned smemSize = 40 << 10;
__device__ int kernelType;
__constant__ int limit = 7;
__managed__ int shared_with_host = 3;
}

static __device__ int calls = 9;

namespace ops {

__device__ float table[10000];

__device__ __noinline__ float look_up(int index) { return table[index % limit]; }

template <class T, int N>
__global__ void scale(T* values) {
  __shared__ T staged[4096];
  staged[threadIdx.x] = values[calls++];
  __syncthreads();
  values[threadIdx.x] *= N * staged[limit] + look_up(shared_with_host);
}
template __global__ void scale<float, 4>(float*);

}  // namespace ops

__global__ void fill(int* out) { *out = smemSize + kernelType; }

extern "C" __global__ void nop() {}
