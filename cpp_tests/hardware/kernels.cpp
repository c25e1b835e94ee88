// The kernels that several hardware tests run.
#include <numeric>

#include "hardware.h"

namespace hardware {

std::string large_ptx() {
  std::string ptx = sample("small_compute70.ptx");
  const std::string small = "smemSize = 4096";
  return ptx.replace(ptx.find(small), small.size(), "smemSize = 65536");
}

void expect_reversal(const devreg::Cubin& cubin, int gpu, uint64_t flags) {
  const Context context(gpu);
  int count = 1000;
  std::vector<int> input(count);
  std::iota(input.begin(), input.end(), gpu);
  devreg::VarManager memory(devreg_allocator_cuda());
  void* in = memory.get_or_create("in", gpu, count * sizeof(int));
  void* out = memory.get_or_create("out", gpu, count * sizeof(int));
  context.write(in, input);
  void* arguments[] = {&out, &in, &count};
  cubin.launch({1, 1, 1}, {128, 1, 1}, context.stream, arguments, flags);
  EXPECT_EQ(context.read<int>(out, count), std::vector<int>(input.rbegin(), input.rend()));
}

const char* const kSlowAndFaultyPtx = R"(
.version 8.0
.target sm_70
.address_size 64

.visible .entry store_late(.param .u64 address)
{
  .reg .b64 %where, %now, %deadline;
  .reg .pred %early;
  mov.u64 %now, %globaltimer;
  add.u64 %deadline, %now, 100000000;
wait:
  mov.u64 %now, %globaltimer;
  setp.lt.u64 %early, %now, %deadline;
  @%early bra wait;
  ld.param.u64 %where, [address];
  st.u32 [%where], 1;
  ret;
}

.visible .entry abort_now()
{
  trap;
}
)";

}  // namespace hardware
