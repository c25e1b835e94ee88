// The kernel behind every sample image. It has the names that TensorRT-LLM's kernels have.
// Launched as one block, it writes in[0..count) to out in reverse order.

extern "C" {
__device__ unsigned smemSize = SMEM_SIZE;
__device__ int kernelType = KERNEL_TYPE;
}

extern "C" __global__ void kernel_mha(int* out, const int* in, int count) {
  extern __shared__ int shared[];
  // The far end, so that a launch with too little shared memory cannot give the right answer.
  int* const staged = shared + smemSize / sizeof(int) - count;
  for (int i = threadIdx.x; i < count; i += blockDim.x) staged[i] = in[i];
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += blockDim.x) out[i] = staged[count - 1 - i];
}
