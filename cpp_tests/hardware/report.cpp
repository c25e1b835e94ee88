// Ends a run with what a bug report needs, if DEVREG_HARDWARE_REPORT is set.
#include <sys/utsname.h>

#include <fstream>
#include <iostream>
#include <map>

#include "hardware.h"

namespace hardware {
namespace {

const char* yes_or_no(bool answer) { return answer ? "yes" : "no"; }

std::string in_kib_or_mib(size_t bytes) {
  if (bytes == 0) return "none";
  return bytes % (1 << 20) ? std::to_string(bytes >> 10) + " KiB" : std::to_string(bytes >> 20) + " MiB";
}

void print_machine(std::ostream& out) {
  const Machine& found = machine();
  utsname system{};
  uname(&system);
  const int version = found.driver_version;
  const std::string cuda =
      version ? "CUDA " + std::to_string(version / 1000) + '.' + std::to_string(version % 1000 / 10) : "none";
  std::string module = "no NVIDIA kernel module found";
  std::getline(std::ifstream("/proc/driver/nvidia/version"), module);
  out << "devreg:      " << DEVREG_VERSION / 1000000 << '.' << DEVREG_VERSION / 1000 % 1000 << '.'
      << DEVREG_VERSION % 1000 << " on Linux " << system.release << ' ' << system.machine << '\n'
      << "driver:      " << cuda << "; " << module << '\n';
  if (!found.gpus) {
    out << "GPUs:        none: " << found.no_gpu_reason << '\n';
    return;
  }
  for (int gpu = 0; gpu < found.gpus; ++gpu) {
    out << (gpu ? "             " : "GPUs:        ") << gpu << ": " << found.name[gpu] << ", sm_"
        << found.sm[gpu] << '\n';
  }
  out << "supports:    multicast " << yes_or_no(found.multicast) << ", RDMA " << yes_or_no(found.rdma)
      << ", fabric handles " << yes_or_no(found.fabric_result == CUDA_SUCCESS);
  if (found.fabric_result != CUDA_SUCCESS) out << " (error " << found.fabric_result << ')';
  if (found.gpus > 1) out << ", peer access " << yes_or_no(found.peer_access);
  out << "\ngranularity: allocation " << in_kib_or_mib(found.allocation_granularity) << ", multicast minimum "
      << in_kib_or_mib(found.multicast_granularity[0]) << ", recommended "
      << in_kib_or_mib(found.multicast_granularity[1]) << '\n';
}

std::string reason_to_skip(const testing::TestResult& result) {
  const std::string message = result.GetTestPartResult(result.total_part_count() - 1).message();
  return message.substr(0, message.find('\n'));
}

void print_tests(std::ostream& out, const testing::UnitTest& program) {
  std::string passed, failed;
  std::map<std::string, std::vector<std::string>> skipped;  // by reason
  for (int s = 0; s < program.total_test_suite_count(); ++s) {
    const testing::TestSuite& suite = *program.GetTestSuite(s);
    if (!suite.should_run()) continue;
    passed += std::string(passed.empty() ? "" : ", ") + suite.name() + ' ' +
              std::to_string(suite.successful_test_count()) + '/' + std::to_string(suite.test_to_run_count());
    for (int t = 0; t < suite.total_test_count(); ++t) {
      const testing::TestInfo& test = *suite.GetTestInfo(t);
      const std::string name = std::string(suite.name()) + '.' + test.name();
      if (test.result()->Failed()) failed += "  " + name + '\n';
      if (test.result()->Skipped()) skipped[reason_to_skip(*test.result())].push_back(name);
    }
  }
  out << "passed:      " << program.successful_test_count() << " (" << passed << ")\n"
      << "failed:      " << program.failed_test_count() << '\n'
      << failed << "skipped:     " << program.skipped_test_count() << '\n';
  for (const auto& [reason, names] : skipped) {
    out << "  " << reason << '\n';
    // With no GPU every test is skipped, and their names say nothing.
    for (size_t index = 0; machine().gpus && index < names.size(); ++index)
      out << "    " << names[index] << '\n';
  }
}

class Report : public testing::EmptyTestEventListener {
  void OnTestProgramEnd(const testing::UnitTest& program) override {
    std::cout << "\n---- Paste this into a bug report ----\n";
    print_machine(std::cout);
    print_tests(std::cout, program);
  }
};

[[maybe_unused]] const bool report_is_added = [] {
  if (std::getenv("DEVREG_HARDWARE_REPORT")) testing::UnitTest::GetInstance()->listeners().Append(new Report);
  return true;
}();

}  // namespace
}  // namespace hardware
