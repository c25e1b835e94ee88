// What a launch adds to the driver's own call.
#include <cuda.h>

#include <devreg.hpp>
#include <fstream>
#include <sstream>

#include "cases.h"

void add_launch_cases(Cases& cases) {
  cases.push_back({"launch", [] {
                     setenv("DEVREG_CUDA_LIBRARY", IDLE_DRIVER, 1);
                     std::ostringstream image;
                     image << std::ifstream(SAMPLE, std::ios::binary).rdbuf();
                     const auto& cubin = keep<devreg::Cubin>(image.str());
                     cubin.initialize();
                     contend("devreg", 1, [&cubin](size_t n, int) {
                       return cubin.launch({1, 1, 1}, {128, 1, 1}, nullptr, nullptr), n;
                     });
                     contend("baseline", 1, [](size_t, int) {
                       CUlaunchAttribute pdl = {
                           CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, {}, {}};
                       const CUlaunchConfig config = {1, 1, 1, 128, 1, 1, 65536, nullptr, &pdl, 1};
                       return cuLaunchKernelEx(&config, nullptr, nullptr, nullptr);
                     });
                   }});
}
