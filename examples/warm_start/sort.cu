// Each block sorts its share of the keys with CUB, whose several hundred headers make it slow to compile.
#include <cub/block/block_radix_sort.cuh>

#ifndef SORTED_TYPE
#define SORTED_TYPE int
#endif

constexpr int kThreads = 128, kKeysPerThread = 4;

extern "C" __global__ void sort_blocks(SORTED_TYPE (*keys)[kKeysPerThread]) {
  using BlockSort = cub::BlockRadixSort<SORTED_TYPE, kThreads, kKeysPerThread>;
  __shared__ BlockSort::TempStorage scratch;
  BlockSort(scratch).Sort(keys[blockIdx.x * kThreads + threadIdx.x]);
}
