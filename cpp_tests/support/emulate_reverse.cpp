// Linked into a program that knows nothing of the double, so that the sample kernel has its effect there.
#include "double/cuda_double.h"

[[maybe_unused]] static const bool emulated =
    (cuda_double::emulate("kernel_mha", cuda_double::reverse_kernel), true);
