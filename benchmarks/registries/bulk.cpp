// Whole-registry operations on 64 images of 128 KiB. Copying bounds them, so the choice of map is no matter.
#include <devreg.hpp>

#include "cases.h"

namespace {

// A registry that owns a copy of each image, as the original does.
using Copies = std::unordered_map<std::string, std::string>;

char* put(char* out, uint32_t value) { return std::copy_n(reinterpret_cast<char*>(&value), 4, out); }

char* write_blob(const Copies& copies, char* out) {
  out = put(out, copies.size());
  for (const auto& [key, image] : copies) {
    out = std::copy(key.begin(), key.end(), put(out, key.size()));
    out = std::copy(image.begin(), image.end(), put(put(out, image.size() + 4), image.size()));
  }
  return out;
}

Copies read_blob(const char* in) {
  const auto word = [&] {
    uint32_t value;
    std::memcpy(&value, std::exchange(in, in + 4), 4);
    return value;
  };
  const auto field = [&] {
    const uint32_t size = word();
    return std::string(std::exchange(in, in + size), size);
  };
  Copies copies;
  for (uint32_t left = word(); left > 0; --left) {
    std::string key = field();
    word();
    copies.emplace(std::move(key), field());
  }
  return copies;
}

struct Filled {
  Filled() {
    for (int id = 0; id < 64; ++id) {
      const std::string key(40, static_cast<char>(id));
      registry.insert(key, devreg::Cubin(copies[key] = std::string(128 << 10, static_cast<char>(id))));
    }
    blob = registry.serialize().str();
    require(read_blob(blob.data()) == copies);
  }

  devreg::CubinRegistry registry;
  Copies copies;
  std::string blob;
};

template <class Ours, class Theirs>
Case bulk(const char* name, Ours ours, Theirs theirs) {
  return {std::string(name) + ", 8 MiB", [=] {
            auto& filled = keep<Filled>();
            contend("devreg", 1, [&filled, ours](size_t n, int) { return ours(filled), n; });
            contend("baseline", 1, [&filled, theirs](size_t, int) { return theirs(filled); });
          }};
}

}  // namespace

void add_bulk_cases(Cases& cases) {
  cases.push_back(bulk(
      "serialize", [](Filled& f) { f.registry.serialize(f.blob.data(), f.blob.size()); },
      [](Filled& f) { return write_blob(f.copies, f.blob.data()); }));
  cases.push_back(bulk(
      "deserialize", [](Filled& f) { devreg::CubinRegistry::deserialize(f.blob); },
      [](Filled& f) { return read_blob(f.blob.data()); }));
  cases.push_back(bulk(
      "merge", [](Filled& f) { devreg::CubinRegistry().merge(f.registry); },
      [](Filled& f) { return Copies(f.copies.begin(), f.copies.end()); }));
}
