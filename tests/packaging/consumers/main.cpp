#include <devreg.hpp>
#include <iostream>

int main() {
  char buffer[64] = {}, owner[] = "found";
  devreg::mcast::register_range(buffer, sizeof buffer, owner);
  std::cout << static_cast<char*>(devreg::mcast::find_range(buffer + 8).owner) << ", header "
            << DEVREG_VERSION << ", library " << devreg_version() << "\n";
}
