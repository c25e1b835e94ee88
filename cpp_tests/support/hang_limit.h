#pragma once

namespace support {

// A wait that lasts this long counts as a hang. It is far more than any test needs on a busy machine, and
// less than ctest's own limit, so that the failure says what hung.
constexpr unsigned kHangSeconds = 500;

}  // namespace support
