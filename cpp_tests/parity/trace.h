// A trace makes seeded random calls through a host's own names, and notes each answer. answers/ holds what
// the hosts' original files answered to the same traces: the first lines in full, and a digest of each later
// block.
//
// The traces use nothing of devreg's. A trace that differs from its file leaves its answers in the working
// folder, so a changed trace is recorded by running it on the originals. Never record from devreg.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <fstream>
#include <iterator>
#include <random>
#include <sstream>
#include <string>
#include <vector>

namespace parity {

// FNV-1a, since std::hash differs between standard libraries.
inline std::string digest(const std::string& bytes) {
  uint32_t hash = 2166136261u;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 16777619u;
  return std::to_string(hash);
}

inline std::string recorded(const std::string& name) {
  std::ifstream file(ANSWERS "/" + name, std::ios::binary);
  return std::string(std::istreambuf_iterator<char>(file), {});
}

template <class T = void>
T* pointer(uintptr_t n) {
  return reinterpret_cast<T*>(n << 21);
}

inline uintptr_t number(const void* address) { return reinterpret_cast<uintptr_t>(address) >> 21; }

class Trace : public testing::Test {
 protected:
  // Roll once in a statement: the order in which arguments are evaluated depends on the compiler.
  unsigned roll(size_t sides) { return static_cast<unsigned>(dice_() % sides); }

  template <class... Words>
  void note(const Words&... words) {
    std::ostringstream line;
    const char* gap = "";
    ((line << gap << words, gap = " "), ...);
    lines_.push_back(line.str());
  }

  void expect_the_originals_answers(const std::string& name) const {
    const std::string answers = condensed();
    std::istringstream ours(answers), theirs(recorded(name));
    for (size_t at = 1; ours || theirs; ++at) {
      std::string our_line = "(the end)", their_line = our_line;
      std::getline(ours, our_line);
      std::getline(theirs, their_line);
      if (our_line == their_line && ours.good() == theirs.good()) continue;
      std::ofstream(name) << answers;
      FAIL() << name << ":" << at << " has \"" << their_line << "\", and this run \"" << our_line << "\"";
    }
  }

 private:
  std::string condensed() const {
    constexpr size_t kBlock = 400;
    std::string text, block;
    for (size_t count = 1; count <= lines_.size(); ++count) {
      (count <= kBlock ? text : block) += lines_[count - 1] + "\n";
      if (!block.empty() && (count % kBlock == 0 || count == lines_.size())) {
        text += "up to line " + std::to_string(count) + ": " + digest(block) + "\n";
        block.clear();
      }
    }
    return text;
  }

  std::mt19937_64 dice_{1};
  std::vector<std::string> lines_;
};

}  // namespace parity
