#include <functional>

namespace hardware {

void supervise(const std::function<void()>& work) { work(); }

}  // namespace hardware
