#include <cstring>
#include <typeinfo>

#include "tensorrt_llm/common/mcastDevMemUtils.h"
#include "tensorrt_llm/kernels/decoderMaskedMultiheadAttention/decoderXQAImplJIT/cubinObjRegistry.h"
#include "trace.h"

namespace parity {
namespace {

namespace common = tensorrt_llm::common;
namespace jit = tensorrt_llm::kernels::jit;

// Equal ids give equal keys, whatever `padding` leaves in the bytes between the fields.
jit::CubinObjKey xqa_key(unsigned id, unsigned padding = 0) {
  const uint32_t words[8] = {1, 90, 1, 64u << id % 3, 1 + id / 3 % 4, 1 + id / 12, 16, 32};
  unsigned char bytes[40] = {};
  std::memcpy(bytes, words, sizeof words);
  bytes[32] = 1, bytes[35] = 2, bytes[36] = 1;
  std::memset(bytes + 37, static_cast<int>(padding), 3);
  return {bytes, sizeof bytes};
}

// A key of varying length that owns memory, with a hash that nearly always collides.
struct NameKey {
  explicit NameKey(unsigned id) : name(id, 'k') {}
  NameKey(const void* from, size_t size) : name(static_cast<const char*>(from), size) {}
  bool operator==(const NameKey& other) const { return name == other.name; }
  size_t getSerializationSize() const { return name.size(); }
  void serialize(void* to, size_t) const { std::memcpy(to, name.data(), name.size()); }

  std::string name;
};

struct NameHash {
  size_t operator()(const NameKey& key) const { return key.name.size() % 2; }
};

template <class Object>
std::string serialized(const Object& object) {
  std::string bytes(object.getSerializationSize(), '\0');
  object.serialize(bytes.data(), bytes.size());
  return bytes;
}

std::string describe(const jit::CubinObj* cubin) { return cubin ? digest(serialized(*cubin)) : "none"; }

template <class Call>
const char* outcome(Call call) {
  try {
    call();
    return "done";
  } catch (const common::TllmException&) {
    return "refused";
  } catch (const std::bad_cast&) {
    return "the compiler's own exception";
  }
}

class TrtllmTrace : public Trace {
 protected:
  template <class Registry, class MakeKey>
  void cubins(MakeKey make_key) {
    std::unique_ptr<Registry> all[3];
    for (auto& registry : all) registry = std::make_unique<Registry>();
    for (int step = 0; step < 6000; ++step) {
      std::unique_ptr<Registry>& target = all[roll(3)];
      const Registry& other = *all[roll(3)];
      const unsigned id = roll(60), padding = roll(256), action = roll(100);
      const auto key = make_key(id, padding);
      if (action < 37) {
        std::string image(roll(70), '\0');
        for (char& byte : image) byte = static_cast<char>(roll(256));
        jit::CompileEngine engine([&] {
          note("compile", id);
          return action < 4 ? throw std::bad_cast() : image;
        });
        note(outcome([&] { target->insertCubinIfNotExists(key, action < 35 ? &engine : nullptr, false); }));
      } else if (action < 40) {
        target->merge(other, false);
      } else if (action < 42) {
        target = other.clone();
      } else if (action < 46) {
        target->clear();
      } else if (action < 50) {
        const std::string unaligned = "x" + serialized(other);
        target = std::make_unique<Registry>(unaligned.data() + 1, unaligned.size() - 1);
      } else {
        note(describe(target->getCubin(key)), target->getSerializationSize());
      }
    }
  }
};

TEST_F(TrtllmTrace, MulticastPointers) {
  for (int step = 0; step < 60000; ++step) {
    const unsigned action = roll(100);
    char* const buffer = pointer<char>(roll(3000) + 1);
    auto* const owner = pointer<common::McastDeviceMemory>(roll(200));
    if (action < 45) {
      common::registerMcastDevMemBuffer(buffer, owner);
    } else if (action < 47) {
      common::unregisterMcastDevMemBuffer(owner);
    } else {
      note(number(common::findMcastDevMemBuffer(buffer + (action == 99))));
    }
  }
  expect_the_originals_answers("trtllm_multicast_pointers.txt");
}

TEST_F(TrtllmTrace, CubinsByXqaKey) {
  cubins<jit::CubinObjRegistry>(xqa_key);
  expect_the_originals_answers("trtllm_xqa_keys.txt");
}

TEST_F(TrtllmTrace, CubinsByAKeyOfTheCallersOwn) {
  cubins<jit::CubinObjRegistryTemplate<NameKey, NameHash>>([](unsigned id, unsigned) { return NameKey(id); });
  expect_the_originals_answers("trtllm_own_keys.txt");
}

// The original wrote this blob, with garbage in its keys' padding and in its filler.
TEST_F(TrtllmTrace, ABlobOfTheOriginals) {
  const std::string blob = recorded("trtllm_original.blob");
  jit::CubinObjRegistry registry(blob.data(), blob.size());
  for (unsigned id = 0; id < 24; ++id) note(describe(registry.getCubin(xqa_key(id))));
  expect_the_originals_answers("trtllm_original_blob.txt");
}

TEST_F(TrtllmTrace, BlobsThatNoWriterMakes) {
  const auto u32 = [](size_t n) { return std::string(reinterpret_cast<const char*>(&n), 4); };
  const auto entry = [&](unsigned padding, int key_surplus, const std::string& image, size_t filler) {
    std::string key = serialized(xqa_key(7, padding));
    key.resize(key.size() + key_surplus, '?');
    const std::string object = u32(image.size()) + image + std::string(filler, '?');
    return u32(key.size()) + key + u32(object.size()) + object;
  };
  std::vector<std::string> blobs = {
      u32(0),
      u32(0) + "?",
      u32(1) + entry(0, 0, "", 0),
      u32(1) + entry(0, 0, "no filler", 0),
      u32(1) + entry(0, 0, "long filler", 21),
      u32(1) + entry(0, 8, "long key", 0),
      u32(1) + entry(0, -4, "short key", 3),
      u32(2) + entry(1, 0, "first", 3) + entry(2, 0, "second", 2),
      u32(2) + entry(0, 0, "one of two", 2),
      u32(0xFFFFFFFF) + entry(0, 0, "one of many", 1),
  };
  const std::string whole = u32(1) + entry(0, 0, "cut", 1);
  for (size_t size = 0; size < whole.size(); ++size) blobs.push_back(whole.substr(0, size));
  for (const std::string& blob : blobs) {
    note(outcome([&] {
      jit::CubinObjRegistry registry(blob.data(), blob.size());
      note(describe(registry.getCubin(xqa_key(7))), registry.getSerializationSize());
    }));
  }
  expect_the_originals_answers("trtllm_odd_blobs.txt");
}

}  // namespace
}  // namespace parity
