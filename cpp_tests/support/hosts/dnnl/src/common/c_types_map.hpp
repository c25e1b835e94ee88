#pragma once
typedef enum {
  dnnl_success = 0,
  dnnl_out_of_memory = 1,
  dnnl_invalid_arguments = 2,
  dnnl_unimplemented = 3,
  dnnl_runtime_error = 5,
} dnnl_status_t;
struct dnnl_stream;

namespace dnnl {
namespace impl {
using status_t = dnnl_status_t;
using stream_t = dnnl_stream;
struct memory_storage_t;
namespace status {
const status_t success = dnnl_success;
const status_t out_of_memory = dnnl_out_of_memory;
const status_t invalid_arguments = dnnl_invalid_arguments;
const status_t unimplemented = dnnl_unimplemented;
const status_t runtime_error = dnnl_runtime_error;
}  // namespace status
}  // namespace impl
}  // namespace dnnl
