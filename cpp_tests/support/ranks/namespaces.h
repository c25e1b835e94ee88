// Runs part of a test in the kernel's real namespaces.
#pragma once

#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <functional>
#include <string>

namespace ranks {

constexpr int kContainer = CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP;

inline bool write_file(const char* path, const std::string& text) {
  return static_cast<bool>(std::ofstream(path) << text << std::flush);
}

// Whether `body` ran in a child process and returned true.
inline bool in_child(const std::function<bool()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const bool passed = body();
    std::fflush(nullptr);
    _exit(!passed);
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

// The same in new namespaces. A new user is root there, and a container has a /proc and a name of its own.
inline bool in_namespaces(int namespaces, const std::function<bool()>& body) {
  return in_child([&] {
    const std::string user = "0 " + std::to_string(geteuid()) + " 1",
                      group = "0 " + std::to_string(getegid()) + " 1";
    if (unshare(namespaces) != 0) return false;
    if ((namespaces & CLONE_NEWUSER) &&
        !(write_file("/proc/self/setgroups", "deny") && write_file("/proc/self/uid_map", user) &&
          write_file("/proc/self/gid_map", group))) {
      return false;
    }
    return in_child([&] {
      if ((namespaces & kContainer) != kContainer) return body();
      // Private first, so that the mount stays in this namespace.
      return mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
             mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr) == 0 &&
             sethostname("container", 9) == 0 && body();
    });
  });
}

}  // namespace ranks
