// Attention for one decoding step: a block per sequence, a thread per cached token, and an online softmax.
// Its loops are unrolled for the head's shape, which is what makes such kernels slow to compile.

extern "C" {
__device__ unsigned smemSize = GROUP_SIZE * HEAD_SIZE * sizeof(float);
__device__ int kernelType = 0;
}

constexpr unsigned kWarp = 32, kEveryLane = ~0u;

// Launch with one warp per block. `queries` and `out` are [sequence][GROUP_SIZE][HEAD_SIZE], and `keys` and
// `values` are [sequence][tokens][HEAD_SIZE].
extern "C" __global__ void kernel_mha(float* out, const float* queries, const float* keys,
                                      const float* values, int tokens) {
  extern __shared__ float query[];
  const size_t heads = size_t{blockIdx.x} * GROUP_SIZE * HEAD_SIZE,
               cache = size_t{blockIdx.x} * tokens * HEAD_SIZE;
  for (int i = threadIdx.x; i < GROUP_SIZE * HEAD_SIZE; i += kWarp)
    query[i] = queries[heads + i] * rsqrtf(HEAD_SIZE);
  __syncwarp();

#pragma unroll
  for (int head = 0; head < GROUP_SIZE; ++head) {
    float peak = -1e30f, total = 0, sum[HEAD_SIZE] = {};
    for (int token = threadIdx.x; token < tokens; token += kWarp) {
      const size_t row = cache + size_t(token) * HEAD_SIZE;
      float score = 0;
#pragma unroll
      for (int i = 0; i < HEAD_SIZE; ++i) score += query[head * HEAD_SIZE + i] * keys[row + i];
      const float new_peak = fmaxf(peak, score), decay = __expf(peak - new_peak),
                  weight = __expf(score - new_peak);
      peak = new_peak;
      total = total * decay + weight;
#pragma unroll
      for (int i = 0; i < HEAD_SIZE; ++i) sum[i] = sum[i] * decay + weight * values[row + i];
    }

    float warp_peak = peak;
    for (int step = kWarp / 2; step; step /= 2)
      warp_peak = fmaxf(warp_peak, __shfl_xor_sync(kEveryLane, warp_peak, step));
    const float scale = __expf(peak - warp_peak);
    const auto warp_sum = [&](float part) {
      part *= scale;
      for (int step = kWarp / 2; step; step /= 2) part += __shfl_xor_sync(kEveryLane, part, step);
      return part;
    };
    const float normalizer = 1 / warp_sum(total);
#pragma unroll
    for (int i = 0; i < HEAD_SIZE; ++i) {
      const float result = warp_sum(sum[i]) * normalizer;
      if (threadIdx.x == 0) out[heads + head * HEAD_SIZE + i] = result;
    }
  }
}
