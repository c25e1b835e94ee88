// stored_data write FOLDER: stores a blob and a cache. Each release's own library ran this once.
// stored_data read FOLDER: fails unless all that was stored comes back, with no compile.
#include <cstdlib>
#include <devreg.hpp>
#include <fstream>
#include <iostream>
#include <sstream>

#include "tensorrt_llm/kernels/decoderMaskedMultiheadAttention/decoderXQAImplJIT/cubinObjRegistry.h"

namespace {

namespace jit = tensorrt_llm::kernels::jit;

const char* const kSamples[] = {"small_sm80_abi7.cubin", "small_sm90_abi8.cubin", "small_compute70.ptx"};

void expect(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error("expected " + what);
}

std::string read_file(const std::string& path) {
  std::ostringstream bytes;
  expect(bool(bytes << std::ifstream(path, std::ios::binary).rdbuf()), "to read " + path);
  return bytes.str();
}

jit::CubinObjKey xqa_key(uint32_t head_size) {
  const uint32_t words[10] = {1, 90, 1, head_size, 1, 4, 16, 32, 1, 1};
  return {words, sizeof words};
}

// Asks for each sample under a byte key and under TensorRT-LLM's key, and gives the second registry's blob.
std::string fill_registries(bool may_compile) {
  devreg::CubinRegistry plain;
  jit::CubinObjRegistry swapped;
  uint32_t head_size = 0;
  for (const std::string name : kSamples) {
    const std::string image = read_file(DEVREG_SAMPLES "/" + name);
    const auto compile = [&] {
      expect(may_compile, "the cache to have " + name);
      return image;
    };
    plain.insert_compiled(name, [&] { return devreg::Cubin(compile()); });
    expect(plain.find(name)->image().str() == image, "the image of " + name + " under its byte key");

    const jit::CubinObjKey key = xqa_key(head_size += 64);
    jit::CompileEngine engine(compile);
    swapped.insertCubinIfNotExists(key, &engine, false);
    expect(swapped.getCubin(key)->devreg().image().str() == image, "the image of " + name + " under its key");
  }
  return swapped.devreg().serialize().str();
}

}  // namespace

int main(int argc, char** argv) try {
  expect(argc == 3, "two arguments: write or read, and a folder");
  const std::string action = argv[1], folder = argv[2], blob_file = folder + "/registry.blob";
  setenv("DEVREG_CACHE_DIR", folder.c_str(), 1);
  setenv("DEVREG_CACHE_TAG", "stored data", 1);

  const std::string fresh = fill_registries(action == "write");
  if (action == "write") {
    expect(bool(std::ofstream(blob_file, std::ios::binary) << fresh << std::flush), "to write the blob");
    return 0;
  }
  const std::string stored = read_file(blob_file);
  expect(fresh == stored, "the same entries to give the same blob");
  jit::CubinObjRegistry reopened(stored.data(), stored.size());
  expect(reopened.getCubin(xqa_key(64)) != nullptr, "the blob's keys to be found");
  expect(reopened.devreg().serialize().str() == stored, "the blob to be written back unchanged");
} catch (const std::exception& error) {
  std::cerr << "stored_data: " << error.what() << '\n';
  return 1;
}
