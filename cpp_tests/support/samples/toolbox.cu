// The kernels behind the toolbox_* images: several in one image, with C++ names.

namespace ops {

__device__ int bias = 7;
__device__ int* bias_address = &bias;
__constant__ float weights[3] = {0.5f, 1.0f, -2.0f};

template <class T, int N>
__global__ void scale(T* values) {
  values[threadIdx.x] = values[threadIdx.x] * N + bias;
}
template __global__ void scale<float, 4>(float*);
template __global__ void scale<int, 4>(int*);

}  // namespace ops

// Differs between a fatbin's members. With the 16 KiB of `stage`, either is past 48 KiB.
extern "C" {
__device__ unsigned stageSize = (__CUDA_ARCH__ >= 900 ? 40 : 36) << 10;
}

// Launched as one block, it moves each value through static memory and the far end of `dynamic_bytes`, and
// adds 1.
__global__ void stage(int* values, unsigned dynamic_bytes) {
  __shared__ int fixed[4096];
  extern __shared__ int rest[];
  int* const far_end = rest + dynamic_bytes / sizeof(int) - blockDim.x;
  const unsigned mirrored = blockDim.x - 1 - threadIdx.x;
  fixed[mirrored] = values[threadIdx.x];
  __syncthreads();
  far_end[threadIdx.x] = fixed[threadIdx.x] + 1;
  __syncthreads();
  values[threadIdx.x] = far_end[mirrored];
}

// Each block writes its rank within its cluster.
__global__ void cluster_rank(int* ranks) {
  int rank = 0;
#if __CUDA_ARCH__ >= 900
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
#endif
  ranks[blockIdx.x] = rank;
}
