// A very small inference runtime on all four registries: runtime FOLDER_OF_SAMPLE_IMAGES
#include <algorithm>
#include <devreg.hpp>
#include <fstream>
#include <iostream>
#include <numeric>
#include <sstream>
#include <vector>

#include "device.h"

namespace {

constexpr int kCount = 256;
constexpr size_t kBytes = kCount * sizeof(int);
constexpr uint64_t kSession = 0;

// One kernel, which reverses an array, built for several GPUs. The PTX suits any.
const char* const kImages[] = {"large_sm90a_abi7.cubin", "small_sm80_abi7.cubin", "small_compute70.ptx"};

void expect(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(std::string("expected ") + what);
}

// Stands in for a compiler.
devreg::Cubin read_image(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return devreg::Cubin(bytes.str());
}

// Builds the kernels and stores them, as an engine builder does, then reads them back as a server does.
devreg::CubinRegistry prepare_kernels(const std::string& folder) {
  devreg::CubinRegistry builder;
  for (int layer = 0; layer < 4; ++layer) {
    for (const char* name : kImages)
      builder.insert_compiled(name, [&] { return read_image(folder + "/" + name); });
  }
  const devreg::Bytes blob = builder.serialize();
  std::cout << "cubins:     4 layers asked for 3 kernels each; " << builder.stats().compiles
            << " were built, into a blob of " << blob.size() << " bytes\n";
  devreg::CubinRegistry server = devreg::CubinRegistry::deserialize(blob);
  expect(server.stats().entries == 3, "the blob to hold every kernel");
  return server;
}

// Two models of one session ask for the same weight.
void* load_weights(const Device& device, devreg::VarManager& variables, const std::vector<int>& values) {
  int uploads = 0;
  void* weights = nullptr;
  for (int model = 0; model < 2; ++model) {
    weights = variables.get_or_load("weights", 0, kBytes, [&](void* to, size_t size) {
      device.upload(to, values.data(), size);
      ++uploads;
    });
  }
  std::cout << "variables:  2 models share " << variables.stats(0).live_bytes << " bytes of weights, from "
            << uploads << " upload\n";
  expect(uploads == 1, "one upload");
  return weights;
}

// Finds the owner of a buffer from a tensor, as an all-reduce does.
void find_owner(void* buffer) {
  std::string owner = "the output buffer";
  registerMcastDevMemBuffer(buffer, &owner);
  devreg::mcast::register_range(buffer, kBytes, &owner);
  const devreg::mcast::Location view = devreg::mcast::find_range(static_cast<int*>(buffer) + 16);
  expect(findMcastDevMemBuffer(buffer) == &owner && view.owner == &owner, "to find the owner");
  std::cout << "multicast:  a tensor view is " << view.offset << " bytes into " << owner << "\n";
  unregisterMcastDevMemBuffer(&owner);
}

// Changes device memory through a host copy, which the unmap writes back.
void edit_weights(const Device& device, void* weights, std::vector<int>& values) {
  devreg::MapManager mappings;
  device.download(values.data(), weights, kBytes);
  devreg::check(mappings.map(weights, nullptr, values.data(), [&](void*, void* mapped) {
    device.upload(weights, mapped, kBytes);
    return 0;
  }));
  values[0] = -1;
  devreg::check(mappings.unmap(weights, nullptr, values.data()));
  int first = 0;
  device.download(&first, weights, sizeof first);
  expect(first == -1, "the unmap to write back");
  std::cout << "mappings:   an edit on the host was written back at unmap\n";
}

void launch(const Device& device, const devreg::CubinRegistry& kernels, void* out, void* in,
            const std::vector<int>& values) {
  const auto loads = [&](const char* name) {
    return CubinObj_initialize(kernels.find(name)->handle()) == DEVREG_OK;
  };
  const auto name = std::find_if(std::begin(kImages), std::end(kImages), loads);
  if (name == std::end(kImages)) throw std::runtime_error(devreg_last_error());
  int count = kCount;
  void* arguments[] = {&out, &in, &count};
  kernels.find(*name)->launch({1, 1, 1}, {128, 1, 1}, nullptr, arguments);
  std::vector<int> result(kCount);
  device.download(result.data(), out, kBytes);
  expect(std::equal(result.rbegin(), result.rend(), values.begin()), "the weights in reverse");
  std::cout << "Launched " << *name << " on GPU 0, and its result is right.\n";
}

}  // namespace

int main(int argc, char** argv) try {
  expect(argc == 2, "one argument: the folder of sample images");
  const Device device;
  const devreg::CubinRegistry kernels = prepare_kernels(argv[1]);

  const devreg::Lease lease(kSession, device.is_gpu() ? devreg_allocator_cuda() : devreg_allocator_host());
  devreg::VarManager variables = devreg::pool::manager(kSession);
  std::vector<int> values(kCount);
  std::iota(values.begin(), values.end(), 0);
  void* const weights = load_weights(device, variables, values);
  void* const output = variables.get_or_create("output", 0, kBytes);
  find_owner(output);
  edit_weights(device, weights, values);

  if (device.is_gpu()) {
    launch(device, kernels, output, weights, values);
  } else {
    std::cout << "No kernel was launched: there is no GPU, so host memory stood in for it.\n";
  }
  std::cout << "OK\n";
} catch (const std::exception& error) {
  std::cerr << "runtime: " << error.what() << "\n";
  return 1;
}
