#include <functional>

namespace hardware {

void supervise(const std::function<void()>& work) { work(); }

void allow_misuse() {}

}  // namespace hardware
