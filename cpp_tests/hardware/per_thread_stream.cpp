// The one file that is built as `nvcc --default-stream per-thread` builds.
#define CUDA_API_PER_THREAD_DEFAULT_STREAM 1
#include <devreg/cubin.hpp>

void launch_twice_on_this_threads_stream(const devreg::Cubin& cubin, void** arguments) {
  cubin.launch({1, 1, 1}, {4, 1, 1}, nullptr, arguments);
  cubin.kernel().launch({1, 1, 1}, {4, 1, 1}, 0, nullptr, arguments);
}
