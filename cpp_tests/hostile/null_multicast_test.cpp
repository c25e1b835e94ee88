#include "null_sweep.h"

namespace hostile {

void NullArguments::sweep_multicast() {
  Outputs<DevregMulticast, devreg_multicast_destroy> buffers;
  const DevregMulticastOptions options = one_rank();
  auto info = devreg::detail::sized<DevregMulticastInfo>();
  DevregMulticast** const buffer = &buffers;
  ASSERT_EQ(devreg_multicast_create(&options, gather_alone, nullptr, buffer), DEVREG_OK);
  SWEEP(devreg_multicast_create, &options, gather_alone, any, &buffers);
  SWEEP(devreg_multicast_suspend, *buffer, gather_alone, any);
  SWEEP(devreg_multicast_resume, *buffer, gather_alone, any);
  SWEEP(devreg_multicast_is_suspended, *buffer);
  SWEEP(devreg_multicast_get_info, *buffer, &info);
  SWEEP(devreg_multicast_destroy, Optional{*buffer});
}

}  // namespace hostile
